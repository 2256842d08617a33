"""Surprise's Dataset, held as arrays."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, cast

import numpy as np
import surprise
from surprise import Reader, Trainset
from surprise.dataset import DatasetAutoFolds, DatasetUserFolds

from .._core import checks
from .._core.lazy import pd
from .._core.rows import look_up
from .._core.tuples import read_queries, read_raw_ratings
from .columns import ratings_of_columns
from .ids import Ids
from .ratings import Origin, Ratings, ratings_of_codes, ratings_of_tuples
from .repeats import one_per_pair
from .times import TimeColumn, Times, as_seconds, joined, packed
from .trainset import ArrayTrainset

LINES_AT_ONCE = 2**14


class Dataset(surprise.Dataset):
    """Surprise's Dataset with the same constructors, but holding arrays in place of tuples.

    Its trainsets are real Trainsets, with the inner ids and the order that Surprise would give.
    `raw_ratings`, and a trainset's `ur` and `ir`, are built when they are first touched, and may
    be edited as in Surprise. `load_ratings` gives one too, and works out a file's layout.

    >>> import pandas as pd
    >>> from surprise_ext import Dataset, Reader
    >>> frame = pd.DataFrame({"who": ["a", "b"], "what": [7, 7], "stars": [4, 5]})
    >>> Dataset.load_from_df(frame, Reader(rating_scale=(1, 5))).raw_ratings
    [('a', 7, 4.0, None), ('b', 7, 5.0, None)]
    """

    _time_format: str | None = None
    _origin = Origin()

    @classmethod
    def load_from_file(cls, file_path: str, reader: Reader) -> ArrayDataset:
        """Return the ratings of a file, in the layout that the Reader describes.

        Raises:
            ValueError: For a line that cannot be read.
        """
        data = ArrayDataset(_read_file(file_path, reader), reader)
        data.ratings_file = file_path
        return data

    @classmethod
    def load_from_df(cls, df: pd.DataFrame, reader: Reader) -> ArrayDataset:
        """Return the ratings of a frame of user, item and rating, on the Reader's scale.

        Raises:
            ValueError: For another number of columns, a missing id, or a rating that is no number.
        """
        if df is None:
            raise ValueError("df is None. Give a DataFrame of user, item and rating.")
        if df.shape[1] != 3 and len(df):
            raise ValueError(
                f"The frame has the columns {checks.shown(list(df.columns))}. Give exactly three: "
                "user, item and rating. load_ratings(frame) finds them by name, and keeps times."
            )
        columns = [df.iloc[:, place] if len(df) else pd.Series([]) for place in range(3)]
        data = ArrayDataset(ratings_of_columns(*columns, scale=reader.rating_scale), reader)
        data.df = df
        return data

    @classmethod
    def load_from_folds(cls, folds_files: Any, reader: Reader) -> FoldsDataset:
        """Take a list of (train file, test file), for `PredefinedKFold`."""
        return FoldsDataset(folds_files, reader)

    def construct_trainset(self, raw_trainset: Iterable[Any]) -> Trainset:
        """Return a Trainset of these (user, item, rating, timestamp) tuples."""
        return self._trainset_of(_ratings_of_rows(self, raw_trainset))

    def construct_testset(self, raw_testset: Iterable[Any]) -> list[Any]:
        """Return (user, item, rating) for these tuples. A pair's events become one rating."""
        if self._origin.are_events:
            return testset_of(_ratings_of_rows(self, raw_testset))
        return super().construct_testset(raw_testset)

    def _trainset_of(self, ratings: Ratings) -> Trainset:
        return ArrayTrainset(ratings, None if self._origin.are_events else self.reader.rating_scale)


class FoldsDataset(Dataset, DatasetUserFolds):
    """Ratings that come in pairs of train and test files."""


class ArrayDataset(Dataset, DatasetAutoFolds):
    """Ratings that are yet to be split."""

    def __init__(self, ratings: Ratings, reader: Reader | None = None) -> None:
        if reader is not None:
            self.reader = reader
        self.has_been_split = False
        self._ratings, self._origin = ratings, ratings.origin
        self._time_format = ratings.stamps.column.time_format if ratings.stamps else None

    @cached_property
    def reader(self) -> Reader:
        """It holds the rating scale."""
        self._ratings = one_per_pair(self._ratings)
        return Reader(rating_scale=self._ratings.scale)

    @cached_property
    def raw_ratings(self) -> list[tuple[Any, ...]]:
        """A (user, item, rating, timestamp) for each rating, or for each event."""
        return self._ratings.unmerged.tuples(with_stamps=True)

    def build_full_trainset(self) -> Trainset:
        """Return a Trainset of all ratings."""
        return self._trainset_of(ratings_of(self))


def ratings_of(data: surprise.Dataset) -> Ratings:
    """Return the ratings that any Dataset holds now. Of events, there is one for each pair."""
    if isinstance(data, ArrayDataset) and "raw_ratings" not in vars(data):
        scale = data.reader.rating_scale
        data._ratings = one_per_pair(data._ratings)
        return data._ratings.on_scale(scale)
    if not hasattr(data, "raw_ratings"):
        raise ValueError(
            "This Dataset comes with its folds, and has no ratings of its own. Give "
            "cv=PredefinedKFold(), or load the ratings from one file."
        )
    return _ratings_of_rows(data, data.raw_ratings)


def _ratings_of_rows(data: surprise.Dataset, rows: Iterable[Any]) -> Ratings:
    ratings = ratings_of_tuples(rows, data.reader.rating_scale, getattr(data, "_time_format", None))
    return one_per_pair(replace(ratings, origin=getattr(data, "_origin", Origin())))


class TimedTestset(list):
    """A testset of plain (user, item, rating) tuples, which also knows when each pair was rated.

    Pickles refer to this class by its module and name.
    """

    held: Ratings

    def seconds(self) -> np.ndarray:
        """Return each tuple's time; NaN for one that was added. The list may have been edited."""
        held = self.held
        _, users, items = read_queries(self, held.users.inner_of, held.items.inner_of)
        known, seconds = (users >= 0) & (items >= 0), np.full(len(users), np.nan)
        times = replace(held, values=as_seconds(cast(Times, held.stamps).moments())).by_user
        seconds[known] = np.append(times.values, np.nan)[look_up(times, users[known], items[known])]
        return seconds


def testset_of(held: Ratings) -> list[Any]:
    """Return (user, item, rating) tuples."""
    if held.stamps is None:
        return held.tuples(with_stamps=False)
    testset = TimedTestset(held.tuples(with_stamps=False))
    testset.held = held
    return testset


def _read_file(path: str, reader: Reader) -> Ratings:
    users: dict[Any, int] = {}
    items: dict[Any, int] = {}
    parts: list[Any] = [read_raw_ratings([], users, items)[:3]]
    stamps, has_stamps = [], False
    with open(os.path.expanduser(path)) as file:
        parsed = map(reader.parse_line, islice(file, reader.skip_lines, None))
        while rows := list(islice(parsed, LINES_AT_ONCE)):
            *columns, given = read_raw_ratings(rows, users, items)
            parts.append(tuple(columns))
            stamps.append(packed(given or [None] * len(rows)))
            has_stamps |= given is not None
    inner_users, inner_items, values = map(np.concatenate, zip(*parts, strict=True))
    times = Times(TimeColumn(joined(stamps))) if has_stamps else None
    coded = (inner_users, Ids("user", users)), (inner_items, Ids("item", items))
    return ratings_of_codes(*coded, values, reader.rating_scale, times)
