"""`@formula` beside the kernels."""

import math
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from helpers import (
    all_pairs,
    assert_same_bits,
    each_side,
    each_storage,
    fit,
    parse,
    random_trainset,
)
from surprise_ext import KNNBaseline, KNNBasic, formula
from surprise_ext._measures import formula_rows, pairs
from surprise_ext.model_selection import GridSearchCV, KFold, RandomizedSearchCV


@formula(symmetric=True)
def msd(pair):
    return 1 / (1 + pair.mean(lambda co: (co.ri - co.rj) ** 2))


@formula(symmetric=True)
def jaccard(pair):
    return pair.common / (pair.i.count + pair.j.count - pair.common)


def cosine_of(pair, a, b):
    norms = pair.sum(lambda co: a(co) ** 2) * pair.sum(lambda co: b(co) ** 2)
    return pair.sum(lambda co: a(co) * b(co)) / np.sqrt(norms)


@formula
def cosine(pair):
    return cosine_of(pair, lambda co: co.ri, lambda co: co.rj)


@formula(symmetric=True)
def adjusted_cosine(pair):
    return cosine_of(pair, lambda co: co.ri - co.y.mean, lambda co: co.rj - co.y.mean)


@formula(symmetric=True)
def pearson(pair, means):
    return cosine_of(pair, lambda co: co.ri - co.i.mean, lambda co: co.rj - co.j.mean)


@formula
def jmsd(pair):
    low, high = pair.scale
    return jaccard(pair) * (1 - (1 / pair.measure("msd") - 1) / (high - low) ** 2)


@formula
def rp3beta(pair, alpha=0.7, beta=0.2):
    return pair.sum(lambda co: co.y.count**-alpha) / (pair.j.count**alpha * pair.i.count**beta)


@formula
def pearson_baseline(pair):
    return pair.measure("pearson_baseline")


FORMULAS = [
    *((one, {}) for one in (msd, jaccard, cosine, adjusted_cosine, jmsd, rp3beta)),
    (pearson, {"means": "all"}),
    (rp3beta, {"alpha": 1, "beta": 0.5, "min_support": 3}),
    (msd, {"shrinkage": 4, "significance": 3}),
    (jaccard, {"min_support": 0}),
]


@pytest.mark.parametrize(("mine", "options"), [*FORMULAS, (pearson_baseline, {})], ids=str)
@each_side
@pytest.mark.parametrize("levels", [(1, 2, 3, 4, 5), tuple(np.linspace(1, 5, 300))], ids=len)
def test_a_formula_agrees_with_its_kernel(mine, options, user_based, levels, monkeypatch):
    monkeypatch.setattr(pairs, "CO_RATINGS_AT_ONCE", 900)
    monkeypatch.setattr(pairs, "TABLE_GAIN", 1)
    monkeypatch.setattr(formula_rows, "PAIRS_AT_ONCE", 200)
    trainset = random_trainset(45, 35, 0.25, levels)
    built_in, dense, on_demand = (
        fit(trainset, name, KNNBaseline, user_based=user_based, storage=storage, **options)
        for name, storage in ((mine.__name__, "dense"), (mine, "dense"), (mine, "on_demand"))
    )
    np.testing.assert_allclose(dense.sim, built_in.sim, rtol=0, atol=1e-9)
    assert_same_bits(list(on_demand.sim), dense.sim)
    assert on_demand.test(all_pairs(trainset)) == dense.test(all_pairs(trainset))


@each_storage
def test_a_new_user_is_compared_by_the_formula(storage):
    trainset, history = random_trainset(), {"i1": 5, "i2": 1, "i5": 4}
    mine, built_in = (
        fit(trainset, name, storage=storage).recommend_for(history) for name in (rp3beta, "rp3beta")
    )
    assert mine.item.equals(built_in.item)
    assert np.allclose(mine.score, built_in.score)


def test_the_constants_and_the_spreads():
    seen = {}

    @formula
    def spy(pair):
        seen.update(sizes=(pair.n_x, pair.n_y, pair.global_mean, pair.scale))
        return 10 * pair.i.std + pair.j.mean + pair.sum(lambda co: 100 * co.y.std)

    sim = fit(parse("a:p=5,q=1 b:p=3 c:r=3,s=3"), spy).sim
    assert seen["sizes"] == (3, 4, 3, (1, 5))
    assert sim.tolist() == [
        [1, 123, 0],
        [103, 1, 0],
        [0, 0, 1],
    ]


def test_a_search_in_processes_tunes_its_arguments(data):
    @formula
    def local(pair, power=1):
        return pair.common**power

    results = []
    for n_jobs in (1, 2):
        grid = {"sim_options": {"name": [local], "power": [0, 3]}}
        search = GridSearchCV(KNNBasic, grid, cv=KFold(2, 0), n_jobs=n_jobs)
        search.fit(data)
        results.append(search.cv_results["mean_test_rmse"].tolist())
    assert results[0] == results[1]
    assert len(set(results[0])) == 2


