"""Working out a file's separator, header and columns from its first lines."""

import csv
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from ._names import Names, columns_named, names_row_numbers
from ._numbers import EARLIEST_UNIX_TIME, is_number, to_float
from ._text import SPACES, BadFile, argument, cleaned, read_rows

SEPARATORS = ["::", "\t", ";", "|", ",", SPACES]  # the earlier wins a tie
MOST_TITLES = 40  # rows above the header
Chosen = Sequence[str | int]  # the caller's `columns`


@dataclass(frozen=True)
class Layout:
    sep: str
    header: list[str]
    skip: int  # lines of titles and header
    place: dict[str, int]  # the column of each role
    least: int  # fields that a row must have
    most: int  # fields after these must be empty


@dataclass(frozen=True)
class Reading:
    """The first lines, split at one separator."""

    sep: str
    header: list[str]
    skip: int
    body: list[list[str]]  # without empty rows, and without empty fields at the end

    @cached_property
    def width(self) -> int:
        return _usual_length(self.body) or len(self.header)

    def column(self, place: int) -> list[str]:
        return [row[place] for row in self.body if len(row) > place]

    def merit(self) -> tuple[bool, bool, float, bool]:
        regular = sum(len(row) == self.width for row in self.body) / max(len(self.body), 1)
        third = self.column(2)
        # Spaces also stand inside ids, so they beat another separator only as "1 2 3,5".
        if self.sep == SPACES and not any("," in field for field in third):
            third = []
        return self.width > 1, len(self.header) > 1, round(regular, 1), _are_numbers(third)


def find_layout(head: list[str], names: Names, sep: str | None, columns: Chosen | None) -> Layout:
    readings = [_read(head, one, names, columns) for one in ([sep] if sep else SEPARATORS)]
    reading = max(readings, key=Reading.merit)
    if not any(one.body for one in readings if one.width >= reading.width):
        raise BadFile("the file is empty" + ", but for its header" * bool(reading.header) + ".")
    if reading.width < 2:
        raise BadFile(
            f"the line {reading.sep.join(reading.body[0])[:60]!r} has one column, and at least two "
            f"are needed. Give the separator with {argument('sep')}."
        )

    header = reading.header
    if header and reading.width == len(header) + 1 and _counts_rows(reading.column(0)):
        header = ["", *header]  # as R writes it: no name over the row numbers
    if columns is not None:
        place = _places_given(columns, header, max(reading.width, len(header)), names)
    elif header:
        place = _places_by_name(header, names)
    else:
        place = _places_by_order(reading, names)

    most = len(header) or reading.width
    needed = 1 + max(column for role, column in place.items() if role != "time")
    least = max(needed, min(most, reading.width))
    if place.get("time", 0) >= least:
        del place["time"]
    return Layout(reading.sep, header, reading.skip, place, least, most)


def _read(head: list[str], sep: str, names: Names, columns: Chosen | None) -> Reading:
    rows, ends = [], []
    reader = read_rows(head, sep, strict=False)
    with suppress(csv.Error):  # the real read will report it, with its line
        for fields in reader:
            row = [cleaned(field, sep) for field in fields]
            while row and not row[-1]:
                row.pop()
            if row:
                rows.append(row)
                ends.append(reader.line_num)

    width = _usual_length(rows)
    for at, row in enumerate(rows[:MOST_TITLES]):
        if _is_header(row, rows[at + 1 : at + 1 + MOST_TITLES], names, columns):
            return Reading(sep, row, ends[at], rows[at + 1 :])
        if len(row) == width and _looks_like_data(row):
            break  # only titles may be skipped
    return Reading(sep, [], 0, rows)


def _looks_like_data(row: list[str]) -> bool:
    return len(row) > 1 and any(map(is_number, row[2:] or row))


def _is_header(
    row: list[str], below: list[list[str]], names: Names, columns: Chosen | None
) -> bool:
    if given := {column.casefold() for column in columns or () if isinstance(column, str)}:
        return given <= {field.casefold() for field in row}
    if len(row) < 2 or len(row) < _usual_length(below) - 1:
        return False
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
    return not recurs and sum(map(_are_numbers, under)) >= (1 if n_named or len(row) > 2 else 2)


