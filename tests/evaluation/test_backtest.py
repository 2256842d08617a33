"""Splits and figures of event logs, beside a plain pandas reference."""

import json
import math
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import surprise

from helpers import random_log
from surprise_ext import SVD, KNNBasic, load_events, load_ratings
from surprise_ext.cli import main
from surprise_ext.evaluation import compare, evaluate_ranking, sweep
from surprise_ext.model_selection import (
    GridSearchCV,
    KFold,
    LeaveLastOut,
    LeaveOneOut,
    ShuffleSplit,
    TimeSplit,
    cross_validate,
)

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

RAW = random_log().assign(quantity=np.random.default_rng(1).choice([2, 3, 9], 900))
RAW = pd.concat([RAW, RAW[::9].assign(quantity=-1)], ignore_index=True)  # none cancels a purchase
RAW.loc[(RAW.date.dt.day % 11 == 0) & (RAW.item < "i2"), "user"] = None
LOG = RAW[RAW.user.notna() & (RAW.quantity > 0)].drop(columns="quantity")
CUT = LOG.date.max() - pd.Timedelta("14D")
TRAIN, TEST = LOG[LOG.date <= CUT], LOG[LOG.date > CUT]
OPTIONS = {"name": "jaccard", "user_based": False}


def jaccard():
    return KNNBasic(sim_options=OPTIONS, verbose=False)


def sums(log):
    return log.groupby(["user", "item"]).size().to_dict()


def sums_of(trainset):
    return {
        (trainset.to_raw_uid(u), trainset.to_raw_iid(i)): r for u, i, r in trainset.all_ratings()
    }


def reference_ndcgs(include_seen, n=10, weight=float):
    items = TRAIN.item.unique().tolist()
    n_users = TRAIN.groupby("item").user.nunique()
    start = TRAIN.date.sort_values().iloc[-math.ceil(len(TRAIN) / 10)]
    recent = TRAIN.item[TRAIN.date >= start].value_counts()
    popular = sorted(items, key=lambda item: -n_users[item])
    lately = sorted(popular, key=lambda item: -recent.get(item, 0))
    weights = TRAIN.groupby(["user", "item"], sort=False).size().map(weight)
    model = jaccard().set_params(threshold=None).fit(weights.rename("rating").reset_index())

    rows = []
    for user, later in TEST[TEST.user.isin(TRAIN.user)].groupby("user").item:
        own = TRAIN.item[TRAIN.user == user].value_counts().to_dict()
        barred = set() if include_seen else set(own)
        lists = {
            "KNNBasic": model.recommend(user, n, include_seen=include_seen).item,
            "most_popular": popular,
            "lately_popular": lately,
        }
        if include_seen:
            lists["bought_before"] = sorted(lately, key=lambda item: -own.get(item, 0))
        if relevant := set(later) - barred:
            gains = 1 / np.log2(np.arange(n) + 2)
            hits = {
                label: [i in relevant for i in one if i not in barred][:n]
                for label, one in lists.items()
            }
            rows.append(
                {
                    label: gains[: len(hit)] @ hit / gains[: len(relevant)].sum()
                    for label, hit in hits.items()
                }
            )
    return pd.DataFrame(rows).mean().to_dict()


@pytest.mark.parametrize("include_seen", [False, True])
def test_every_path_gives_the_reference_figures(include_seen):
    expected, events, cv = reference_ndcgs(include_seen), load_events(RAW), TimeSplit("14D")
    table = compare({"KNNBasic": jaccard()}, events, cv, include_seen=include_seen)
    assert dict(zip(table.algorithm, table.top_ndcg, strict=True)) == pytest.approx(expected)
    assert table.rmse.isna().all()

    trainset, testset = next(cv.split(events))
    grid = {"sim_options": {key: [value] for key, value in OPTIONS.items()}, "verbose": [False]}
    search = GridSearchCV(KNNBasic, grid, ["ndcg@10"], cv, include_seen=include_seen)
    search.fit(events)
    assert [
        cross_validate(jaccard(), events, ["ndcg@10"], cv, include_seen=include_seen)[
            "test_ndcg@10"
        ][0],
        evaluate_ranking(jaccard().fit(trainset), testset, include_seen=include_seen)["ndcg"],
        evaluate_ranking(jaccard().fit(trainset), TEST, include_seen=include_seen)["ndcg"],
        search.best_score["ndcg@10"],
    ] == pytest.approx([expected["KNNBasic"]] * 4)


@pytest.mark.parametrize("flags", ["--events", "", "--duplicates sum"])
def test_train_prints_the_reference_figures(flags, tmp_path, capsys):
    (LOG if "sum" in flags else RAW).to_csv(tmp_path / "log.csv", index=False)
    line = f"train {tmp_path}/log.csv {flags} --algo KNNBasic --period 14D --output {tmp_path}/m"
    assert main([*line.split(), "--report", str(tmp_path / "report.json")]) == 0
    out, tables = (
        capsys.readouterr().out,
        json.loads((tmp_path / "report.json").read_text())["lists"],
    )
    assert [table["include_seen"] for table in tables] == [False, True]
    for table, heading in zip(tables, ["Emails of new items", "Emails with repeats"], strict=True):
        found = {row["algorithm"]: row["top_ndcg"] for row in table["rows"]}
        weight = math.log1p if "sum" in flags else float  # those sums are counts
        assert found == pytest.approx(reference_ndcgs(table["include_seen"], weight=weight))
        line = next(line for line in out.splitlines() if line.startswith(heading))
        assert f" {table['rows'][0]['top_hit']:.0%} " in line
    assert f"top_ndcg of {tables[0]['rows'][0]['top_ndcg']:.4f}" in out


