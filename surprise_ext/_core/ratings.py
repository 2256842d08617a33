"""A Trainset as checked arrays."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from surprise import Trainset

from . import checks
from .memory import collector_paused
from .rows import Rows, flatten

# Within these, a product of four ratings neither overflows nor vanishes.
SMALLEST_RATING, LARGEST_RATING = 1e-50, 1e50


@dataclass(frozen=True, eq=False)
class Ratings:
    """`ur` and `ir` in the trainset's own order, on which ties and Surprise's bits depend."""

    ur: Rows
    ir: Rows
    scale: tuple[float, float]

    @cached_property
    def mean(self) -> float:
        return np.mean(self.ur.values)

    @cached_property
    def by_user(self) -> Rows:
        """`ur` with each row in ascending order."""
        return self.ir.transpose()

    @cached_property
    def by_item(self) -> Rows:
        """`ir` with each row in ascending order."""
        return self.ur.transpose()

    @cached_property
    def all_equal(self) -> bool:
        return bool(np.ptp(self.ur.values) == 0)

    def xr(self, user_based: bool) -> Rows:
        return self.ur if user_based else self.ir

    def yr(self, user_based: bool) -> Rows:
        return self.ir if user_based else self.ur

    def sorted_xr(self, user_based: bool) -> Rows:
        return self.by_user if user_based else self.by_item


def flatten_trainset(trainset: Trainset) -> Ratings:
    # ur and ir are defaultdicts, in which reading a missing key with [] would add it.
    ur = flatten([trainset.ur.get(u, ()) for u in range(trainset.n_users)], trainset.n_items)
    ir = flatten([trainset.ir.get(i, ()) for i in range(trainset.n_items)], trainset.n_users)
    return Ratings(ur, ir, checks.scale("rating_scale", trainset.rating_scale))


def read_trainset(trainset: Trainset, user_based: bool) -> tuple[Trainset, Ratings]:
    """Check a trainset. The one returned is a copy if repeated pairs had to be merged."""
    if not (hasattr(trainset, "ur") and hasattr(trainset, "ir")):
        raise TypeError(
            f"fit takes a Trainset, not a {type(trainset).__name__}. Make one from a Dataset with "
            "data.build_full_trainset() or train_test_split(data)."
        )
    ratings = flatten_trainset(trainset)
    if not len(ratings.ur.values):
        raise ValueError("The trainset has no ratings. Give it at least one.")
    check_values(
        ratings.ur, lambda u, i: f"user {trainset.to_raw_uid(u)!r}, item {trainset.to_raw_iid(i)!r}"
    )
    warn_if_off_scale(ratings.ur.values, ratings.scale)

    n_repeats = np.count_nonzero(~ratings.sorted_xr(user_based).run_starts())
    if not n_repeats:
        return trainset, ratings
    warn_of_repeats(n_repeats)
    ratings = Ratings(merge_repeats(ratings.ur), merge_repeats(ratings.ir), ratings.scale)
    return _with_ratings(trainset, ratings), ratings


def unusable(values: np.ndarray) -> np.ndarray:
    size = np.abs(values)
    return ~(size <= LARGEST_RATING) | ((size < SMALLEST_RATING) & (size != 0))


RATING_RULE = (
    f"a rating must be finite, and either 0 or between {SMALLEST_RATING:g} and "
    f"{LARGEST_RATING:g} in size"
)


def check_values(rows: Rows, describe: Callable[[int, int], str]) -> None:
    """Refuse unusable ratings. `describe(row, column)` says whose they are."""
    if (bad := unusable(rows.values)).any():
        p = bad.argmax()
        raise ValueError(
            f"The rating of {describe(int(rows.owners()[p]), int(rows.indices[p]))} is "
            f"{rows.values[p]}, but {RATING_RULE}. Remove or rescale such ratings "
            f"({bad.sum():,} in all)."
        )


def warn_if_off_scale(values: np.ndarray, scale: tuple[float, float]) -> None:
    low, high = values.min(), values.max()
    if low < scale[0] or high > scale[1]:
        checks.warn(
            f"The ratings run from {low:g} to {high:g}, outside the rating scale ({scale[0]:g}, "
            f"{scale[1]:g}) to which estimates are clipped. Give a rating_scale that holds them."
        )


def warn_of_repeats(count: int | np.integer) -> None:
    checks.warn(
        f"{count:,} rating(s) repeated an earlier (user, item) pair. Each such "
        "pair now has one rating, their mean."
    )


def mean_of_repeats(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A mask of each key's first place, and the mean of its values for each place kept."""
    if np.diff(np.sort(keys)).all():  # the usual case, and a plain sort is much the quickest
        return np.ones(len(keys), bool), values
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    keep = np.zeros(len(keys), bool)
    keep[first] = True
    # Averaging the distances from the first value leaves equal ratings exactly as they were.
    base = values[first]
    means = base + np.bincount(group, values - base[group]) / np.bincount(group)
    return keep, means[group[keep]]


def merge_repeats(rows: Rows) -> Rows:
    keys = rows.owners().astype(np.int64) * rows.n_columns + rows.indices
    keep, means = mean_of_repeats(keys, rows.values)
    return rows.where(keep).with_values(means)


def _with_ratings(trainset: Trainset, ratings: Ratings) -> Trainset:
    """A trainset with the same ids and these ratings. Rows that lost nothing are copied whole."""

    def lists(old: Any, rows: Rows) -> defaultdict:
        new = defaultdict(list)
        counts = rows.counts.tolist()
        for x in range(rows.n_rows):
            if len(old.get(x, ())) > counts[x]:
                part = slice(rows.indptr[x], rows.indptr[x + 1])
                pairs = zip(rows.indices[part].tolist(), rows.values[part].tolist(), strict=True)
                new[x] = list(pairs)
            elif counts[x]:
                new[x] = list(old[x])
        return new

    with collector_paused():
        return Trainset(
            lists(trainset.ur, ratings.ur),
            lists(trainset.ir, ratings.ir),
            trainset.n_users,
            trainset.n_items,
            len(ratings.ur.values),
            trainset.rating_scale,
            trainset._raw2inner_id_users,
            trainset._raw2inner_id_items,
        )
