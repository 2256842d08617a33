"""Data that is not one row for each rating: wide sheets, lists of items, and their lookalikes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from .._core import checks, personal
from .._core.checks import argument, shown
from .._core.lazy import pd
from .._data.names import RATINGS, columns_named, names_a_summary, names_row_numbers
from .._data.schema import Schema
from ._fillers import filler_test
from ._sample import (
    SAMPLE_ROWS,
    Sample,
    counts_rows,
    frame_sample,
    is_number,
    stripped_rows,
    to_float,
    usual_separator,
)
from ._source import BadFile
from ._text import SPACES, Chunk, Row, Text, chunks_of

LEAST_CELLS = 10  # of a column, to tell that its numbers are on another scale
BLANKS = {"", "na", "nan", "n/a", "null", "-", "?"}
WIDE = (
    "It looks like a wide sheet, with a row for each user and a column for each item. If so, give "
    f'layout="wide" (--layout wide), and {argument("missing")} for a filler such as 99.'
)
BASKETS = (
    "If each line is a basket without a user, put a number of its own in front of each line, and "
    'give layout="lists" (--layout lists).'
)
LISTS = f'If each line is a user and then their items, give layout="lists". {BASKETS}'


@contextmanager
def lookalikes_named(sample: Sample, schema: Schema) -> Iterator[None]:
    """Refuse text in another layout. Any other error within gets the layout that it suggests."""
    rows, is_data = [sample.header, *sample.rows], schema.kind in ("ratings", "events", None)
    try:
        if is_data and not sample.header:
            _refuse_lookalike(sample, schema)
        yield
    except BadFile as error:
        users, cells = sample.column(0), [cell for row in sample.rows for cell in row[1:]]
        is_grid = all(is_number(cell) or cell.casefold() in BLANKS for cell in cells)
        hint = ""
        if not is_data or len(columns_named(sample.header, RATINGS)) > 1:
            raise
        if sample.regularity < 0.8 and all(map(all, rows)):
            hint = f" {LISTS}"
        elif (
            is_grid
            and max(map(len, rows)) > 3
            and (len(set(users)) == len(users) or len(rows[1]) > 5)
        ):
            hint = f" {WIDE} {LISTS}"
        raise type(error)(f"{error}{hint}") from None


def _refuse_lookalike(sample: Sample, schema: Schema) -> None:
    """For text without a header, whose columns would be taken in the usual order."""
    if len(sample.rows[0]) == 1 and re.fullmatch(r"\d+:", sample.rows[0][0]):
        raise BadFile(
            f"its first line, {shown(sample.rows[0][0])}, looks like an item whose ratings follow "
            "in a block, as in the Netflix Prize files. Write the item on every line."
        )
    if schema.columns is not None:
        return
    if sample.usual_length == 2 and any(
        len(columns_named(row, RATINGS)) == 2 for row in sample.rows
    ):
        raise BadFile("a header stands below what look like rows of data. Remove either.")
    for column in map(sample.column, (0, 1) if schema.sep is None and sample.sep != SPACES else ()):
        parts = [re.split(r"[\s,;|]+", field) for field in column]
        lengths, lasts = set(map(len, parts)), [pieces[-1] for pieces in parts]
        is_row = (
            max(lengths, default=0) > 2
            or "." in "".join(lasts)
            or all(map(is_number, chain(*parts)))
        )
        if len(lengths) == 1 and lengths != {1} and all(map(is_number, lasts)) and is_row:
            raise BadFile(
                f"it has mixed separators: {sample.sep!r}, and others inside "
                f"{personal.shown(column[0])}. Use one throughout, or give {argument('sep')}; a "
                "space stands for tabs too."
            )


def _with_places(schema: Schema, n_roles: int) -> Schema:
    """Return the Schema of the long form. In a log, a cell of a wide sheet is a quantity."""
    kind = schema.kind or ("ratings" if schema.layout == "wide" else "events")
    roles = ["user", "item", "quantity" if kind == "events" else "rating"][:n_roles]
    return replace(schema, kind=kind, places={role: place for place, role in enumerate(roles)})


def chunks_in(
    head: list[str], blocks: Iterator[str], schema: Schema
) -> tuple[Iterator[Chunk], Schema]:
    """Return the long form of a wide sheet or of lists, and its Schema."""
    sep = schema.sep or usual_separator(head)
    rows = stripped_rows(Text(blocks, sep, [0]))
    first = list(islice(rows, SAMPLE_ROWS))
    if schema.layout == "wide":
        entries = _wide_entries(first, rows, sep, schema) if first else iter(())
    else:
        entries = _list_entries(first, rows, is_guessed=schema.sep is None and sep != SPACES)
    schema = _with_places(replace(schema, separator=sep), 3 if schema.layout == "wide" else 2)
    return chunks_of(entries, schema.places), schema


def _list_entries(head: list[Row], rest: Iterator[Row], is_guessed: bool) -> Iterator[Row]:
    """Each line starts with its user or, as in CiteULike's files, with its number of items."""
    if head and "user" in columns_named(head[0][1][:1], RATINGS):  # a header
        del head[0]
    users, items = [row[0] for _, row in head], [item for _, row in head for item in row[1:]]
    if is_guessed and len(items) <= len(users) == len(set(users)):
        unclear = [item for item in items if re.search(r"[ ,;|]", item)]
        if unclear:
            raise BadFile(
                f"{personal.shown(unclear[0])} may be one item or several. Use one separator "
                f'throughout, or give {argument("sep")}; " " stands for spaces and tabs alike.'
            )
    counts = [str(sum(map(bool, row[1:]))) for _, row in head]
    are_counts = len(head) > 1 and users == counts and not counts_rows(counts)
    if are_counts:
        checks.warn("Each line starts with its number of items, so the users are numbered from 1.")
    elif len(set(users)) < len(users) < len(items) and not all(map(is_number, users)):
        in_both = set(users) & set(items)
        if in_both:
            user = personal.shown(min(in_both))
            raise BadFile(f"{user} starts a line, and is an item too. {BASKETS}")
    for number, (line, row) in enumerate(chain(head, rest), 1):
        user = str(number) if are_counts else row[0]
        yield from ((line, [user, item]) for item in row[1:] if item)