@pytest.mark.parametrize(
    ("times", "cv"),
    [
        (LOG.date, TimeSplit(timedelta(days=14))),
        (LOG.date, TimeSplit(at=CUT + pd.Timedelta("1D"))),
        (LOG.date.dt.tz_localize("America/Lima"), TimeSplit(at=str(CUT + pd.Timedelta("1s")))),
        (LOG.date.astype(str), TimeSplit("2W")),
        (LOG.date.astype("datetime64[s]").astype("int64"), TimeSplit("14D")),
        (
            LOG.date.astype("datetime64[ms]").astype("int64"),
            TimeSplit(at=str(CUT + pd.Timedelta("1D"))),
        ),
        (LOG.date.dt.day_of_year, TimeSplit(at=CUT.day_of_year + 1)),
    ],
)
def test_a_split_by_the_calendar_cuts_first_and_merges_after(times, cv):
    ((trainset, testset),) = cv.split(load_events(LOG.assign(date=times)))
    assert sums_of(trainset) == sums(TRAIN)
    assert trainset.rating_scale == (
        0,
        max(sums(TRAIN).values()),
    )
    assert {(user, item): value for user, item, value in testset} == sums(TEST)


def test_each_further_period_steps_back():
    sizes = [
        sum(row[2] for row in testset) for _, testset in TimeSplit("7D", 3).split(load_events(LOG))
    ]
    assert (
        sizes == ((LOG.date.max() - LOG.date).dt.days // 7).value_counts().sort_index()[:3].tolist()
    )


@pytest.mark.parametrize("cv", [KFold(3, 0), ShuffleSplit(1, random_state=0), LeaveOneOut(1, 0)])
@pytest.mark.parametrize("is_touched", [False, True])
def test_a_random_split_keeps_a_pairs_events_together(cv, is_touched):
    events = load_events(LOG)
    assert not is_touched or len(events.raw_ratings) == len(LOG)
    trainset, testset = next(cv.split(events))
    assert trainset.n_ratings + len(testset) == len(sums(LOG))
    assert sums_of(trainset) | {(user, item): value for user, item, value in testset} == sums(LOG)


def test_leave_last_out_counts_events():
    testset = next(LeaveLastOut(2).split(load_events(LOG)))[1]
    expected = sums(LOG.sort_values("date", kind="stable").groupby("user").tail(2))
    assert {(user, item): value for user, item, value in testset} == expected


def test_surprises_algorithms_and_sweep_take_events():
    algos = {"svd": SVD(n_epochs=1), "stock": surprise.KNNBasic()}
    assert compare(algos, load_events(LOG), 2).top_ndcg.notna().all()
    assert (
        "lately_popular" in sweep({"knn": jaccard()}, load_events(LOG), [None]).algorithm.tolist()
    )


def test_only_a_threshold_that_is_given_applies_and_a_dislike_is_never_relevant():
    log = pd.DataFrame({"user": list("aabbb"), "item": list("pqprs"), "time": [1, 1, 1, 1, 1]})
    model = jaccard().fit(load_events(log))
    testset = [("a", "r", 1), ("a", "s", -1), ("a", "new", 4)]
    assert evaluate_ranking(model, testset)["recall"] == 0.5
    assert evaluate_ranking(model, testset, threshold=4)["recall"] == 0


@pytest.mark.filterwarnings("ignore:.*repeated an earlier")
@pytest.mark.parametrize("duplicates", ["mean", "sum", "last"])
def test_repeated_ratings_are_merged_after_a_split_by_time(duplicates):
    rated = LOG.assign(rating=np.arange(len(LOG)) % 5 + 1.0)
    trainset, testset = next(TimeSplit("14D").split(load_ratings(rated, duplicates=duplicates)))
    train, test = (
        part.sort_values("date", kind="stable").groupby(["user", "item"]).rating.agg(duplicates)
        for part in (rated[rated.date <= CUT], rated[rated.date > CUT])
    )
    assert sums_of(trainset) == pytest.approx(train.to_dict())
    assert {row[:2]: row[2] for row in testset} == pytest.approx(test.to_dict())


@pytest.mark.parametrize(
    ("arguments", "times", "cause"),
    [
        ({"test_size": "90D"}, LOG.date, "span 59.0 days.*shorter period"),
        ({"test_size": "7D"}, LOG.date.dt.day, "needs dates or Unix times.*share or a count"),
        ({"test_size": "28"}, LOG.date, "such as '4W'"),
        ({"test_size": "3m"}, LOG.date, "such as '4W'"),
        ({"test_size": "-1D"}, LOG.date, "such as '4W'"),
        ({"test_size": "1h", "n_splits": 2}, LOG.date, "Nothing happened in period 2"),
        ({"at": "2030-01-01"}, LOG.date, "nothing after it.*run from 2024-01-01"),
        ({"at": "01/02/2024"}, LOG.date, "such as '2024-03-01'"),
        ({"at": "2024-02-01"}, LOG.date.dt.day, "plain numbers"),
        ({"at": 5}, LOG.date, "these times are dates"),
        ({"at": 5, "n_splits": 2}, LOG.date, "Leave out"),
    ],
)
def test_a_bad_period_names_its_cause(arguments, times, cause):
    with pytest.raises(ValueError, match=cause):
        next(TimeSplit(**arguments).split(load_events(LOG.assign(date=times))))
