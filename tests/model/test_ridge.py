"""KNNRidge beside its definition in dense NumPy."""

import math
import os
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest

from helpers import as_rows, fit, parse, random_frame
from surprise_ext import KNNRidge, load_ratings
from surprise_ext._core import memory
from surprise_ext._core.parallel import Workers
from surprise_ext.evaluation import compare, evaluate_ranking
from surprise_ext.model_selection import LeaveLastOut, TimeSplit
from surprise_ext.ridge import _inverse
from surprise_ext.ridge import _regressions as learned
from surprise_ext.ridge import _vectors as factors

FRAME = random_frame(70, 30, 0.25)
OFF = {"reg": 5, "reg_scale": 0, "activity": 0, "popularity": 0, "rank": 0, "broad": 0}
OFF |= {"half_life": math.inf, "trend": 0, "threshold": None, "cv": "random"}


def reference_scores(
    frame, k, reg, reg_scale, activity, popularity, rank, broad, half_life, trend, threshold, cv
):
    """Users by items, both in order of appearance."""
    frame = frame.assign(u=pd.factorize(frame.user)[0], i=pd.factorize(frame.item)[0])
    x, h = np.zeros((2, frame.u.max() + 1, frame.i.max() + 1))
    frame = frame[frame.rating >= (threshold or 0)]
    x[frame.u, frame.i] = 1
    n_u, n_i = x.sum(axis=1), x.sum(axis=0)
    w = np.maximum(n_u, 1) ** -activity
    g = x.T @ (x * (w / w[n_u > 0].mean())[:, None])

    weights = np.zeros(g.shape)
    for j in range(len(g)):
        others = [i for i in range(len(g)) if i != j and (k is None or g[i, j] > 0)]
        near = sorted(others, key=lambda i: -round(g[i, j] / math.sqrt(g[i, i]), 11))[:k]
        penalties = np.diag(reg + reg_scale * g.diagonal()[near])
        weights[near, j] = np.linalg.solve(g[np.ix_(near, near)] + penalties, g[near, j])
    ratios = n_i / n_i[:, None]
    v = np.linalg.svd(x / np.sqrt(np.outer(np.maximum(n_u, 1), n_i)))[2][:rank].T
    weights = weights * ratios**popularity + broad * np.sqrt(ratios) * (v @ v.T)

    for u, i, time in zip(frame.u, frame.i, frame.timestamp, strict=True):
        h[u, i] = 0.5 ** (((frame.u == u) & (frame.timestamp > time)).sum() / half_life)
    start = np.sort(frame.timestamp)[-math.ceil(len(frame) / 10)]
    recent = np.bincount(frame.i[frame.timestamp >= start], minlength=len(g))
    return h @ weights * ((10 * recent + 5) / (n_i + 5)) ** trend


def scores_of(model, frame):
    pairs = [(user, item, 0) for user in frame.user.unique() for item in frame.item.unique()]
    return np.reshape([p.est for p in model.test(pairs)], (frame.user.nunique(), -1))


@pytest.mark.parametrize(("table", "bits_from"), [(0, 0), (9, 0), (9, 10**6), (4096, 0)])
@pytest.mark.parametrize("k", [6, 100, None])
@pytest.mark.parametrize(
    "settings",
    [
        {"activity": 0.5, "reg_scale": 2, "popularity": 0.2},
        {"activity": 0.3, "rank": 5, "broad": 0.4, "threshold": 3},
        {"activity": 1, "half_life": 2, "trend": 0.5, "threshold": 2, "rank": 3, "broad": 0.1},
    ],
    ids=["sparse", "broad", "time"],
)
def test_scores_and_lists_follow_the_definition(k, settings, table, bits_from, monkeypatch):
    monkeypatch.setattr(learned, "BITS_FROM", bits_from)
    monkeypatch.setattr(learned, "LARGEST_TABLE", table)
    model = KNNRidge(k, **OFF | settings).fit(FRAME)
    expected = reference_scores(FRAME, k, **OFF | settings)
    tolerance = 1e-6 if "rank" in settings else 1e-12  # the vectors are float32
    np.testing.assert_allclose(scores_of(model, FRAME), expected, atol=tolerance)
    assert model.trials_.empty
    assert expected.max() > 0.1

    lists = model.recommend_all(3, include_seen=True)
    best = -np.sort(-expected)[:, :3]
    np.testing.assert_allclose(lists.score, best[best > tolerance], atol=tolerance)


