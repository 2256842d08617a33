"""Step 4: read all rows by the Schema, into a table with a coded column for each role."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._core import personal
from .._core.checks import argument, shown
from .._core.files import mode_of
from .._core.lazy import is_frame, pa, pd
from .._core.texts import TextCodes
from .._core.tuples import encode
from .._data.columns import as_frame, cells_of, coded, row_name, with_nested_columns
from .._data.dates import as_texts
from .._data.ids import Coded, Ids, id_as_text
from .._data.names import columns_named, names_for
from .._data.schema import Schema
from . import _layouts as layouts
from ._json import SEVERAL, read_json
from ._matrix_market import read_matrix_market
from ._parquet import Parquet
from ._sample import Sample, first_blocks, frame_sample, text_sample, with_least, with_shape
from ._source import (
    BadFile,
    NoRows,
    Part,
    find_parts,
    naming_errors,
    read_blocks,
    split_into_blocks,
)
from ._text import STAND_IN, Chunk, Text
from ._text_parts import TextParts
from ._workbook import read_sheet

ID_ROLES = ["user", "item", "basket"]

Decide = Callable[[Sample, Schema], Schema]  # it gives the Schema its places
UNCODED = "uncoded"  # a role that starts so has mostly distinct values, as an embedding has
SIDE_FILES = "features", "titles", "groups", "pairs"  # the kinds that have any columns at all


class Table(NamedTuple):
    """The rows of a source. An empty cell is None."""

    schema: Schema
    columns: dict[str, Coded]
    stamps: Any  # the column of the role "time" as it stands, or None
    name_of: Callable[[int], str]  # how a message names a row
    uncoded: Mapping[str, Any] = {}  # of a text file: an Arrow column for each UNCODED role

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
    source = os.fsdecode(source) if isinstance(source, bytes | os.PathLike) else as_frame(source)
    if is_frame(source):
        with naming_errors("The DataFrame"):
            yield _frame_table(source, schema, decide)
    elif isinstance(source, str):
        with naming_errors(source), ExitStack() as hints:
            yield _file_table(os.path.expanduser(source), schema, decide, hints)
    else:
        wanted = "a path, a DataFrame or a sparse matrix"
        raise TypeError(f"The data is a {type(source).__name__}. Give {wanted}.")


def _file_table(path: str, schema: Schema, decide: Decide, hints: ExitStack) -> Table:
    """`hints` outlasts the reading, so that a later error too can suggest another layout."""
    form, parts = find_parts(path)
    mode = mode_of(path, *(part.path for part in parts))
    schema = replace(schema, format=form, mode=mode)
    is_text_folder = form == "text" and os.path.isdir(path)
    if schema.layout != "long" and (is_text_folder or form in ("JSON", "MatrixMarket")):
        kind = "a folder of text files" if is_text_folder else form
        raise BadFile(f"layout={schema.layout!r} is not possible with {kind}. Leave it out.")
    if form == "Parquet":
        return _parquet_table(Parquet(parts, schema), schema, decide)
    if form == "JSON":
        return _json_table(parts, schema, decide)
    if form == "MatrixMarket":
        return _frame_table(read_matrix_market(path, schema), schema, decide)
    if form == "xlsx":
        return _sheet_table(path, schema, decide, hints)
    if is_text_folder:
        texts = TextParts(parts, schema)
        schema = decide(texts.sample, with_shape(schema, texts.sample))
        return _text_table(texts.chunks(schema), schema)
    with closing(read_blocks(path, schema)) as blocks:
        return _delimited_table(blocks, schema, decide, hints)


def _parquet_table(parquet: Parquet, schema: Schema, decide: Decide) -> Table:
    if schema.layout != "long":
        return _frame_table(parquet.read(parquet.names), schema, decide)
    schema = _decide_by_frame(_with_index(parquet.read_head(), schema), schema, decide)
    names = {role: schema.header[place] for role, place in schema.places.items()}
    frame = _with_index(parquet.read(names.values()), schema)
    return _typed_table({role: frame[name] for role, name in names.items()}, frame, schema)


def _json_table(parts: list[Part], schema: Schema, decide: Decide) -> Table:
    frame, name_of = read_json(parts, schema)
    table = _frame_table(frame, schema, decide)._replace(name_of=name_of)
    for role in ID_ROLES:
        if role in table.columns:
            name = table.schema.column_name(role)
            table.refuse(
                table.holds(role, [SEVERAL]),
                f": the {role} holds several values. For an object, name one of its fields with "
                f"{argument('columns')}, as in {shown(f'{name}.id')}. For a list, read the file "
                f"with pandas, and give frame.explode({name!r}).",
            )
    return table


def _sheet_table(path: str, schema: Schema, decide: Decide, hints: ExitStack) -> Table:
    sheet = read_sheet(path, schema)
    blocks = split_into_blocks(io.StringIO(sheet.text, None), schema)
    table = _delimited_table(blocks, replace(schema, sep=","), decide, hints)
    for role in ID_ROLES:
        if role in table.columns and (rows := table.holds(role, sheet.rounded)).any():
            table.refuse(
                rows,
                f": the {role} id {table.cells(role)[rows.argmax()]} is stored as a number, of "
                "which a workbook keeps 15 digits. Export the ids again, as text.",
            )
    return table


def _delimited_table(
    blocks: Iterator[str], schema: Schema, decide: Decide, hints: ExitStack
) -> Table:
    head = first_blocks(blocks)
    blocks = chain(head, blocks)
    if schema.layout != "long":
        return _text_table(*layouts.chunks_in(head, blocks, schema))
    sample = text_sample(head, schema)
    hints.enter_context(layouts.lookalikes_named(sample, schema))
    schema = with_least(decide(sample, with_shape(schema, sample)), sample)
    text = Text(blocks, sample.sep, list(schema.places.values()))
    return _text_table(text.chunks(schema), schema)


def _text_table(chunks: Iterable[Chunk], schema: Schema) -> Table:
    """Each chunk is coded as it comes, so the texts are never all in memory."""
    coders = {role: TextCodes() for role in schema.places if not role.startswith(("time", UNCODED))}
    parts: dict[str, list[Any]] = {role: [] for role in schema.places}
    lines, files = [], []
    for chunk in chunks:
        lines.append(chunk.lines)
        files.append(chunk.part)
        for role, texts in chunk.texts.items():
            if role in coders:
                _, offsets, data = texts.buffers()
                offsets = np.frombuffer(offsets, np.intc, len(texts) + 1)
                texts = coders[role].encode(offsets, np.frombuffer(data, np.uint8))
            else:
                texts = as_texts(texts)
            parts[role].append(texts)
    if not lines:
        raise NoRows("it holds no ratings.")

    def name_of(row: int) -> str:
        starts = np.cumsum([0, *map(len, lines)])
        chunk = np.searchsorted(starts, row, "right") - 1
        line, file = f"line {lines[chunk][row - starts[chunk]]}", files[chunk]
        return line if file is None else file.name_row(line)

    columns = {}
    for role, coder in coders.items():  # "7" and "7 " become one now, so each is cleaned only once
        inner_of: dict[str | None, int] = {}
        texts = [text.replace(STAND_IN, schema.separator).strip() or None for text in coder.texts()]
        recoded, codes = encode(texts, inner_of), np.concatenate(parts.pop(role))
        columns[role] = (
            codes if len(inner_of) == len(texts) else recoded[codes],
            Ids(role, inner_of),
        )
    uncoded = {role: pa.chunked_array(texts) for role, texts in parts.items()}
    return Table(schema, columns, uncoded.pop("time", None), name_of, uncoded)


def _frame_table(frame: pd.DataFrame, schema: Schema, decide: Decide) -> Table:
    if frame.empty:
        raise NoRows("it holds no ratings.")
    if schema.layout == "long":
        frame = with_nested_columns(_with_index(frame, schema), schema.columns)
        schema = _decide_by_frame(frame, schema, decide)
    else:
        frame, schema = layouts.long_frame(frame, schema)
    cells = {role: frame.iloc[:, place] for role, place in schema.places.items()}
    return _typed_table(cells, frame, schema)


def _decide_by_frame(frame: pd.DataFrame, schema: Schema, decide: Decide) -> Schema:
    sample = frame_sample(frame)
    return decide(sample, replace(schema, header=sample.header))


def _typed_table(by_role: dict[str, pd.Series], frame: pd.DataFrame, schema: Schema) -> Table:
    """A frame's ids keep their type. Those of a typed file become text, as in any other file."""
    columns, stamps = {}, None
    for role, cells in by_role.items():
        if role == "time":
            stamps = (cells.to_numpy() if isinstance(cells.dtype, np.dtype) else cells.array).copy()
        elif role in ("rating", "quantity") and cells.dtype.kind in "biuf":
            numbers = cells.to_numpy(np.float64, na_value=np.nan)
            columns[role] = np.arange(len(numbers), dtype=np.intc), Ids(role, numbers)
        elif role in ("user", "item"):
            columns[role] = _exact_ids(coded(role, cells), as_text=schema.format != "frame")
        elif schema.kind in SIDE_FILES:  # a cell may be a list
            columns[role] = np.arange(len(cells), dtype=np.intc), Ids(role, cells_of(cells))
        else:
            columns[role] = coded(role, cells)
    return Table(schema, columns, stamps, partial(row_name, frame))


def _with_index(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """An index that holds users, items or times becomes columns, after the others."""
    if schema.kind in SIDE_FILES and not isinstance(frame.index, pd.RangeIndex):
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
    floats = [one for one in ids.raw if isinstance(one, float)] if float in ids.types else []
    if inexact := [one for one in floats if abs(one) > 2**53]:
        raise BadFile(
            f"the {ids.kind} ids are floats, such as {inexact[0]}, and too long to be exact. Load "
            "the file itself, or read that column as text or as 'Int64'."
        )
    if not as_text:
        return column
    try:
        raw_ids = [one.decode() if isinstance(one, bytes) else one for one in ids.raw]
    except UnicodeError as error:
        raise BadFile(
            f"the {ids.kind} ids are binary, as {personal.shown(error.args[1])}. Store text."
        ) from None
    texts = [None if one is None else id_as_text(one).strip() or None for one in raw_ids]
    inner_of: dict[str | None, int] = {}
    return encode(texts, inner_of)[codes], Ids(ids.kind, inner_of)
