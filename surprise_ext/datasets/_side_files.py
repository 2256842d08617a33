"""The files beside the ratings: features, titles, groups and lists of ids."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._core.checks import shown
from .._core.lazy import pd
from .._data.features import indexed_features
from .._data.names import columns_named, names_for
from .._data.schema import Schema
from ._sample import Sample, are_numbers, to_float
from ._source import BadFile, NoRows
from ._table import table_of
from ._text import STAND_IN


def load_ids(path: str, encoding: str) -> list[str]:
    """Return an id from each line. It may be quoted, as a spreadsheet saves it."""

    def first_column(sample: Sample, schema: Schema) -> Schema:
        return replace(schema, places={"item": 0}, least=1)

    schema = Schema("ids", sep=STAND_IN, encoding=encoding)
    with suppress(NoRows), table_of(path, schema, first_column) as table:
        return [text for text in table.cells("item") if text]
    return []


def load_pairs(path: str, kind: str, encoding: str) -> list[tuple[Any, Any]]:
    """Return the two columns of "titles", "groups" or "pairs". An empty cell is None."""
    roles = names_for(kind)

    def two_columns(sample: Sample, schema: Schema) -> Schema:
        found = columns_named(sample.header, roles)
        places = {role: found.get(role, [place])[0] for place, role in enumerate(roles)}
        width = max(len(sample.header), sample.usual_length)
        is_plain = width == 2 or (kind == "titles" and width > 2 and not sample.header)
        if len(set(places.values())) < 2 or not (len(found) == 2 or is_plain):
            raise BadFile(f"give it two columns, or name two of them {' and '.join(roles)}.")
        return replace(schema, places=places, least=1)

    with suppress(NoRows), table_of(path, Schema(kind, encoding=encoding), two_columns) as table:
        return [pair for pair in zip(*map(table.cells, roles), strict=True) if any(pair)]
    return []


def features_table(source: Any, kind: str) -> pd.DataFrame:
    """Return a copy of a frame, or a file's table, with the ids of this kind as its index."""
    if isinstance(source, str | os.PathLike):
        return load_features(os.fspath(source))
    return indexed_features(source, kind)


def load_features(
    path: str, columns: list[str] | None = None, split: str | None = None, encoding: str = "utf-8"
) -> pd.DataFrame:
    """Return a file's table, with its ids as the index. They are text.

    `columns` are the features to keep, and `split` is a mark between the values of a cell.
    """

    def all_columns(sample: Sample, schema: Schema) -> Schema:
        header = sample.header
        if len(header) < 2:
            raise BadFile("it must have a header, a column of ids, and features beside them.")
        if missing := [name for name in columns or () if name not in header[1:]]:
            raise BadFile(f"it has no column {shown(missing[0])}. Its header is {shown(header)}.")
        kept = [at for at, name in enumerate(header) if at and name in (columns or header)]
        return replace(schema, places={"item": 0} | {f"{at}": at for at in kept}, least=1)

    with table_of(path, Schema("features", encoding=encoding), all_columns) as table:
        places = list(table.schema.places.values())[1:]
        frame = pd.DataFrame({at: table.cells(f"{at}") for at in places}, dtype=object)
        ids = pd.Index(table.cells("item"), dtype=object, name="id")
    frame = frame.apply(_typed, sep=table.schema.separator, split=split)
    return frame.set_axis(ids).set_axis([table.schema.header[at] for at in places], axis=1)[
        ids.notna()
    ]


def _typed(cells: pd.Series, sep: str | None, split: str | None) -> pd.Series:
    """Text stays text, but for a column of numbers with decimals."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    if are_numbers(texts) and any("." in text or (sep == ";" and "," in text) for text in texts):
        return cells.map(to_float, na_action="ignore").astype(float)
    return cells.map(lambda cell: cell.split(split) if split and isinstance(cell, str) else cell)
