"""Text that is not one rating on each line: wide sheets, and lists of items."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from .._core import checks
from .._core.checks import argument, shown
from .._core.lazy import pd
from ._columns import (
    RATINGS,
    columns_named,
    counts_rows,
    is_number,
    names_a_summary,
    names_row_numbers,
    to_float,
)
from ._delimited import Chunk
from ._look import SPACES, BadFile, bad_quote, read_rows, with_delimiter

FIELDS_AT_ONCE = 2**16
HEAD_ROWS = 200  # from which titles, a header and counts are told
Row = tuple[int, list[str]]  # its line, and its fields


def rows_of(blocks: Iterable[str], sep: str) -> Iterator[Row]:
    """Those that are not empty, without spaces around their fields."""
    lines = chain.from_iterable(io.StringIO(with_delimiter(block, sep)) for block in blocks)
    reader, line = read_rows(lines, sep), 1
    try:
        for fields in reader:
            row = list(map(str.strip, fields))
            if any(row):
                yield line, row[:-1] if sep == SPACES and not row[-1] else row
            line = reader.line_num + 1
    except csv.Error as error:
        raise bad_quote(line, error) from None


def _chunks(entries: Iterator[tuple[Any, ...]], roles: list[str]) -> Iterator[Chunk]:
    """From (line, a field for each role)."""
    while part := list(islice(entries, FIELDS_AT_ONCE)):
        lines, *columns = zip(*part, strict=True)
        yield dict(zip(roles, map(list, columns), strict=True)), lines


def list_chunks(rows: Iterator[Row]) -> Iterator[Chunk]:
    """Each line starts with its user. If it starts with its number of items, as in CiteULike's
    files, the users are numbered from 1."""
    head = list(islice(rows, HEAD_ROWS))
    if head and "user" in columns_named(head[0][1][:1], RATINGS):  # a header
        del head[0]
    counts = [str(sum(map(bool, row[1:]))) for _, row in head]
    are_counts = len(head) > 1 and [row[0] for _, row in head] == counts and not counts_rows(counts)
    if are_counts:
        checks.warn("Each line starts with its number of items, so the users are numbered from 1.")
    entries = (
        (line, str(number) if are_counts else row[0], item)
        for number, (line, row) in enumerate(chain(head, rows), 1)
        for item in row[1:]
        if item
    )
    return _chunks(entries, ["user", "item"])


def filler_test(missing: Any) -> Callable[[str], bool]:
    """Return whether a cell stands for no rating. 99 also matches 99.0."""
    texts = {
        "",
        *(str(filler) for filler in (missing if isinstance(missing, list | tuple) else [missing])),
    }
    texts = {""} if missing is None else texts
    numbers = {to_float(text) for text in texts if is_number(text)}
    return lambda cell: (
        cell in texts or (bool(numbers) and is_number(cell) and to_float(cell) in numbers)
    )


def wide_chunks(rows: Iterator[Row], sep: str, missing: Any) -> Iterator[Chunk]:
    """A header holds the item ids, and the first column the user ids. Without a header, items are
    numbered from 1; so are the users, if the first column counts their ratings, as in Jester."""
    is_filler, head = filler_test(missing), list(islice(rows, HEAD_ROWS))
    if not head:
        return iter([])
    head, counts_ratings = _without_titles(head, is_filler), False
    if _is_header([row for _, row in head], is_filler):
        (_, header), *head = head
        items = header if head and len(head[0][1]) == len(header) + 1 else header[1:]  # as R's
        if names_a_summary(items[-1] if items else ""):
            raise BadFile(f"its last column, {shown(items[-1])}, looks like no item. Remove it.")
    else:
        items = [str(number) for number in range(1, max(len(row) for _, row in head))]
        counts_ratings = all(
            is_number(row[0]) and to_float(row[0]) == sum(not is_filler(cell) for cell in row[1:])
            for _, row in head
        )
        if not (counts_ratings or _starts_with_ids([row for _, row in head], is_filler)):
            raise BadFile(
                "it has no header, and its first column holds neither user ids nor each row's "
                "number of ratings. Add a header of item ids and a first column of user ids, or "
                f"check {argument('missing')}."
            )

    def entries() -> Iterator[tuple[Any, ...]]:
        for number, (line, row) in enumerate(chain(head, rows), 1):
            if any(row[len(items) + 1 :]) or (sep == SPACES and len(row) <= len(items)):
                raise BadFile(
                    f"line {line} has {len(row)} fields, where {len(items) + 1} are expected."
                )
            user = str(number) if counts_ratings else row[0]
            for item, cell in zip(items, row[1:], strict=False):
                if cell and not is_filler(cell):
                    yield line, user, item, cell

    return _chunks(entries(), ["user", "item", "rating"])


def _without_titles(head: list[Row], is_filler: Callable[[str], bool]) -> list[Row]:
    """A header is the first row that names every column."""
    filled = [sum(map(bool, row[1:])) for _, row in head]
    widest = filled.index(max(filled))
    if filled[0] + 1 >= filled[widest] > 2 or not _is_header(
        [row for _, row in head[widest:]], is_filler
    ):
        return head
    for line, row in head[:widest]:
        if any(row[1:]) and all(is_number(cell) or is_filler(cell) for cell in row[1:]):
            raise BadFile(
                f"line {head[widest][0]} looks like the header, but line {line} above it like "
                "ratings. Remove what stands above the header, or correct the cells that are no "
                "numbers."
            )
    return head[widest:]


def _is_header(rows: list[list[str]], is_filler: Callable[[str], bool]) -> bool:
    """Return a header's cells differ from each other, and from the ratings below."""
    corner, *cells = rows[0]
    named = [cell for cell in cells if cell]
    if not corner or "user" in columns_named([corner], RATINGS):
        return True
    if not all(is_number(cell) or is_filler(cell) for cell in named):
        return True
    below = [to_float(c) for row in rows[1:] for c in row[1:] if is_number(c) and not is_filler(c)]
    is_odd = not is_number(corner) and all(is_number(row[0]) for row in rows[1:])
    exceeds = any(to_float(c) > 2 * max(below, default=0) for c in named if not is_filler(c))
    return len(set(named)) == len(cells) and (is_odd or exceeds)


