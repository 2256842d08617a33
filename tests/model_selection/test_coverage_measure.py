"""`measures=["coverage"]`: the share of ratings that can be estimated."""

import numpy as np
import pytest
import surprise

from helpers import random_frame
from surprise_ext import SVD, Dataset, KNNBasic, KNNRidge, Reader
from surprise_ext.model_selection import GridSearchCV, KFold, cross_validate

DATA = Dataset.load_from_df(random_frame(40, 25, 0.2).iloc[:, :3], Reader())
FOLDS = KFold(2, random_state=0)


def shares_by_surprise(min_k):
    algo = surprise.KNNBasic(min_k=min_k, verbose=False)
    tests = [algo.fit(trainset).test(testset) for trainset, testset in FOLDS.split(DATA)]
    return [np.mean([not one.details["was_impossible"] for one in test]) for test in tests]


@pytest.mark.parametrize("kind", [KNNBasic, surprise.KNNBasic])
def test_coverage_is_the_share_of_possible_estimates(kind):
    scores = cross_validate(kind(min_k=2, verbose=False), DATA, ["Coverage"], FOLDS)
    assert scores["test_coverage"] == pytest.approx(shares_by_surprise(2))
    assert 0 < scores["test_coverage"][0] < 1


def test_a_search_picks_the_largest_coverage():
    grid = {"min_k": [3, 1, 2], "verbose": [False]}
    search = GridSearchCV(KNNBasic, grid, ["coverage"], FOLDS)
    search.fit(DATA)
    expected = [np.mean(shares_by_surprise(min_k)) for min_k in grid["min_k"]]
    assert search.cv_results["mean_test_coverage"] == pytest.approx(expected)
    assert search.best_params["coverage"]["min_k"] == 1


def test_a_model_without_neighbours_has_no_coverage():
    assert np.isnan(cross_validate(SVD(), DATA, ["coverage"], FOLDS)["test_coverage"]).all()
    with pytest.raises(ValueError, match="SVD counts no neighbours"):
        GridSearchCV(SVD, {"n_factors": [1, 2]}, ["coverage"], FOLDS).fit(DATA)
    with pytest.raises(ValueError, match="coverage@10"):
        cross_validate(KNNRidge(), DATA, ["coverage"], FOLDS)


def test_a_coverage_that_was_added_to_surprise_comes_first(monkeypatch):
    monkeypatch.setattr(surprise.accuracy, "coverage", lambda *_, verbose: 7, raising=False)
    assert cross_validate(SVD(), DATA, ["coverage"], FOLDS)["test_coverage"].tolist() == [7, 7]
