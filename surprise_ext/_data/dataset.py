"""Surprise's Dataset, held as arrays."""

from __future__ import annotations

import os
from abc import ABCMeta
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from typing import Any, cast

import numpy as np
import surprise
from surprise import Reader, Trainset
from surprise.dataset import DatasetAutoFolds, DatasetUserFolds

from .._core import checks
from .._core.files import mode_of
from .._core.lazy import cached_property, pd
from .._core.rows import look_up
from .._core.tuples import read_queries, read_raw_ratings
from .columns import records_of_columns
from .feedback import EVENTS
from .ids import Ids
from .merging import merged_aloud
from .ratings import Ratings
from .records import Records, records_of_codes, records_of_tuples
from .schema import Schema
from .times import TimeColumn, Times, as_seconds, joined, packed
from .trainset import ArrayTrainset

LINES_AT_ONCE = 2**14


class Dataset(surprise.Dataset, metaclass=ABCMeta):
    """Surprise's Dataset with the same constructors, but holding arrays in place of tuples.

    Its trainsets are real Trainsets, with the inner ids and the order that Surprise would give.
    `raw_ratings`, and a trainset's `ur` and `ir`, are built when they are first touched, and may
    be edited as in Surprise. The rows of a repeated pair become one rating after any split: the
    latest or, without times, their mean. `load_ratings` gives one too, and works out a file's
    layout.

    >>> import pandas as pd
    >>> from surprise_ext import Dataset, Reader
    >>> frame = pd.DataFrame({"who": ["a", "b"], "what": [7, 7], "stars": [4, 5]})
    >>> Dataset.load_from_df(frame, Reader(rating_scale=(1, 5))).raw_ratings
    [('a', 7, 4.0, None), ('b', 7, 5.0, None)]
    """

    _schema = Schema()

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        """Every Dataset of Surprise's counts as one of ours."""
        return (cls is Dataset and issubclass(other, surprise.Dataset)) or NotImplemented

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
        data = ArrayDataset(records_of_columns(*columns), reader)
        data.df = df
        return data

    @classmethod
    def load_from_folds(cls, folds_files: Any, reader: Reader) -> FoldsDataset:
        """Take a list of (train file, test file), for `PredefinedKFold`."""
        return FoldsDataset(folds_files, reader)

    def construct_trainset(self, raw_trainset: Iterable[Any]) -> Trainset:
        """Return a Trainset of these (user, item, rating, timestamp) tuples."""
        return self._trainset_of(merged_aloud(_records_of(self, raw_trainset)))

    def construct_testset(self, raw_testset: Iterable[Any]) -> list[Any]:
        """Return (user, item, rating) for these tuples. A pair's rows become one rating."""
        return testset_of(merged_aloud(_records_of(self, raw_testset)))

    def _trainset_of(self, ratings: Ratings) -> Trainset:
        is_log = ratings.feedback is EVENTS  # each part of one has the scale of its own sums
        return ArrayTrainset(ratings, None if is_log else self.reader.rating_scale)


class FoldsDataset(Dataset, DatasetUserFolds):
    """Ratings that come in pairs of train and test files."""

    def __init__(self, folds_files: Any, reader: Reader) -> None:
        super().__init__(folds_files, reader)
        self._schema = Schema(mode=mode_of(*(path for pair in folds_files for path in pair)))


class ArrayDataset(Dataset, DatasetAutoFolds):
    """Rows that are yet to be split and merged."""

    _read_titles: Callable[[], dict[Any, str]] | None = None  # where the source may have some

    def __init__(self, given: Records | Ratings, reader: Reader | None = None) -> None:
        if reader is not None:
            self.reader, given = reader, given.on_scale(reader.rating_scale)
        given = given.with_feedback()
        self.has_been_split = False
        self._given, self._schema = given, given.schema
        self._as_built: list[Any] | None = None  # `raw_ratings` before any edit

    @cached_property
    def _ratings(self) -> Ratings:
        return self._given if isinstance(self._given, Ratings) else merged_aloud(self._given)

    @cached_property
    def reader(self) -> Reader:
        """It holds the rating scale."""
        return Reader(rating_scale=self._ratings.scale)

    @cached_property
    def raw_ratings(self) -> list[tuple[Any, ...]]:
        """A (user, item, rating, timestamp) for each rating, or for each event."""
        given = self._given
        entries = given.history if isinstance(given, Ratings) else given.actions
        self._as_built = entries.tuples(with_stamps=True)
        return list(self._as_built)

    def build_full_trainset(self) -> Trainset:
        """Return a Trainset of all ratings."""
        return self._trainset_of(ratings_of(self))


def _is_as_built(data: surprise.Dataset) -> bool:
    """Return whether it is one of ours, whose arrays still hold the truth."""
    return isinstance(data, ArrayDataset) and vars(data).get("raw_ratings") == data._as_built


def rows_of(data: surprise.Dataset) -> Records:
    """Return the rows that any Dataset holds now, repeats included."""
    if _is_as_built(data):
        rows = data._given.rows if isinstance(data._given, Ratings) else data._given
        return rows if rows.feedback is EVENTS else rows.on_scale(data.reader.rating_scale)
    if not hasattr(data, "raw_ratings"):
        raise ValueError(
            "This Dataset comes with its folds, and has no ratings of its own. Give "
            "cv=PredefinedKFold(), or load the ratings from one file."
        )
    return _records_of(data, data.raw_ratings)


def ratings_of(data: surprise.Dataset) -> Ratings:
    """Return one rating for each pair that any Dataset holds now."""
    if _is_as_built(data):
        return data._ratings.on_scale(data.reader.rating_scale)
    return merged_aloud(rows_of(data))


def _records_of(data: surprise.Dataset, raw_ratings: Iterable[Any]) -> Records:
    schema = getattr(data, "_schema", Schema())
    rows = records_of_tuples(raw_ratings, schema).on_scale(data.reader.rating_scale)
    return rows.with_feedback()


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


def _read_file(path: str, reader: Reader) -> Records:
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
    records = records_of_codes(*coded, values, stamps=times)
    return replace(records, schema=replace(records.schema, mode=mode_of(path)))
