"""A fold: one part of the ratings to fit, and one that is held out to judge the fit by."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np
from surprise import Trainset

from .._core.lazy import cached_property, pd
from .._core.rows import Rows, look_up
from .._core.tuples import encode
from .._data.dataset import testset_of
from .._data.feedback import EVENTS
from .._data.ids import Ids
from .._data.merging import merged
from .._data.ratings import Ratings, is_known
from .._data.records import records_of_tuples
from .._data.schema import Schema
from .._data.times import Times, as_numbers
from .._data.trainset import ArrayTrainset, snapshot
from .._model.adapter import Model
from .._neighbors.scorers import Histories


class Fold:
    """A trainset and its testset, as arrays for our models and as tuples for any other.

    Each side is given in one form. The other is built if it is needed.
    """

    def __init__(self, train: Ratings | Trainset, test: Ratings | Iterable[Any]) -> None:
        self._train, self._test = train, test if isinstance(test, Ratings | list) else list(test)
        self._relevant: dict[tuple[float | None, bool], Relevant] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Fold, (self._train, self._test)

    @cached_property
    def trainset(self) -> Trainset:
        return ArrayTrainset(self._train) if isinstance(self._train, Ratings) else self._train

    def trainset_for(self, algo: Any) -> Trainset:
        """Other algorithms share one Trainset and its lists. Ours would have to read those back."""
        is_ours = isinstance(algo, Model) and isinstance(self._train, Ratings)
        return ArrayTrainset(self.train) if is_ours else self.trainset

    @cached_property
    def train(self) -> Ratings:
        return self._train if isinstance(self._train, Ratings) else snapshot(self._train)

    @cached_property
    def testset(self) -> list[Any]:
        return testset_of(self._test) if isinstance(self._test, Ratings) else self._test

    @cached_property
    def held(self) -> Ratings:
        """The testset, with inner ids of its own."""
        if isinstance(self._test, Ratings):
            return self._test
        rows = records_of_tuples([(*query, None) for query in self._test], Schema())
        return Ratings(**rows.shared())  # as they are, so that each query keeps its place

    @property
    def pasts(self) -> Ratings:
        """The ratings from which the held-out users' lists are made."""
        return self.train

    def histories(self, users: np.ndarray, catalogue: Ratings) -> Histories:
        """Return these users' histories, for a model that was fitted to this catalogue."""
        return Histories(catalogue, users)

    @cached_property
    def inner_users(self) -> np.ndarray:
        """The inner id in `pasts` of each user of `held`; -1 for one who has no rating there."""
        users = self.pasts.users.find(self.held.users.raw)
        return np.where(is_known(users, self.pasts.user_counts), users, -1)

    @cached_property
    def item_codes(self) -> dict[Any, int]:
        """The trainset's inner ids, and further numbers for the items that only `held` has."""
        code_of = dict(self.train.items.inner_of)
        encode(self.held.items.raw.tolist(), code_of)
        return code_of

    @cached_property
    def _codes(self) -> tuple[np.ndarray, np.ndarray]:
        for known, held in (
            (self.train.users, self.held.users),
            (self.train.items, self.held.items),
        ):
            if held.types != known.types:  # "1" beside the trainset's 1 would count as unknown
                known.find_typed(held.raw.tolist())
        items = encode(self.held.items.raw.tolist(), self.item_codes)
        return self.inner_users[self.held.inner_users], items[self.held.inner_items]

    @cached_property
    def queries(self) -> tuple[np.ndarray, np.ndarray]:
        """The testset by the trainset's inner ids, with -1 for an unknown one."""
        users, items = self._codes
        return users, np.where(items < len(self.train.items), items, -1)

    @property
    def carrier(self) -> Ratings | list[Any]:
        """The testset as it was given, which may carry times."""
        return self._test

    def with_own_codes(self, lists: Rows, catalogue: Ids) -> Rows:
        """Return lists by `item_codes`, from a model that also knows items without ratings."""
        if len(catalogue) <= len(self.train.items):
            return lists
        code_of = dict(self.item_codes)
        return Rows(
            lists.indptr,
            encode(catalogue.raw.tolist(), code_of)[lists.indices],
            lists.values,
            len(code_of),
        )

    @cached_property
    def are_seen(self) -> np.ndarray:
        """Whether each held-out pair is in its user's past too."""
        users, items = self.queries
        known, are_seen = (users >= 0) & (items >= 0), np.zeros(len(users), bool)
        are_seen[known] = look_up(self.pasts.by_user, users[known], items[known]) >= 0
        return are_seen

    def relevant(self, threshold: float | None, include_seen: bool = False) -> Relevant:
        """Return the held-out pairs that a list should hold.

        Without `include_seen`, a list cannot hold what its user has, so such a pair is left out.
        """
        if (threshold, include_seen) not in self._relevant:
            users, items = self._codes
            least_hit = self.train.feedback.least_value(threshold)
            is_liked = (users >= 0) & (self.held.values >= least_hit)
            if not is_liked.any():
                raise NothingRelevantError(
                    "No user of the trainset has a held-out rating"
                    + (
                        ". Give more ratings for each user, or another split."
                        if threshold is None
                        else f" that reaches threshold={threshold}. Lower it, or give None to "
                        "count every held-out item."
                    )
                )
            if not (keep := is_liked if include_seen else is_liked & ~self.are_seen).any():
                raise NothingRelevantError(
                    "Every relevant held-out pair is in the trainset too, so nothing is left to "
                    "discover. Fit the model without them, or give include_seen=True to judge "
                    "repeats."
                )
            self._relevant[threshold, include_seen] = Relevant.of(users[keep], items[keep])
        return self._relevant[threshold, include_seen]

    @property
    def is_one_class(self) -> bool:
        """Whether there are no ratings to estimate, but only who has what."""
        train, held = self.train, self.held
        if train.feedback is EVENTS:
            return True
        if not (len(train) and len(held)):
            return False
        return train.all_equal and held.extremes == train.extremes

    @cached_property
    def on_itself(self) -> Fold:
        """With the trainset as the testset."""
        return Fold(self._train, self.train.select(self.train.user_order))


