"""Step 2: take the first rows of a source. For text, that decides the separator and the header."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from .._core import personal
from .._core.checks import argument
from .._core.lazy import cached_property, pd
from .._data.dates import is_compact_date
from .._data.names import columns_named, names_for
from .._data.schema import Schema
from ._source import BadFile, NoRows
from ._text import SPACES, STAND_IN, Row, Text

SEPARATORS = ["::", "\t", ";", "|", ",", SPACES]  # the earlier wins a tie
SAMPLE_ROWS = 400
LATE_ROWS = 20  # for each column that is empty in those
MOST_TITLES = 40  # rows above the header

DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}")
_NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def are_numbers(fields: list[str]) -> bool:
    return bool(fields) and all(map(is_number, fields))


def are_dates(fields: list[str]) -> bool:
    return bool(fields) and all(DATE.match(field) or is_compact_day(field) for field in fields)


def is_compact_day(text: str) -> bool:
    """A longer number, such as 2024030109, may as well be a day's ninth order."""
    return len(text) == 8 and is_compact_date(text)


def to_float(text: str) -> float:
    return float(text.replace(",", ".").replace("\u2212", "-"))


def counts_rows(fields: list[str]) -> bool:
    counting = [[str(start + n) for n in range(len(fields))] for start in (0, 1)]
    return len(fields) > 1 and fields in counting


def numbers_columns(row: list[str]) -> bool:
    """Return whether this is what pandas writes for columns without names: 0,1,2 or ,0,1,2."""
    labels = row[1:] if row[:1] == [""] else row
    return len(labels) > 1 and labels == [str(n) for n in range(len(labels))]


@dataclass(frozen=True)
class Sample:
    """The header, if there is one, and the first rows below it as text."""

    header: list[str]
    rows: list[list[str]]  # without empty fields at the end
    sep: str = ""
    skip: int = 0  # lines of titles and header
    padded: int = 0  # the usual number of fields, with the empty ones
    padded_share: float = 0  # of the rows that have that number

    @cached_property
    def usual_length(self) -> int:
        counts = Counter(map(len, self.rows))
        return max(counts, key=lambda n: (counts[n], n > 1, n == 3), default=len(self.header))

    @property
    def regularity(self) -> float:
        """The share of the rows that are as long as usual, without their empty last fields."""
        return sum(len(row) == self.usual_length for row in self.rows) / max(len(self.rows), 1)

    @property
    def has_names(self) -> bool:
        return bool(self.header) and not numbers_columns(self.header)

    def column(self, place: int) -> list[str]:
        """Return the fields of a column that are not empty."""
        return [row[place] for row in self.rows if len(row) > place and row[place]]


def frame_sample(frame: pd.DataFrame) -> Sample:
    """Return the first rows, and those in which a column that they leave empty is first filled."""
    head = frame.head(SAMPLE_ROWS)
    rows = set(range(len(head)))
    for place in np.flatnonzero(head.isna().all()).tolist():
        rows.update(np.flatnonzero(frame.iloc[:, place].notna())[:LATE_ROWS].tolist())
    taken = head if len(rows) == len(head) else frame.iloc[sorted(rows)]
    cells = taken.astype(object).to_numpy(na_value="").tolist()
    return Sample(list(map(str, frame.columns)), [list(map(str, row)) for row in cells])


def with_shape(schema: Schema, sample: Sample) -> Schema:
    """Return the Schema with what the sample shows of a text's rows."""
    width = len(sample.header) or sample.usual_length
    schema = replace(schema, separator=sample.sep, header=sample.header, skip=sample.skip)
    return replace(schema, width=width, padded=sample.padded)


def with_least(schema: Schema, sample: Sample) -> Schema:
    """Return the Schema with the number of fields that a row must have, now that it has places."""
    needed = 1 + max(schema.places.get(role, 0) for role in ("user", "item", "rating"))
    return replace(
        schema, least=schema.least or max(needed, min(schema.width, sample.usual_length))
    )


def first_blocks(blocks: Iterator[str]) -> list[str]:
    """Take blocks until they hold the lines of a sample."""
    taken, n_lines = [], 0
    while n_lines < SAMPLE_ROWS and (block := next(blocks, "")):
        taken.append(block)
        n_lines += len(list(islice(re.finditer(r"[^\s,;|].*", block), SAMPLE_ROWS)))
    for start, suffix in (("%%MatrixMarket", ".mtx"), ('{"', ".jsonl")):
        if taken and taken[0].lstrip().startswith(start):
            raise BadFile(f"it starts with {start}. Give it the suffix {suffix}.")
    return taken


def stripped_rows(text: Text) -> Iterator[Row]:
    for line, fields in text.rows():
        yield line, [field.replace(STAND_IN, text.sep).strip() for field in fields]


def usual_separator(blocks: list[str]) -> str:
    """Return the first separator that most lines have, for rows that differ in length."""
    lines = "".join(blocks).strip().split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]
    counts = {sep: sum(sep in line for line in lines) for sep in SEPARATORS}
    return next(sep for sep in SEPARATORS if 2 * counts[sep] >= max(counts.values()))


