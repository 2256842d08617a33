"""The columns of a delimited file, block by block. No row is dropped but an empty one.

pandas splits a block that is a regular grid. Any other block goes to the csv module, which lets us
name the line of a fault.
"""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._core.checks import argument
from .._core.lazy import pd
from ._columns import is_number
from ._decide import Schema
from ._look import (
    NEWLINE,
    RARELY_QUOTED,
    SPACES,
    BadFile,
    bad_quote,
    delimiter,
    read_rows,
    with_delimiter,
)

Chunk = tuple[dict[str, list[str]], Sequence[int]]  # fields by role, and each row's line
Numbered = tuple[list[list[str]], Sequence[int]]  # rows, and the line on which each starts


class Splitter:
    """Cuts blocks of text into the fields of a Schema: by pandas, or else line by line."""

    def __init__(self, blocks: Iterator[str], schema: Schema) -> None:
        self.schema, self.sep = schema, schema.sep
        self.blocks = (with_delimiter(block, schema.sep) for block in blocks)
        self.line = 1  # the number of the current block's first line
        self.first_with: dict[str, int] = {}  # the first line with a "lone" or a "closed" quote

    def chunks(self) -> Iterator[Chunk]:
        """Yield each block's fields by role, with their line numbers."""
        for block in self.blocks:
            if (skip := self.schema.skip + 1 - self.line) > 0:
                skip = min(skip, block.count(NEWLINE))
                block, self.line = block.split(NEWLINE, skip)[-1], self.line + skip
            n_lines = block.count(NEWLINE)
            if block.strip():
                if chunk := self._by_pandas(block):
                    yield chunk
                else:
                    lines = io.StringIO(block).readlines()
                    yield self._checked(*self._rows(lines))
                    n_lines = len(lines)  # a quoted field may have drawn in the next block
            self.line += n_lines

    def _by_pandas(self, block: str) -> Chunk | None:
        """Return a block's fields, or None if it is too irregular for pandas' parser."""
        schema, mark = self.schema, delimiter(self.sep)
        if self.sep == SPACES:
            block, given = _with_single_spaces(block), block
            if '"' in block and block != given:
                return None
        grid = grid_of(data := block.encode(), ord(mark)) if mark.isascii() else None
        if grid is None or grid.width < schema.least or self._has_doubtful_quotes(block, grid):
            return None
        extra = range(schema.most, grid.width)
        frame = pd.read_csv(
            io.BytesIO(data),
            sep=mark,
            header=None,
            usecols=sorted({*schema.place.values(), *extra}),
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            low_memory=False,
        )
        fields = {role: frame[place].tolist() for role, place in schema.place.items()}
        is_full = len(frame) == len(grid.first_lines) and all(map(str.strip, fields["item"]))
        if not is_full or any(any(frame[place]) for place in extra):
            return None
        if grid.first_lines[-1] == len(frame) - 1:
            return fields, range(self.line, self.line + len(frame))
        return fields, self.line + grid.first_lines

    def _has_doubtful_quotes(self, block: str, grid: Grid) -> bool:
        """Return whether `_row_at` might take one for text, or would have to note it."""
        matter = grid.has_quoted_marks or grid.quoted_columns & {*self.schema.place.values()}
        if matter and self.sep in RARELY_QUOTED and "closed" not in self.first_with:
            return True
        lines = block.split(NEWLINE) if len(grid.later_lines) else []
        return any(
            self._is_row(lines[position] + NEWLINE) for position in grid.later_lines.tolist()
        )

    def _rows(self, lines: list[str]) -> Numbered:
        """Return the rows of these lines, and the line on which each starts."""
        has_lone_quotes = self.sep in RARELY_QUOTED
        try:
            rows = list(read_rows(lines, self.sep))
        except csv.Error:
            rows = []
        if len(rows) == len(lines) and (
            not has_lone_quotes
            or ("closed" in self.first_with and set(map(len, rows)) == {self.schema.most})
        ):
            return rows, range(self.line, self.line + len(lines))

        rows, starts, position = [], [], 0
        while position < len(lines):
            row, n_lines = self._row_at(lines, position) if '"' in lines[position] else (None, 1)
            if row is not None or lines[position] != NEWLINE:
                rows.append(row or self._literal(lines[position]))
                starts.append(self.line + position)
            position += n_lines
        return rows, starts

    def _literal(self, line: str) -> list[str]:
        if self.sep == SPACES:
            return next(read_rows([line], self.sep, quotes=False))
        return line[:-1].split(delimiter(self.sep))

    def _from(self, lines: list[str], position: int) -> Iterator[str]:
        while position < len(lines) or (block := next(self.blocks, "")):
            if position == len(lines):
                lines += io.StringIO(block)
            yield lines[position]
            position += 1

    def _row_at(self, lines: list[str], position: int) -> tuple[list[str] | None, int]:
        """The row of a line with a quote, and how many lines it takes. None: the quote is text."""
        reader, number = read_rows(self._from(lines, position), self.sep), self.line + position
        try:
            row = next(reader)
        except csv.Error as error:
            if self.sep not in RARELY_QUOTED or not self._is_row(lines[position]):
                raise bad_quote(number, error) from None
            return self._lone_quote(number)

        if reader.line_num > 1:
            taken = [line for line in lines[position : position + reader.line_num] if line.strip()]
            n_rows = sum(map(self._is_row, taken))
            if n_rows == len(taken) and self.sep in RARELY_QUOTED and '""' not in "".join(taken):
                return self._lone_quote(number)
            if n_rows > 1:
                raise BadFile(
                    f"line {number}: a quote opens here and closes on line "
                    f"{number + reader.line_num - 1}, but the lines between can also be read as "
                    "rows of their own. Remove the stray quotes, or the line breaks in the field."
                )
        if self.sep in RARELY_QUOTED:
            literal = self._literal(lines[position])
            if len(row) < self.schema.least <= len(literal) and reader.line_num == 1:
                return self._lone_quote(number)
            used = [place for place in self.schema.place.values() if place < len(row)]
            if (
                len(row) != len(literal)
                or reader.line_num > 1
                or any(row[place].strip() != literal[place].strip() for place in used)
            ):
                self._note("closed", number)
        return row, reader.line_num

    def _is_row(self, line: str) -> bool:
        """Return whether the line is a whole row, if its quotes are text."""
        row, place = self._literal(line), self.schema.place
        if not self.schema.least <= len(row) <= max(self.schema.most, self.schema.padded):
            return False
        if "rating" in place:
            return is_number(row[place["rating"]].strip())
        return self.sep in RARELY_QUOTED or is_number(row[min(place.values())].strip())

    def _lone_quote(self, line: int) -> tuple[None, int]:
        self._note("lone", line)
        return None, 1

    def _note(self, kind: str, line: int) -> None:
        """Record the first line with this kind of quote, and refuse a file that has both."""
        self.first_with.setdefault(kind, line)
        if len(self.first_with) == 2:
            raise BadFile(
                f"line {self.first_with['lone']} has a quote as text, and line "
                f"{self.first_with['closed']} has a field in quotes, so the file can be read both "
                'ways. Quote every field that holds a quote, and write that quote as "".'
            )

    def _checked(self, rows: list[list[str]], lines: Sequence[int]) -> Chunk:
        """Return the fields by role, without empty rows."""
        place, most = self.schema.place, self.schema.most
        fits = most >= self.schema.least
        unusual = [
            position
            for position, row in enumerate(rows)
            if not (fits and len(row) == most and row[0].strip() and row[-1])
        ]
        if empty := {
            position
            for position in unusual
            if not self._has_content(rows[position], lines[position])
        }:
            rows = [row for position, row in enumerate(rows) if position not in empty]
            lines = [line for position, line in enumerate(lines) if position not in empty]
        fields = {role: [row[column] for row in rows] for role, column in place.items()}
        return fields, lines if isinstance(lines, range) else np.array(lines)  # type: ignore[return-value]

    def _has_content(self, row: list[str], line: int) -> bool:
        """Return whether a row is not empty. A wrong number of fields is an error."""
        schema = self.schema
        if not "".join(row).strip():
            return False
        length = len(row) - (self.sep == SPACES and not row[-1])
        # A number beside the table is more likely a field that an unquoted separator pushed out.
        notes = [field.strip() for field in row[schema.most :]]
        is_noted = len(row) == schema.padded and not any(map(is_number, notes))
        if length < schema.least or (any(notes) and not is_noted):
            raise BadFile(
                f"line {line}: {self.sep.join(row)[:80]!r} has {length} field(s), where "
                f"{schema.most} are expected. Correct or remove the line, and quote any field that "
                f"holds a {self.sep!r}; if that is not the separator, give {argument('sep')}."
            )
        return True