def test_without_k_it_is_ease():
    x = pd.crosstab(FRAME.user, FRAME.item).loc[FRAME.user.unique(), FRAME.item.unique()].to_numpy()
    p = np.linalg.inv(x.T @ x + 5 * np.eye(x.shape[1]))
    ease = x @ (np.eye(len(p)) - p / p.diagonal())
    np.testing.assert_allclose(scores_of(KNNRidge(None, **OFF).fit(FRAME), FRAME), ease, atol=1e-12)


def test_randomised_vectors_find_clear_groups_on_any_threads(monkeypatch):
    rng = np.random.default_rng(0)
    cells = {(u, u % 4 * 20 + i) for u in range(300) for i in rng.choice(20, 14, replace=False)}
    frame = pd.DataFrame(sorted(cells), columns=["user", "item"])
    settings = OFF | {"rank": 4, "broad": 1, "random_state": 1}
    exact = scores_of(KNNRidge(**settings).fit(frame), frame)
    monkeypatch.setattr(factors, "LARGEST_EXACT", 0)
    monkeypatch.setattr(factors, "ROWS_AT_ONCE", 16)
    one, three = (scores_of(KNNRidge(**settings, n_threads=n).fit(frame), frame) for n in (1, 3))
    np.testing.assert_allclose(one, exact, atol=1e-5)
    assert (one == three).all()
    assert (one != exact).any()


def test_the_order_of_a_history_is_its_order_in_time():
    frame = FRAME.assign(timestamp=range(len(FRAME)))
    model = KNNRidge(**OFF | {"half_life": 1, "rank": 3, "broad": 0.2}).fit(frame)
    own = frame.item[frame.user == "u1"].tolist()
    assert model.recommend_for(own).equals(model.recommend("u1"))
    assert not model.recommend_for(own[::-1]).equals(model.recommend("u1"))


@pytest.mark.parametrize("cv", [None, "random", 3, LeaveLastOut(0.3), TimeSplit()])
def test_best_params_give_the_same_lists_without_a_search(cv):
    model = KNNRidge(8, cv=cv, activity=0.35, threshold=2).fit(FRAME)
    again = KNNRidge(**model.best_params_).fit(FRAME)
    assert again.recommend_all().equals(model.recommend_all())
    assert again.trials_.empty

    trials, by_time = model.trials_, cv not in ("random", 3)
    settings = trials.columns[:-1]
    chosen = trials[(trials[settings] == pd.Series(model.best_params_)[settings]).all(axis=1)]
    assert chosen.ndcg.item() >= trials.ndcg.median()
    assert trials.ndcg.is_monotonic_decreasing
    assert set(trials.activity) == {0.35}
    assert trials["rank"].nunique() > 1
    assert (trials.half_life.nunique() > 1) == by_time
    assert (trials.trend.nunique() > 1) == by_time
    assert (trials.order.nunique() > 1) == by_time
    assert (trials.bestsellers.nunique() > 1) == by_time
    assert set(trials.again) == {0}
    assert set(trials.content) == {0}


def test_a_trials_ndcg_is_that_of_evaluate_ranking():
    model = KNNRidge(8, cv=LeaveLastOut(2), rank=0).fit(FRAME)
    trainset, testset = next(LeaveLastOut(2).split(FRAME))
    again = KNNRidge(**model.best_params_).fit(trainset)
    settings = model.trials_.columns[:-1]
    trial = model.trials_.merge(pd.DataFrame([model.best_params_])[settings].astype(float))
    assert evaluate_ranking(again, testset, 20)["ndcg"] == pytest.approx(trial.ndcg.item())


def test_it_beats_jaccard_and_most_popular_on_real_ratings(popular):
    algos = {
        "ridge": KNNRidge(30, rank=0, random_state=0),
        "jaccard": fit(popular[0], user_based=False),
    }
    table = compare(algos, None, [popular], threshold=None)
    assert table.top_ndcg.is_monotonic_decreasing