def _wide_entries(head: list[Row], rest: Iterator[Row], sep: str, schema: Schema) -> Iterator[Row]:
    """A header holds the item ids, and the first column the user ids. Without a header, items are
    numbered from 1; so are the users, if the first column counts their ratings, as in Jester."""
    is_filler = filler_test(schema.missing)
    head, counts_ratings = _without_titles(head, is_filler), False
    if _is_header([row for _, row in head], is_filler):
        (_, header), *head = head
        items = header if head and len(head[0][1]) == len(header) + 1 else header[1:]  # as R's
        if names_a_summary(items[-1] if items else ""):
            raise BadFile(f"its last column, {shown(items[-1])}, looks like no item. Remove it.")
        _refuse_other_columns(Sample(items, [row[1:] for _, row in head]), schema)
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

    for number, (line, row) in enumerate(chain(head, rest), 1):
        if any(row[len(items) + 1 :]) or (sep == SPACES and len(row) <= len(items)):
            raise BadFile(f"line {line} has {len(row)} fields, and {len(items) + 1} are expected.")
        user = str(number) if counts_ratings else row[0]
        cells = zip(items, row[1:], strict=False)
        for item, cell in cells:
            if not is_filler(cell) and cell.casefold() != "false":
                yield line, [user, item, "1" if cell.casefold() == "true" else cell]


def _refuse_other_columns(sheet: Sample, schema: Schema) -> None:
    """Refuse the columns of a wide sheet that describe its users, as an address and an age do."""
    is_filler = filler_test(schema.missing)
    numbers, others = {}, {}
    for place, name in enumerate(sheet.header):
        cells = [cell for cell in sheet.column(place) if not is_filler(cell)]
        cells = [cell for cell in cells if cell.casefold() not in {*BLANKS, "true", "false"}]
        if values := [to_float(cell) for cell in cells if is_number(cell)]:
            numbers[name] = values
        elif len(set(cells)) > 1:
            others[name] = cells[0]
    if not numbers:
        return
    usual_top = np.median([max(values) for values in numbers.values()])
    way_out = ""
    if schema.kind != "events" and schema.scale is None and usual_top <= 10:
        for name, values in numbers.items():
            if len(values) >= LEAST_CELLS and len(set(values)) > 1 and min(values) > 10:
                others[name] = f"{values[0]:g}"
                way_out = f" If {personal.shown(name)} is an item, give {argument('rating_scale')}."
    if others:
        labels = " and ".join(
            f"{personal.shown(name)} (such as {personal.shown(others[name])})" for name in others
        )
        raise BadFile(
            f"there seem to be no ratings under {labels}. A wide sheet has the users in its first "
            "column, or in a frame's index, and an item in every other column. Put the users "
            f"there, and remove each other column that is no item.{way_out}"
        )


def _without_titles(head: list[Row], is_filler: Callable[[str], bool]) -> list[Row]:
    """A header is the first row that names every column."""
    filled = [sum(map(bool, row[1:])) for _, row in head]
    widest = filled.index(max(filled))
    below = [row for _, row in head[widest:]]
    first_row_is_full = filled[widest] > 2 and filled[0] >= filled[widest] - 1
    if first_row_is_full or not _is_header(below, is_filler):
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
    """A header's cells differ from each other, and from the ratings below."""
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


def long_frame(frame: pd.DataFrame, schema: Schema) -> tuple[pd.DataFrame, Schema]:
    """The users are the index, or a first column that is named like them."""
    if schema.layout == "lists":
        raise BadFile("layout='lists' is for text files. Use frame.explode on a column of lists.")
    first = str(frame.columns[0])
    has_no_index = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    if "user" in columns_named([first], RATINGS) or (has_no_index and names_row_numbers(first)):
        frame = frame.set_index(frame.columns[0])
    elif has_no_index and _starts_with_numbered_users(frame):
        raise BadFile(
            f"its first column, {shown(first)}, looks like the users and not like an item. If so, "
            f"give frame.set_index({first!r}); if not, give the index a name."
        )
    _refuse_other_columns(frame_sample(frame), schema)
    cells, is_filler = frame.to_numpy(), filler_test(schema.missing)
    rows, columns = np.nonzero(pd.notna(cells))
    values = pd.Series(cells[rows, columns])
    keep = ~values.isin([value for value in values.unique() if is_filler(str(value))]).to_numpy()
    if values.dtype.kind in "bO":
        keep &= [value is not False and value is not np.False_ for value in values.tolist()]
    users, items = frame.index[rows[keep]], frame.columns[columns[keep]]
    long = pd.DataFrame({0: users, 1: items, 2: values.to_numpy()[keep]}, index=users)
    return long, _with_places(schema, 3)


def _starts_with_numbered_users(frame: pd.DataFrame) -> bool:
    """Return whether the first column holds distinct whole numbers, far beyond any other cell."""
    first, others = frame.iloc[:, 0], frame.iloc[:, 1:].select_dtypes(["number", "bool"])
    if first.dtype.kind not in "iu" or len(first) < 2 or others.empty or not first.is_unique:
        return False
    return bool(first.max() > max(10, 2 * others.astype(float).max().max()))
