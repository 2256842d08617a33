"""A call with no options gives the right figure, and every call gives the same one."""

import pickle

import pandas as pd
import pytest
import surprise

from helpers import random_frame, random_log
from surprise_ext import Dataset, KNNBasic, KNNRidge, Reader, load_events, load_model, load_ratings
from surprise_ext.cli import main
from surprise_ext.evaluation import compare, evaluate_ranking, study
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

OPTIONS = {"name": "jaccard", "user_based": False}
FRAME, LOG = random_frame(60, 40, 0.3), random_log()
KIND = FRAME.rating.map({1: 1, 2: 3, 3: 4, 4: 4, 5: 5})  # as people rate: most are likes
IN_ORDER = LOG.sort_values("date")
KINDS = {
    "stars": FRAME.assign(rating=KIND),
    "out of ten": FRAME.assign(rating=2.5 * (KIND - 1)),
    "counts": FRAME.assign(rating=4**FRAME.rating),
    "clicks": FRAME.drop(columns="rating"),
    "events": LOG,
}


def jaccard():
    return KNNBasic(sim_options=OPTIONS, verbose=False)


@pytest.mark.parametrize("metric", ["ndcg", "recall", "precision", "map"])
@pytest.mark.parametrize("kind", KINDS)
def test_one_model_and_one_split_give_one_figure(kind, metric, tmp_path, capsys):
    frame, cv, name, column = KINDS[kind], TimeSplit(), f"{metric}@10", f"top_{metric}"
    trainset, testset = next(cv.split(frame))
    expected = evaluate_ranking(jaccard().fit(trainset), testset)[metric]

    grid = {"sim_options": {key: [value] for key, value in OPTIONS.items()}, "verbose": [False]}
    search = GridSearchCV(KNNBasic, grid, [name], cv)
    search.fit(frame)
    frame.to_csv(path := tmp_path / "f.csv", index=False)
    flags = f"{path} --split time --algo KNNBasic --output {tmp_path}"
    assert main(f"compare {flags}/o.csv --measures jaccard --item-based --top-n 10".split()) == 0
    found = [
        cross_validate(jaccard(), frame, [name], cv)[f"test_{name}"][0],
        search.best_score[name],
        compare({"m": jaccard()}, frame, cv, top_n=10)[column][0],
        study({"m": jaccard()}, {"d": frame}, cv, top_n=10)[column][0],
        pd.read_csv(tmp_path / "o.csv")[column][0],
    ]
    assert found == pytest.approx([expected] * 5)

    capsys.readouterr()
    assert main(f"train {flags}/m".split()) == 0
    row = load_model(tmp_path / "m").backtest_["lists"][0]["rows"][0]
    assert row[column] == pytest.approx(expected)
    assert f"top_ndcg of {row['top_ndcg']:.4f}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("kind", "threshold"),
    [("stars", 3.5), ("out of ten", 6.25), ("counts", None), ("clicks", None)],
)
def test_the_automatic_threshold(kind, threshold):
    trainset, testset = next(KFold(random_state=0).split(KINDS[kind]))
    model = jaccard().fit(trainset)
    assert evaluate_ranking(model, testset) == evaluate_ranking(model, testset, 10, threshold)
    is_as_without = evaluate_ranking(model, testset) == evaluate_ranking(model, testset, 10, None)
    assert is_as_without == (threshold is None)


@pytest.mark.parametrize(
    ("frame", "cv"),
    [
        (
            IN_ORDER.assign(date=pd.date_range("2024-01-01", periods=len(LOG), freq="h")),
            TimeSplit(),
        ),
        (IN_ORDER.assign(date=range(len(LOG))), LeaveLastOut()),
        (LOG.drop(columns="date"), KFold(5, 0)),
        (FRAME, KFold(5, 0)),
    ],
    ids=["dates", "order", "no times", "ratings"],
)
def test_the_default_split(frame, cv, tmp_path):
    expected = compare({"m": jaccard()}, frame, cv, top_n=10).top_ndcg[0]
    assert compare({"m": jaccard()}, frame, top_n=10).top_ndcg[0] == expected
    frame.to_csv(tmp_path / "f.csv", index=False)
    flags = "--algo KNNBasic --measures jaccard --item-based --top-n 10"
    assert main(f"compare {tmp_path}/f.csv {flags} --output {tmp_path}/o.csv".split()) == 0
    assert pd.read_csv(tmp_path / "o.csv").top_ndcg[0] == pytest.approx(expected)
    if cv.n_splits == 1:
        assert cross_validate(jaccard(), frame, ["ndcg@10"])["test_ndcg@10"] == [expected]


