"""KNNRidge's second step: its formula, its fit, and lists that outgrow the pool."""

import math
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

from helpers import as_rows, random_frame, random_log
from surprise_ext import KNNRidge
from surprise_ext._core.parallel import Workers
from surprise_ext._core.rows import Rows
from surprise_ext.evaluation import evaluate_ranking
from surprise_ext.ridge import _curve_search, _curves

FIXED = {"reg": 5, "reg_scale": 0.5, "activity": 0, "popularity": 0, "rank": 0, "random_state": 0}
FIXED |= {"half_life": math.inf, "trend": 0, "again": 0, "bestsellers": 1, "order": 1}
LOG = random_log(500, 30, 20)
CURVES = {
    "together 4": (0.1, 0.5, 1, 0.2),
    "again 20": (0.2, -0.3, 0.1, 0),
    "next 1.5": (0.05, 0.2, 0, 0.4),
    "popular inf": (0.04, 0, 0.7, 0.1),
}


def walks(n_users=500, n_items=300, seed=0):
    """Each user mostly steps a little way forward along a ring of items."""
    rng = np.random.default_rng(seed)
    steps = rng.choice([1, 2, 3, 50], (n_users, 9), p=[0.5, 0.25, 0.15, 0.1])
    items = (rng.integers(n_items, size=(n_users, 1)) + steps.cumsum(axis=1)) % n_items
    users, times = np.indices(items.shape)
    return pd.DataFrame({"user": users.ravel(), "item": items.ravel(), "time": times.ravel()})


@cache
def walker():
    """Its first step takes no notice of order, so that the curves have much to gain."""
    return KNNRidge(**FIXED | {"order": 0.01}).fit(walks().query("time < 8"))


def reference_scores(user):
    """The score of each of the log's items under CURVES."""
    items = LOG.item.unique().tolist()
    had = pd.crosstab(LOG.user, LOG.item)[items].clip(upper=1).to_numpy()
    gram, together, followed = had.T @ had, *np.zeros((2, len(items), len(items)))
    for j in range(len(items)):
        near = [i for i in range(len(items)) if i != j and gram[i, j]]
        penalties = np.diag(5 + 0.5 * gram.diagonal()[near])
        together[near, j] = np.linalg.solve(gram[np.ix_(near, near)] + penalties, gram[near, j])
    for _, own in LOG.groupby("user"):
        for later in own.itertuples():
            for earlier in own[own.date < later.date].itertuples():
                between = ((own.date > earlier.date) & (own.date < later.date)).sum()
                place = items.index(earlier.item), items.index(later.item)
                followed[place] += 0.5 ** (between / 2) * (between < 10)

    def history(half_life):
        own, weights = LOG[LOG.user == user], np.zeros(len(items))
        ages = np.array([(own.date > date).sum() for date in own.date]) / half_life
        np.add.at(weights, [items.index(item) for item in own.item], 0.5**ages * (ages <= 8))
        return weights / (0.5**ages).sum()

    terms = {
        "together 4": history(4) @ together,
        "again 20": history(20),
        "next 1.5": history(1.5) @ (followed / (followed.sum(axis=1, keepdims=True) + 10)),
        "popular inf": LOG.item.value_counts(normalize=True)[items].to_numpy(),
    }
    scores = np.zeros(len(items))
    for name, (size, a, b, c) in CURVES.items():
        x = terms[name] / size
        scores += a * x + b * np.arcsinh(x) + c * np.arcsinh(10 * x)
    return pd.Series(scores, items)


@pytest.mark.parametrize("user", ["u1", "u7"])
def test_scores_follow_the_definition(user):
    model = KNNRidge(**FIXED, curves=CURVES, include_seen=True).fit(LOG)
    expected, listed = reference_scores(user), model.recommend(user, 8)
    assert expected.min() > _curves.LEAST_SCORE
    assert listed.item.tolist() == expected.nlargest(8).index.tolist()
    np.testing.assert_allclose(listed.score, expected.nlargest(8), rtol=1e-6)


