"""Our classes beside Surprise's own."""

import copy
import gc
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import surprise
from surprise.model_selection import GridSearchCV, KFold, RandomizedSearchCV, cross_validate

from helpers import (
    STOCK_MEASURES,
    all_pairs,
    assert_stock_numbers,
    assert_stock_predictions,
    dataset,
    each_class,
    each_side,
    each_storage,
    fit,
    random_trainset,
)
from surprise_ext import KNNBaseline, KNNBasic, KNNWithMeans, KNNWithZScore


def stock(cls):
    return getattr(surprise, cls.__name__)


@each_side
@pytest.mark.parametrize("name", STOCK_MEASURES)
def test_stock_measures_have_stocks_bits_on_real_ratings(popular, name, user_based):
    trainset, testset = popular
    matrix = fit(trainset, name, surprise.KNNBasic, user_based=user_based).sim
    for place, cls in enumerate([KNNBasic, KNNWithMeans, KNNWithZScore, KNNBaseline]):
        ours = fit(trainset, name, cls, user_based=user_based)
        theirs = stock(cls)(sim_options={"user_based": user_based}, verbose=False)
        theirs.compute_similarities = lambda: matrix  # the same for every class, and slow
        theirs.fit(trainset)
        assert_stock_numbers(ours.sim, matrix)
        assert_stock_predictions(ours.test(testset[place::4]), theirs.test(testset[place::4]))
        for attribute in vars(theirs).keys() & {"means", "sigmas", "overall_sigma", "bx", "by"}:
            assert_stock_numbers(getattr(ours, attribute), getattr(theirs, attribute))


@each_class
@each_side
@pytest.mark.parametrize(("k", "min_k"), [(0, 1), (1, 1), (3, 3), (2, 5), (10**12, 1)])
def test_predictions_equal_stocks_on_inexact_ratings(cls, user_based, k, min_k):
    trainset = random_trainset(25, 20, 0.5, np.linspace(1, 5, 397).tolist())
    ours, theirs = (
        fit(trainset, "msd", c, args={"k": k, "min_k": min_k}, user_based=user_based)
        for c in (cls, stock(cls))
    )
    testset = all_pairs(trainset)
    assert ours.test(testset) == [ours.predict(*row) for row in testset]
    assert_stock_predictions(ours.test(testset), theirs.test(testset))
    types = [type(prediction.est) for prediction in theirs.test(testset)]
    assert [type(prediction.est) for prediction in ours.test(testset)] == types
    assert [type(ours.predict(*row).est) for row in testset] == types
    assert_stock_predictions(
        *([algo.predict(*row, clip=False) for row in testset] for algo in (ours, theirs))
    )


@pytest.mark.parametrize("k", [1, 4, 7, 40, 150, 2000])
@pytest.mark.parametrize("kind", ["uniform", "ties", "wide", "close", "periodic"])
def test_selection_has_stocks_order_for_any_spread_of_similarities(kind, k):
    rng, n = np.random.default_rng(0), 900
    rows = [(u, "p", r) for u, r in enumerate(rng.uniform(1, 5, n))]
    trainset = dataset(rows).build_full_trainset()
    sim = {
        "uniform": rng.uniform(-1, 1, (n, n)),
        "ties": rng.integers(-1, 4, (n, n)) / 3,
        "wide": 10.0 ** rng.uniform(-300, 5, (n, n)),
        "close": 1 + rng.integers(0, 50, (n, n)) * 2.0**-52 + (rng.random((n, n)) < 0.01),
        "periodic": rng.random((n, n)) + (np.arange(n) % 10 == 0) * (np.arange(n) < 200),
    }[kind]
    ours, theirs = (fit(trainset, "msd", c, args={"k": k}) for c in (KNNBasic, surprise.KNNBasic))
    ours.sim = theirs.sim = sim
    assert ours.test(rows[:40]) == theirs.test(rows[:40])


def test_means_and_sigmas_of_long_rows_have_numpys_bits():
    rng = np.random.default_rng(0)
    lengths = [1, 7, 8, 9, 128, 129, 1000, 8192, 8193, 20_000]
    rows = [(u, i, rng.uniform(1, 5)) for u, n in enumerate(lengths) for i in range(n)]
    trainset = dataset(rows).build_full_trainset()
    ours, theirs = (fit(trainset, "msd", c) for c in (KNNWithZScore, surprise.KNNWithZScore))
    assert_stock_numbers([ours.means, ours.sigmas], [theirs.means, theirs.sigmas])