def test_jobs_give_the_same_weights():
    here = KNNRidge(5, **OFF).fit(FRAME)
    with joblib.parallel_config("threading"):
        there = KNNRidge(5, **OFF).fit(FRAME, n_jobs=2)
    assert as_rows(there.recommend_all()) == as_rows(here.recommend_all())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"k": 0}, "k=0"),
        ({"reg": -1}, "reg=-1"),
        ({"rank": 1.5}, "rank=1.5"),
        ({"half_life": 0}, "half_life=0"),
        ({"popularity": math.nan}, "popularity=nan"),
        ({"threshold": 6}, "No rating reaches"),
        ({"cv": "time"}, "cv='time'"),
        ({"half_life": 5}, "half_life needs times"),
        ({"trend": 1}, "trend needs times"),
        ({"cv": TimeSplit()}, "TimeSplit needs times"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        KNNRidge(**settings).fit(FRAME.drop(columns="timestamp"))


@pytest.mark.parametrize("k", [5, None])
def test_copies_of_an_item_need_a_penalty(k):
    with pytest.raises(ValueError, match="copies of others"):
        KNNRidge(k, **OFF | {"reg": 0}).fit(pd.DataFrame({"user": ["a"] * 3, "item": [1, 2, 3]}))


def test_a_matrix_that_cannot_fit_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 2**34)
    data = load_ratings(pd.DataFrame({"user": range(100_000), "item": range(100_000)}))
    with pytest.raises(MemoryError, match=r"k=None on 100,000 items.*smaller k"):
        KNNRidge(None).fit(data)


def test_a_number_of_folds_is_seeded():
    first, second = (KNNRidge(cv=3, random_state=0).fit(FRAME).trials_ for _ in range(2))
    assert first.equals(second)
    assert len(first) > 1


def test_round_off_in_the_vectors_is_no_score():
    trainset = parse("c1:tea=1,jam=1 c2:tea=1,oat=1 c3:jam=1,oat=1,rye=1 c4:rye=1,fig=1 c5:fig=1")
    listed = KNNRidge(rank=8, broad=0.5).fit(trainset).recommend("c5", fill=True)
    assert listed.item[listed.source == "model"].tolist() == ["rye"]


def test_the_search_leaves_out_ranks_that_do_not_fit(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 2**26)
    frame = pd.DataFrame({"user": np.arange(70_000) % 200, "item": range(70_000)})
    fixed = {"reg": 50, "reg_scale": 2, "activity": 0.5, "popularity": 0.1, "random_state": 0}
    assert KNNRidge(2, **fixed).fit(frame).trials_["rank"].max() < 64
    with pytest.raises(MemoryError, match="rank=64"):
        KNNRidge(2, rank=64, broad=1, **fixed).fit(frame)


def test_fits_on_several_threads_leave_blas_as_it_was():
    code = """if True:
        from concurrent.futures import ThreadPoolExecutor
        import pandas as pd, scipy.linalg, threadpoolctl, surprise_ext
        before = threadpoolctl.threadpool_info()
        frame = pd.DataFrame([(n % 40, n % 31) for n in range(400)], columns=["user", "item"])
        list(ThreadPoolExecutor(4).map(lambda _: surprise_ext.KNNRidge().fit(frame), range(8)))
        print(all(pool in threadpoolctl.threadpool_info() for pool in before))"""
    # A limit that the main thread set by threadpoolctl would keep other threads from setting any.
    two_threads = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    output = subprocess.check_output([sys.executable, "-c", code], text=True, env=two_threads)
    assert output == "True\n"


@pytest.mark.parametrize("n", [1, 7, 20, 23])
def test_the_inverse_is_numpys_with_any_number_of_threads(n, monkeypatch):
    monkeypatch.setattr(_inverse, "BLOCK", 5)
    factors = np.random.default_rng(n).random((n, 3 * n))
    matrix = factors @ factors.T
    one, three = matrix.copy(), matrix.copy()
    _inverse.invert_in_place(one, Workers(1))
    _inverse.invert_in_place(three, Workers(3))
    np.testing.assert_allclose(one, np.linalg.inv(matrix), atol=1e-10)
    assert np.array_equal(one, three)


@pytest.mark.parametrize("terms", [{"rank": 0}, {"rank": 4, "broad": 0.3, "bestsellers": 1}])
def test_many_lists_without_k_have_the_bits_of_single_ones(terms):
    frame = random_frame(90, 37, 0.3).drop(columns="timestamp")
    model = KNNRidge(None, reg=5, reg_scale=1, activity=0.5, popularity=0.2, **terms).fit(frame)
    for user, lists in model.recommend_all(5).groupby("user"):
        alone = model.recommend(user, 5)
        assert lists.item.tolist() == alone.item.tolist()
        assert lists.score.tolist() == alone.score.tolist()
