"""Surprise's Trainset as a view of Ratings, and the way back."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
from surprise import Trainset

from .._core import checks
from .._core.lazy import cached_property
from .._core.parallel import collector_paused
from .._core.rows import Rows
from .._core.tuples import flatten
from .entries import check_values, shared_floats
from .feedback import COUNTS
from .ids import Ids
from .merging import merged_aloud, merged_rows
from .ratings import Ratings, check_scale, ratings_of_rows
from .saved_ratings import ratings_from_plain, ratings_to_plain

# The arguments of Trainset, which are also its attributes.
FIELDS = [
    "ur",
    "ir",
    "n_users",
    "n_items",
    "n_ratings",
    "rating_scale",
    "_raw2inner_id_users",
    "_raw2inner_id_items",
]
CACHES = ["_global_mean", "_inner2raw_id_users", "_inner2raw_id_items"]


class ArrayTrainset(Trainset):
    """A Trainset whose dicts and lists appear when they are first touched.

    Users edit them, also in place, so from then on they are the truth for this object.
    """

    def __init__(self, ratings: Ratings, rating_scale: Any = None) -> None:
        self._ratings = ratings
        self.n_users, self.n_items = ratings.shape
        self.n_ratings = len(ratings)
        self.rating_scale = ratings.scale if rating_scale is None else rating_scale
        self.__dict__.update(dict.fromkeys(CACHES))

    @cached_property
    def ur(self) -> defaultdict:
        return lists_of(self._ratings.ur)

    @cached_property
    def ir(self) -> defaultdict:
        return lists_of(self._ratings.ir)

    @cached_property
    def _raw2inner_id_users(self) -> dict[Any, int]:
        return dict(self._ratings.users.inner_of)

    @cached_property
    def _raw2inner_id_items(self) -> dict[Any, int]:
        return dict(self._ratings.items.inner_of)

    def knows_user(self, uid: Any) -> bool:
        return uid in self.ur if "ur" in vars(self) else is_rated(uid, self._ratings.user_counts)

    def knows_item(self, iid: Any) -> bool:
        return iid in self.ir if "ir" in vars(self) else is_rated(iid, self._ratings.item_counts)

    @property
    def global_mean(self) -> float:
        if self._global_mean is None and "ur" not in vars(self):  # type: ignore[has-type]
            self._global_mean = self._ratings.mean
        return super().global_mean

    def build_anti_testset(self, fill: float | None = None) -> list[tuple[Any, Any, float]]:
        """Return (user, item, fill) for every pair without a rating, as Surprise does."""
        if not self.is_as_built():
            return super().build_anti_testset(fill)
        fill = self.global_mean if fill is None else float(fill)
        ratings, rated = self._ratings, self._ratings.ur
        pairs: list[tuple[Any, Any, float]] = []
        with collector_paused:
            for inner, user in enumerate(ratings.users.raw.tolist()):
                unrated = np.delete(
                    ratings.items.raw, rated.indices[rated.indptr[inner] : rated.indptr[inner + 1]]
                )
                pairs += zip(repeat(user), unrated.tolist(), repeat(fill))
        return pairs

    def is_as_built(self) -> bool:
        """Return whether its arrays still hold the truth, as nothing can have been edited."""
        held, users, items = vars(self), self._ratings.users, self._ratings.items
        if "ur" in held or "ir" in held:
            return False
        if (self.n_users, self.n_items) != (len(users), len(items)):
            return False
        for name, ids in (("_raw2inner_id_users", users), ("_raw2inner_id_items", items)):
            if name in held and held[name] != ids.inner_of:
                return False
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        """Lists that have been touched go along, since they may have been edited."""
        touched = {name: vars(self)[name] for name in FIELDS if name in vars(self)}
        state = extras_of(self) | ({} if self.is_as_built() else touched)
        return from_plain, (ratings_to_plain(self._ratings), self.rating_scale), state


def from_plain(plain: dict[str, Any], rating_scale: Any) -> ArrayTrainset:
    """Pickles refer to this function by its module and name."""
    return ArrayTrainset(ratings_from_plain(plain), rating_scale)


def is_rated(inner_id: Any, counts: np.ndarray) -> bool:
    is_inner = type(inner_id) is int or isinstance(inner_id, int | np.integer)
    return is_inner and 0 <= inner_id < len(counts) and counts.item(int(inner_id)) > 0


def extras_of(trainset: Trainset) -> dict[str, Any]:
    """The attributes that a user has added."""
    ours = {*FIELDS, *CACHES, "_ratings"}
    return {name: value for name, value in vars(trainset).items() if name not in ours}


def lists_of(rows: Rows) -> defaultdict:
    """Rows in the form of `ur` and `ir`."""
    with collector_paused:
        indices = np.arange(rows.n_columns).astype(object)[rows.indices].tolist()
        pairs = list(zip(indices, shared_floats(rows.values), strict=True))
        ends = rows.indptr.tolist()
        filled = np.flatnonzero(rows.counts).tolist()
        return defaultdict(list, {x: pairs[ends[x] : ends[x + 1]] for x in filled})


def read_trainset(trainset: Trainset, needs_ir: bool = True) -> tuple[Trainset, Ratings]:
    """Return the trainset and a checked snapshot. It is a copy if repeated pairs were merged."""
    ratings = snapshot(trainset, needs_ir)
    clean = _check_and_merge(ratings)
    if clean is ratings:
        return trainset, ratings
    copy = ArrayTrainset(clean, trainset.rating_scale)
    if not isinstance(trainset, ArrayTrainset):
        copy = Trainset(*(getattr(copy, name) for name in FIELDS))
    return copy, clean


def snapshot(trainset: Trainset, needs_ir: bool = True) -> Ratings:
    """The ratings that a trainset holds now. Without `needs_ir`, `ur` alone may be up to date."""
    if isinstance(trainset, ArrayTrainset) and trainset.is_as_built():
        return trainset._ratings.on_scale(trainset.rating_scale)
    ratings = _flatten_lists(trainset)
    if isinstance(trainset, ArrayTrainset):
        built = trainset._ratings  # it has the times, which hold if the lists were only read
        if _equal(built.ur, ratings.ur) and _equal(built.ir, ratings.ir):
            return replace(built, users=ratings.users, items=ratings.items, scale=ratings.scale)
    if _equal(ratings.by_item.transpose(), ratings.ir.transpose()):
        return ratings
    if needs_ir:
        _refuse_disagreement(ratings)
    return replace(ratings, given_ir=None)


def _flatten_lists(trainset: Trainset) -> Ratings:
    # ur and ir are defaultdicts, in which reading a missing key with [] would add it.
    ur = flatten([trainset.ur.get(u, ()) for u in range(trainset.n_users)], trainset.n_items)
    ir = flatten([trainset.ir.get(i, ()) for i in range(trainset.n_items)], trainset.n_users)
    users = _ids("user", trainset._raw2inner_id_users, ur.n_rows)
    items = _ids("item", trainset._raw2inner_id_items, ir.n_rows)
    # Sums stay counts, also where an edit has parted them from their events.
    are_sums = isinstance(trainset, ArrayTrainset) and trainset._ratings.feedback.adds_up
    feedback = COUNTS if are_sums else None
    return ratings_of_rows(ur, ir, users, items, trainset.rating_scale, feedback)


def known_without_ratings(trainset: Trainset) -> tuple[frozenset, frozenset]:
    """The inner ids of users and of items with an empty list, which Surprise counts as known."""
    users, items = (
        frozenset(x for x, pairs in vars(trainset).get(name, {}).items() if not len(pairs))
        for name in ("ur", "ir")
    )
    return users, items


def _ids(kind: str, inner_of: Any, n: int) -> Ids:
    inner_of = dict(inner_of)
    if inner_of and not 0 <= min(inner_of.values()) <= max(inner_of.values()) < n:
        raise ValueError(
            f"The trainset has n_{kind}s={n}, and an inner {kind} id outside range({n}). After "
            f"adding {kind}s by hand, update n_{kind}s."
        )
    return Ids(kind, inner_of, n)


def _equal(a: Rows, b: Rows) -> bool:
    return all(map(np.array_equal, a.arguments()[:3], b.arguments()[:3]))


def _refuse_disagreement(ratings: Ratings) -> None:
    def pair(u: int, i: int) -> str:
        user, item = map(checks.shown, (ratings.users.raw[u], ratings.items.raw[i]))
        return f"user {user}, item {item}"

    def entries(rows: Rows) -> set[tuple[int, int, float]]:
        check_values(rows.values, lambda place: pair(rows.owners()[place], rows.indices[place]))
        return set(zip(rows.owners(), rows.indices, rows.values, strict=True))

    odd = entries(ratings.ur) ^ entries(ratings.ir.transpose())
    where = f" on {pair(*min(odd)[:2])}" if odd else " on a repeated pair"
    raise ValueError(
        f"The trainset's ur and ir disagree{where}. Every rating must stand in both: make each "
        "change to both, or edit the Dataset and build the trainset again."
    )


def _check_and_merge(ratings: Ratings) -> Ratings:
    """Check the ratings for a fit. The result is another object only if pairs were repeated."""
    if not len(ratings):
        raise ValueError("The trainset has no ratings. Give it at least one.")
    for ids, inner in ((ratings.users, ratings.inner_users), (ratings.items, ratings.inner_items)):
        if ids.first_missing is not None:
            raise ValueError(
                f"The row of {ratings.name_of(int(np.argmax(inner == ids.first_missing)))} has no "
                f"{ids.kind} id. Remove such rows, as frame.dropna() does."
            )
    ratings.check()
    check_scale(ratings.values, ratings.scale)
    if not ratings.n_repeats:
        return ratings
    merged = merged_aloud(ratings.rows)
    return replace(merged, given_ir=None if ratings.given_ir is None else merged_rows(ratings.ir))