def _starts_with_ids(rows: list[list[str]], is_filler: Callable[[str], bool]) -> bool:
    firsts, cells = [row[0] for row in rows], {cell for row in rows for cell in row[1:]}
    return (
        len(set(firsts)) == len(firsts)
        and not any("." in first and is_number(first) for first in firsts)
        and not set(firsts) <= cells
    )


def long_frame(frame: pd.DataFrame, missing: Any) -> pd.DataFrame:
    """The users are the index, or a first column that is named like them."""
    first = str(frame.columns[0])
    has_no_index = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    if "user" in columns_named([first], RATINGS) or (has_no_index and names_row_numbers(first)):
        frame = frame.set_index(frame.columns[0])
    elif has_no_index and _starts_with_numbered_users(frame):
        raise BadFile(
            f"its first column, {shown(first)}, looks like the users and not like an item. If so, "
            f"give frame.set_index({first!r}); if not, give the index a name."
        )
    cells, is_filler = frame.to_numpy(), filler_test(missing)
    rows, columns = np.nonzero(pd.notna(cells))
    values = pd.Series(cells[rows, columns])
    keep = ~values.isin([value for value in values.unique() if is_filler(str(value))]).to_numpy()
    if values.dtype.kind in "bO":
        keep &= [value is not False and value is not np.False_ for value in values.tolist()]
    users, items = frame.index[rows[keep]], frame.columns[columns[keep]]
    return pd.DataFrame({0: users, 1: items, 2: values.to_numpy()[keep]}, index=users)


def _starts_with_numbered_users(frame: pd.DataFrame) -> bool:
    """Return whether the first column holds distinct whole numbers, far beyond any other cell."""
    first, others = frame.iloc[:, 0], frame.iloc[:, 1:].select_dtypes(["number", "bool"])
    if first.dtype.kind not in "iu" or len(first) < 2 or others.empty or not first.is_unique:
        return False
    return bool(first.max() > max(10, 2 * others.astype(float).max().max()))