@pytest.mark.parametrize(
    "bsl_options",
    [{"reg_u": 3, "reg_i": 0, "n_epochs": 4}, {"method": "sgd"}, {"method": "sgd", "reg": 0.5}],
)
def test_baselines_have_stocks_bits(split, bsl_options):
    ours, theirs = (
        fit(split[0], "pearson_baseline", c, args={"bsl_options": bsl_options})
        for c in (KNNBaseline, surprise.KNNBaseline)
    )
    assert_stock_numbers([*ours.bu, *ours.bi], [*theirs.bu, *theirs.bi])
    assert_stock_numbers(ours.sim, theirs.sim)


@each_class
def test_signature_attributes_and_printed_lines(cls, split, capsys):
    options = {"name": "Pearson_Baseline", "user_based": False}
    positional = [7, 2, options, *[{"reg_u": 1}] * (cls is KNNBaseline), True]
    outputs, algos = [], []
    for c in (cls, stock(cls)):
        algos.append(c(*positional).fit(split[0]))
        algos[-1].test(split[1][:3], verbose=True)
        outputs.append(capsys.readouterr())
    ours, theirs = algos
    assert isinstance(ours, stock(cls))
    assert outputs[0] == outputs[1]
    for name, value in vars(theirs).items():
        if isinstance(value, np.ndarray):
            assert_stock_numbers(getattr(ours, name), value)
        else:
            assert getattr(ours, name) == value, name
    assert_stock_numbers(ours.compute_similarities(), theirs.sim)


@each_side
@each_storage
def test_get_neighbors(split, user_based, storage):
    ours = fit(split[0], "pearson", user_based=user_based, storage=storage)
    theirs = fit(split[0], "pearson", surprise.KNNBasic, user_based=user_based)
    for x, k in [(0, 5), (7, 1000), (3, 0)]:
        assert ours.get_neighbors(x, k) == theirs.get_neighbors(x, k)
    with pytest.raises(IndexError):
        ours.get_neighbors(10**6, 3)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_cross_validate(data, n_jobs):
    ours, theirs = (
        cross_validate(c(verbose=False), data, cv=KFold(3, 0), n_jobs=jobs)
        for c, jobs in [(KNNWithMeans, n_jobs), (surprise.KNNWithMeans, 1)]
    )
    assert_stock_numbers(ours["test_rmse"], theirs["test_rmse"])


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("search", [GridSearchCV, RandomizedSearchCV])
def test_searches(data, search, n_jobs):
    grid = {"k": [2, 9], "sim_options": {"name": ["msd", "pearson"]}, "verbose": [False]}
    extra = {"n_iter": 4} if search is RandomizedSearchCV else {}
    ours = search(KNNBaseline, grid, cv=KFold(2, 0), n_jobs=n_jobs, refit=True, **extra)
    theirs = GridSearchCV(surprise.KNNBaseline, grid, cv=KFold(2, 0), refit=True)
    ours.fit(data)
    theirs.fit(data)
    assert_stock_numbers(ours.best_score["rmse"], theirs.best_score["rmse"])
    assert_stock_predictions([ours.predict("u1", "i2")], [theirs.predict("u1", "i2")])


def test_every_option_is_tunable(data):
    options = {
        "name": ["pearson", "variance_weighted_pearson"],
        "means": ["common", "all"],
        "shrinkage": [None, 10],
        "significance": [0, 5],
        "overlap_weight": [0.3],
    }
    grid = {"sim_options": options, "damping": [0, 1], "verbose": [False]}
    search = GridSearchCV(KNNWithMeans, grid, cv=KFold(2, 0))
    search.fit(data)
    assert len(set(search.cv_results["mean_test_rmse"])) == 32


def test_test_takes_any_iterable_and_gives_fresh_details(split):
    trainset, testset = split
    algo = fit(trainset)
    expected = algo.test(testset)
    assert {type(prediction) for prediction in expected} == {surprise.Prediction}
    assert len({id(prediction.details) for prediction in expected}) == len(testset)
    assert algo.test(iter(row) for row in testset) == expected
    assert algo.test(np.array(testset, object)) == expected
    assert algo.test(pd.DataFrame(testset).itertuples(index=False)) == expected
    assert algo.test([]) == []
    with pytest.raises(ValueError, match="unpack"):
        algo.test([("u1", "i1")])
    assert gc.isenabled()


OVERRIDES = {
    "estimate": lambda self, u, i: 2.5,
    "predict": lambda self, uid, iid, r_ui=None, clip=True, verbose=False: (uid, iid),
    "default_prediction": lambda self: 9,
    "compute_similarities": lambda self: np.tri(self.n_x, dtype=np.float32),
}


