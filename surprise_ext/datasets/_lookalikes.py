"""Files that would pass for a table of user, item and rating, but are something else."""

import re

from .._core.checks import argument, shown
from .._data.times import EARLIEST_UNIX_TIME
from ._fields import SPACES
from ._layout import Reading
from ._names import RATINGS, columns_named
from ._numbers import are_numbers, is_number, to_float
from ._text import BadFile

BLANKS = {"", "na", "nan", "n/a", "null", "-", "?"}
WIDE = (
    "It looks like a wide sheet, with a row for each user and a column for each item. If so, give "
    f'layout="wide" (--layout wide), and {argument("missing")} for a filler such as 99.'
)
LISTS = (
    "It looks like a user and then their items on each line. If so, give "
    'layout="lists" (--layout lists).'
)


def hint(reading: Reading) -> str:
    """What to add to any error in this file."""
    rows = [reading.header, *reading.body] if reading.header else reading.body
    if {"item", "rating"} & set(columns_named(rows[0], RATINGS)) and len(rows[0]) < 6:
        return ""
    if _has_wide_header(rows) or _is_wide(rows, 4):
        return f" {WIDE}"
    return f" {LISTS}" if _is_ragged(rows) else ""


def refuse_lookalike(reading: Reading, sep_is_given: bool) -> None:
    """For a file without a header, whose columns would be taken in the usual order."""
    rows = reading.body
    if not sep_is_given and reading.sep != SPACES:
        _refuse_mixed_separators(reading)
    way_out = f"If not, give {argument('columns')}."
    if _is_wide(rows, 5):
        raise BadFile(f"its columns are all alike. {WIDE} {way_out}")
    if _holds_only_ids(reading):
        raise BadFile(f"none of its columns looks like ratings. {LISTS} {way_out}")


def _refuse_mixed_separators(reading: Reading) -> None:
    for column in (reading.column(0), reading.column(1)):
        parts = [re.split(r"[\s,;|]+", field) for field in column]
        n_parts, lasts = len(parts[0]), [one[-1] for one in parts]
        if (
            n_parts > 1
            and all(len(one) == n_parts for one in parts)
            and are_numbers(lasts)
            and (n_parts > 2 or "." in "".join(lasts) or all(map(are_numbers, parts)))
        ):
            names = {"\t": "tabs"}
            raise BadFile(
                f"it has mixed separators: {names.get(reading.sep, repr(reading.sep))}, and spaces "
                f"or others inside {shown(column[0])}. Use one throughout, or give "
                f"{argument('sep')}; a space stands for spaces and tabs alike."
            )


def _cells(rows: list[list[str]]) -> list[list[float]] | None:
    """The numbers in each column but the first; None if anything else stands there."""
    columns: list[list[float]] = [[] for _ in range(max(map(len, rows), default=1) - 1)]
    for row in rows:
        for column, field in zip(columns, row[1:], strict=False):
            if is_number(field):
                column.append(to_float(field))
            elif field.casefold() not in BLANKS:
                return None
    return columns


def _has_wide_header(rows: list[list[str]]) -> bool:
    users = [row[0] for row in rows[1:]]
    return (
        len(rows[0]) > 2
        and len(users) > 1
        and not is_number(rows[0][0])
        and len(set(users)) == len(users)
        and max(map(len, rows)) == len(rows[0])
        and _cells(rows[1:]) is not None
    )


def _is_wide(rows: list[list[str]], least_width: int) -> bool:
    """Whether the column that should hold item ids holds what the later ones do."""
    columns = [column for column in _cells(rows) or [] if column]
    if len(rows) < 3 or len(columns) < 3 or max(map(max, columns)) >= EARLIEST_UNIX_TIME:
        return False
    if _is_ragged(rows):
        return False
    items, later = columns[0], {value for column in columns[1:] for value in column}
    if any(value % 1 for value in items):
        return True
    shared = sum(value in later for value in items) / len(items)
    return (
        len(columns) + 1 >= least_width
        and shared >= 0.8
        and len(later) < 0.5 * sum(map(len, columns))
    )


def _is_ragged(rows: list[list[str]]) -> bool:
    """Rows of many lengths, without gaps, in none of which an item stands twice."""
    return (
        len({len(row) for row in rows}) > 2
        and all(all(row) and len(set(row[1:])) == len(row) - 1 for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )


def _holds_only_ids(reading: Reading) -> bool:
    """Lists that all have one length."""
    users = reading.column(0)
    if reading.width < 5 or len(users) < 5 or len(set(users)) < len(users):
        return False
    columns = [reading.column(place) for place in range(1, reading.width)]
    return all(
        all(map(str.isdecimal, column)) and 10 < max(map(float, column)) < EARLIEST_UNIX_TIME
        for column in columns
    )
