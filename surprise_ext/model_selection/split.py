"""Splitters. Each gives the places of the ratings to train on and to test on."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, cast

import numpy as np
from surprise import Trainset
from surprise.model_selection import split as stock
from surprise.utils import get_rng

from .. import _migrations
from .._core import checks
from .._core.lazy import pd
from .._data.dataset import ratings_of, rows_of
from .._data.dates import is_compact_date
from .._data.entries import Entries
from .._data.feedback import n_strays
from .._data.merging import merged
from .._data.ratings import Ratings
from .._data.records import Records
from .._data.times import Times, are_dated, moment_as_text, number_of, read_date, ticks_per_second
from .._judging.fold import Fold
from .._judging.plan import LAST, RANDOM, TIME
from ..datasets._load import as_dataset
from ._usual import in_fixed_order

__all__ = [
    "KFold",
    "LeaveLastOut",
    "LeaveOneOut",
    "PredefinedKFold",
    "RepeatedKFold",
    "ShuffleSplit",
    "TimeSplit",
    "get_cv",
    "train_test_split",
]

_OWN_MODULES = ("surprise.dataset", "surprise_ext._data.dataset")

Places = Iterator[tuple[np.ndarray, np.ndarray]]


class Splitter:
    """A subclass gives the places of each fold's two parts, and the rest is shared."""

    n_splits: int
    _kind = RANDOM  # then its places are those of whole pairs, and else of single rows

    __repr__ = checks.call_repr

    def _places(self, ratings: Any) -> Places:
        raise NotImplementedError

    def get_n_folds(self) -> int:
        """Return how many (trainset, testset) pairs `split` gives."""
        return self.n_splits * getattr(self, "n_repeats", 1)

    def split(self, data: Any) -> Iterator[tuple[Trainset, list[Any]]]:
        """Yield each (trainset, testset) of a Dataset, a DataFrame or a sparse matrix.

        A random splitter keeps a pair's events together.

        Raises:
            ValueError: If the data is too small for the settings, or lacks times that they need.
        """
        for fold in folds_at(type(self), self, as_dataset(data)):
            yield fold.trainset, fold.testset


class KFold(Splitter, stock.KFold):
    """Each of n_splits parts is the testset once.

    Args:
        n_splits: The number of folds, from 2.
        random_state: A seed or a RandomState. The same seed gives Surprise's folds.
        shuffle: Without it, the parts follow the order of the ratings.

    >>> from surprise_ext.model_selection import KFold
    >>> [len(testset) for _, testset in KFold(n_splits=3, random_state=0).split(ratings)]
    [4, 4, 3]
    """

    def _places(self, ratings: Ratings) -> Places:
        return _parts(
            len(ratings), self.n_splits, get_rng(self.random_state) if self.shuffle else None
        )


class RepeatedKFold(Splitter, stock.RepeatedKFold):
    """`KFold` n_repeats times, each with another shuffle.

    Args:
        n_splits, random_state: As in `KFold`.
        n_repeats: How many times.

    >>> from surprise_ext.model_selection import RepeatedKFold
    >>> len(list(RepeatedKFold(n_splits=2, n_repeats=3).split(ratings)))
    6
    """

    def _places(self, ratings: Ratings) -> Places:
        rng = get_rng(self.random_state)
        for _ in range(self.n_repeats):
            yield from _parts(len(ratings), self.n_splits, rng)


def _parts(n: int, n_splits: int, rng: np.random.RandomState | None) -> Places:
    """Yield the places of n_splits folds, of which each holds out one part."""
    if checks.whole_number("n_splits", n_splits, 2) > n:
        raise ValueError(
            f"{n_splits} folds need as many ratings, and the data has {n}. Give more "
            "ratings or fewer folds."
        )
    parts = np.array_split(np.arange(n) if rng is None else rng.permutation(n), n_splits)
    for fold, part in enumerate(parts):
        yield np.concatenate(parts[:fold] + parts[fold + 1 :]), part


