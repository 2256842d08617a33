"""A setting that diverges scores worst, and the search goes on."""

import numpy as np
import pytest

from helpers import random_frame
from surprise_ext import SVD, BaselineOnly, KNNBaseline, KNNBlend, SVDpp
from surprise_ext.evaluation import compare, paired_test
from surprise_ext.model_selection import GridSearchCV, KFold, RandomizedSearchCV, cross_validate

FRAME = random_frame(50, 30, 0.4)
FOLDS = KFold(3, random_state=0)
SGD = {"method": ["sgd"], "learning_rate": [1e9, 0.005]}


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(
    ("cls", "grid", "named"),
    [
        (SVD, {"lr_all": [5, 0.005]}, r"SVD\(lr_all=5\)"),
        (SVDpp, {"lr_all": [5, 0.005]}, r"SVDpp\(lr_all=5\)"),
        (BaselineOnly, {"bsl_options": SGD}, "'learning_rate': 1000000000"),
        (KNNBaseline, {"bsl_options": SGD, "k": [2, 9]}, "'learning_rate': 1000000000"),
    ],
)
def test_a_search_ranks_it_last_and_names_it_once(cls, grid, named, n_jobs):
    metrics = ["rmse", "fcp", "ndcg@5"]
    search = GridSearchCV(cls, grid, metrics, FOLDS, True, True, n_jobs)
    with pytest.warns(UserWarning, match=f"{named}.* diverged") as caught:
        search.fit(FRAME)
    assert len(caught) == 1
    half = len(search.cv_results["params"]) // 2
    for metric in metrics:
        assert search.cv_results[f"rank_test_{metric}"][:half].min() > half
    assert search.cv_results["mean_train_rmse"][0] > 3
    assert 1 <= search.predict("u1", "i1").est <= 5


def test_a_randomized_search_goes_on():
    search = RandomizedSearchCV(SVD, {"lr_all": [5, 0.005]}, 2, cv=FOLDS)
    with pytest.warns(UserWarning, match="diverged"):
        search.fit(FRAME)
    assert search.best_params["rmse"] == {"lr_all": 0.005}


@pytest.mark.parametrize("algo", [SVD(lr_all=5), KNNBlend(0, parts={"svd": SVD(lr_all=5)})])
def test_the_worst_score_is_that_of_the_far_end_of_the_scale(algo):
    with pytest.warns(UserWarning, match="worst possible score") as caught:
        scores = cross_validate(algo, FRAME, ["mae"], KFold(2, shuffle=False))["test_mae"]
    assert len(caught) == 1
    misses = np.maximum(FRAME.rating - 1, 5 - FRAME.rating)
    assert scores == pytest.approx([half.mean() for half in np.array_split(misses.to_numpy(), 2)])


def test_a_table_keeps_its_other_rows():
    algos = {"wild": SVD(lr_all=5), "tame": SVD(random_state=0)}
    with pytest.warns(UserWarning, match="diverged"):
        table = compare(algos, FRAME, 2, top_n=5).set_index("algorithm")
        by_user = compare(algos, FRAME, 2, by="user")
    assert table.rmse["wild"] > 3 > table.rmse["tame"]
    assert table.top_ndcg["wild"] == 0
    assert np.isfinite(paired_test(by_user, "mae", "tame").select_dtypes("number")).all(axis=None)


class DivergesOnAllData(BaselineOnly):
    def __init__(self, reg):
        super().__init__({"reg_u": reg, "reg_i": reg}, verbose=False)
        self.is_fragile = reg > 1

    def fit(self, trainset):
        if self.is_fragile and trainset.n_ratings == len(FRAME):
            SVD(lr_all=5).fit(trainset)
        return super().fit(trainset)


def test_a_refit_that_diverges_gives_way_to_the_next_best_setting():
    search = GridSearchCV(DivergesOnAllData, {"reg": [0, 50]}, ["rmse"], FOLDS, refit=True)
    with pytest.warns(UserWarning, match="'reg': 50.* diverged on all data"):
        search.fit(FRAME)
    assert search.cv_results["rank_test_rmse"].tolist() == [2, 1]
    assert search.best_params["rmse"] == {"reg": 0}
    assert 1 <= search.predict("u1", "i1").est <= 5


def test_a_search_names_the_setting_of_a_subclass_that_does_not_keep_it():
    class Mine(SVD):
        def __init__(self, rate):
            super().__init__(lr_all=rate)

    with pytest.warns(UserWarning, match="Mine with {'rate': 5} diverged"):
        GridSearchCV(Mine, {"rate": [5, 0.005]}, cv=FOLDS).fit(FRAME)


def test_biases_that_are_huge_but_finite_have_diverged_too():
    with pytest.raises(ValueError, match="diverged"):
        BaselineOnly({"method": "sgd", "learning_rate": 1.15}, verbose=False).fit(FRAME)