def test_the_fit_finds_the_most_likely_weights():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(60, 10, 3)).astype(np.float32)
    hits = (columns @ [1, -2, 0] + rng.gumbel(size=(60, 10))).argmax(axis=1)
    pools = Rows(np.arange(0, 601, 10), np.tile(np.arange(10), 60), np.ones(600), 10)
    band = _curve_search.Band(None, pools, np.eye(10)[hits].ravel(), columns.reshape(600, 3))

    def loss(weights):
        scores = columns @ weights
        misfit = logsumexp(scores, axis=1) - scores[np.arange(60), hits]
        return misfit.sum() + _curve_search.PENALTY * weights @ weights / 2

    found = _curve_search._likeliest([band], np.zeros(3), Workers())
    assert loss(found) == pytest.approx(minimize(loss, np.zeros(3)).fun, abs=0.05)


def test_curves_are_kept_where_they_gain_and_come_back_from_best_params():
    model, log = walker(), walks()
    without = KNNRidge(**model.best_params_ | {"curves": False}).fit(log.query("time < 8"))
    ndcgs = [evaluate_ranking(one, log.query("time == 8"))["ndcg"] for one in (model, without)]
    assert ndcgs[0] > 1.2 * ndcgs[1]
    again = KNNRidge(**model.best_params_).fit(log.query("time < 8"))
    assert again.trials_.empty
    assert as_rows(again.recommend_all()) == as_rows(model.recommend_all())


def test_curves_are_dropped_where_they_do_not_gain():
    """Everyone takes single steps, so the first step already puts each next item first."""
    log = walks().assign(item=lambda log: (log.user + log.time) % 100)
    assert KNNRidge(**FIXED | {"order": 50}).fit(log).best_params_["curves"] is False
    assert KNNRidge(**FIXED | {"order": 50}, curves=True).fit(log).best_params_["curves"]


def test_a_list_that_is_longer_than_the_pool_stays_in_order_and_is_explained():
    model = walker()
    whole = model.recommend(3, 290)
    assert len(whole) > _curves.POOL + 8
    assert whole.item.is_unique
    assert whole.score.is_monotonic_decreasing
    assert whole.score.min() > 0
    for n in (1, 10, _curves.POOL + 5):
        assert as_rows(model.recommend(3, n)) == as_rows(whole[:n])
    some = whole[::25]
    assert as_rows(model.recommend(3, 99, candidates=some.item)[["item", "score"]]) == as_rows(
        some[["item", "score"]]
    )
    for item, score in zip(some.item, some.score, strict=True):
        explained = model.explain(3, item)
        assert model.predict(3, item, clip=False).est == pytest.approx(score)
        total = explained.contribution.sum() + explained.attrs["offset"]
        assert total == pytest.approx(score, rel=1e-4)


def test_the_latest_event_counts_however_it_arrives():
    model, event = walker(), pd.DataFrame({"user": [3], "item": [150], "time": [20]})
    own = walks().query("user == 3 and time < 8").item.tolist()
    lists = [
        model.recommend(3, 2, recent=[150]),
        model.updated(event).recommend(3, 2),
        model.recommend_for([*own, 150], 2),
    ]
    assert all(listed.item.tolist() == [151, 152] for listed in lists)


@pytest.mark.parametrize(
    ("curves", "cause"),
    [
        (True, "curves needs times"),
        ("yes", "None, True, False"),
        ({"order 1.5": (1, 2)}, "four numbers"),
        ({"order 1.5": (0, 1, 1, 1)}, r"curves\['order 1.5'\]"),
        ({"together 1": (1, 1, 1, 1)}, "needs times"),
    ],
)
def test_curves_that_cannot_work_are_refused(curves, cause):
    with pytest.raises(ValueError, match=cause):
        KNNRidge(curves=curves).fit(random_frame().drop(columns="timestamp"))


def test_curves_need_a_split_by_time_and_the_features_that_they_were_learned_with():
    with pytest.raises(ValueError, match="held out by time"):
        KNNRidge(curves=True, cv="random").fit(LOG)
    with pytest.raises(ValueError, match="learned with features"):
        KNNRidge(**FIXED, curves={"content 1": (1, 1, 1, 1)}).fit(LOG)