class ShuffleSplit(Splitter, stock.ShuffleSplit):
    """n_splits independent random splits.

    Args:
        n_splits: The number of splits.
        test_size, train_size: A share if it is a float, or else a count. None is the rest.
        random_state, shuffle: As in `KFold`.

    >>> from surprise_ext.model_selection import ShuffleSplit
    >>> [len(testset) for _, testset in ShuffleSplit(n_splits=2, test_size=3).split(ratings)]
    [3, 3]
    """

    def _places(self, ratings: Ratings) -> Places:
        n, rng = len(ratings), get_rng(self.random_state)
        n_train, n_test = self.validate_train_test_sizes(self.test_size, self.train_size, n)
        for _ in range(self.n_splits):
            order = rng.permutation(n) if self.shuffle else np.arange(n)
            yield order[:n_train], order[n_train : n_train + n_test]


def train_test_split(
    data: Any,
    test_size: float | None = 0.2,
    train_size: float | None = None,
    random_state: Any = None,
    shuffle: bool = True,
) -> tuple[Trainset, list[Any]]:
    """Return one random (trainset, testset).

    Args:
        data: A Dataset of ratings or events, a DataFrame or a sparse matrix.
        test_size, train_size, random_state, shuffle: As in `ShuffleSplit`.

    Raises:
        ValueError: If the sizes do not fit the data.

    >>> from surprise_ext.model_selection import train_test_split
    >>> trainset, testset = train_test_split(ratings, test_size=2, random_state=0)
    >>> trainset.n_ratings, testset
    (9, [('ann', 'Alien', 5.0), ('dan', 'Heat', 5.0)])
    """
    return next(ShuffleSplit(1, test_size, train_size, random_state, shuffle).split(data))


class LeaveOneOut(Splitter, stock.LeaveOneOut):
    """Hold out one random rating of each user.

    Args:
        n_splits, random_state: As in `ShuffleSplit`.
        min_n_ratings: Users with this many ratings or fewer are dropped from both parts.

    >>> from surprise_ext.model_selection import LeaveOneOut
    >>> [len(testset) for _, testset in LeaveOneOut(n_splits=1).split(ratings)]
    [5]
    """

    def _places(self, ratings: Ratings) -> Places:
        rng, counts = get_rng(self.random_state), ratings.user_counts
        takes_part = counts > max(self.min_n_ratings, 0)
        order, counts = ratings.user_order[np.repeat(takes_part, counts)], counts[takes_part]
        if len(order) == len(counts):
            raise ValueError(
                f"With min_n_ratings={self.min_n_ratings}, no rating is left to train on. Lower "
                "it, or give more ratings for each user."
            )
        for _ in range(self.n_splits):
            picks = np.cumsum(counts) - counts + [rng.randint(0, n) for n in counts.tolist()]
            yield np.delete(order, picks), order[picks]


class PredefinedKFold(stock.PredefinedKFold):
    """The folds of a Dataset from `Dataset.load_from_folds`: one for each pair of files.

    >>> from surprise_ext.model_selection import PredefinedKFold
    >>> PredefinedKFold()  # then: cross_validate(algo, data, cv=PredefinedKFold())
    PredefinedKFold()
    """

    __repr__ = checks.call_repr


