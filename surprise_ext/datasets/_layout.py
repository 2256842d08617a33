"""Working out a delimited file's separator and header from its first lines."""

import csv
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from .._core.checks import argument, shown
from ._fields import (
    RARELY_QUOTED,
    SEPARATORS,
    SPACES,
    bad_quote,
    cleaned,
    read_rows,
    with_delimiter,
)
from ._names import Names, columns_named
from ._numbers import are_numbers, is_number
from ._roles import Chosen, Places, counts_rows, places_by_name, places_by_order, places_given
from ._text import BadFile

MOST_TITLES = 40  # rows above the header
Head = dict[int, str]  # the first lines that are not blank, by number


@dataclass(frozen=True)
class Layout:
    sep: str
    header: list[str]
    skip: int  # lines of titles and header
    place: Places
    least: int  # fields that a row must have
    most: int  # fields after these must be empty,
    padded: int  # but up to here, where the table has empty columns, a note may stand


@dataclass(frozen=True)
class Reading:
    """The first lines, split at one separator."""

    sep: str
    header: list[str]
    skip: int
    body: list[list[str]]  # without empty rows, and without empty fields at the end
    padded: int  # the usual number of fields, with those
    error: BadFile | None

    @cached_property
    def width(self) -> int:
        return _usual_length(self.body) or len(self.header)

    def column(self, place: int) -> list[str]:
        return [row[place] for row in self.body if len(row) > place]

    @property
    def regularity(self) -> float:
        return sum(len(row) == self.width for row in self.body) / max(len(self.body), 1)

    def merit(self) -> tuple[bool, bool, float, bool]:
        third = self.column(2)
        # Spaces also stand inside ids, so they beat another separator only as "1 2 3,5".
        if self.sep == SPACES and not any("," in field for field in third):
            third = []
        return self.width > 1, len(self.header) > 1, round(self.regularity, 1), are_numbers(third)


def best_reading(head: Head, names: Names, sep: str | None, columns: Chosen | None) -> Reading:
    readings = [
        _read(head, one, quotes, names, columns)
        for one in ([sep] if sep else SEPARATORS)
        for quotes in ([True, False] if one in RARELY_QUOTED else [True])
    ]
    reading = max(readings, key=Reading.merit)
    is_empty = not any(one.body for one in readings if one.width >= reading.width)
    if errors := [one.error for one in readings if one.error and (is_empty or reading.width < 2)]:
        raise errors[0]
    if is_empty:
        raise BadFile("the file is empty" + ", but for its header" * bool(reading.header) + ".")
    if reading.width < 2:
        raise BadFile(
            f"the line {reading.sep.join(reading.body[0])[:60]!r} has one column, and at least two "
            f"are needed. Give the separator with {argument('sep')}."
        )
    return reading


def layout_of(reading: Reading, names: Names, columns: Chosen | None) -> Layout:
    header = reading.header
    if header and reading.width == len(header) + 1 and counts_rows(reading.column(0)):
        header = ["", *header]  # as R writes it: no name over the row numbers
    most = len(header) or reading.width
    if columns is not None:
        place = places_given(columns, header, max(reading.width, len(header)))
    elif header and not _numbers_columns(header):
        place = places_by_name(header, names, reading.column)
    else:
        if reading.width == 2 and any(len(columns_named(row, names)) == 2 for row in reading.body):
            raise BadFile("a header stands below what look like rows of data. Remove either.")
        start = int(header[:1] == [""])  # pandas' index
        found = places_by_order(
            most - start, names, lambda p: reading.column(p + start), reading.sep
        )
        place = {role: column + start for role, column in found.items()}

    needed = 1 + max(column for role, column in place.items() if role != "time")
    least = max(needed, min(most, reading.width))
    if place.get("time", 0) >= least:
        del place["time"]
    padded = 0 if reading.sep == SPACES else reading.padded
    return Layout(reading.sep, header, reading.skip, place, least, most, padded)


def _read(head: Head, sep: str, quotes: bool, names: Names, columns: Chosen | None) -> Reading:
    rows, ends, lengths, error = [], [0], Counter[int](), None
    numbers = list(head)
    reader = read_rows((with_delimiter(line, sep) for line in head.values()), sep, False, quotes)
    try:
        for fields in reader:
            row = [cleaned(field, sep) for field in fields]
            while row and not row[-1]:
                row.pop()
            if row:
                rows.append(row)
                ends.append(reader.line_num)
                lengths[len(fields)] += 1
    except csv.Error as cause:  # if enough was read, the real read will report it
        error = bad_quote(numbers[ends[-1]], cause)

    width, padded = _usual_length(rows), max(lengths, key=lengths.__getitem__, default=0)
    for at, row in enumerate(rows[:MOST_TITLES]):
        if _is_header(row, rows[at + 1 :], names, columns):
            return Reading(sep, row, numbers[ends[at + 1] - 1], rows[at + 1 :], padded, error)
        if len(row) == width and _looks_like_data(row):
            break  # only titles may be skipped
    return Reading(sep, [], 0, rows, padded, error)


def _looks_like_data(row: list[str]) -> bool:
    return len(row) > 1 and any(map(is_number, row[2:] or row))


def _numbers_columns(row: list[str]) -> bool:
    """Whether this is what pandas writes for columns without names: 0,1,2 or ,0,1,2."""
    labels = row[1:] if row[:1] == [""] else row
    return len(labels) > 1 and labels == [str(n) for n in range(len(labels))]


def _is_header(row: list[str], rest: list[list[str]], names: Names, columns: Chosen | None) -> bool:
    if given := {one.casefold() for one in (columns or {}).values() if isinstance(one, str)}:
        return given <= {field.casefold() for field in row}
    below = rest[:MOST_TITLES]
    if len(row) < 2 or len(row) < _usual_length(below) - 1:
        return False
    if _numbers_columns(row) and below:
        return _is_pandas_header(row, rest, columns)
    if below and len(columns_named(below[0], names)) > len(columns_named(row, names)):
        return False  # a title such as "Movie ratings", over the real header
    n_named = len(columns_named(row, names))
    if any(map(is_number, row)):
        return n_named >= 3
    if n_named >= 2 or len(row) < _usual_length(below):
        return n_named >= 2
    # Words over numbers are a header too, even if we do not know them, unless they recur as ids.
    under = [[other[place] for other in below if len(other) > place] for place in range(len(row))]
    recurs = any(field in column for field, column in zip(row, under, strict=True))
    return not recurs and sum(map(are_numbers, under)) >= (1 if n_named or len(row) > 2 else 2)


def _is_pandas_header(row: list[str], below: list[list[str]], columns: Chosen | None) -> bool:
    """0,1,2 may also be user 0's rating of item 1."""
    under = [[other[place] for other in below if len(other) > place] for place in range(len(row))]
    if not row[0]:
        return any(under[0])
    if any(column and not any(map(str.isdecimal, column)) for column in under):
        return True  # no other field of that column is written like this one
    if any(column and min(map(len, column)) > 5 for column in under):
        return True  # nor as short, as among timestamps
    if len(below) > 20 and "0" not in under[0] and "1" not in under[1]:
        return True  # neither that user nor that item is met again
    if ["0", "1"] in [other[:2] for other in below]:
        return True
    if "0" in under[0] or columns is not None:
        return False
    raise BadFile(
        f"its first row, {shown(row)}, may be a header or a rating. Give {argument('columns')}: "
        "positions such as (0, 1, 2) if it is a rating; if it is a header, names such as "
        "('0', '1', '2'), or remove it."
    )


def _usual_length(rows: list[list[str]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda length: (counts[length], length > 1, length == 3), default=0)
