"""Step 4: read all rows by the Schema, into a table with a coded column for each role."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._core.checks import shown
from .._core.lazy import is_frame, pa, pd
from .._core.texts import TextCodes
from .._core.tuples import encode
from .._data.columns import cells_of, coded, row_name
from .._data.ids import Coded, Ids, id_as_text
from .._data.names import columns_named, names_for
from .._data.schema import Schema
from . import _layouts as layouts
from ._sample import Sample, first_blocks, frame_sample, text_sample
from ._source import BadFile, NoRows, opened
from ._text import STAND_IN, Chunk, Text

Decide = Callable[[Sample, Schema], Schema]  # it gives the Schema its places


class Table(NamedTuple):
    """The rows of a source. An empty cell is None."""

    schema: Schema
    columns: dict[str, Coded]
    stamps: Any  # the column of the role "time" as it stands, or None
    name_of: Callable[[int], str]  # how a message names a row

    def cells(self, role: str) -> np.ndarray:
        codes, values = self.columns[role]
        return values.raw[codes]

    def holds(self, role: str, cells: Iterable[Any]) -> np.ndarray:
        """Return a mask of the rows that have one of these cells."""
        codes, values = self.columns[role]
        is_wanted = np.zeros(len(values) + 1, bool)  # a cell that is not there finds the last
        is_wanted[values.find(cells)] = True
        return is_wanted[codes] if is_wanted[:-1].any() else np.zeros(len(codes), bool)

    def refuse(self, rows: np.ndarray, cause: str) -> None:
        """Raise an error that names the first row of a mask, if it marks any."""
        if rows.any():
            raise BadFile(f"{self.name_of(int(rows.argmax()))}{cause}")


@contextmanager
def table_of(source: Any, schema: Schema, decide: Decide) -> Iterator[Table]:
    """Yield the rows of a file or a frame. Any BadFile within gets the source's name."""
    with opened(source, schema) as (content, schema):
        if is_frame(content):
            yield _frame_table(content, schema, decide)
            return
        head = first_blocks(content)
        blocks = chain(head, content)
        if schema.layout != "long":
            yield _text_table(*layouts.chunks_in(head, blocks, schema))
            return
        sample = text_sample(head, schema)
        with layouts.lookalikes_named(sample, schema):
            width = len(sample.header) or sample.usual_length
            schema = replace(schema, separator=sample.sep, header=sample.header, skip=sample.skip)
            schema = decide(sample, replace(schema, width=width, padded=sample.padded))
            needed = 1 + max(schema.places.get(role, 0) for role in ("user", "item", "rating"))
            least = schema.least or max(needed, min(width, sample.usual_length))
            schema = replace(schema, least=least)
            text = Text(blocks, sample.sep, list(schema.places.values()))
            yield _text_table(text.chunks(schema), schema)


def _text_table(chunks: Iterable[Chunk], schema: Schema) -> Table:
    """Each chunk is coded as it comes, so the texts are never all in memory."""
    coders = {role: TextCodes() for role in schema.places if role != "time"}
    parts: dict[str, list[Any]] = {role: [] for role in schema.places}
    lines = []
    for chunk in chunks:
        lines.append(chunk.lines)
        for role, texts in chunk.texts.items():
            if role in coders:
                _, offsets, data = texts.buffers()
                offsets = np.frombuffer(offsets, np.intc, len(texts) + 1)
                texts = coders[role].encode(offsets, np.frombuffer(data, np.uint8))
            parts[role].append(texts)
    if not lines:
        raise NoRows("it holds no ratings.")

    def name_of(row: int) -> str:
        starts = np.cumsum([0, *map(len, lines)])
        chunk = np.searchsorted(starts, row, "right") - 1
        return f"line {lines[chunk][row - starts[chunk]]}"

    columns = {}
    for role, coder in coders.items():  # "7" and "7 " become one now, so each is cleaned only once
        inner_of: dict[str | None, int] = {}
        texts = [text.replace(STAND_IN, schema.separator).strip() or None for text in coder.texts()]
        recoded, codes = encode(texts, inner_of), np.concatenate(parts.pop(role))
        columns[role] = (
            codes if len(inner_of) == len(texts) else recoded[codes],
            Ids(role, inner_of),
        )
    return Table(schema, columns, pa.chunked_array(parts["time"]) if parts else None, name_of)


def _frame_table(frame: pd.DataFrame, schema: Schema, decide: Decide) -> Table:
    """A frame's ids keep their type. Those of a typed file become text, as in any other file."""
    if frame.empty:
        raise NoRows("it holds no ratings.")
    if schema.layout == "long":
        frame = _with_index(frame, schema)
        sample = frame_sample(frame)
        schema = decide(sample, replace(schema, header=sample.header))
    else:
        frame, schema = layouts.long_frame(frame, schema)
    columns, stamps = {}, None
    for role, place in schema.places.items():
        cells = frame.iloc[:, place]
        if role == "time":
            stamps = (cells.to_numpy() if isinstance(cells.dtype, np.dtype) else cells.array).copy()
        elif role in ("rating", "quantity") and cells.dtype.kind in "biuf":
            numbers = cells.to_numpy(np.float64, na_value=np.nan)
            columns[role] = np.arange(len(numbers), dtype=np.intc), Ids(role, numbers)
        elif role in ("user", "item"):
            columns[role] = _exact_ids(coded(role, cells), as_text=schema.format != "frame")
        elif schema.kind == "features":  # a cell may be a list
            columns[role] = np.arange(len(cells), dtype=np.intc), Ids(role, cells_of(cells))
        else:
            columns[role] = coded(role, cells)

    def name_of(row: int) -> str:
        return f"line {frame.index[row]}" if schema.format == "JSON lines" else row_name(frame, row)

    return Table(schema, columns, stamps, name_of)


def _with_index(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """An index that holds users, items or times becomes columns, after the others."""
    if schema.kind == "features" and not isinstance(frame.index, pd.RangeIndex):
        return frame.reset_index()
    levels = {
        name: frame.index.get_level_values(place)
        for place, name in enumerate(frame.index.names)
        if isinstance(name, str) and name not in frame.columns
        if name in (schema.columns or {}).values() or columns_named([name], names_for(schema.kind))
    }
    return frame.assign(**levels) if levels else frame


def _exact_ids(column: Coded, as_text: bool) -> Coded:
    codes, ids = column
    if float in ids.types:
        for raw_id in (one for one in ids.raw if isinstance(one, float) and abs(one) > 2**53):
            raise BadFile(
                f"the {ids.kind} ids are floats, such as {raw_id}, and too long to be exact. Load "
                "the file itself, or read that column as text or as 'Int64'."
            )
    if not as_text:
        return column
    try:
        texts = [None if one is None else id_as_text(one).strip() or None for one in ids.raw]
    except UnicodeError as error:
        raise BadFile(
            f"the {ids.kind} ids are binary, as {shown(error.args[1])}. Store text."
        ) from None
    inner_of: dict[str | None, int] = {}
    return encode(texts, inner_of)[codes], Ids(ids.kind, inner_of)