class TimeSplit(Splitter):
    """Hold out the latest ratings or events, and train on the earlier ones.

    This is the split that tells how a nightly job will do. Equal times always stay together.

    Args:
        test_size: What to hold out: a period such as "28D", "4 weeks" or a timedelta, which is
            whatever is later than the last time less that period; a share of all rows; or a count.
            A share or a count moves to the nearest change of time.
        n_splits: Each further split steps back by as much, and leaves out what comes after its
            testset.
        at: In place of both, hold out everything from this moment on: a date such as "2011-11-01",
            or a number where the times are numbers.

    Raises:
        ValueError: For a bad argument; or from `split`, if there are no times, if a part would be
            empty, or if a period meets times that are neither dates nor Unix times.

    >>> from surprise_ext.model_selection import TimeSplit
    >>> log = ratings.assign(timestamp=pd.date_range("2024-03-01", periods=11))
    >>> [len(testset) for _, testset in TimeSplit("3D", n_splits=2).split(log)]
    [3, 3]
    >>> next(TimeSplit(at="2024-03-11").split(log))[1]
    [('eve', 'Heat', 4.0)]
    """

    _kind = TIME

    def __init__(
        self, test_size: float | str | timedelta = 0.2, n_splits: int = 1, *, at: Any = None
    ) -> None:
        self.test_size: Any = test_size
        self.n_splits, self.at = checks.whole_number("n_splits", n_splits, 1), at
        if at is not None:
            if (test_size, n_splits) != (0.2, 1):
                raise ValueError(
                    "at= makes one split at one moment. Leave out test_size and n_splits."
                )
            if isinstance(at, Real):
                checks.number("at", at, -math.inf)
            else:
                read_date("at", at)
        elif self._period() is None:
            size = _share_or_count("test_size", test_size)
            if size < 1 <= size * self.n_splits:
                raise ValueError(
                    f"{n_splits} splits of test_size={test_size} leave no trainset. Lower either."
                )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_migrations.with_all_arguments(state, type(self)))

    def _period(self) -> pd.Timedelta | None:
        """Return `test_size` if it is a period, and else None."""
        if not isinstance(self.test_size, str | timedelta | np.timedelta64):
            return None
        given = self.test_size
        if isinstance(given, str):
            given = re.sub(r"(?i)\s*w(eeks?|ks?)?\b", "W", given)
        # Without a unit it would count nanoseconds. "3m" and "1MS" would be minutes and less.
        if not re.search(r"(?i)^[\d\s.]*$|\d\s*(m|ms)\s*$", str(given)):
            with suppress(ValueError):
                if (period := pd.Timedelta(given)) > pd.Timedelta(0):
                    return period
        wanted = "a period in weeks, days or hours, such as '4W', '28D' or '12h'"
        raise checks.invalid("test_size", self.test_size, f"{wanted}; or a share or a count")

    def _places(self, rows: Records) -> Places:
        # Baskets may be numbered anew for each user, and then their numbers name no moment.
        is_size = self.at is None and self._period() is None
        timed = rows
        if not (rows.schema.has_no_users and is_size):
            timed = rows.with_schema(is_ordered_by_basket=False)
        times, left = timed.times_for("TimeSplit"), np.ones(len(rows), bool)
        stamps = cast(Times, rows.stamps)
        if self.at is not None:
            earlier_parts = self._before_moment(times, stamps)
        elif (period := self._period()) is not None:
            earlier_parts = self._before_periods(times, stamps, period)
            _refuse_stray_date(rows, earlier_parts[0])
        else:
            earlier_parts = self._before_counts(times, times[~rows.are_returns])
        for earlier in earlier_parts:
            yield np.flatnonzero(earlier), np.flatnonzero(left & ~earlier)
            left = earlier

    def _before_moment(self, times: np.ndarray, stamps: Times) -> list[np.ndarray]:
        """Return a mask of the training part, in a list."""
        moments = stamps.moments()
        if are_dated(moments) and isinstance(self.at, Real) and not is_compact_date(str(self.at)):
            raise ValueError(
                f"at={self.at} is a number, and these times are dates. Give one such as "
                "'2024-03-01'."
            )
        earlier = times < number_of("at", self.at, stamps)
        if earlier.all() or not earlier.any():
            raise ValueError(
                f"at={checks.shown(self.at)} leaves nothing "
                f"{'after' if earlier.all() else 'before'} it. The times run from {moments.min()} "
                f"to {moments.max()}; give a moment between."
            )
        return [earlier]

    def _before_periods(
        self, times: np.ndarray, stamps: Times, period: pd.Timedelta
    ) -> list[np.ndarray]:
        """Return a mask of each training part."""
        if (ticks := ticks_per_second(stamps.moments())) is None:
            raise ValueError(
                f"The period {checks.shown(self.test_size)} needs dates or Unix times, and these "
                f"times are plain numbers, up to {times.max():g}. Give a share or a count, or load "
                f"them with {checks.argument('time_format')}."
            )
        ages, length = times.max() - times, period.total_seconds() * ticks
        if self.n_splits * length > ages.max():
            raise ValueError(
                f"The times span {ages.max() / ticks / 86400:,.1f} days, so {self.n_splits} "
                f"period(s) of {checks.shown(self.test_size)} leave nothing to train on. Give a "
                "shorter period, or fewer splits."
            )
        parts = [ages >= step * length for step in range(1, self.n_splits + 1)]
        for step, (later, earlier) in enumerate(pairwise(parts), 2):
            if later.sum() == earlier.sum():
                raise ValueError(
                    f"Nothing happened in period {step} from the end, of "
                    f"{checks.shown(self.test_size)}. Give a longer period, or fewer splits."
                )
        return parts

    def _before_counts(self, times: np.ndarray, counted: np.ndarray) -> list[np.ndarray]:
        """Return a mask of each training part. Shares and counts are of the `counted` times."""
        n = len(counted)
        distinct, counts = np.unique(counted, return_counts=True)
        n_before = np.cumsum(counts) - counts
        size = self.test_size if self.test_size >= 1 else self.test_size * n
        cuts = [len(distinct)]
        for step in range(1, self.n_splits + 1):
            if cuts[-1] < 2 or step * size >= n:
                raise ValueError(
                    f"{n:,} ratings at {len(distinct):,} different times are too few for "
                    f"n_splits={self.n_splits} of test_size={self.test_size}. Lower either."
                )
            wanted = n - math.ceil(step * size - 1e-9)
            cuts.append(1 + int(np.abs(n_before[1 : cuts[-1]] - wanted).argmin()))
        return [times < distinct[cut] for cut in cuts[1:]]