@pytest.mark.parametrize("method", OVERRIDES)
def test_a_subclass_is_respected(split, method):
    trainset, testset = split[0], all_pairs(split[0])[::7]
    name = "my_own" if method == "compute_similarities" else "msd"
    ours, theirs = (
        fit(trainset, name, type("Sub", (c,), {method: OVERRIDES[method]}), args={"min_k": 9})
        for c in (KNNBasic, surprise.KNNBasic)
    )
    plain = fit(trainset, "msd", args={"min_k": 9})
    found, expected = ours.test(testset), theirs.test(testset)
    assert found != plain.test(testset)
    if method == "compute_similarities":  # whose float32 makes Surprise's estimates float32 too
        found = [prediction._replace(est=np.float32(prediction.est)) for prediction in found]
        expected = [prediction._replace(est=np.float32(prediction.est)) for prediction in expected]
    assert found == expected


def test_a_subclass_that_goes_straight_to_surprises_init_and_fit(split):
    class Sub(KNNBasic):
        def __init__(self, **kwargs):
            surprise.KNNBasic.__init__(self, **kwargs)

        def fit(self, trainset):
            surprise.KNNBasic.fit(self, trainset)
            return self

    assert fit(split[0], cls=Sub).test(split[1]) == fit(split[0]).test(split[1])


@pytest.mark.parametrize(
    "convert", [np.array, np.asfortranarray, np.ndarray.tolist, scipy.sparse.csr_matrix]
)
def test_an_assigned_sim_is_respected(split, convert):
    ours, theirs = (fit(split[0], "msd", c) for c in (KNNWithMeans, surprise.KNNWithMeans))
    ours.test(split[1])
    theirs.sim = np.random.default_rng(0).normal(size=ours.sim.shape)
    ours.sim = convert(theirs.sim)
    assert ours.test(split[1]) == theirs.test(split[1])


def test_changes_after_fit_are_read_at_predict_time(split):
    ours, theirs = (fit(split[0], "msd", c) for c in (KNNWithMeans, surprise.KNNWithMeans))
    before = ours.test(split[1])
    for algo in (ours, theirs):
        algo.k, algo.min_k, algo.means = 4, 3, algo.means + 0.1
        algo.sim[:, ::2] = 0
    after = ours.test(split[1])
    assert after == theirs.test(split[1])
    assert after != before


@pytest.mark.parametrize("convert", [np.array, list])
def test_an_edit_in_place_reaches_the_next_predict(split, convert):
    algo = fit(split[0], "msd", KNNWithMeans)
    algo.means = convert(algo.means)
    before = algo.predict("u1", "i1", clip=False).est
    algo.means[algo.trainset.to_inner_uid("u1")] += 1
    assert algo.predict("u1", "i1", clip=False).est != before


@pytest.mark.parametrize("attribute", ["sim", "means"])
def test_an_assigned_array_of_the_wrong_size_is_refused(split, attribute):
    algo = fit(split[0], cls=KNNWithMeans)
    setattr(algo, attribute, getattr(algo, attribute)[:5])
    with pytest.raises(ValueError, match="needs"):
        algo.test(split[1])


@each_class
def test_nothing_of_the_callers_changes(cls, data):
    trainset, options = data.build_full_trainset(), {"name": "pearson_baseline"}
    before = copy.deepcopy(vars(trainset))
    algo = cls(sim_options=options, verbose=False).fit(trainset)
    algo.test(all_pairs(trainset))
    algo.recommend_all()
    assert algo.trainset is trainset
    assert vars(trainset) == before
    assert options == {"name": "pearson_baseline"}
    assert cls().sim_options is not cls().sim_options


@each_class
def test_a_refit_keeps_nothing(cls, split):
    algo = fit(random_trainset(), "pearson_baseline", cls)
    algo.recommend_all()
    fresh = fit(split[0], "pearson_baseline", cls)
    assert algo.fit(split[0]).test(split[1]) == fresh.test(split[1])
    assert algo.recommend_all().equals(fresh.recommend_all())


def test_importing_changes_nothing_in_surprise():
    script = """
import sys, surprise
def state():
    modules = [m for name, m in sys.modules.items() if name.split(".")[0] == "surprise"]
    classes = [c for m in modules for c in vars(m).values() if isinstance(c, type)]
    return [{k: id(v) for k, v in vars(owner).items()} for owner in modules + classes]
before = state()
import surprise_ext
assert state() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)
