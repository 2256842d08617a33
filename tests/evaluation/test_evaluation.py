import math

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import surprise
from matplotlib.figure import Figure
from surprise import BaselineOnly, Prediction
from surprise.model_selection import KFold, cross_validate, train_test_split

from helpers import dataset, fit, parse, random_data
from surprise_ext import KNNBasic, KNNWithMeans
from surprise_ext.evaluation import (
    compare,
    evaluate_ranking,
    plot_sweep,
    precision_recall_at_k,
    sweep,
    thin,
)

plt.switch_backend("agg")


def test_thin_empties_the_original_grid(data):
    before = list(data.raw_ratings)
    thinned = thin(data, 0.95, random_state=1)
    assert len(thinned.raw_ratings) == 0.05 * 60 * 40
    assert thinned.raw_ratings == [row for row in before if row in thinned.raw_ratings]
    assert thinned.raw_ratings == thin(data, 0.95, 1).raw_ratings
    assert thinned.raw_ratings != thin(data, 0.95, 2).raw_ratings
    assert data.raw_ratings == before
    assert thinned.reader.rating_scale == (1, 5)
    assert thin(data, 1 - len(before) / 2400).raw_ratings == before


@pytest.mark.filterwarnings("ignore:2 rating")
def test_thin_counts_a_repeated_pair_as_one_cell():
    data = dataset([("a", "p", 1), ("a", "p", 2), ("b", "q", 3), ("b", "q", 4)])
    assert len({row[:2] for row in thin(data, 0.75, 0).raw_ratings}) == 1


@pytest.mark.parametrize(("sparsity", "message"), [(0.4, "0.5000"), (1, "leave 1"), (99, "0 to 1")])
def test_thin_refuses_what_it_cannot_reach(sparsity, message):
    with pytest.raises(ValueError, match=message):
        thin(dataset([("a", "p", 1), ("b", "q", 3)]), sparsity)


def test_precision_and_recall_by_hand():
    rows = [("a", 5, 4.5), ("a", 2, 4), ("a", 4, 4), ("a", 4, 1), ("b", 4, 3), ("c", 1, 3.5)]
    predictions = [Prediction(user, "i", truth, est, {}) for user, truth, est in rows]
    # a: 1 of 2 and 1 of 3, the tie going to the earlier. b: 0/0 and 0. c: 0 and 0/0.
    assert precision_recall_at_k(predictions, 2) == pytest.approx((1 / 2 / 3, 1 / 3 / 3))
    assert precision_recall_at_k(predictions, 2, undefined=1) == pytest.approx((1 / 2, 4 / 9))
    with pytest.raises(ValueError, match="no predictions"):
        precision_recall_at_k([])


def test_ranking_metrics_by_hand():
    algo = fit(parse("a:p=5 b:p=5,q=5,r=4,s=3 c:t=1"))  # a's list is q, r, s; c's is empty
    testset = [("a", "r", 4), ("a", "q", 3), ("a", "new", 5), ("c", "p", 5), ("?", "p", 5)]
    ndcg = (1 / math.log2(3)) / (1 + 1 / math.log2(3))
    expected = {"precision": 1 / 6, "recall": 1 / 4, "ndcg": ndcg / 2, "coverage": 3 / 5}
    expected |= {"map": (1 / 2) / 2 / 2, "mrr": (1 / 2) / 2, "hit": 1 / 2}
    expected |= {"f1": 2 / (3 + 2) / 2, "novelty": math.log2(3), "diversity": 0, "gini": 2 / 5}
    assert evaluate_ranking(algo, testset, 3) == pytest.approx(expected)
    assert evaluate_ranking(algo, testset, 3, None)["precision"] == pytest.approx(1 / 3)
    with pytest.raises(ValueError, match="threshold=6"):
        evaluate_ranking(algo, testset, threshold=6)


def test_any_algorithm_can_be_ranked():
    algo = BaselineOnly(verbose=False).fit(parse("a:p=5 b:p=5,q=1,r=5"))
    assert evaluate_ranking(algo, [("a", "r", 5)], 1)["precision"] == 1