def test_a_scripts_formula_opens_in_another_process(tmp_path):
    script = (
        "import pandas as pd, numpy as np\nfrom surprise_ext import *\n"
        "mine = formula(lambda pair: np.sqrt(pair.common + 3))\n"
        "frame = pd.DataFrame({'user': [1, 2], 'item': [7, 7]})\n"
        "dump.dump('model', algo=KNNBasic(sim_options={'name': mine}).fit(frame))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert pickle.loads((tmp_path / "model").read_bytes())["algo"].sim[0, 1] == 2


@each_storage
@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda pair: pair.comon, "Did you mean 'common'"),
        (lambda pair: pair.sum(lambda co: co.i.median), "co.i has no 'median'"),
        (lambda pair: np.ones((2, 7)), r"shape \(2, 7\)"),
        (lambda pair: None, "NoneType"),
        (lambda pair: pair.sum(lambda co: np.ones(99)), r"shape \(99,\)"),
        (lambda pair: {}["key"], "KeyError"),
        (lambda pair: pair.measure("jacard"), "Did you mean 'jaccard'"),
        (lambda pair: pair.common / 0, "infinite for the pair 'a' and 'b'"),
        (lambda pair, needed: 1, "needs 'needed'"),
    ],
)
def test_a_mistake_names_the_formula(function, cause, storage):
    function.__name__ = "mine"
    with pytest.raises(ValueError, match=f"formula mine.*{cause}"):
        fit(parse("a:p=5,q=1 b:p=3"), formula(function), storage=storage)


def test_zero_over_zero_is_zero():
    sim = fit(parse("a:p=5 b:p=3"), formula(lambda pair: pair.i.std / pair.j.std)).sim
    assert sim.tolist() == [[1, 0], [0, 1]]


def textbook_pearson(pair):
    mean_i, mean_j = pair.mean(lambda co: co.ri), pair.mean(lambda co: co.rj)
    covariance = pair.sum(lambda co: (co.ri - mean_i) * (co.rj - mean_j))
    spread_i = pair.sum(lambda co: np.square(co.ri - mean_i))
    spread_j = pair.sum(lambda co: (co.rj - pair.mean(lambda inner: inner.rj)) ** 2)
    return np.where(spread_i * spread_j > 1e-9, covariance / np.sqrt(spread_i * spread_j), 0)


@pytest.mark.parametrize("storage", ["dense", "on_demand"])
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("min_support", [0, 3])
def test_a_pairs_value_can_be_used_inside_a_term(storage, symmetric, min_support):
    trainset, options = random_trainset(150, 20, 0.6), {"min_support": min_support}
    found = fit(
        trainset, formula(textbook_pearson, symmetric=symmetric), storage=storage, **options
    )
    np.testing.assert_allclose(found.sim, fit(trainset, "pearson", **options).sim, atol=1e-12)


def test_a_term_can_read_the_pairs_profiles():
    inside = formula(
        lambda pair: pair.sum(lambda co: np.where(co.ri > pair.i.mean, pair.common, 0))
    )
    outside = formula(lambda pair: pair.common * pair.sum(lambda co: co.ri > co.i.mean))
    np.testing.assert_array_equal(*(fit(random_trainset(), one).sim for one in (inside, outside)))


def test_a_false_claim_of_symmetry_is_refused():
    with pytest.raises(ValueError, match=r"not symmetric.*Leave out symmetric=True"):
        fit(random_trainset(), formula(lambda pair: pair.common / pair.i.count, symmetric=True))


@pytest.mark.parametrize("function", [lambda p: p.common, lambda pair, a=1, b=2: pair.common])
def test_a_formula_without_its_decorator_is_named(function):
    with pytest.raises(TypeError, match="@formula"):
        fit(random_trainset(), function)


def total(pair):
    return pair.sum(lambda co: co.ri)


def divided_in_place(pair):
    mean = total(pair)
    mean /= pair.common
    return 0.5 + mean


@each_storage
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda pair: 0.5 + total(pair) / pair.common, [5.5, 0.5]),
        (lambda pair: 0.5 + total(pair) * (1 / pair.common), [5.5, 0.5]),
        (divided_in_place, [5.5, 0.5]),
        (lambda pair: 0.5 + pair.i.std / pair.j.std, [0.5, 0.5]),
        (lambda pair: np.nan_to_num(total(pair) / pair.common, nan=3), [5, 3]),
        (lambda pair: 1 / (total(pair) / pair.common), [0.2, 0]),
        (lambda pair: 0.5 + np.where(pair.common, 1, np.nan), [1.5, 0]),
    ],
)
def test_an_undefined_step_leaves_the_rest_of_the_formula(function, expected, storage):
    model = fit(parse("a:p=5 b:p=3 c:q=1"), formula(function), min_support=0, storage=storage)
    assert model.sim[0][1:].tolist() == expected


def with_a_ratio_from_outside(pair):
    ratio = pair.i.std / pair.j.std
    return pair.sum(lambda co: 2 + ratio)


WEIGHTS = pd.Series({"p": 0.0})


