"""cross_validate and the searches beside Surprise's."""

import math
import re

import joblib
import numpy as np
import pandas as pd
import pytest
import surprise
from scipy.stats import randint
from surprise import model_selection as stock

import surprise_ext
from helpers import each_class, random_frame
from surprise_ext import SVD, KNNBasic, KNNWithMeans, load_ratings, model_selection
from surprise_ext._judging import runs
from surprise_ext._model import adapter as base
from surprise_ext._neighbors.graph import Neighbors
from surprise_ext.evaluation import evaluate_ranking
from surprise_ext.model_selection import GridSearchCV, KFold, cross_validate

MEASURES = ["RMSE", "mse", "mae", "fcp"]
JACCARD = {"sim_options": {"name": "jaccard"}, "verbose": False}


def assert_same_results(ours, theirs):
    assert list(ours) == list(theirs)
    for key in theirs:
        if key.startswith("param"):
            assert list(ours[key]) == list(theirs[key])
        elif not key.endswith("time"):
            np.testing.assert_allclose(ours[key], theirs[key], rtol=0, atol=1e-12, err_msg=key)


@pytest.mark.parametrize("name", ["KNNBasic", "KNNBaseline", "SlopeOne"])
def test_cross_validate_gives_and_prints_what_surprise_does(data, capsys, name):
    results, printed = [], []
    for package, module in ((surprise_ext, model_selection), (surprise, stock)):
        algo = getattr(package, name)()
        results.append(
            module.cross_validate(algo, data, MEASURES, stock.KFold(3, 0), True, verbose=True)
        )
        printed.append(re.sub(r"\d\.\d\d ", "", capsys.readouterr().out))
        assert algo.trainset.n_ratings < len(data.raw_ratings)
    assert_same_results(*results)
    assert printed[0] == printed[1]


@each_class
def test_a_grid_search_gives_surprises_results(data, cls, monkeypatch):
    monkeypatch.setattr(runs, "ESTIMATES_AT_ONCE", 1200)
    grid = {
        "k": [9, 2, 4],
        "sim_options": {"name": ["msd", "pearson"], "user_based": [True, False]},
        "min_k": [1, 3],
        "verbose": [False],
    }
    ours, theirs = (
        module.GridSearchCV(algo, grid, MEASURES, module.KFold(2, 0), "mae", True)
        for module, algo in ((model_selection, cls), (stock, getattr(surprise, cls.__name__)))
    )
    ours.fit(data)
    theirs.fit(data)
    assert_same_results(ours.cv_results, theirs.cv_results)
    assert (ours.best_index, ours.best_params) == (theirs.best_index, theirs.best_params)
    assert ours.predict("u1", "i1") == theirs.predict("u1", "i1")


@pytest.mark.parametrize(
    ("cls", "choices"),
    [(SVD, {"n_epochs": [1, 2, 3, 4]}), (KNNBasic, {"k": randint(1, 9), "damping": [0, 0.5]})],
)
def test_a_randomised_search_follows_the_global_seed_as_surprises_does(data, cls, choices):
    results = []
    for module in (model_selection, stock):
        np.random.seed(0)
        search = module.RandomizedSearchCV(cls, choices, 4, cv=2)
        search.fit(data)
        results.append(search.cv_results)
    assert_same_results(*results)


def test_settings_share_a_fit_and_build_no_predictions(data, monkeypatch):
    fits, compute = [], Neighbors._computed
    monkeypatch.setattr(Neighbors, "_computed", lambda *args: fits.append(1) or compute(*args))
    monkeypatch.delattr(base, "build_predictions")
    grid = {
        "k": [1, 5],
        "min_k": [1, 2],
        "damping": [0, 1],
        "sim_options": {"name": ["msd", "tmj"]},
    }
    GridSearchCV(KNNBasic, grid, cv=3).fit(data)
    assert len(fits) == 2 * 3


class Timid(KNNBasic):
    def estimate(self, u, i):
        return min(super().estimate(u, i)[0], 3)


