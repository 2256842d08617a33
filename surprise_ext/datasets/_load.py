"""The public loaders. Each looks at its source, decides a schema, and reads with it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import surprise
from surprise import Trainset

from .._core import checks
from .._core.lazy import is_frame, is_sparse, pd
from .._data.columns import ratings_of_matrix
from .._data.dataset import ArrayDataset, ratings_of
from .._data.ratings import Origin, Ratings, warn_if_off_scale
from .._data.repeats import merged, warn_of_repeats
from .._data.times import EARLIEST_UNIX_TIME
from .._data.trainset import snapshot
from ._columns import (
    EVENTS,
    RATINGS,
    TITLES,
    Names,
    columns_named,
    parse_columns,
    parse_event_columns,
)
from ._decide import separator_of
from ._events import events_of, parse_weights
from ._look import (
    HEAD_LINES,
    MAX_EXPANSION,
    Arguments,
    BadFile,
    blamed_on,
    look,
    open_blocks,
    text_sample,
)
from ._read import FrameTable, Table, read
from ._sheets import rows_of

USUAL_FILLER = 99


def load_ratings(
    path: Any,
    *,
    columns: Sequence[str | int] | Mapping[str, str | int | None] | None = None,
    sep: str | None = None,
    rating_scale: tuple[float, float] | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    layout: str = "long",
    missing: Any = None,
    duplicates: str = "mean",
    time_format: str | None = None,
    max_expansion: float = MAX_EXPANSION,
) -> ArrayDataset:
    """Read a ratings file, a DataFrame or a SciPy sparse matrix of users by items.

    A file's ids are text, a frame's keep their type, and a matrix's are its row and column
    numbers. The format follows the suffix. The separator, the header and the scale are worked out;
    where they are unclear, the error says which of these to give. See docs/files.md.

    Args:
        path: The file, frame or matrix.
        columns: The user, item and rating columns, by name or by position from 0; or a dict with
            the keys user, item, rating and time. Without a rating, each is 1. A column that is
            named like a timestamp is kept in any case.
        sep: The separator. A space stands for any run of spaces and tabs.
        rating_scale: (lowest, highest). By default the ratings' range; (0, 1) if all are 1.
        decimal: "." or ",". The other mark may then group thousands.
        encoding: Of the text.
        layout: "long" has a rating on each line, "wide" a row for each user and a column for each
            item, and "lists" a user and then their items on each line.
        missing: What stands for no rating in a wide sheet, such as 99, beside an empty cell.
        duplicates: What a repeated (user, item) pair becomes: "mean" (with a warning), "sum" or
            "last". It keeps its latest time.
        time_format: Of dates that can be read two ways, such as "%d/%m/%Y".
        max_expansion: A compressed file that grows by more than this factor is refused.

    Returns:
        A Dataset with one rating for each pair. For an event log, `load_events` keeps the repeats.

    Raises:
        ValueError: If the layout is unclear or a row cannot be read. The message names the line,
            the value and what to give.
        OSError: If the file cannot be opened.

    >>> import pandas as pd
    >>> from surprise_ext import load_ratings
    >>> log = pd.DataFrame({"customer": [1, 1, 2], "sku": ["tea", "tea", "jam"]})
    >>> load_ratings(log, duplicates="sum").raw_ratings
    [(1, 'tea', 2.0, None), (2, 'jam', 1.0, None)]
    """
    text: dict[str, Any] = {
        "sep": sep,
        "decimal": decimal,
        "encoding": encoding,
        "time_format": time_format,
    }
    sheet = {"layout": layout, "missing": missing}
    given = Arguments(
        parse_columns(columns), duplicates=duplicates, max_expansion=max_expansion, **text, **sheet
    )
    scale = None if rating_scale is None else checks.scale("rating_scale", rating_scale)
    return read_ratings(path, given, scale)


def read_ratings(
    source: Any, given: Arguments, scale: tuple[float, float] | None, merge_now: bool = True
) -> ArrayDataset:
    """Return the Dataset of `load_ratings`. Without `merge_now`, repeats wait for the split."""
    if is_sparse(source):
        with blamed_on("The matrix"):
            ratings = _read_matrix(source, given)
            _refuse_unlikely_ratings(ratings, scale, given)
    else:
        with _table_of(source, given, RATINGS) as table:
            ratings = table.ratings(given)
            ratings = replace(ratings, origin=Origin(is_unrated=not table.has("rating")))
            _refuse_unlikely_ratings(ratings, scale, given)
        del table

    extremes = ratings.extremes
    may_repeat = not (is_sparse(source) and getattr(source, "has_canonical_format", False))
    # On a copy, so that the rows that this builds are not kept.
    if may_repeat and (n_repeats := replace(ratings).ur.n_repeats()):
        origin = replace(
            ratings.origin,
            lost_repeats=merge_now,
            duplicates=None if merge_now else given.duplicates,
        )
        ratings = merged(replace(ratings, origin=origin), given.duplicates, keep_log=not merge_now)
        if given.duplicates == "mean":
            warn_of_repeats(n_repeats)
        else:
            extremes = ratings.extremes
    if scale is None:
        scale = (0, 1) if extremes == (1, 1) else (float(extremes[0]), float(extremes[1]))
    warn_if_off_scale(extremes, scale)
    return ArrayDataset(ratings.on_scale(scale), surprise.Reader(rating_scale=scale))


def load_events(
    source: Any,
    *,
    columns: Sequence[str | int] | Mapping[str, str | int | None] | None = None,
    weights: Mapping[Any, float] | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    layout: str = "long",
    missing: Any = None,
    time_format: str | None = None,
    max_expansion: float = MAX_EXPANSION,
) -> ArrayDataset:
    """Read an event log as it is: every purchase, view or play is kept, repeats too.

    It takes the formats of `load_ratings`, and finds the columns by the names that shops use. Rows
    of guests (no user) and returns (a quantity of 0 or less) are left out, and one warning gives
    their counts. A split cuts the events first. A trainset then has one rating for each pair, the
    sum of its events' values, and `KNNRidge` also reads the events themselves.

    Args:
        source: A path, a DataFrame, or a sparse matrix of quantities.
        columns: A dict from some of the roles user, item, time, quantity and kind to a name or a
            position from 0; or a list in that order. A role that is left out is found by its name,
            and None says that there is no such column.
        weights: The value of each kind of event, such as {"view": 1, "buy": 5}. 0 drops a kind. By
            default every event has the value 1. A quantity is never a weight.
        sep, decimal, encoding, layout, missing, time_format, max_expansion: As in `load_ratings`. A
            cell of a wide sheet is a quantity.

    Returns:
        A Dataset for any model, splitter or search. Its `raw_ratings` has a row for each event.

    Raises:
        ValueError: If two columns fit one role, a kind is missing from `weights`, or a row cannot
            be read. The message says what to give.

    >>> from surprise_ext import load_events
    >>> log = pd.DataFrame({"customer": [1, 1, 2], "sku": "tea", "action": ["view", "buy", "view"]})
    >>> trainset = load_events(log, weights={"view": 1, "buy": 5}).build_full_trainset()
    >>> list(trainset.all_ratings())
    [(0, 0, 6.0), (1, 0, 1.0)]
    """
    text: dict[str, Any] = {
        "sep": sep,
        "decimal": decimal,
        "encoding": encoding,
        "time_format": time_format,
    }
    given = Arguments(
        parse_event_columns(columns),
        layout=layout,
        missing=missing,
        max_expansion=max_expansion,
        value_role="quantity",
        **text,
    )
    values = parse_weights(weights)
    if is_sparse(source):
        with blamed_on("The matrix"):
            rows = _read_matrix(source, given).tuples(with_stamps=False)
        source = pd.DataFrame(rows, columns=["user", "item", "quantity"])
    with _table_of(source, given, EVENTS) as table:
        return ArrayDataset(events_of(table, given, values))


def is_table(data: Any) -> bool:
    """Return whether it is a frame or a sparse matrix."""
    return is_frame(data) or is_sparse(data) or hasattr(data, "to_pandas")


def as_dataset(data: Any, others: str = "") -> surprise.Dataset:
    """Return a Dataset, from whatever stands for one."""
    if is_table(data):
        return load_ratings(data)
    if not (isinstance(data, surprise.Dataset) or hasattr(data, "raw_ratings")):
        raise TypeError(
            f"The data is a {type(data).__name__}. Give {others}a Dataset, a DataFrame or a sparse "
            "matrix. load_ratings reads a file."
        )
    return data


def _read_matrix(matrix: Any, given: Arguments) -> Ratings:
    if given.columns is not None:
        raise BadFile("its rows are users and its columns items, so columns= is not possible.")
    ratings = ratings_of_matrix(matrix)
    if not len(ratings):
        raise BadFile("it holds no ratings.")
    ratings.check()
    return ratings


def _refuse_unlikely_ratings(
    ratings: Ratings, scale: tuple[float, float] | None, given: Arguments
) -> None:
    """Refuse times, counts and fillers that would pass for ratings."""
    values, highest = ratings.values, ratings.extremes[1]
    may_be_times = highest >= EARLIEST_UNIX_TIME and (scale or (0, 0))[1] < EARLIEST_UNIX_TIME
    if may_be_times and np.mean(values >= EARLIEST_UNIX_TIME) >= 0.5:
        raise BadFile(
            f"the rating {highest:.0f} looks like a Unix timestamp, as its column does. Give "
            f"{checks.argument('columns')} with the user, item and rating columns, or only the "
            "first two for data without ratings. If these are ratings, give "
            f"{checks.argument('rating_scale')}."
        )
    is_guessing = given.columns is scale is None
    if is_guessing and values[0] == len(values) - 1 > max(10, 2 * values[1:].max(initial=0)):
        raise BadFile(
            f"its first rating, {values[0]:.0f}, is the number of the others, so that row looks "
            "like a count of users, items and ratings. Remove it, or move it down."
        )
    may_be_filler = given.layout == "wide" and given.missing is scale is None
    if may_be_filler and highest == USUAL_FILLER and values[values < highest].max(initial=0) <= 20:
        raise BadFile(
            f"{USUAL_FILLER} looks like a filler for no rating. If so, give "
            f"{checks.argument('missing')}; if not, give {checks.argument('rating_scale')}."
        )


@contextmanager
def _table_of(source: Any, given: Arguments, names: Names) -> Iterator[Table | FrameTable]:
    """Yield the rows of a file or a frame. Any error within gets the source's name."""
    if hasattr(source, "to_pandas"):  # of Polars or Arrow
        source = source.to_pandas()
    if isinstance(source, str | bytes | os.PathLike):
        source = os.fsdecode(source)
    elif not isinstance(source, pd.DataFrame):
        raise TypeError(
            f"The data is a {type(source).__name__}. Give a path, a DataFrame or a sparse matrix."
        )
    with blamed_on(source if isinstance(source, str) else "The DataFrame"):
        with look(source, given) as sample:
            table = read(sample, given, names)
        del sample
        yield table