def _places_given(columns: Chosen, header: list[str], width: int, names: Names) -> dict[str, int]:
    lowered = [name.casefold() for name in header]
    place = {}
    for role, column in zip(names, columns, strict=False):
        if isinstance(column, str) and lowered.count(column.casefold()) == 1:
            place[role] = lowered.index(column.casefold())
        elif isinstance(column, int) and 0 <= column < width:
            place[role] = column
        else:
            raise BadFile(
                f"{argument('columns')} has {column!r}, which is not one column of this file. Give "
                f"names that all stand in its header, or positions from 0 to {width - 1}."
            )
    if len(set(place.values())) < len(place):
        raise BadFile(f"{argument('columns')} has one column twice: {columns}.")
    return place


def _places_by_name(header: list[str], names: Names) -> dict[str, int]:
    """Roles that the header does not name take the remaining columns, if that is a safe guess."""
    found = columns_named(header, names)
    place = {role: places[0] for role, places in found.items()}
    spare = [p for p in range(len(header)) if p not in place.values()]
    spare = [p for p in spare if not names_row_numbers(header[p])]
    missing = [role for role in names if role not in found and role != "time"]
    if missing[-1:] == ["rating"] and len(spare) < len(missing):
        if "time" in place:
            raise _unclear(f"the header {header} has times or timestamps, but no rating", names)
        missing.pop()  # one-class data
    place |= dict(zip(missing, spare, strict=False))

    in_usual_order = [place[role] for role in names if role in place] == sorted(place.values())
    if (
        not found
        or any(len(places) > 1 for role, places in found.items() if role != "time")
        or (missing and len(missing) != len(spare))
        or (len(missing) > 1 and not in_usual_order)
    ):
        raise _unclear(f"the header {header} does not show which column is which", names)
    return place


def _places_by_order(reading: Reading, names: Names) -> dict[str, int]:
    """The usual order, after the row numbers if there are any."""
    start = 0
    if "rating" in names and reading.width > 3:
        if reading.sep == "," and set(reading.column(3)) - {"0"} == {"5"}:
            raise _unclear("the fourth column looks like the halves of ratings such as 4,5", names)
        start = int(_starts_with_row_numbers(reading, names))
    elif reading.width == 2 and any(len(columns_named(row, names)) == 2 for row in reading.body):
        raise BadFile("a header stands below what look like rows of data. Remove one or the other.")
    return dict(zip(names, range(start, reading.width), strict=False))


def _starts_with_row_numbers(reading: Reading, names: Names) -> bool:
    """Whether the columns are number, user, item, rating, and not user, item, rating, time."""
    first, third, fourth = (reading.column(place) for place in (0, 2, 3))
    if len(set(first)) < len(first) or not _are_numbers(fourth) or set(fourth) == {"0"}:
        return False
    highest = max(map(to_float, fourth))
    if highest >= EARLIEST_UNIX_TIME:
        return False
    third_is_ids = not _are_numbers(third) or max(map(to_float, third)) > highest
    if _counts_rows(first) and third_is_ids and len(first) >= 5:
        return True
    if _counts_rows(first) or third_is_ids:
        raise _unclear("there is no header, and the first column may be row numbers", names)
    return False


def _unclear(cause: str, names: Names) -> BadFile:
    if "rating" not in names:
        return BadFile(f"{cause}. Name its columns 'item' and 'title'.")
    return BadFile(
        f"{cause}. Give {argument('columns')}: the user, item and rating columns, by name or by "
        "position from 0. Give only the first two for data without ratings."
    )


def _usual_length(rows: list[list[str]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda length: (counts[length], length > 1, length == 3), default=0)


def _are_numbers(fields: list[str]) -> bool:
    return bool(fields) and all(map(is_number, fields))


def _counts_rows(fields: list[str]) -> bool:
    counting = [[str(start + n) for n in range(len(fields))] for start in (0, 1)]
    return len(fields) > 1 and fields in counting
