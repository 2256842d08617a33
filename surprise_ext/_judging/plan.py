"""The Plan: how models are judged on some data. Every default of an evaluation is decided here."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._core import checks
from .._data.entries import Entries
from .._data.feedback import AUTO, EVENTS, check_threshold
from .._data.records import Records

USUAL_TOP_N = 10
TEST_SHARE = 0.2

RANDOM = "random"  # any pairs are held out
TIME = "time"  # everything after one moment
LAST = "last"  # each user's last rows
SPLIT_KINDS = [RANDOM, TIME, LAST]


class Split(NamedTuple):
    """A way to hold rows out. `model_selection._folds.splitter_of` carries it out."""

    kind: str
    size: float = TEST_SHARE  # a share of the rows; or, from 1 on, a count for each user

    @classmethod
    def named(cls, kind: str) -> Split:
        """Return the split that a caller means by one of SPLIT_KINDS."""
        return cls(kind, 1 if kind == LAST else TEST_SHARE)


@dataclass(frozen=True)
class Plan:
    """It starts as the caller's arguments. `for_data` and `resolved` fit it to the data."""

    threshold: Any = AUTO  # the least rating of a hit; with None, every held-out item is one
    include_seen: bool = False  # whether lists may repeat a user's items
    top_n: int | None = None  # the length of the lists; None if none are judged
    cutoff: int | None = None  # of the precision and recall of estimates; None for neither
    undefined: float = 0  # what those count 0/0 as
    judges_estimates: bool = True
    # A model that will serve is judged on the future. An experiment splits ratings at random.
    is_for_serving: bool = False
    split: Split | None = None

    def __post_init__(self) -> None:
        check_threshold(self.threshold)
        checks.flag("include_seen", self.include_seen)
        checks.number("undefined", self.undefined, 0, 1)
        for name in ("top_n", "cutoff"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, checks.whole_number(name, getattr(self, name), 1))

    def for_data(self, rows: Records) -> Plan:
        """Return the plan with the split that suits these rows, unless it has one."""
        return self if self.split else replace(self, split=self._usual_split(rows))

    def _usual_split(self, rows: Records) -> Split:
        if rows.schema.split is not None:  # a training part is split again as its whole was
            return Split(*rows.schema.split)
        is_log = rows.feedback is EVENTS
        if not (is_log or self.is_for_serving) or rows.times is None:
            return Split(RANDOM)
        if is_log and (rows.are_dated or rows.schema.has_no_users):
            return Split(TIME)
        if not _has_user_with_two_times(rows):
            return Split(RANDOM)
        return Split(LAST, 1) if is_log else Split(LAST)

    def resolved(self, train: Entries, algos: Iterable[Any] = ()) -> Plan:
        """Return the plan for a training part. Lists are judged where estimates cannot be."""
        threshold = train.feedback.hit_threshold(train, self.threshold)
        judges_estimates = threshold is not None and (not len(train) or train.has_opinions)
        top_n = self.top_n
        if self.include_seen or not (judges_estimates and all(map(estimates_ratings, algos))):
            top_n = top_n or USUAL_TOP_N
        return replace(self, threshold=threshold, top_n=top_n, judges_estimates=judges_estimates)


def estimates_ratings(algo: Any) -> bool:
    return getattr(algo, "_estimates_ratings_", True)


def _has_user_with_two_times(rows: Records) -> bool:
    times = rows.times_for("A split by time")
    one_time_of_user = np.zeros(len(rows.users), times.dtype)
    one_time_of_user[rows.inner_users] = times
    return bool(np.any(times != one_time_of_user[rows.inner_users]))