class VisitorFold(Fold):
    """A fold whose held-out users are new, as sessions are.

    Each one's last events are sought, and their earlier ones are the history. None reaches the fit.
    """

    def __init__(self, train: Ratings, after_cut: Ratings) -> None:
        self.after_cut = after_cut
        rows = after_cut.rows.actions
        times = as_numbers(cast(Times, rows.stamps).moments())
        last_times = np.full(len(rows.users), times.min())
        np.maximum.at(last_times, rows.inner_users, times)
        is_last = times == last_times[rows.inner_users]
        is_visitor = (train.users.find(rows.users.raw) < 0)[rows.inner_users]
        items = train.items.find(rows.items.raw)[rows.inner_items]

        earlier = replace(rows, inner_items=items, items=train.items)
        self._pasts = merged(earlier.select(np.flatnonzero(is_visitor & ~is_last & (items >= 0))))
        has_past = self._pasts.user_counts[rows.inner_users] > 0
        super().__init__(
            train, merged(rows.select(np.flatnonzero(is_last & has_past)).renumbered())
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return VisitorFold, (self.train, self.after_cut)

    @property
    def pasts(self) -> Ratings:
        return self._pasts

    def histories(self, users: np.ndarray, catalogue: Ratings) -> Histories:
        return Histories(self.pasts.with_items(catalogue.items), users, are_new=True)


def as_it_is_judged(fold: Fold) -> Fold:
    """Return a fold that was cut at one moment, or its visitors if they are the majority."""
    if (
        fold.train.schema.has_no_users
        or fold.train.feedback is not EVENTS
        or not isinstance(fold.carrier, Ratings)
    ):
        return fold
    n_known = np.count_nonzero(fold.inner_users >= 0)
    if 2 * n_known >= len(fold.held.users) or not len(fold.held.rows.actions):
        return fold
    visitors = VisitorFold(fold.train, fold.held)
    return visitors if len(visitors.held.users) > n_known else fold


class Folds(NamedTuple):
    """A splitter's folds. Each but the first is built when it is reached."""

    every: Iterator[Fold]
    number: int | None  # if it is known
    first: Fold  # it resolves the Plan


class NothingRelevantError(ValueError):
    pass


@dataclass(frozen=True, eq=False)
class Relevant:
    """The known users who have a relevant held-out item, and those items."""

    users: np.ndarray
    counts: np.ndarray  # items that the trainset lacks count too
    keys: np.ndarray  # of (place in `users`, item), ascending

    @classmethod
    def of(cls, users: np.ndarray, items: np.ndarray) -> Relevant:
        """From relevant pairs. An item that the trainset lacks has a code of its own."""
        distinct, places = np.unique(users, return_inverse=True)
        keys = np.sort(pd.unique(_keys(places, items)))  # np.unique hashes these slowly
        return cls(distinct, np.bincount(keys >> 32), keys)

    @property
    def items(self) -> np.ndarray:
        """The item of each relevant pair."""
        return self.keys & 0xFFFFFFFF

    def with_item_codes(self, new_codes: np.ndarray) -> Relevant:
        return Relevant.of(np.repeat(self.users, self.counts), new_codes[self.items])

    def sample(self, n_users: int, rng: np.random.RandomState) -> Relevant:
        keep = rng.permutation(len(self.users)) < n_users
        keys, counts = self.keys[np.repeat(keep, self.counts)], self.counts[keep]
        rows = np.repeat(np.arange(len(counts)), counts)
        return Relevant(self.users[keep], counts, _keys(rows, keys & 0xFFFFFFFF))

    def are_hits(self, lists: Rows) -> np.ndarray:
        """Return whether each entry of these users' lists is relevant to its user."""
        keys = _keys(lists.owners(), lists.indices)
        return self.keys[np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)] == keys


def _keys(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return rows.astype(np.int64) << 32 | columns
