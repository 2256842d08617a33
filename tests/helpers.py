"""Small trainsets, and what several test files need."""

import platform

import numpy as np
import pandas as pd
import pytest
from surprise import Dataset, Reader

import surprise_ext

CLASSES = [
    surprise_ext.KNNBasic,
    surprise_ext.KNNWithMeans,
    surprise_ext.KNNWithZScore,
    surprise_ext.KNNBaseline,
]
STOCK_MEASURES = ["cosine", "msd", "pearson", "pearson_baseline"]

each_class = pytest.mark.parametrize("cls", CLASSES)
each_side = pytest.mark.parametrize("user_based", [True, False], ids=["user", "item"])
each_storage = pytest.mark.parametrize("storage", ["dense", "on_demand"])
needs_x86_64 = pytest.mark.skipif(
    platform.machine().lower() not in ("x86_64", "amd64"),
    reason="equal bits are promised on x86-64; elsewhere Surprise may fuse multiply and add",
)


def dataset(rows, scale=(1, 5)):
    return Dataset.load_from_df(pd.DataFrame(rows, dtype=object), Reader(rating_scale=scale))


def parse(text, scale=(1, 5)):
    """A trainset from 'a:p=5,q=3 b:p=4', which is user:item=rating."""
    rows = [
        (user, *rating.split("="))
        for user, ratings in (profile.split(":") for profile in text.split())
        for rating in ratings.split(",")
    ]
    return dataset(rows, scale).build_full_trainset()


def random_data(n_users=14, n_items=12, density=0.4, levels=(1, 2, 3, 4, 5), seed=0):
    """Invented ratings in shuffled order, with a taste for each user and each item."""
    rng = np.random.default_rng(seed)
    cells = rng.permutation(np.argwhere(rng.random((n_users, n_items)) < density))
    users, items = rng.normal(size=(n_users, 2)), rng.normal(size=(n_items, 2))
    liking = (users[cells[:, 0]] * items[cells[:, 1]]).sum(axis=1) + rng.normal(size=len(cells))
    places = liking.argsort().argsort() * len(levels) // len(cells)
    rows = [(f"u{u}", f"i{i}", levels[p]) for (u, i), p in zip(cells, places, strict=True)]
    return dataset(rows, (min(levels), max(levels)))


def random_trainset(*args, **kwargs):
    return random_data(*args, **kwargs).build_full_trainset()


def fit(trainset, name="jaccard", cls=surprise_ext.KNNBasic, *, args=None, **sim_options):
    algo = cls(sim_options={"name": name, **sim_options}, verbose=False, **(args or {}))
    return algo.fit(trainset)


def all_pairs(trainset):
    """A testset of every user with every item, and of unknown ones."""
    users, items = [*trainset._raw2inner_id_users, "?"], [*trainset._raw2inner_id_items, "?"]
    return [(user, item, 3.0) for user in users for item in items]


def assert_same_bits(a, b):
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    np.testing.assert_array_equal(a.view(np.int64), b.view(np.int64))
