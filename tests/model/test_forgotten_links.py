"""After `without`, nothing in a KNNRidge shows what only that user had together."""

import pandas as pd
import pytest

from helpers import as_rows, random_log
from surprise_ext import KNNRidge, load_model

CURVES = dict.fromkeys(("together 4", "next 5", "two_steps 5", "flow 5"), (1.0, 1.0, 0.5, 0.1))
SETTINGS = {"rank": 8, "broad": 1, "order": 1, "bestsellers": 0, "cv": "random"}
ROWS = [
    ("gone", "test kit", "2024-02-01"),
    ("gone", "vitamins", "2024-02-01"),
    ("gone", "test kit", "2024-02-02"),
    ("gone", "vitamins", "2024-02-03"),
    ("ann", "test kit", "2024-02-04"),
    ("bob", "vitamins", "2024-02-05"),
]
RARE = pd.DataFrame(ROWS, columns=["user", "item", "date"]).astype({"date": "datetime64[ns]"})
LOG = pd.concat([random_log(600, 15, 12), RARE], ignore_index=True)


@pytest.mark.parametrize("k", [5, None])
@pytest.mark.parametrize("by", [None, "basket"])
def test_two_items_of_one_user_are_no_longer_similar(tmp_path, k, by):
    model = KNNRidge(k, **SETTINGS).fit(LOG)
    arguments = {"by": by, "min_support": 0}  # by default, one user's link is hidden anyway
    assert "vitamins" in model.similar("test kit", **arguments).id.tolist()
    model.without(users=["gone"]).save(tmp_path / "model")
    opened = load_model(tmp_path / "model")
    assert "vitamins" not in opened.similar("test kit", **arguments).id.tolist()


def test_every_link_is_that_of_a_fit_without_the_user():
    model = KNNRidge(**SETTINGS, curves=CURVES).fit(LOG)
    smaller = model.without(users=["gone"])
    fresh = KNNRidge(**model.best_params_).fit(LOG[LOG.user != "gone"])
    assert as_rows(smaller.recommend_all()) == as_rows(fresh.recommend_all())
    ours, expected = (one._fit_.to_plain() for one in (smaller, fresh))
    for name in ("solved", "vectors", "following", "in_baskets", "next", "two_steps", "flow"):
        assert [repr(part) for part in ours[name]] == [repr(part) for part in expected[name]]


def test_a_user_can_be_deleted_whose_ratings_were_the_only_likes():
    ratings = pd.DataFrame({"user": list("aabb"), "item": list("xyxy"), "rating": [5, 5, 1, 1]})
    smaller = KNNRidge(threshold=3).fit(ratings).without(users=["a"])
    assert smaller.similar("x").empty