@pytest.mark.filterwarnings("ignore:.*repeated an earlier")
@pytest.mark.parametrize("module", [Dataset, surprise.Dataset])
@pytest.mark.parametrize("cv", [KFold(3), ShuffleSplit(2), LeaveOneOut(2)])
def test_a_pairs_rows_stay_together_in_any_dataset(module, cv):
    data = module.load_from_df(pd.concat([FRAME.iloc[:, :3]] * 2), Reader())
    for trainset, testset in cv.split(data):
        assert trainset.n_ratings + len(testset) == len(FRAME)
        assert not {row[:2] for row in trainset.build_testset()} & {row[:2] for row in testset}


def test_a_trainset_whose_lists_were_read_keeps_its_events_in_a_worker():
    trainset, _ = next(TimeSplit().split(LOG))
    assert trainset.ur[0]
    model = KNNRidge(half_life=2, random_state=0)
    expected = model.fit(trainset).recommend_all()
    assert model.fit(pickle.loads(pickle.dumps(trainset))).recommend_all().equals(expected)


def test_reading_raw_ratings_does_not_merge_before_a_split_by_time():
    data = load_ratings(LOG, duplicates="sum")
    expected = next(TimeSplit().split(data))[1]
    assert len(data.raw_ratings) < len(LOG)
    assert next(TimeSplit().split(data))[1] == expected


def test_a_table_says_what_each_row_was_ranked_by():
    table = compare({"ours": KNNBasic(), "stock": surprise.KNNBasic()}, FRAME, 2, top_n=3)
    assert table.ranked_by.tolist() == ["score", "estimate", "rule", "rule"]


@pytest.mark.parametrize("name", ["k", "top_threshold"])
def test_an_argument_that_would_mislead_is_refused(name):
    with pytest.raises(TypeError, match=f"unexpected keyword argument '{name}'"):
        compare({"m": jaccard()}, FRAME, **{name: 4})


def test_a_metric_of_ratings_is_refused_where_it_tells_nothing():
    with pytest.raises(ValueError, match=r"no ratings.*'ndcg@10'"):
        GridSearchCV(KNNBasic, {"k": [1, 2]}).fit(KINDS["clicks"])
    with pytest.raises(ValueError, match=r"scores are no ratings.*'ndcg@10'"):
        cross_validate(KNNRidge(), FRAME, ["rmse"])


@pytest.mark.parametrize(("kind", "threshold"), [("stars", 3), ("out of ten", 5), ("counts", None)])
def test_a_low_rating_is_a_dislike(kind, threshold):
    model = KNNRidge(rank=0, random_state=0).fit(KINDS[kind])
    assert model.best_params_["threshold"] == threshold
    assert model.trials_.half_life.nunique() > 1
    if threshold:
        assert model.recommend_for({"i1": model.trainset.rating_scale[0]}).empty


def test_what_was_returned_whole_is_seen_but_not_had():
    rows = [("ann", "sofa", 1, 70), ("ann", "i1", 2, 70), ("ann", "sofa", -1, 72)]
    rows += [("ann", "i1", -1, 72), ("bob", "lamp", -1, 72)]
    more = pd.DataFrame(rows, columns=["user", "item", "quantity", "date"])
    more["date"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(more.date, "D")
    log = pd.concat([LOG.assign(quantity=1), more], ignore_index=True)
    settings = KNNRidge(again=4, include_seen=True, cv=TimeSplit()).fit(log).best_params_
    whole = KNNRidge(**settings).fit(log)
    for model in (whole, KNNRidge(**settings).fit(log[:-3]).updated(log[-3:])):
        for listed in (model.recommend("ann"), model.recommend("ann", recent=["i2"])):
            assert "i1" in listed.item.tolist()
            assert "sofa" not in listed.item.tolist()
        assert "sofa" not in model.recommend("ann", 99, include_seen=False, fill=True).item.tolist()
        assert "bob" not in model.trainset._raw2inner_id_users
    # A return after the cut does not reach the fit.
    trainset, _ = next(TimeSplit(at="2024-03-12").split(load_events(log)))
    assert ("ann", "sofa", 1) in trainset.build_testset()
    assert ("ann", "i1", 1) in next(LeaveLastOut().split(log))[1]