class Gloomy(KNNBasic):
    def default_prediction(self):
        return 1


class Doubling(KNNBasic):
    def fit(self, trainset):
        self.k *= 2
        return super().fit(trainset)


class Picky(KNNBasic):
    def test(self, testset, verbose=False):
        return super().test(testset[::2])


@pytest.mark.parametrize("cls", [Timid, Gloomy, Doubling, Picky])
def test_a_subclass_is_respected(data, cls):
    searches = [
        module.GridSearchCV(one, {"k": [2, 5], "min_k": [3]}, cv=KFold(2, 0))
        for module, one in ((model_selection, cls), (stock, cls), (stock, KNNBasic))
    ]
    for search in searches:
        search.fit(data)
    assert_same_results(searches[0].cv_results, searches[1].cv_results)
    assert searches[0].best_score != searches[2].best_score


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_jobs_change_nothing(data, backend):
    def run(n_jobs):
        search = GridSearchCV(KNNBasic, {"k": [2, 5]}, cv=KFold(3, 0), n_jobs=n_jobs)
        search.fit(data)
        return search.cv_results | cross_validate(KNNBasic(), data, cv=KFold(6, 0), n_jobs=n_jobs)

    with joblib.parallel_config(backend):
        assert_same_results(run(2), run(1))


@pytest.mark.parametrize("threshold", [None, 4])
@pytest.mark.parametrize("user_based", [True, False])
def test_list_measures_follow_evaluate_ranking(split, threshold, user_based):
    names = ["precision@2", "recall@3", "NDCG@5", "map@5", "mrr@100", "hit@1"]
    options = {"name": ["jaccard"], "user_based": [user_based]}
    search = GridSearchCV(
        KNNWithMeans, {"k": [1, 9, 3], "sim_options": options}, names, [split], threshold=threshold
    )
    search.fit(None)
    for name in map(str.lower, names):
        metric, n = name.split("@")
        expected = [
            evaluate_ranking(KNNWithMeans(**params).fit(split[0]), split[1], int(n), threshold)[
                metric
            ]
            for params in search.param_combinations
        ]
        assert search.cv_results[f"mean_test_{name}"] == pytest.approx(expected)
        assert search.best_score[name] == pytest.approx(max(expected))
        assert search.cv_results[f"rank_test_{name}"][search.best_index[name]] == 1


def test_list_measures_take_any_algorithm_and_are_nan_on_the_trainset(split):
    algo = SVD(random_state=0)
    scores = cross_validate(algo, None, ["hit@3"], [split], return_train_measures=True)
    assert scores["test_hit@3"] == [evaluate_ranking(algo, split[1], 3)["hit"]]
    assert math.isnan(scores["train_hit@3"][0])


def test_rmse_on_one_class_data_is_refused_and_names_the_list_measures():
    clicks = load_ratings(random_frame()[["user", "item"]])
    with pytest.raises(ValueError, match=r"RMSE.*'ndcg@10'"):
        cross_validate(KNNBasic(**JACCARD), clicks, ["rmse"], cv=3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"measures": ["ndcg"]}, "Did you mean 'ndcg@10'"),
        ({"measures": ["hit@0"]}, "no measure"),
        ({"measures": "rmse"}, "give a list"),
        ({"cv": []}, "at least one pair"),
        ({"cv": [list(range(10**5))]}, "at least one pair"),
        ({"cv": 2.5}, "cv=2.5"),
        ({"threshold": "high"}, "threshold='high'"),
    ],
)
def test_a_mistake_gets_a_short_message(data, arguments, cause):
    with pytest.raises((ValueError, TypeError), match=cause) as error:
        cross_validate(KNNBasic(), data, **arguments)
    assert len(str(error.value)) < 500


def test_cv_results_make_a_frame(data):
    search = GridSearchCV(KNNBasic, {"k": [1, 2]}, cv=2)
    search.fit(data)
    assert pd.DataFrame(search.cv_results).param_k.tolist() == [1, 2]