def test_compare_agrees_with_cross_validate(data, capsys):
    algos = {"ours": KNNBasic(min_k=8), "stock": surprise.KNNBasic(min_k=8), 3: BaselineOnly()}
    table = compare(algos, data, cv=3, random_state=4, cutoff=2).set_index("algorithm")
    assert capsys.readouterr() == ("", "")
    assert not hasattr(algos["ours"], "trainset")
    assert list(table.index) == list(algos)
    assert (table.seconds > 0).all()

    scores = cross_validate(BaselineOnly(), data, cv=KFold(3, 4))
    assert table.rmse[3] == pytest.approx(scores["test_rmse"].mean())
    assert table.mae_std[3] == pytest.approx(scores["test_mae"].std())
    runs = [algos["stock"].fit(train).test(test) for train, test in KFold(3, 4).split(data)]
    covered = np.mean([np.mean([not p.details["was_impossible"] for p in run]) for run in runs])
    assert table.coverage["ours"] == pytest.approx(covered)
    assert math.isnan(table.coverage[3])
    assert table.recall["ours"] == pytest.approx(
        np.mean([precision_recall_at_k(r, 2)[1] for r in runs])
    )


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_compare_uses_the_same_folds_even_unseeded(data, n_jobs):
    table = compare({"a": KNNBasic(), "b": KNNBasic()}, data, cv=2, n_jobs=n_jobs)
    assert table.rmse[0] == table.rmse[1]


def test_compare_adds_ranking_columns_and_most_popular():
    class OneFold:
        def split(self, data):
            yield parse("a:p=5 b:p=1,q=5 c:r=1 d:r=1"), [("a", "r", 5)]

    algos = {"knn": KNNBasic(sim_options={"name": "jaccard"})}
    table = compare(algos, random_data(), OneFold(), top_n=1)
    assert table.algorithm.tolist() == ["knn", "most_popular"]
    assert table.top_precision.tolist() == [0, 1]
    assert math.isnan(table.rmse[1])


@pytest.mark.parametrize("algos", [[KNNBasic()], {"a": KNNBasic}])
def test_compare_wants_labelled_instances(data, algos):
    with pytest.raises(TypeError, match="Give"):
        compare(algos, data)


def test_sweep_fits_a_subclass_for_each_k(data):
    fits = []

    class Counted(KNNWithMeans):
        def fit(self, trainset):
            fits.append(trainset)
            return super().fit(trainset)

    frame = sweep({"knn": Counted(), "base": BaselineOnly()}, data, [0.75, 0.8], [1, 5], [3, 4])
    assert len(frame) == 16
    assert len(fits) == 8
    trainset, testset = train_test_split(thin(data, 0.8, 4), 0.2, random_state=4)
    expected = surprise.accuracy.mae(surprise.KNNWithMeans(k=1).fit(trainset).test(testset))
    runs = frame.set_index(["algorithm", "sparsity", "k", "seed"])
    assert runs.mae["knn", 0.8, 1, 4] == pytest.approx(expected)


def test_sweep_skips_default_levels_but_refuses_given_ones(demo):
    with pytest.warns(UserWarning, match=r"98\.36% sparse.*skipped: 97\.0%, 97\.5%, 98\.0%\.$"):
        frame = sweep({"knn": KNNBasic(k=7)}, demo)
    assert frame.sparsity.tolist() == [0.985, 0.99, 0.995, 0.999]
    assert set(frame.k) == {7}
    with pytest.raises(ValueError, match=r"0\.9836"):
        sweep({"knn": KNNBasic()}, demo, [0.99, 0.97])


@pytest.mark.parametrize(("varied", "xs"), [("sparsity", [50, 75]), ("k", [0.5, 0.75])])
def test_plot_sweep_draws_means_bands_and_plain_labels(varied, xs):
    label = r"_cost $\nope$"
    frame = pd.DataFrame({"algorithm": label, "sparsity": 0.9, "k": 5, "mae": [1, 3, 4, 6]})
    ax = plot_sweep(frame.assign(**{varied: [0.5, 0.5, 0.75, 0.75]}), "MAE")
    ax.figure.canvas.draw()
    assert ax.lines[0].get_xydata().tolist() == [[xs[0], 2], [xs[1], 5]]
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {1, 3, 4, 6}
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [label]
    plt.close(ax.figure)


def test_the_sparsest_levels_lie_apart_in_a_plot():
    frame = pd.DataFrame({"algorithm": "a", "k": 5, "sparsity": [0.97, 0.995, 0.999], "mae": 1.0})
    ax = plot_sweep(frame, "mae", Figure().subplots())
    ax.figure.draw_without_rendering()
    first, middle, last = ax.transData.transform([(97, 1), (99.5, 1), (99.9, 1)])[:, 0]
    assert last - middle > 0.4 * (last - first)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["97", "99.5", "99.9"]
