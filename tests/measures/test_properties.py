"""Random small inputs. conftest.py makes them the same on every run."""

import numpy as np
import pytest
import surprise
from hypothesis import given, reject
from hypothesis import strategies as st

import references
from helpers import CLASSES, all_pairs, assert_stock_predictions, dataset, fit
from surprise_ext._measures.built_in import MEASURES


def trainsets(levels):
    cells = st.tuples(st.sampled_from("abcdef"), st.sampled_from("pqrst"))
    ratings = st.dictionaries(cells, st.sampled_from(levels), min_size=1, max_size=25)
    scale = min(levels), max(levels)
    return ratings.map(
        lambda drawn: dataset(
            [(*cell, r) for cell, r in drawn.items()], scale
        ).build_full_trainset()
    )


awkward = trainsets([-1.3, 0, 0.1, 0.2, 0.3, 2.8])


@pytest.mark.parametrize("name", [name for name in MEASURES if name != "pearson_baseline"])
@given(awkward, st.booleans(), st.integers(0, 2))
def test_measures_match_their_references(name, trainset, user_based, min_support):
    options = {"name": name, "user_based": user_based, "min_support": min_support}
    expected = references.matrix(trainset, options)
    np.testing.assert_allclose(fit(trainset, **options).sim, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name", MEASURES)
@given(awkward, st.sampled_from(CLASSES), st.booleans(), st.integers(1, 3))
def test_storages_agree(name, trainset, cls, user_based, k):
    dense, on_demand = (
        fit(trainset, name, cls, args={"k": k}, user_based=user_based, storage=storage)
        for storage in ("dense", "on_demand")
    )
    assert dense.test(all_pairs(trainset)) == on_demand.test(all_pairs(trainset))


@pytest.mark.parametrize("name", ["cosine", "msd", "pearson", "pearson_baseline"])
@given(trainsets([1, 2, 3, 4.5, 5]), st.sampled_from(CLASSES), st.booleans(), st.integers(1, 3))
def test_stock_measures_match_stock(name, trainset, cls, user_based, k):
    if len({r for *_, r in trainset.all_ratings()}) == 1:
        reject()  # Surprise divides by zero; test_hard_cases.py has the right results
    ours, theirs = (
        fit(trainset, name, c, args={"k": k}, user_based=user_based)
        for c in (cls, getattr(surprise, cls.__name__))
    )
    assert_stock_predictions(ours.test(all_pairs(trainset)), theirs.test(all_pairs(trainset)))
