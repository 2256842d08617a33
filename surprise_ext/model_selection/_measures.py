"""The names that `measures=` takes, and their values for a run."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from surprise import accuracy

from .._core import checks
from .._scoring.metrics import LIST_METRICS, concordant_share
from ._fold import Fold
from ._runs import Run

ERRORS = {
    "rmse": lambda misses: np.sqrt(np.mean(misses**2)),
    "mse": lambda misses: np.mean(misses**2),
    "mae": lambda misses: np.mean(np.abs(misses)),
}
FOR_LISTS = ", ".join(f"'{name}@10'" for name in LIST_METRICS)


class UnknownMeasureError(ValueError, AttributeError):
    """Also an AttributeError, which is what Surprise raises."""


class Scores(NamedTuple):
    """As Surprise's `fit_and_score` returns them."""

    test: dict[str, float]
    train: dict[str, float]
    fit_time: float
    test_time: float


@dataclass(frozen=True)
class Measures:
    names: tuple[str, ...]
    threshold: float | None
    on_trainset: bool

    @classmethod
    def parse(cls, names: Iterable[str], threshold: Any, on_trainset: bool) -> Measures:
        checks.threshold("threshold", threshold)
        lowered = tuple(str(name).lower() for name in checks.listed("measures", names))
        for name in lowered:
            # A function that was added to Surprise's `accuracy` counts, as it does there.
            if not (_cutoff(name) or callable(getattr(accuracy, name, None))):
                known = [*ERRORS, "fcp", *(f"{metric}@10" for metric in LIST_METRICS)]
                raise UnknownMeasureError(
                    f"{checks.shown(name)} is no measure.{checks.did_you_mean(name, known)} Give "
                    f"'rmse', 'mse', 'mae' or 'fcp', or one for lists, at any cutoff: {FOR_LISTS}."
                )
        return cls(lowered, threshold, bool(on_trainset))

    def of(self, run: Run) -> Scores:
        test = {name: self._value(run, name) for name in self.names}
        train = {}
        if self.on_trainset:  # where no list can have a hit, as it holds only unseen items
            again = Run(run.algo, run.fold.on_itself)
            train = {m: math.nan if _cutoff(m) else self._value(again, m) for m in self.names}
        return Scores(test, train, run.fit_seconds, run.test_seconds)

    def _value(self, run: Run, name: str) -> float:
        if n := _cutoff(name):
            lists = run.lists(max(map(_cutoff, self.names)), self.threshold)
            return run.fold.relevant(self.threshold).scores(lists, n)[name.partition("@")[0]].mean()
        if name not in (*ERRORS, "fcp"):
            return getattr(accuracy, name)(run.predictions, verbose=0)
        held, est = run.tested.held, run.estimated.est
        return (
            concordant_share(held.us, held.values, est)
            if name == "fcp"
            else ERRORS[name](held.values - est)
        )

    def checked(self, folds: Iterable[Fold], algo: Any) -> Iterator[Fold]:
        """The folds, with a warning if a measure of ratings can tell nothing."""
        of_ratings = [name.upper() for name in self.names if name in (*ERRORS, "fcp")]
        for number, fold in enumerate(folds):
            is_no_rater = not getattr(algo, "_estimates_ratings", True)
            if number == 0 and of_ratings and (is_no_rater or fold.is_one_class):
                cause = (
                    "This model's scores are no ratings" if is_no_rater else "All ratings are equal"
                )
                checks.warn(
                    f"{cause}, so {' and '.join(of_ratings)} cannot tell a good model from a bad "
                    f"one. Give measures for lists: {FOR_LISTS}."
                )
            yield fold


def _cutoff(name: str) -> int:
    """0 unless it is a measure for lists."""
    metric, _, n = name.partition("@")
    is_valid = metric in LIST_METRICS and n.isdecimal() and len(n) < 30
    return min(int(n), checks.LARGEST_COUNT) if is_valid else 0


def larger_is_better(name: str) -> bool:
    if not (name in ERRORS or name == "fcp" or _cutoff(name)):
        raise UnknownMeasureError(
            f"A search cannot tell whether a larger {name!r} is better. Use cross_validate for it."
        )
    return name not in ERRORS
