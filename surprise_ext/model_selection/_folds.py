"""From what a caller gives as `cv`, or from a Plan's split, to the folds that are judged."""

from __future__ import annotations

from contextlib import suppress
from itertools import chain
from numbers import Real
from typing import Any, cast

import numpy as np
from surprise.model_selection import split as stock

from .._core import checks
from .._data.dataset import rows_of
from .._data.ratings import Ratings
from .._data.records import Records
from .._judging.fold import Fold, Folds, as_it_is_judged
from .._judging.plan import LAST, TEST_SHARE, TIME, Plan, Split
from .._judging.runs import NO_FOLDS
from .._judging.tuning import FEWEST_RATINGS, random_folds
from ..datasets._load import as_dataset
from ._usual import are_among_last, in_fixed_order
from .split import (
    KFold,
    LeaveLastOut,
    LeaveOneOut,
    Places,
    RepeatedKFold,
    ShuffleSplit,
    Splitter,
    TimeSplit,
    _Given,
    folds_at,
    get_cv,
)

# For the `split` method of each of Surprise's splitters, our class that gives the same folds.
_OURS_FOR = {
    getattr(stock, cls.__name__).split: cls
    for cls in (KFold, RepeatedKFold, ShuffleSplit, LeaveOneOut)
}


class _UsualTimeSplit(TimeSplit):
    """A Plan's split at one moment."""

    def _places(self, rows: Records) -> Places:
        order = in_fixed_order(rows)
        for earlier, later in super()._places(rows.select(order)):
            yield order[earlier], order[later]


class _UsualLastSplit(LeaveLastOut):
    """A Plan's split of each user's last rows, which parts no basket."""

    def _places(self, rows: Records) -> Places:
        order, is_held = in_fixed_order(rows), are_among_last(rows, self.n)
        if not is_held.any():
            raise ValueError(
                "No user has enough rows at different times to hold the last ones out. Give more "
                "rows, or cv=5 (--split random)."
            )
        yield order[~is_held[order]], order[is_held[order]]


def splitter_of(split: Split, random_state: Any = None, n_folds: int | None = None) -> Any:
    """Return the splitter of a Plan's split. Random folds are five by default, and others one."""
    if split.kind == TIME:
        n_folds = n_folds or 1
        return _UsualTimeSplit(min(split.size, 1 / (1 + n_folds)), n_folds)
    if split.kind == LAST:
        return _UsualLastSplit(split.size)
    if n_folds == 1:
        return ShuffleSplit(1, TEST_SHARE, random_state=random_state)
    return KFold(n_folds or 5, random_state)


def splitter_for(
    cv: Any,
    data: Any,
    random_state: Any = None,
    plan: Plan | None = None,
    n_folds: int | None = None,
) -> Any:
    """Return the splitter that `cv` stands for. None is that of the plan, for this data."""
    if cv is None:
        split = cast(Split, (plan or Plan()).for_data(rows_of(data)).split)
        return splitter_of(split, random_state, n_folds)
    if isinstance(cv, Real | str):
        return KFold(checks.whole_number("cv", cv, 2), random_state)
    return get_cv(cv)


def folds_of(cv: Any, data: Any, random_state: Any = None) -> Folds:
    """Return the folds that `cv.split` would give, as they are judged.

    Surprise's splitters and ours get there without tuples.
    """
    if cv is None or isinstance(cv, Real | str) or hasattr(cv, "split"):
        data = data if isinstance(cv, _Given) else as_dataset(data)
    cv = splitter_for(cv, data, random_state)
    split = getattr(cv.split, "__func__", None)
    if isinstance(cv, stock.PredefinedKFold):
        if not hasattr(data, "folds_files"):
            raise ValueError("PredefinedKFold needs data from Dataset.load_from_folds.")
        cv.n_splits = len(data.folds_files)
    ours = type(cv) if split is Splitter.split else _OURS_FOR.get(split)
    if ours is not None:
        folds, n_folds = folds_at(ours, cv, data), cv.get_n_folds()
        if ours._kind == TIME:
            folds = map(as_it_is_judged, folds)
    else:
        folds, n_folds = (Fold(*parts) for parts in cv.split(data)), getattr(cv, "n_splits", None)
    if (first := next(folds, None)) is None:
        raise ValueError(NO_FOLDS)
    return Folds(chain([first], folds), n_folds, first)


def folds_for_estimates(
    ratings: Ratings, rng: np.random.RandomState, enough: float, most: int
) -> list[Fold]:
    """Return the folds on which a model for ratings tunes itself. They keep the inner ids.

    Only a split at one moment changes which settings win, since many of its users are new. Each
    user's last ratings pick no better settings than random tenths do, even where they are sought.
    """
    rows = Records(**ratings.shared())
    with suppress(ValueError):  # the times may be unreadable, or leave nothing to hold out
        split = cast(Split, Plan().for_data(rows).split)
        if split.kind == TIME:
            earlier, later = next(splitter_of(split)._places(rows))
            if min(len(earlier), len(later)) >= FEWEST_RATINGS:
                return [
                    Fold(ratings.select(earlier), ratings.select(rng.permutation(later)[:most]))
                ]
    return list(random_folds(ratings, rng, enough, most))
