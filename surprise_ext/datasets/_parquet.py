"""A Parquet file or folder. Only the columns in use are read, each part by its own schema."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from .._core.checks import shown
from .._core.lazy import pa, pd
from .._data.columns import as_frame
from .._data.schema import Schema
from ._sample import SAMPLE_ROWS
from ._source import BadFile, NoRows, Part, check_expansion, naming_errors, reading_as

BYTES_PER_RATING = 4  # the least that one takes in a text file
BUFFER = 2**16  # bytes; without one, a sample would read the whole of each column


class Parquet:
    """The parts of one source. A column that a part lacks is empty there."""

    def __init__(self, parts: list[Part], schema: Schema) -> None:
        named = [name for name in (schema.columns or {}).values() if isinstance(name, str)]
        self.nested = {name for name in named if "." in name}  # such as "properties.sku"
        self.parts: list[tuple[Part, Any]] = []  # those with rows, each with its metadata
        names: list[str] = []
        indexes: list[list[str]] = []
        for part in parts:
            with _open(part) as file:
                if file.metadata.num_rows:
                    self.parts.append((part, file.metadata))
                    names += self._unnest(file.schema_arrow.empty_table()).column_names
                    names += [*_find_indexes(file), *part.keys]
                    indexes.append(list(_find_indexes(file)))
        if not self.parts:
            raise NoRows("it holds no ratings.")
        self.names = list(dict.fromkeys(names))
        self.indexes = list(dict.fromkeys(name for levels in indexes for name in levels))
        size = sum(os.path.getsize(part.path) for part in parts)
        n_rows = sum(metadata.num_rows for _, metadata in self.parts)
        check_expansion(size, BYTES_PER_RATING * n_rows, schema)

    def read_head(self) -> pd.DataFrame:
        """Return the first rows, and then the first values of each column that they leave empty."""
        tables: list[Any] = []
        for part, metadata in self.parts:
            if sum(map(len, tables)) >= SAMPLE_ROWS:
                break
            with _open(part, metadata) as file:
                batch = next(file.iter_batches(SAMPLE_ROWS, use_threads=False))
                tables.append(_complete(self._unnest(pa.Table.from_batches([batch])), file, part))
        filled = {name for table in tables for name in _find_filled(table)}
        for name in self.names:
            if name not in filled:
                tables += self._read_first_values(name)
        return self._join(list(map(_with_bad_text_as_bytes, tables)), self.names)

    def _read_first_values(self, name: str) -> list[Any]:
        """Return a table of one column, in a list; or nothing, if no part fills that column."""
        for part, metadata in self.parts:
            with _open(part, metadata) as file:
                if part.keys.get(name) is not None:
                    return [pa.table({name: [part.keys[name]]})]
                for batch in file.iter_batches(columns=[name]):
                    table = self._unnest(pa.Table.from_batches([batch]))
                    if name in _find_filled(table):
                        return [table.select([name]).drop_null()[:SAMPLE_ROWS]]
        return []

    def read(self, names: Collection[str]) -> pd.DataFrame:
        """Return all rows of these columns, with the index that pandas has saved."""
        wanted = [name for name in self.names if name in names or name in self.indexes]
        tables = []
        for part, metadata in self.parts:
            with _open(part, metadata) as file:
                table = self._unnest(file.read(wanted))  # it passes over names that it lacks
                if bad := [name for name in table.column_names if _has_bad_text(table[name])]:
                    raise BadFile(
                        f"the column {shown(bad[0])} has text that is not UTF-8. Write the file "
                        "again, with that text decoded."
                    )
                tables.append(_complete(table, file, part))
        return self._join(tables, wanted)

    def _unnest(self, table: Any) -> Any:
        """Add the named fields of structs as columns. pandas would round their long integers."""
        flat = table
        while self.nested and any(pa.types.is_struct(field.type) for field in flat.schema):
            flat = flat.flatten()
        for name in sorted(self.nested & set(flat.column_names) - set(table.column_names)):
            table = table.append_column(name, flat[name])
        return table

    def _join(self, tables: list[Any], names: list[str]) -> pd.DataFrame:
        """Where the parts' types differ, pandas keeps each value: "007" after 7, or 4.5 after 4."""
        frames = []
        for _, alike in groupby(tables, lambda table: table.schema):
            table = pa.concat_tables(list(alike))
            filled = [name for name in _find_filled(table) if name in names]
            rows = pd.RangeIndex(len(table))
            frames.append(as_frame(table.select(filled)) if filled else pd.DataFrame(index=rows))
        if len(frames) > 1:
            frames = list(map(_prepare_to_join, frames))
        frame = pd.concat(frames, ignore_index=True).reindex(columns=names)
        if not self.indexes:
            return frame
        labels = [None if name.startswith("__index_level_") else name for name in self.indexes]
        return frame.set_index(self.indexes).rename_axis(labels)


@contextmanager
def _open(part: Part, metadata: Any = None) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    options = {"metadata": metadata, "buffer_size": BUFFER, "pre_buffer": False}
    with (
        naming_errors(part.name),
        reading_as("Parquet"),
        pa.OSFile(part.path) as stream,
        ParquetFile(stream, **options) as file,
    ):
        yield file


def _find_indexes(file: Any) -> dict[str, range | None]:
    """Return the levels of pandas' index. One that is a named range is not stored as a column."""
    indexes: dict[str, range | None] = {}
    for level in (file.schema_arrow.pandas_metadata or {}).get("index_columns", []):
        if isinstance(level, str):
            if level in file.schema_arrow.names:
                indexes[level] = None
        elif level["name"] is not None and level["name"] not in file.schema_arrow.names:
            numbers = range(level["start"], level["stop"], level["step"])
            if len(numbers) == file.metadata.num_rows:
                indexes[str(level["name"])] = numbers
    return indexes


def _find_filled(table: Any) -> list[str]:
    return [name for name in table.column_names if table[name].null_count < len(table)]


def _complete(table: Any, file: Any, part: Part) -> Any:
    """Add to a part's first rows the columns that it has without storing them."""
    table = table.replace_schema_metadata()
    for name, numbers in _find_indexes(file).items():
        if numbers is not None:
            table = table.append_column(name, pa.array(numbers[: len(table)], pa.int64()))
    for key, value in part.keys.items():
        if key not in file.schema_arrow.names:
            table = table.append_column(key, pa.repeat(pa.scalar(value, pa.string()), len(table)))
    return table


def _prepare_to_join(frame: pd.DataFrame) -> pd.DataFrame:
    for name, cells in frame.items():
        if cells.dtype.kind == "M":  # pandas 2.1 cannot join dates of different units
            frame[name] = cells.dt.as_unit("us")
        elif cells.dtype.kind in "iu" and max(cells.max(), -cells.min()) > 2**53:
            frame[name] = cells.astype(object)  # or another part's floats would round them
    return frame


def _has_bad_text(column: Any) -> bool:
    try:
        column.validate(full=True)
    except pa.ArrowInvalid:
        return True
    return False


def _with_bad_text_as_bytes(table: Any) -> Any:
    """Such a column is refused only once it is used."""
    for place, column in enumerate(table.columns):
        if _has_bad_text(column):
            table = table.set_column(place, table.field(place).name, column.cast(pa.large_binary()))
    return table
