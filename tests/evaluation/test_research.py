"""Curves over k, unaveraged rows, paired tests and lists."""

import io
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest
import surprise
from matplotlib.figure import Figure
from scipy.stats import ttest_rel

from helpers import random_frame
from surprise_ext import BaselineOnly, Dataset, KNNAuto, KNNBasic, KNNRidge, Reader, accuracy
from surprise_ext.evaluation import compare, paired_test, plot_sweep, sweep
from surprise_ext.model_selection import PredefinedKFold

FRAME = random_frame(40, 25, 0.3)
RIDGE = {"reg": 5, "reg_scale": 1, "activity": 0, "popularity": 0, "rank": 0}


def jaccard(k=40):
    return KNNBasic(k, sim_options={"name": "jaccard"}, verbose=False)


def without_seconds(frame):
    return frame.filter(regex="^(?!seconds|ranked_by)")


def test_ks_give_what_separate_models_would():
    makers = {"ours": jaccard, "stock": surprise.KNNBasic, "ridge": lambda k: KNNRidge(k, **RIDGE)}
    algos = {label: make(40) for label, make in makers.items()} | {
        "base": BaselineOnly(),
        "auto": KNNAuto(0),
    }
    table = compare(algos, FRAME, 2, random_state=0, ks=[5, 2]).set_index(["algorithm", "k"])
    separate = {(label, k): make(k) for label, make in makers.items() for k in (5, 2)}
    expected = compare(separate, FRAME, 2, random_state=0)
    assert list(table.index[:6]) == list(separate)
    np.testing.assert_array_equal(
        without_seconds(table[:6]), without_seconds(expected.iloc[:6, 1:])
    )
    assert table[6:].reset_index().k.isna().tolist() == [True] * 4


def test_rows_by_fold_and_by_user(split):
    algos = {"knn": jaccard(), "base": BaselineOnly()}
    whole, folds = (compare(algos, FRAME, 3, random_state=0, by=by) for by in (None, "fold"))
    assert folds.fold.tolist() == [0, 1, 2] * 2
    assert folds.groupby("algorithm", sort=False).rmse.mean().tolist() == pytest.approx(
        whole.rmse.tolist()
    )

    trainset, testset = split[0], [*split[1], ("new", "i1", 5)]
    whole, users = (
        compare(algos, None, [(trainset, testset)], top_n=3, by=by) for by in (None, "user")
    )
    for metric in ("precision", "recall", "top_ndcg", "top_map"):
        means = users.groupby("algorithm", sort=False)[metric].mean()
        np.testing.assert_allclose(means, whole[metric])
    rows = users[users.algorithm == "knn"].set_index("user")
    own = jaccard().fit(trainset).test([row for row in testset if row[0] == "u1"])
    assert rows.rmse["u1"] == pytest.approx(accuracy.rmse(own))
    assert rows.train_ratings["u1"] == len(trainset.ur[trainset.to_inner_uid("u1")])
    assert rows.train_ratings["new"] == 0
    assert np.isnan(rows.top_ndcg["new"])


def test_one_class_data_is_judged_by_lists():
    algos = {"knn": jaccard()}
    table = compare(algos, FRAME[["user", "item"]], 2, random_state=0)
    assert table.algorithm.tolist() == ["knn", "most_popular"]
    assert (table.top_ndcg > 0).all()
    assert table[["rmse", "mae", "coverage", "precision", "recall"]].isna().all(axis=None)
    counts = compare(algos, FRAME, 2, random_state=0, threshold=None)
    assert counts.rmse.isna().all()
    assert counts.top_ndcg[1] == table.top_ndcg[1]


def test_sweep_scores_lists_on_the_data_as_it_is(data, split):
    runs = sweep({"knn": jaccard()}, data, [None, 0], top_n=5)
    expected = compare({"knn": jaccard()}, None, [split], top_n=5)
    assert runs.top_ndcg.tolist() == expected.top_ndcg.tolist() * 2


def test_predefined_folds_are_counted(tmp_path, capsys):
    FRAME.iloc[:, :3].to_csv(tmp_path / "r", header=False, index=False)
    data = Dataset.load_from_folds([(tmp_path / "r",) * 2] * 3, Reader(sep=","))
    compare({"knn": jaccard()}, data, PredefinedKFold(), verbose=True)
    assert capsys.readouterr().err.splitlines()[-1] == "Comparing: 3 of 3 done"


def test_paired_test_follows_scipy_and_holm():
    rng = np.random.default_rng(0)
    rows = [
        (label, fold, user, user + shift + rng.normal())
        for label, shift in {"a": 0.3, "base": 0, "b": 0.9, "c": 0.25}.items()
        for user in range(30)
        for fold in range(1 + user % 3)
    ]
    frame = pd.DataFrame(rows, columns=["algorithm", "fold", "user", "mae"])
    frame.loc[(frame.algorithm == "b") & (frame.user == 0), "mae"] = np.nan
    table = paired_test(frame, "mae", "base").set_index("algorithm")
    assert list(table) == ["difference", "low", "high", "p_value"]

    means, raw = frame.pivot_table("mae", "user", "algorithm"), {}
    for label in "abc":
        both = means[[label, "base"]].dropna()
        result = ttest_rel(both[label], both.base)
        expected = [(both[label] - both.base).mean(), *result.confidence_interval()]
        assert table.loc[label].tolist()[:3] == pytest.approx(expected)
        raw[label] = result.pvalue
    highest = 0
    for factor, label in zip((3, 2, 1), sorted(raw, key=raw.get), strict=True):
        highest = max(highest, min(1, factor * raw[label]))
        assert table.p_value[label] == pytest.approx(highest)


def test_paired_test_compares_like_with_like():
    algos = {"knn": jaccard(), "twin": jaccard(), "base": BaselineOnly()}
    rows = compare(algos, FRAME, 2, random_state=0, ks=[1, 9], by="user")
    table = paired_test(rows, "rmse", "knn")
    assert table[["algorithm", "k"]].to_numpy().tolist() == [
        ["twin", 1],
        ["twin", 9],
        ["base", 1],
        ["base", 9],
    ]
    assert table.difference[:2].tolist() == [0, 0]
    assert table.p_value[:2].tolist() == [1, 1]
    for call, cause in [
        (lambda: paired_test(rows, "rmse", "kn"), "'knn'"),
        (lambda: paired_test(rows, "rsme", "knn"), "Did you mean 'rmse'"),
        (lambda: paired_test(rows.drop(columns="user"), "rmse", "knn"), "by='user'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()


@pytest.mark.parametrize("by", [None, "fold", "user"])
def test_curves_over_k(by):
    algos = {"a\x1b\u202e\u2028$b$": jaccard(), "base": BaselineOnly()}
    frame = compare(algos, FRAME, 2, random_state=0, ks=[2, 8], by=by)
    figure, file = Figure(), io.BytesIO()
    curve, level = plot_sweep(frame, "mae", figure.subplots()).lines
    assert list(curve.get_xdata()) == [2, 8]
    assert list(level.get_xdata()) == [2, 8]
    assert curve.get_ydata()[0] == pytest.approx(frame.mae[frame.k == 2].mean(), rel=0.01)
    assert len(set(level.get_ydata())) == 1
    figure.savefig(file, format="svg")
    assert ET.fromstring(file.getvalue()).tag.endswith("svg")
    assert b"\\u202e" in file.getvalue()