def _with_single_spaces(block: str) -> str:
    while "  " in block:
        block = block.replace("  ", " ")
    return block.replace(" \n", NEWLINE).replace("\n ", NEWLINE).lstrip(" ")


LINE_FEED, QUOTE, SPACE = b'\n" '


class Grid(NamedTuple):
    width: int
    first_lines: np.ndarray  # of each row, from 0
    later_lines: np.ndarray  # those that go on with a quoted field
    quoted_columns: set[int]
    has_quoted_marks: bool  # a separator or a line break in quotes


def grid_of(data: bytes, mark: int) -> Grid | None:
    """Return the block's grid, if pandas can be trusted to split it, and else None.

    It would pad a short row, and guess at a stray quote. So all rows but empty lines must have one
    width, and the quotes must be beyond doubt.
    """
    codes = np.frombuffer(data, np.uint8)  # it ends with a newline, which so also precedes it
    marks = np.flatnonzero((codes == mark) | (codes == LINE_FEED))
    quotes = _field_quotes(codes, mark) if QUOTE in data else marks[:0]
    if quotes is None:
        return None
    is_newline, is_inside = codes[marks] == LINE_FEED, np.zeros(len(marks), bool)
    if len(quotes):
        is_inside = np.searchsorted(quotes, marks) % 2 == 1
    newlines, goes_on = marks[is_newline], is_inside[is_newline]
    is_later = np.roll(goes_on, 1)
    first_lines = np.flatnonzero(~is_later & (codes[newlines - 1] != LINE_FEED))

    ends = marks[~is_inside & ~(is_newline & (codes[marks - 1] == LINE_FEED))]
    width, left_over = divmod(len(ends), len(first_lines))
    if left_over or (codes[ends[width - 1 :: width]] != LINE_FEED).any():
        return None
    columns = np.flatnonzero(np.bincount(np.searchsorted(ends, quotes[::2]) % width))
    return Grid(width, first_lines, np.flatnonzero(is_later), set(columns), bool(is_inside.any()))


def _field_quotes(codes: np.ndarray, mark: int) -> np.ndarray | None:
    """Return the quotes that open and close fields, in turn. A quote within such a field is
    both."""
    quotes = np.flatnonzero(codes == QUOTE)
    before = codes[quotes - 1]
    starts_field = (before == mark) | (before == LINE_FEED)
    if not (starts_field | (before == SPACE)).any():
        return quotes[:0]  # all are text, as in 7" single
    may_open = starts_field | (before == QUOTE) | ((before == SPACE) & (codes[quotes - 2] == mark))
    may_close = np.isin(codes[quotes + 1], [mark, LINE_FEED, QUOTE])
    return (
        quotes if len(quotes) % 2 == 0 and may_open[::2].all() and may_close[1::2].all() else None
    )