@each_storage
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda pair: pair.sum(lambda co: 2 + (co.ri - 3) / (co.rj - 3)), 4),
        (lambda pair: pair.mean(lambda co: 2 + co.y.std / co.i.std), 2),
        (lambda pair: pair.sum(lambda co: 2 + pair.i.std / pair.j.std), 4),
        (lambda pair: pair.sum(lambda co: 2 + np.where(co.ri, 0, 1) / co.j.std), 4),
        (lambda pair: pair.sum(lambda co: pair.sum(lambda inner: 2 + 0 / inner.y.std)), 8),
        (with_a_ratio_from_outside, 4),
        (lambda pair: pair.sum(lambda co: np.nan_to_num(co.y.std / co.y.std, nan=3)), 6),
        (lambda pair: pair.sum(lambda co: 2 + 0 / co.y.get(WEIGHTS)), 2),  # q's is missing
        (lambda pair: pair.mean_of_all(lambda a, b: 2 + (a - 3) / (b - 3)), 2),
    ],
)
def test_an_undefined_step_leaves_the_rest_of_a_term(function, expected, storage):
    model = fit(parse("a:p=3,q=3 b:p=3,q=3"), formula(function), storage=storage)
    assert model.sim[0][1] == expected


@each_storage
@pytest.mark.parametrize("mean", ["mean", "mean_of_all"])
def test_a_constant_may_stand_inside_or_outside_a_term_with_zeros(mean, storage):
    def mean_of(pair, term):
        if mean == "mean":
            return pair.mean(lambda co: term(co.ri, co.rj))
        return pair.mean_of_all(term)

    inside = formula(lambda pair: mean_of(pair, lambda a, b: 1 - abs(a - b) / (a + b)))
    outside = formula(lambda pair: 1 - mean_of(pair, lambda a, b: abs(a - b) / (a + b)))
    trainset = random_trainset(150, 10, 0.6, (0, 1, 4))
    found, expected = (list(fit(trainset, one, storage=storage).sim) for one in (inside, outside))
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize(
    "function",
    [
        lambda pair: pair.sum(lambda co: min(co.ri, co.rj)),
        lambda pair: pair.sum(lambda co: 1 if co.ri > 3 and co.rj > 3 else 0),
        lambda pair: pair.sum(lambda co: np.min(co.ri, co.rj)),
        lambda pair: max(pair.i.count, pair.j.count),
        lambda pair: math.sqrt(pair.common),
    ],
)
def test_code_for_single_numbers_is_shown_numpys_form(function):
    with pytest.raises(ValueError, match=r"np\.minimum.*np\.where") as caught:
        fit(random_trainset(), formula(function))
    assert "a.any()" not in str(caught.value)


@formula
def with_odd_keys(pair, alpha2=1, b=1, floor=0):
    return floor + pair.common ** (alpha2 * b)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("key", ["alpha2", "b", "floor"])
def test_a_grid_may_hold_a_key_that_only_its_formula_takes(key, data):
    def search_over(**options):
        grid = {"sim_options": options, "verbose": [False]}
        search = GridSearchCV(KNNBasic, grid, cv=KFold(2, 0), refit=True)
        search.fit(data)
        return search.cv_results["mean_test_rmse"].tolist()

    mixed = search_over(name=[with_odd_keys, "jaccard", jaccard], **{key: [2, 3]})
    assert mixed[:2] == search_over(name=[with_odd_keys], **{key: [2, 3]})
    assert mixed[2:] == 2 * search_over(name=["jaccard"])


def test_a_measure_has_one_row_for_all_arguments_that_it_does_not_take(data):
    options = {"name": [with_odd_keys, "jaccard"], "alpha2": [1, 2], "floor": [0, 1]}
    search = GridSearchCV(KNNBasic, {"k": [1, 5], "sim_options": options}, cv=KFold(2, 0))
    search.fit(data)
    settings = search.cv_results["params"]
    assert len(settings) == 10
    assert settings[4::5] == [{"k": k, "sim_options": {"name": "jaccard"}} for k in (1, 5)]
    assert settings[search.best_index["rmse"]] == search.best_params["rmse"]
    assert search.param_combinations == settings


def test_the_best_params_can_be_fitted_though_the_formula_was_never_drawn(data):
    choices = {"sim_options": {"name": [with_odd_keys, "jaccard"], "alpha2": [2]}}
    search = RandomizedSearchCV(KNNBasic, choices, n_iter=1, cv=2, random_state=0)
    search.fit(data)
    assert search.best_params["rmse"] == {"sim_options": {"name": "jaccard"}}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": [with_odd_keys, "jaccard"], "alpha3": [2]}, "has no key 'alpha3'"),
        ({"name": [with_odd_keys, "bm25"], "b": [2]}, "b=2"),
    ],
)
def test_a_grid_still_refuses_a_mistaken_key_or_value(options, cause, data):
    with pytest.raises((TypeError, ValueError), match=cause):
        GridSearchCV(KNNBasic, {"sim_options": options}, cv=2).fit(data)