class StrayDateError(ValueError):
    """The latest period holds next to nothing, since a date lies far beyond all others."""


def _refuse_stray_date(rows: Records, is_earlier: np.ndarray) -> None:
    times, n_held = rows.times_for("TimeSplit"), np.count_nonzero(~is_earlier)
    if n_held > n_strays(len(rows)):
        return
    end, stray = np.flatnonzero(is_earlier)[times[is_earlier].argmax()], times.argmax()
    gap, span = times[~is_earlier].min() - times[end], times[end] - times.min()
    if gap > span / 10:
        raise StrayDateError(
            f"The last period holds only {n_held:,} row(s), too few to judge by, since the date "
            f"{moment_as_text(rows, stray)} lies far after all others, which end at "
            f"{moment_as_text(rows, end)}. Correct or remove that date."
        )


class LeaveLastOut(Splitter):
    """Hold out each user's latest ratings or events, as studies of the next item do.

    One of each user always stays to train on. At equal times, the later row counts as later. Unlike
    `TimeSplit`, it lets the fit see other users' future.

    Args:
        n: How many of each user's; or, below 1, that share, rounded down.

    Raises:
        ValueError: For a bad n; or from `split`, without times or with nothing to hold out.

    >>> from surprise_ext.model_selection import LeaveLastOut
    >>> next(LeaveLastOut().split(ratings))[1][0]
    ('ann', 'Up', 3.0)
    """

    _kind = LAST

    def __init__(self, n: float = 1) -> None:
        self.n, self.n_splits = _share_or_count("n", n), 1

    def _places(self, rows: Records) -> Places:
        order = np.lexsort((rows.times_for("LeaveLastOut"), rows.inner_users))
        counts = rows.actions.user_counts  # a return is not counted, and goes with what it follows
        wanted = self.n if self.n >= 1 else np.floor(self.n * counts + 1e-9)
        last_kept = np.cumsum(counts) - np.minimum(wanted, np.maximum(counts - 1, 0))
        is_held = np.empty(len(order), bool)
        is_held[order] = np.cumsum(~rows.are_returns[order]) > np.repeat(
            last_kept, rows.user_counts
        )
        if not is_held.any():
            raise ValueError(
                f"With n={self.n}, no user has enough ratings to hold one out. Give a larger "
                "share, or use TimeSplit."
            )
        yield np.flatnonzero(~is_held), np.flatnonzero(is_held)