def load_titles(path: str, encoding: str) -> dict[str, str]:
    """Return the title of each item id, from a text file with those two columns among others."""
    with blamed_on(path), open_blocks(path, encoding, MAX_EXPANSION) as blocks:
        table: Any = read(text_sample(blocks), Arguments(), TITLES)
        table.ids("item")
        return dict(zip(table.column("item"), table.column("title"), strict=True))


def pairs_in(lines: list[str], names: Names) -> list[tuple[str, str]]:
    """Return the two columns that a header names by these roles, or else a file's only two.

    It is empty if the lines are no such table. A missing cell is "".
    """
    sep = separator_of(dict(enumerate(lines[:HEAD_LINES])))
    rows = [row for _, row in rows_of(["\n".join(lines) + "\n"], sep)]
    found = columns_named(rows[0], names) if rows else {}
    if [len(found.get(role, ())) for role in names] == [1, 1]:
        first, second = (found[role][0] for role in names)
    elif max(map(len, rows), default=0) == 2 and all(
        found.get(role, [place]) == [place] for place, role in enumerate(names)
    ):
        first, second = 0, 1
    else:
        return []
    padded = (row + [""] * max(first, second) for row in rows)
    return [(row[first], row[second]) for row in padded]


CREDIT = "MovieLens ratings by GroupLens (https://grouplens.org)"


