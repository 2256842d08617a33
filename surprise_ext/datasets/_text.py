"""The fields of delimited text. No row is dropped but an empty one.

Arrow reads each block that is a regular grid. The csv module reads any other, since it is strict
about quotes, takes rows of any length, and tells the line of each.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from .._core import personal
from .._core.checks import argument
from .._core.lazy import pa, pc
from .._data.schema import Schema
from ._source import BadFile, Part

SPACES = " "  # as a separator: any run of spaces and tabs
STAND_IN = "\x1f"  # for a separator of several bytes, which neither library takes
RARELY_QUOTED = ["::", "\t", STAND_IN]  # in such files a lone quote is text
ROWS_AT_ONCE = 2**16

Row = tuple[int, list[str]]  # its line, and its fields
_FIGURES = re.compile(r" *[-+]?\d[\d.,:/T -]*")  # a number or a date


class Chunk(NamedTuple):
    texts: dict[str, Any]  # an Arrow array for each role
    lines: Sequence[int] | np.ndarray
    part: Part | None = None  # if it is one of several files


def chunks_of(rows: Iterable[Row], roles: Collection[str]) -> Iterator[Chunk]:
    """From rows that have one field for each role."""
    rows = iter(rows)
    while part := list(islice(rows, ROWS_AT_ONCE)):
        columns = zip(*(fields for _, fields in part), strict=True)
        texts = {role: pa.array(column) for role, column in zip(roles, columns, strict=True)}
        yield Chunk(texts, np.array([line for line, _ in part]))


class Text:
    """Blocks of text, read once from the top. Quotes matter in the `used` columns."""

    def __init__(self, blocks: Iterable[str], sep: str, used: Collection[int] = ()) -> None:
        self.sep = sep
        self.mark = sep if len(sep.encode()) == 1 else STAND_IN  # what the libraries split at
        self.used = used
        old, new = ("\t", " ") if sep == SPACES else (sep, self.mark)
        self.blocks = (block.replace(old, new) for block in blocks)
        self.line = 1  # of the current block's first line
        self.first_with: dict[str, int] = {}  # the first line with a "lone" or a "closed" quote

    def rows(self) -> Iterator[Row]:
        """Yield every row that is not empty."""
        for block in self.blocks:
            yield from self._rows_in(block)

    def chunks(self, schema: Schema) -> Iterator[Chunk]:
        """Yield the fields of each role, from the rows below the header."""
        for block in self.blocks:
            if self.line <= schema.skip:
                n_skipped = min(schema.skip + 1 - self.line, block.count("\n"))
                block, self.line = block.split("\n", n_skipped)[-1], self.line + n_skipped
            if chunk := self._by_arrow(block, schema):
                self.line += len(chunk.lines)
                yield chunk
            else:
                rows = (self._used_fields(row, schema) for row in self._rows_in(block))
                yield from chunks_of(rows, schema.places)

    def _by_arrow(self, block: str, schema: Schema) -> Chunk | None:
        """Return the block's fields if each line is a row of the usual length, and else None."""
        from pyarrow import csv as arrow

        if self.sep == SPACES and '"' not in block:
            while "  " in block:
                block = block.replace("  ", " ")
            block = block.replace(" \n", "\n").replace("\n ", "\n").lstrip(" ")
        if '"' in block and not self._has_plain_quotes(block):
            return None
        names = {role: str(place) for role, place in schema.places.items()}
        used, length = list(names.values()), max(schema.padded, schema.least)
        every_name, as_text = list(map(str, range(length))), dict.fromkeys(used, pa.string())
        if "time" in names:  # times are kept in this type, and a cast would copy them
            as_text[names["time"]] = pa.large_string()
        try:
            table = arrow.read_csv(
                pa.py_buffer(block.encode()),
                arrow.ReadOptions(use_threads=False, block_size=2**30, column_names=every_name),
                arrow.ParseOptions(delimiter=self.mark, ignore_empty_lines=False),
                arrow.ConvertOptions(check_utf8=False, column_types=as_text, include_columns=used),
            )
        except (pa.ArrowInvalid, pa.ArrowKeyError):
            return None
        texts = {role: table[name].chunk(0) for role, name in names.items()}
        return Chunk(texts, range(self.line, self.line + len(table)))

    def _has_plain_quotes(self, block: str) -> bool:
        """Arrow would guess at a stray quote, so a field is quoted whole or starts with none."""
        mark = f"\\x{ord(self.mark):02x}"
        bare = f'[^" {mark}\n][^{mark}\n]*'
        forms = [bare]
        if "closed" in self.first_with or self.sep not in RARELY_QUOTED:
            forms.append('"([^"\n]|"")*"')
        if self.sep != SPACES:
            forms += [f" +({bare})?", ""]  # after spaces, or empty
        field = f"({'|'.join(forms)})"
        return pc.match_substring_regex(block, f"^({field}[{mark}\n])*$").as_py()

    def _reader(self, lines: Iterable[str], quoting: Any = csv.QUOTE_MINIMAL) -> Any:
        options: Any = {"skipinitialspace": True, "strict": True, "quoting": quoting}
        return csv.reader(lines, delimiter=self.mark, **options)

    def _rows_in(self, block: str) -> Iterator[Row]:
        """Yield the block's rows. A quoted field may draw in the next block."""
        lines, position = io.StringIO(block).readlines(), 0

        def unread() -> Iterator[str]:
            nonlocal position
            while position < len(lines) or (more := next(self.blocks, "")):
                if position == len(lines):
                    lines.extend(io.StringIO(more))
                position += 1
                yield lines[position - 1]

        reader = self._reader(unread())
        while (start := position) < len(lines):
            try:
                row = next(reader)
                if '"' in lines[start]:
                    self._check_quotes(row, lines[start:position], self.line + start)
            except csv.Error as error:
                row = self._with_lone_quote(lines[start], self.line + start, error)
                position, reader = start + 1, self._reader(unread())
            if "".join(row).strip():
                yield self.line + start, row[:-1] if self.sep == SPACES and not row[-1] else row
        self.line += len(lines)

    def _literal(self, line: str) -> list[str]:
        return next(self._reader([line], csv.QUOTE_NONE))

    def _check_quotes(self, row: list[str], lines: list[str], number: int) -> None:
        """Raise a csv.Error if the quotes of this row seem to have swallowed other rows."""
        if len(lines) == 1 and self.sep not in RARELY_QUOTED:
            return
        first, *later = map(self._literal, lines)
        figures = [place for place, field in enumerate(first) if _FIGURES.fullmatch(field)]
        is_full = len(first) >= max(len(row), 2)
        for other in later:
            if not is_full or len(other) != len(first):
                continue
            n_alike = sum(bool(_FIGURES.fullmatch(other[place])) for place in figures)
            if 2 * n_alike >= len(figures) and (figures or self.sep in RARELY_QUOTED):
                raise csv.Error("the lines up to the next quote look like rows of their own")
        used = [place for place in self.used if place < len(row)]
        quotes_matter = len(row) != len(first) or later or any(row[at] != first[at] for at in used)
        if self.sep in RARELY_QUOTED and quotes_matter:
            self._note("closed", number)

    def _with_lone_quote(self, line: str, number: int, error: csv.Error) -> list[str]:
        """Return the line's fields with their quotes as text, where that is usual."""
        if self.sep not in RARELY_QUOTED:
            raise BadFile(
                f"line {number}: a quote is not closed, or text follows it ({error}). Close it, "
                'and inside a quoted field write a quote as "".'
            )
        self._note("lone", number)
        return self._literal(line)

    def _note(self, kind: str, number: int) -> None:
        self.first_with.setdefault(kind, number)
        if len(self.first_with) == 2:
            raise BadFile(
                f"line {self.first_with['lone']} has a quote as text, and line "
                f"{self.first_with['closed']} has a field in quotes, so the file can be read both "
                'ways. Quote every field that holds a quote, and write that quote as "".'
            )

    def _used_fields(self, row: Row, schema: Schema) -> Row:
        """Return the field of each role. A wrong number of fields is an error."""
        line, fields = row
        is_long = len(fields) != schema.padded and "".join(fields[schema.width :]).strip()
        if len(fields) < schema.least or is_long:
            text = personal.shown(self.sep.join(fields)[:80])
            raise BadFile(
                f"line {line}: {text} has {len(fields)} field(s), where "
                f"{schema.width} are expected. Correct or remove the line, and quote any field "
                f"that holds a {self.sep!r}; if that is not the separator, give {argument('sep')}."
            )
        return line, [fields[at] if at < len(fields) else "" for at in schema.places.values()]
