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
IS_X86_64 = platform.machine().lower() in ("x86_64", "amd64")
# On Arm, Surprise may fuse a multiply and an add. On Windows it squares with an inexact pow().
HAS_STOCK_BITS = IS_X86_64 and platform.system() != "Windows"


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


def random_frame(*args, **kwargs):
    """`random_data` as a frame, with times that have some ties."""
    rows = [row[:3] for row in random_data(*args, **kwargs).raw_ratings]
    frame = pd.DataFrame(rows, columns=["user", "item", "rating"])
    return frame.assign(timestamp=np.random.default_rng(1).permutation(len(frame)) // 3)


def as_rows(frame):
    return frame.to_numpy().tolist()


def assert_stock_numbers(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)
    if HAS_STOCK_BITS:
        assert_same_bits(ours, theirs)


def assert_stock_predictions(ours, theirs):
    """Where the last digit of a similarity may differ, a rare tie falls the other way."""
    assert [prediction[:3] for prediction in ours] == [prediction[:3] for prediction in theirs]
    assert np.isclose([p.est for p in ours], [p.est for p in theirs], rtol=1e-9).mean() >= 0.98
    assert ours == theirs or not HAS_STOCK_BITS


def random_log(n_events=900, n_users=40, n_items=25, seed=0):
    """A shop's log over 60 days, with repeats, ties in time, and items that follow each other."""
    rng = np.random.default_rng(seed)
    users, days = rng.integers(n_users, size=n_events), rng.integers(60, size=n_events)
    items = (3 * users + days // 10 + rng.geometric(0.35, n_events)) % n_items
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    return pd.DataFrame(
        {"user": [f"u{u}" for u in users], "item": [f"i{i}" for i in items], "date": dates}
    )


def random_features(ids, seed=0):
    """A brand and some tags for each id."""
    rng = np.random.default_rng(seed)
    tags = [rng.choice(list("abcdefg"), rng.integers(4), replace=False).tolist() for _ in ids]
    brands = rng.choice(["north", "south", "east"], len(ids)).tolist()
    return pd.DataFrame({"brand": brands, "tags": tags}, list(ids))
