"""The Plan: how models are judged on some data. Every default of an evaluation is decided here."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from .._core import checks
from .._data.feedback import AUTO, EVENTS, check_threshold
from .._data.records import Records
from .._data.times import ticks_per_second
from .fold import Fold

USUAL_TOP_N = 10


@dataclass(frozen=True)
class Plan:
    """It starts as the caller's arguments, and `resolved` fits it to the data."""

    threshold: Any = AUTO  # the least rating of a hit; with None, every held-out item is one
    include_seen: bool = False  # whether lists may repeat a user's items
    top_n: int | None = None  # the length of the lists; None if none are judged
    cutoff: int | None = None  # of the precision and recall of estimates; None for neither
    undefined: float = 0  # what those count 0/0 as
    judges_estimates: bool = True

    def __post_init__(self) -> None:
        check_threshold(self.threshold)
        checks.flag("include_seen", self.include_seen)
        checks.number("undefined", self.undefined, 0, 1)
        for name in ("top_n", "cutoff"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, checks.whole_number(name, getattr(self, name), 1))

    def resolved(self, fold: Fold, algos: Iterable[Any] = ()) -> Plan:
        """Return the plan for this data. Lists are judged unasked where estimates cannot be."""
        threshold = fold.train.feedback.hit_threshold(fold.train, self.threshold)
        judges_estimates = threshold is not None and not fold.is_one_class
        top_n = self.top_n
        if self.include_seen or not (judges_estimates and all(map(estimates_ratings, algos))):
            top_n = top_n or USUAL_TOP_N
        return replace(self, threshold=threshold, top_n=top_n, judges_estimates=judges_estimates)


def estimates_ratings(algo: Any) -> bool:
    return getattr(algo, "_estimates_ratings_", True)


def usual_split(rows: Records) -> str:
    """Return how these rows are split for judging: by "time", each user's "last", or "random"."""
    return split_for_tuning(rows) if rows.feedback is EVENTS else "random"


def split_for_tuning(rows: Records) -> str:
    """Return how a model that can use times is tuned: by them, wherever there are any."""
    if rows.stamps is None or rows.times is None:
        return "random"
    return "time" if rows.feedback is EVENTS and ticks_per_second(rows.stamps.moments()) else "last"
