"""Step 2, decide: from a sample, the one Schema with which the whole source is read."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from .._core.checks import argument, shown
from .._core.lazy import pd
from .._data.times import EARLIEST_UNIX_TIME
from ._columns import (
    EVENTS,
    RATINGS,
    Names,
    Places,
    are_numbers,
    columns_named,
    counts_rows,
    find_places,
    is_number,
    numbers_columns,
    to_float,
)
from ._look import (
    RARELY_QUOTED,
    SEPARATORS,
    SPACES,
    Arguments,
    BadFile,
    Chosen,
    Head,
    Sample,
    bad_quote,
    cleaned,
    read_rows,
    with_delimiter,
)

MOST_TITLES = 40  # rows above the header


SAMPLE_ROWS = 200  # of a frame


@dataclass(frozen=True)
class Schema:
    """All that has been decided about a source."""

    layout: str  # one of LAYOUTS
    place: Places = field(default_factory=dict)
    # The rest is about delimited text.
    sep: str = ","
    header: list[str] = field(default_factory=list)
    skip: int = 0  # lines of titles and header
    least: int = 0  # fields that a row must have
    most: int = 0  # fields after these must be empty,
    padded: int = 0  # but up to here, where the table has empty columns, a note may stand
    hint: Callable[[], str] = str  # what to add to any error


def decide(sample: Sample, given: Arguments, names: Names) -> Schema:
    """Return the schema. An argument that is given switches its guess off."""
    sep = sample.sep or given.sep
    if sample.format != "text":
        if sample.frame.empty:
            raise BadFile("it holds no ratings.")
        if given.layout == "lists":
            raise BadFile(
                "layout='lists' is for text files. Use frame.explode on a column of lists."
            )
        return Schema(
            given.layout, places_of(sample.frame, given, names) if given.layout == "long" else {}
        )
    if given.layout != "long":
        if sep is None and given.layout == "lists":
            _refuse_two_separators(sample.lines)
        return Schema(given.layout, sep=sep or separator_of(sample.lines))
    reading = best_reading(sample.lines, names, sep, given.columns)
    first, *others = (line.strip() for line in sample.lines.values())
    openings = [line for line in (first, *others) if re.fullmatch(r"[^\s,;|]+:", line)]
    if (
        not reading.header
        and openings[:1] == [first]
        and (len(openings) > 1 or first[0].isdecimal())
    ):
        raise BadFile(
            f"its first line, {shown(first)}, looks like an item whose ratings follow in a block, "
            "as in the Netflix Prize files. That layout is not read: write the item on every line."
        )
    if not reading.header and given.columns is None and "rating" in names:
        refuse_lookalike(reading, sep is not None)
    advice = partial(hint, reading) if "rating" in names else str
    with explained_by(advice):
        return replace(_delimited_schema(reading, names, given.columns), hint=advice)


@contextmanager
def explained_by(hint: Callable[[], str]) -> Iterator[None]:
    try:
        yield
    except BadFile as error:
        raise BadFile(f"{error}{hint()}") from None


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
    """Return the first lines as rows, by the separator that fits them best."""
    readings = [
        _read(head, candidate, quotes, names, columns)
        for candidate in ([sep] if sep else SEPARATORS)
        for quotes in ([True, False] if candidate in RARELY_QUOTED else [True])
    ]
    reading = max(readings, key=Reading.merit)
    is_empty = not any(candidate.body for candidate in readings if candidate.width >= reading.width)
    if errors := [
        candidate.error
        for candidate in readings
        if candidate.error and (is_empty or reading.width < 2)
    ]:
        raise errors[0]
    if is_empty:
        raise BadFile("the file is empty" + ", but for its header" * bool(reading.header) + ".")
    if reading.width < 2:
        raise BadFile(
            f"the line {reading.sep.join(reading.body[0])[:60]!r} has one column, and at least two "
            f"are needed. Give the separator with {argument('sep')}."
        )
    return reading


def _delimited_schema(reading: Reading, names: Names, columns: Chosen | None) -> Schema:
    """Return the Schema of a text file with one rating on each line."""
    header = reading.header
    if header and reading.width == len(header) + 1 and counts_rows(reading.column(0)):
        header = ["", *header]  # as R writes it: no name over the row numbers
    most = len(header) or reading.width
    has_no_names = columns is None and (not header or numbers_columns(header))
    if (
        has_no_names
        and reading.width == 2
        and any(len(columns_named(row, names)) == 2 for row in reading.body)
    ):
        raise BadFile("a header stands below what look like rows of data. Remove either.")
    width = max(reading.width, len(header))
    place = find_places(header, width, reading.column, names, columns, reading.sep)

    optional = () if names is EVENTS else ("time",)
    needed = 1 + max(column for role, column in place.items() if role not in optional)
    least = max(needed, min(most, reading.width))
    if place.get("time", 0) >= least:
        del place["time"]
    padded = 0 if reading.sep == SPACES else reading.padded
    return Schema("long", place, reading.sep, header, reading.skip, least, most, padded)


def _read(head: Head, sep: str, quotes: bool, names: Names, columns: Chosen | None) -> Reading:
    """Return the first lines as rows, by this separator."""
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
    for row_number, row in enumerate(rows[:MOST_TITLES]):
        if _is_header(row, rows[row_number + 1 :], names, columns):
            return Reading(
                sep, row, numbers[ends[row_number + 1] - 1], rows[row_number + 1 :], padded, error
            )
        if len(row) == width and _looks_like_data(row):
            break  # only titles may be skipped
    for row_number, row in enumerate(
        rows[:MOST_TITLES]
    ):  # a header in which a given name is mistyped
        if _given_names(columns) & {cell.casefold() for cell in row} and len(row) > 1:
            return Reading(
                sep, row, numbers[ends[row_number + 1] - 1], rows[row_number + 1 :], padded, error
            )
    return Reading(sep, [], 0, rows, padded, error)


def _given_names(columns: Chosen | None) -> set[str]:
    return {name.casefold() for name in (columns or {}).values() if isinstance(name, str)}


def _looks_like_data(row: list[str]) -> bool:
    return len(row) > 1 and any(map(is_number, row[2:] or row))


def _is_header(
    row: list[str], later_rows: list[list[str]], names: Names, columns: Chosen | None
) -> bool:
    """Return whether a row names the columns of the rows below it."""
    if given := _given_names(columns):
        return given <= {field.casefold() for field in row}
    below = later_rows[:MOST_TITLES]
    if len(row) < 2 or len(row) < _usual_length(below) - 1:
        return False
    if numbers_columns(row) and below:
        return _is_pandas_header(row, later_rows, columns)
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
    """Return what to add to any error in this file."""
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
        n_parts, lasts = len(parts[0]), [split_field[-1] for split_field in parts]
        if (
            n_parts > 1
            and all(len(split_field) == n_parts for split_field in parts)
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
    """Return the numbers in each column but the first; None if anything else stands there."""
    columns: list[list[float]] = [[] for _ in range(max(map(len, rows), default=1) - 1)]
    for row in rows:
        for column, cell in zip(columns, row[1:], strict=False):
            if is_number(cell):
                column.append(to_float(cell))
            elif cell.casefold() not in BLANKS:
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
    """Return whether the column that should hold item ids holds what the later ones do."""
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


def places_of(frame: pd.DataFrame, given: Arguments, names: Names) -> Places:
    """Return the column of each role in a frame."""
    header, head = [str(label) for label in frame.columns], frame.head(SAMPLE_ROWS)

    def sample(place: int) -> list[str]:
        return [str(value) for value in head.iloc[:, place].dropna()]

    if given.columns is None and len(header) < 2:
        raise BadFile(f"it has one column, {shown(header[0])}, and at least two are needed.")
    if given.columns is None and numbers_columns(header) and len(header) > 4:
        raise BadFile(
            f'it has {len(header)} columns without names. Give columns=, or layout="wide" if it '
            "has a column for each item."
        )
    return find_places(header, len(header), sample, names, given.columns)


def separator_of(head: Head) -> str:
    counts = {sep: sum(sep in line for line in head.values()) for sep in SEPARATORS}
    return next(sep for sep in SEPARATORS if 2 * counts[sep] >= max(counts.values()))


def _refuse_two_separators(head: Head) -> None:
    """Lists often have one separator after the user, and another between the items."""
    sep = separator_of(head)
    rows = [line.strip().split(sep) for line in head.values()]
    if (
        sep != SPACES
        and max(map(len, rows), default=0) == 2
        and len({row[0] for row in rows}) == len(rows)
    ):
        several = [row[1] for row in rows if len(row) == 2 and re.search(r"[ ,;|]", row[1].strip())]
        if several:
            raise BadFile(
                f'{shown(several[0])} may be one item or several. Give {argument("sep")}: " " for '
                f"spaces and tabs alike, or {sep!r} if it is one item. Or use one separator "
                "throughout."
            )