def text_sample(blocks: list[str], schema: Schema) -> Sample:
    """Return the first rows, by the separator that fits them best."""
    text, samples, errors = "".join(blocks), [], []
    head = text.lstrip("\n")
    # All separators that the text lacks give the same one column, so the first stands for them.
    possible = [sep for sep in SEPARATORS if sep in head or sep in (SEPARATORS[0], SPACES)]
    for sep in [schema.sep] if schema.sep else possible:
        reader, rows = Text(_in_pieces(head), sep), list[Row]()
        reader.line += len(text) - len(head)
        try:
            rows.extend(islice(stripped_rows(reader), SAMPLE_ROWS))
        except BadFile as error:  # if enough was read, the real read will report it
            errors.append(error)
        samples.append(_with_header(rows, sep, schema))
    sample = max(samples, key=_merit)
    if errors and (not sample.rows or sample.usual_length < 2):
        raise errors[0]
    if not sample.rows:
        cause = "the file is empty, but for its header" if sample.header else "the file is empty"
        raise NoRows(f"{cause}.")
    return sample


def _in_pieces(text: str) -> Iterator[str]:
    """Yield small blocks, so that a sample does not cost a large one."""
    return (piece[0] for piece in re.finditer(r"(?s).{0,30000}.*?\n", text))


def _merit(sample: Sample) -> tuple[bool, bool, float, bool, int]:
    """Return how well a separator fits, with what counts most first."""
    third = sample.column(2)
    # Spaces also stand inside ids, so they beat another separator only as in "1 2 3,5".
    has_ratings = are_numbers(third) and (sample.sep != SPACES or "," in "".join(third))
    has_columns, has_header = sample.usual_length > 1, len(sample.header) > 1
    # An empty last cell makes a row no less regular.
    regularity = round(max(sample.regularity, sample.padded_share), 1)
    return has_columns, has_header, regularity, has_ratings, -sample.skip


def _with_header(numbered: list[Row], sep: str, schema: Schema) -> Sample:
    """Return the rows as a Sample. Titles above a header are left out."""
    lines = [line for line, _ in numbered]
    rows = [row for _, row in numbered]
    lengths = Counter(map(len, rows))
    for row in rows:
        while row and not row[-1]:
            row.pop()
    padded = max(lengths, key=lengths.__getitem__, default=0)
    whole = Sample([], rows, sep, 0, padded, lengths[padded] / max(len(rows), 1))
    given = {name.casefold() for name in (schema.columns or {}).values() if isinstance(name, str)}
    for place, row in enumerate(rows[:MOST_TITLES]):
        is_last = place + 1 == len(rows)
        skip = lines[place] if is_last else lines[place + 1] - 1
        below = replace(whole, header=row, rows=rows[place + 1 :], skip=skip)
        if len(row) > 1 and given & {name.casefold() for name in row}:
            return below
        if not given and _is_header(below, schema):
            if below.usual_length == len(row) + 1 and counts_rows(below.column(0)):
                row.insert(0, "")  # R writes no name over the row numbers
            return below
        is_full = len(row) > 1 and len(row) == whole.usual_length
        if is_full and any(map(is_number, row[2:] or row)):
            break  # only titles may be skipped
    return whole


def _is_header(sample: Sample, schema: Schema) -> bool:
    """Return whether the sample's header really names the columns of its rows."""
    row, names = sample.header, names_for(schema.kind)
    if len(row) < 2 or len(row) < sample.usual_length - 1:
        return False
    if sample.sep == SPACES and any(sep in "".join(row) for sep in ",;|"):
        return False  # a row of another separator, with spaces in its cells
    if numbers_columns(row) and sample.rows:
        return _is_pandas_header(sample, schema)
    n_named = len(columns_named(row, names))
    if sample.rows and len(columns_named(sample.rows[0], names)) > n_named:
        return False  # a title such as "Movie ratings", over the real header
    if schema.kind == "features":  # such a file must have one, so it is its first full row
        return len(row) >= sample.usual_length and not is_number(row[0])
    if any(map(is_number, row)):
        return n_named >= 3
    if n_named >= 2 or len(row) < sample.usual_length:
        return n_named >= 2
    # Words over figures are a header too, even if we do not know them, unless they recur as ids.
    under = [sample.column(place) for place in range(len(row))]
    recurs = any(field in column for field, column in zip(row, under, strict=True))
    is_unknown_pair = len(row) == 2 and not n_named
    n_numeric_needed = 2 if is_unknown_pair else 1
    n_figures = sum(
        are_numbers(column) or (are_dates(column) and not re.search(r"\d", name))
        for name, column in zip(row, under, strict=True)
    )
    return not recurs and n_figures >= n_numeric_needed


def _is_pandas_header(sample: Sample, schema: Schema) -> bool:
    """0,1,2 may also be user 0's rating of item 1."""
    under = [sample.column(place) for place in range(len(sample.header))]
    if not sample.header[0]:
        return bool(under[0])
    for column in filter(None, under):  # no other field of some column is written like this one
        if not any(text.isdecimal() and len(text) <= 5 for text in column):
            return True
    is_stranger = len(sample.rows) > 20 and "0" not in under[0] and "1" not in under[1]
    if is_stranger or ["0", "1"] in [row[:2] for row in sample.rows]:
        return True
    if "0" in under[0] or schema.columns is not None:
        return False
    raise BadFile(
        f"its first row, {personal.shown(sample.header)}, may be a header or a rating. Give "
        f"{argument('columns')}: positions such as (0, 1, 2) if it is a rating; if it is a header, "
        "names such as ('0', '1', '2'), or remove it."
    )
