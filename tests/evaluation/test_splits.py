"""Each kind of log is judged as it will be used, and a model is tuned as it is judged."""

import json
import math

import numpy as np
import pandas as pd
import pytest
import surprise

from helpers import random_frame, random_log
from surprise_ext import SVD, KNNAuto, KNNBasic, KNNBlend, KNNRidge, load_events, load_model
from surprise_ext._data.dataset import ArrayDataset
from surprise_ext.cli import main
from surprise_ext.evaluation import backtest, compare, sweep
from surprise_ext.model_selection import KFold, LeaveLastOut, TimeSplit, cross_validate
from surprise_ext.ridge import _search

LOG, FRAME = random_log(), random_frame(60, 40, 0.3)
DAYS = (LOG.date - LOG.date.min()).dt.days


def sessions(n_sessions=400, seed=0):
    """Each session walks along the catalogue, mostly one step at a time."""
    rng, rows = np.random.default_rng(seed), []
    for session in range(n_sessions):
        steps = np.cumsum(rng.choice([1, 1, 1, 2], rng.integers(1, 6))) + rng.integers(60)
        start = pd.Timestamp("2024-01-01") + pd.Timedelta(hours=session)
        for minute, step in enumerate(steps):
            rows.append((f"s{session}", f"i{step % 60}", start + pd.Timedelta(minutes=minute)))
    return pd.DataFrame(rows, columns=["session", "item", "time"])