def _share_or_count(name: str, value: Any) -> float:
    if not 0 < checks.number(name, value) < 1 and (value < 1 or value % 1):
        raise ValueError(
            f"{name}={value} is not valid: give a share between 0 and 1, or a whole number."
        )
    return value


def get_cv(cv: Any) -> Any:
    """Return a splitter, from a splitter, a number of folds, or None for five.

    >>> from surprise_ext.model_selection.split import get_cv
    >>> get_cv(3).n_splits
    3
    """
    if cv is None or isinstance(cv, Integral):
        return KFold(5 if cv is None else cv)
    if isinstance(cv, str | bytes) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(
            f"cv={checks.shown(cv)} is not valid: give a number of folds, a splitter such as "
            "KFold(), or a list of (trainset, testset)."
        )
    return cv if hasattr(cv, "split") else _Given(cv)


class _Given:
    """Ready-made (trainset, testset) pairs, as a splitter."""

    def __init__(self, pairs: Iterable[Any]) -> None:
        self.pairs = list(pairs)
        self.n_splits = len(self.pairs)
        are_pairs = all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in self.pairs)
        if not (self.pairs and are_pairs and all(isinstance(t, Trainset) for t, _ in self.pairs)):
            raise ValueError(
                f"cv={checks.shown(self.pairs)} is not valid: give at least one pair, as in "
                "cv=[(trainset, testset)]."
            )

    def split(self, data: Any) -> Iterator[tuple[Trainset, list[Any]]]:
        return iter(self.pairs)

    def get_n_folds(self) -> int:
        return self.n_splits


def folds_at(splitter: type[Splitter], cv: Any, data: Any) -> Iterator[Fold]:
    """Yield the folds of a splitter with the settings of `cv`.

    A split by time cuts the rows, and each part is then merged. Any other cuts whole pairs. The
    training part remembers its split, so that a model can be tuned as it is judged.
    """
    is_by_time = splitter._kind != RANDOM
    whole: Entries = rows_of(data) if is_by_time else ratings_of(data)
    builders = data.construct_trainset, data.construct_testset
    is_plain = all(getattr(build, "__module__", None) in _OWN_MODULES for build in builders)
    for places in splitter._places(cv, whole):
        parts: list[Any] = [whole.select(part).renumbered() for part in places]
        if is_by_time and parts[0].guests is not None:
            parts = _with_own_guests(parts[0], parts[1], is_one_moment=splitter._kind == TIME)
        size = cv.n if splitter._kind == LAST else len(parts[1]) / sum(map(len, parts))
        parts[0] = parts[0].with_schema(split=(splitter._kind, float(size)))
        train, test = map(merged, parts) if is_by_time else parts
        if is_plain:
            yield Fold(train, test)
        else:  # a subclass builds its own
            train, test = (part.history.tuples(with_stamps=True) for part in (train, test))
            yield Fold(data.construct_trainset(train), data.construct_testset(test))


def _with_own_guests(train: Records, held: Records, is_one_moment: bool) -> list[Records]:
    """Give each part the guests of its time. Where there is no one cut, all are trained on."""
    guests = cast(Records, train.guests)
    if not is_one_moment or guests.seconds is None:
        return [train, replace(held, guests=None)]
    if guests.times is not None:
        guests = guests.select(in_fixed_order(guests))
    seconds = cast(np.ndarray, guests.seconds)
    is_earlier = seconds <= cast(np.ndarray, train.seconds).max()
    is_held = ~is_earlier & (seconds <= cast(np.ndarray, held.seconds).max())
    return [
        replace(part, guests=guests.without_trace_of(~is_own) if is_own.any() else None)
        for part, is_own in ((train, is_earlier), (held, is_held))
    ]
