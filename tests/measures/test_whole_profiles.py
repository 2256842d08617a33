"""`pair.mean_of_all`, beside the kernel of `ratio_sparse` and plain Python."""

import pickle
from itertools import product
from statistics import fmean

import numpy as np
import pandas as pd
import pytest

from helpers import assert_same_bits, each_side, each_storage, fit, parse, random_trainset
from surprise_ext import formula, load_model
from surprise_ext._measures import formula_rows, whole_profiles

APART = "a:p=4 b:q=2"  # no co-rating


@formula(symmetric=True)
def ratio(pair):
    ratios = pair.mean_of_all(lambda a, b: np.minimum(a, b) / np.maximum(a, b))
    return ratios * (0.5 + 0.5 * pair.measure("jaccard"))


def lopsided(a, b):
    return a * a / (b + 7) + (a > b)


@formula(symmetric=True)
def both_ways(pair):
    return pair.mean_of_all(lopsided) * pair.mean_of_all(lambda a, b: lopsided(b, a))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(formula_rows, "PAIRS_AT_ONCE", 200)
    monkeypatch.setattr(whole_profiles, "PRODUCTS_AT_ONCE", 100)


@each_side
@each_storage
def test_two_lines_are_ratio_sparse(user_based, storage, small_blocks):
    trainset = random_trainset(45, 35, 0.1)
    mine = fit(trainset, ratio, user_based=user_based, storage=storage)
    built_in = fit(trainset, "ratio_sparse", user_based=user_based)
    np.testing.assert_allclose(list(mine.sim), built_in.sim, rtol=0, atol=1e-12)


@each_storage
@pytest.mark.parametrize("levels", [(-2, 0, 0.5, 3), tuple(np.linspace(1, 5, 90))], ids=len)
def test_it_is_the_mean_over_every_two_ratings(levels, storage, small_blocks):
    trainset = random_trainset(30, 25, 0.2, levels)
    profiles = [[rating for _, rating in trainset.ur[u]] for u in trainset.all_users()]
    expected = np.array(
        [[fmean(lopsided(a, b) for a, b in product(i, j)) for j in profiles] for i in profiles]
    )
    np.fill_diagonal(expected, 1)
    model = fit(trainset, formula(lambda pair: pair.mean_of_all(lopsided)), storage=storage)
    np.testing.assert_allclose(list(model.sim), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("min_support", [None, 2])
def test_both_storages_have_the_same_bits(min_support, small_blocks):
    trainset = random_trainset(45, 35, 0.2)
    dense = fit(trainset, both_ways, min_support=min_support, storage="dense")
    on_demand = fit(trainset, both_ways, min_support=min_support, storage="on_demand")
    assert_same_bits(list(on_demand.sim), dense.sim)


@each_storage
def test_a_new_user_may_bring_a_new_rating(storage):
    trainset, history = random_trainset(45, 35, 0.1), {"i1": 4.25, "i2": 1}
    mine = fit(trainset, ratio, storage=storage).recommend_for(history)
    built_in = fit(trainset, "ratio_sparse", storage=storage).recommend_for(history)
    assert mine.item.equals(built_in.item)
    np.testing.assert_allclose(mine.score, built_in.score, rtol=0, atol=1e-12)


@each_storage
def test_the_default_support_is_saved(storage, tmp_path):
    model = fit(parse(APART), ratio, storage=storage)
    model.save(tmp_path / "model")
    assert load_model(tmp_path / "model", allow_code=True).sim[0, 1] == 0.25
    assert pickle.loads(pickle.dumps(model)).sim[0, 1] == 0.25
    assert pickle.loads(pickle.dumps(model.sim))[0, 1] == 0.25


def test_the_default_support_follows_what_the_formula_calls():
    @formula
    def either(pair, whole=True):
        return ratio(pair) if whole else 1

    assert fit(parse(APART), either).sim[0, 1] == 0.25
    assert fit(parse(APART), either, whole=False).sim[0, 1] == 0
    assert fit(parse(APART), either, min_support=1).sim[0, 1] == 0


def test_a_discount_that_undoes_it_is_warned_of():
    with pytest.warns(UserWarning, match="undoes the point of ratio"):
        fit(parse(APART), ratio, shrinkage=10)


def test_too_many_distinct_ratings_are_refused():
    rows = np.arange(1001)
    frame = pd.DataFrame({"user": rows % 7, "item": rows // 7, "rating": 1 + rows / 250})
    with pytest.raises(ValueError, match=r"at most 1,000 .* 1,001\. Round the ratings"):
        fit(frame, ratio)
    assert fit(frame.round({"rating": 1}), ratio).sim[0, 1] > 0.5


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda pair: pair.mean_of_all(lambda co: co.ri), "a function of two ratings"),
        (lambda pair: pair.mean_of_all(3), "a function of two ratings"),
        (lambda pair: pair.mean_of_all(lambda a, b: a - pair.i.mean), "outside the term"),
        (lambda pair: pair.mean_of_all(lambda a, b: a - b.mean()), "element by element"),
        (lambda pair: pair.mean_of_all(lambda a, b: 1 / (a - b)), "mean_of_all is infinite"),
        (lambda pair: pair.mean_of_all(lambda a, b: min(a, b)), "np.minimum"),
    ],
)
def test_a_mistake_in_the_term_is_named(function, cause):
    with pytest.raises(ValueError, match=cause):
        fit(random_trainset(), formula(function))