LOGS = {
    "dates": LOG,
    "compact dates": LOG.assign(date=LOG.date.dt.strftime("%Y%m%d").astype(int)),
    "day numbers": LOG.assign(date=DAYS),
    "days": LOG.drop(columns="date").assign(day=DAYS),
    "baskets": LOG.drop(columns="date").assign(basket=DAYS // 6),
    "sessions": sessions(),
}


def jaccard():
    return KNNBasic(sim_options={"name": "jaccard", "user_based": False}, verbose=False)


def figures(algos, data, *arguments, **options):
    table = compare(algos, data, *arguments, **options).set_index("algorithm")
    return table.drop(columns=["seconds", "seconds_std"])


class Spy(KNNBasic):
    """It notes the rows that each copy of it is fitted to."""

    fitted = []  # noqa: RUF012

    def fit(self, trainset):
        super().fit(trainset)
        Spy.fitted.append(self._fit_.ratings.rows)
        return self


def fitted_rows(judge):
    Spy.fitted.clear()
    judge(Spy(sim_options={"name": "jaccard", "user_based": False}, verbose=False))
    return Spy.fitted[0]


JUDGES = {
    "compare": lambda model, log: compare({"m": model}, log),
    "cross_validate": cross_validate,
    "backtest": backtest,
    "sweep": lambda model, log: sweep({"m": model}, log, [None]),
}


@pytest.mark.filterwarnings("ignore:No held-out pair repeats")
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", LOGS)
def test_shuffling_the_rows_changes_no_default_figure(kind, seed):
    log, algos = LOGS[kind], {"ridge": KNNRidge(include_seen=True), "knn": jaccard()}
    shuffled = log.sample(frac=1, random_state=seed)
    expected = figures(algos, log, include_seen=True)
    pd.testing.assert_frame_equal(figures(algos, shuffled, include_seen=True), expected)
    assert backtest(algos["ridge"], shuffled).to_json() == backtest(algos["ridge"], log).to_json()


def test_shuffling_ratings_with_times_changes_no_backtest():
    shuffled = FRAME.sample(frac=1, random_state=0)
    assert backtest(KNNRidge(), shuffled).to_json() == backtest(KNNRidge(), FRAME).to_json()


@pytest.mark.parametrize("judge", JUDGES)
@pytest.mark.parametrize("kind", ["dates", "compact dates", "sessions"])
def test_nothing_after_the_cut_reaches_the_fit(kind, judge):
    log = LOGS[kind]
    rows = fitted_rows(lambda model: JUDGES[judge](model, log))
    every_time = load_events(log).build_full_trainset()._ratings.rows.times
    assert len(rows) == np.count_nonzero(every_time <= rows.times.max())
    assert len(rows) == pytest.approx(0.8 * len(log), rel=0.02)


@pytest.mark.parametrize("judge", JUDGES)
@pytest.mark.parametrize(
    ("kind", "order"), [("day numbers", "date"), ("days", "day"), ("baskets", "basket")]
)
def test_each_users_last_basket_is_held_out_whole(kind, order, judge):
    log = LOGS[kind]
    rows = fitted_rows(lambda model: JUDGES[judge](model, log))
    earlier = log[log[order] < log.groupby("user")[order].transform("max")]
    fitted = [pair[:2] for pair in rows.tuples(with_stamps=False)]
    assert sorted(fitted) == sorted(zip(earlier.user, earlier.item, strict=True))


@pytest.mark.parametrize(
    ("name_of", "is_ordered"),
    [
        (lambda number: f"{['WEB', 'POS'][number % 2]}-{number + 95}", True),
        (lambda number: f"2024/{number + 5}", True),
        (lambda number: f"{number * 7919 % 16:x}f3a{number}b", False),
    ],
)
def test_only_baskets_with_numbers_give_an_order(name_of, is_ordered):
    log = LOGS["baskets"]
    named = log.assign(basket=log.basket.map(name_of))
    named.loc[named.basket.index[log.basket == 9][0], "basket"] = None
    rows = fitted_rows(lambda model: backtest(model, named))
    assert (rows.schema.split[0] == "last") == is_ordered
    if is_ordered:
        n_earlier = np.sum(log.basket < log.groupby("user").basket.transform("max"))
        assert n_earlier <= len(rows) <= n_earlier + 6  # the row without a basket is the latest


def test_numbered_baskets_switch_repeats_and_order_on(tmp_path):
    model = KNNRidge(include_seen=True).fit(LOGS["baskets"])
    assert model.trials_.again.nunique() > 1
    assert model.trials_.half_life.nunique() > 1
    model.save(tmp_path / "m")
    opened = load_model(tmp_path / "m")
    pd.testing.assert_frame_equal(opened.recommend_all(), model.recommend_all())
    recent = model.recommend("u1", recent=["i3"])
    updated = model.updated(pd.DataFrame({"user": ["u1"], "item": ["i3"], "basket": [99]}))
    assert len(set(recent.item[:5]) & set(updated.recommend("u1").item[:5])) >= 4


@pytest.mark.parametrize("make", [jaccard, KNNRidge, lambda: Spy(**jaccard().get_params())])
def test_a_visitors_last_event_is_sought_from_the_earlier_ones(make):
    log = LOGS["sessions"]
    rows = fitted_rows(lambda model: compare({"m": model}, log))
    cut = pd.Timestamp(rows.latest_moment[0])
    model, ndcgs = make().fit(ArrayDataset(rows)), []
    for session, visit in log[log.time > cut].groupby("session"):
        *history, last = visit.item
        if history and session not in set(log.session[log.time <= cut]):
            listed = model.recommend_for(history).item.tolist()
            ndcgs.append(1 / math.log2(listed.index(last) + 2) if last in listed else 0)
    assert figures({"m": make()}, log).top_ndcg["m"] == pytest.approx(np.mean(ndcgs))


def test_a_log_of_sessions_teaches_the_order():
    assert KNNRidge().fit(LOGS["sessions"]).best_params_["order"] > 0
    result = backtest(KNNRidge(), LOGS["sessions"])
    assert "visitors" in str(result)
    assert (result.gains.query("table == 'new items'").low > 0).all()


def test_any_algorithm_can_be_judged_on_visitors_in_workers_and_by_user():
    algos = {"stock": surprise.BaselineOnly(verbose=False), "svd": SVD(), "knn": jaccard()}
    algos["users"] = KNNBasic(sim_options={"name": "jaccard"})
    table = figures(algos, LOGS["sessions"], n_jobs=2)
    assert table.top_ndcg.idxmax() in ("knn", "users")
    by_user = compare(algos, LOGS["sessions"], by="user")
    means = by_user.groupby("algorithm").top_ndcg.mean()
    assert means.to_dict() == pytest.approx(table.top_ndcg.to_dict())


@pytest.mark.parametrize(
    ("cv", "named"),
    [(KFold(2, 0), "random"), (TimeSplit(), "time"), (LeaveLastOut(), "last")],
)
def test_a_model_is_tuned_as_it_is_judged(cv, named):
    table = figures({"default": KNNRidge(), "named": KNNRidge(cv=named)}, LOG, cv)
    trainset = next(cv.split(LOG))[0]
    trials = KNNRidge().fit(trainset).trials_
    assert (trials.half_life.nunique() > 1) == (named != "random")
    if named != "time":  # whose share is that of the rows that were really held out
        assert table.top_ndcg["default"] == table.top_ndcg["named"]


def test_a_model_for_ratings_is_tuned_by_time_where_it_is_judged_so():
    frame = random_frame(90, 60, 0.4)
    trainset = next(TimeSplit().split(frame))[0]
    assert KNNAuto(0).fit(trainset).trials_.rmse.tolist() == pytest.approx(
        KNNAuto(1).fit(trainset).trials_.rmse.tolist()
    )
    assert KNNAuto(0).fit(frame).trials_.rmse[0] != KNNAuto(1).fit(frame).trials_.rmse[0]


def test_a_search_with_features_ranks_the_whole_catalogue(monkeypatch):
    sizes, start = [], _search.Search.__init__

    def noting(search, validations, fixed):
        sizes.extend(len(validation.train.items) for validation in validations)
        start(search, validations, fixed)

    monkeypatch.setattr(_search.Search, "__init__", noting)
    items = [f"i{item}" for item in range(70)]
    KNNRidge(features=pd.DataFrame({"brand": list("abcdefg") * 10}, items)).fit(LOG)
    assert sizes == [70]


@pytest.mark.parametrize("cls", [KNNRidge, KNNBlend, KNNAuto])
def test_two_fits_are_the_same(cls):
    first, second = (cls().fit(FRAME).recommend_all(score="rating") for _ in range(2))
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.parametrize("cls", [SVD, surprise.SVD, surprise.NormalPredictor])
def test_compare_seeds_what_has_no_seed(cls):
    algo, state = cls(), np.random.get_state()[1].copy()
    first, second = (compare({"m": algo}, FRAME).rmse[0] for _ in range(2))
    assert first == second
    assert getattr(algo, "random_state", None) is None
    assert np.array_equal(np.random.get_state()[1], state)
    folds = KFold(2, 0)
    first, second = (compare({"m": algo}, FRAME, folds, random_state=None).rmse[0] for _ in "ab")
    assert first != second


def test_the_default_metrics_suit_the_model_and_the_data():
    assert "test_ndcg@10" in cross_validate(KNNRidge(), FRAME[["user", "item"]], cv=2)
    assert "test_ndcg@10" in cross_validate(KNNRidge(), FRAME, cv=2)
    assert "test_rmse" in cross_validate(jaccard(), FRAME, cv=2)


def test_the_default_levels_of_a_sweep_suit_very_sparse_data():
    ids = np.arange(8000)
    frame = pd.DataFrame({"user": ids // 2, "item": (ids + 1) // 2, "rating": ids % 5 + 1})
    filled = 1 - sweep({"m": jaccard()}, frame).sparsity
    assert (filled / filled[0]).tolist() == pytest.approx([1, 0.5, 0.25])


@pytest.mark.parametrize("judge", ["compare", "cross_validate", "sweep"])
@pytest.mark.parametrize("has_times", [False, True])
@pytest.mark.parametrize("make", [jaccard, KNNRidge])
def test_one_event_many_times_gets_a_clear_error(make, has_times, judge):
    log = pd.DataFrame({"user": "ann", "item": "tea", "quantity": [1] * 500})
    if has_times:
        log["date"] = pd.date_range("2024-01-01", periods=500)
    with pytest.raises(ValueError, match=r"Give|give|leave"):
        JUDGES[judge](make(), log)
    assert make().fit(log).recommend("ann").empty
    result = backtest(make(), log)
    assert "cannot be measured" in result.remarks[0]


def test_a_stray_date_is_named():
    stray = LOG.tail(1).assign(date=pd.Timestamp("2042-01-01")).astype(LOG.dtypes)
    with pytest.raises(ValueError, match=r"2042-01-01 lies far after .* 2024-02-29"):
        compare({"m": jaccard()}, pd.concat([LOG, stray]), TimeSplit("28D"))


def test_train_prints_and_writes_what_backtest_returns(tmp_path, capsys):
    LOG.to_csv(tmp_path / "log.csv", index=False)
    line = (
        f"train {tmp_path}/log.csv --include-seen --output {tmp_path}/m --report {tmp_path}/r.json"
    )
    assert main(line.split()) == 0
    model = KNNRidge(include_seen=True)
    result = backtest(model, LOG)
    assert capsys.readouterr().out == f"{result}\n"
    assert (tmp_path / "r.json").read_text() == result.to_json(tmp_path / "again.json")
    saved = json.loads((tmp_path / "again.json").read_text())
    assert result.tables["all items"].to_dict("records") == saved["lists"][1]["rows"]
    assert model._fitted_ is None