def _frame() -> pd.DataFrame:
    return checks.import_extra("rdatasets", "demo").data("dslabs", "movielens")


def load_demo() -> ArrayDataset:
    """Return a Dataset of 100,004 MovieLens ratings by GroupLens, from 0.5 to 5. Ids are text.

    Raises:
        ImportError: Without the demo extra.

    >>> from surprise_ext.datasets import load_demo
    >>> load_demo().raw_ratings[0]
    ('1', '31', 2.5, 1260759144)
    """
    frame = _frame()[["userId", "movieId", "rating", "timestamp"]]
    return load_ratings(frame.astype({"userId": str, "movieId": str}), rating_scale=(0.5, 5))


def demo_titles() -> dict[str, str]:
    """'Title (year)' by item id, for the movies that have one."""
    movies = _frame().drop_duplicates("movieId").dropna(subset="title")
    return {
        str(movie): f"{title} ({year:.0f})" if pd.notna(year) else title
        for movie, title, year in zip(movies.movieId, movies.title, movies.year, strict=True)
    }


def read_like(source: Any, fitted: Ratings, duplicates: str = "mean") -> Ratings:
    """Return a Dataset, a frame or a file, read as events if the fitted ratings are events."""
    if isinstance(source, Trainset):
        return snapshot(source)
    if isinstance(source, str | os.PathLike) or is_table(source):
        origin = fitted.origin
        source = (
            load_events(source, weights=origin.weights)
            if origin.are_events
            else load_ratings(source, duplicates=duplicates)
        )
    return ratings_of(as_dataset(source, "a Trainset, "))


def read_testset(testset: Any, fitted: Ratings) -> Ratings | list[Any]:
    """Return a testset's (user, item, rating) tuples, or the ratings of a frame or a Dataset."""
    if is_table(testset) or isinstance(testset, surprise.Dataset):
        return read_like(testset, fitted)
    return testset if isinstance(testset, list) else list(testset)
