"""The files beside the ratings: features, titles, groups and lists of ids."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._core.checks import printable, shown
from .._core.lazy import pd
from .._core.parallel import write_note
from .._data.columns import as_frame
from .._data.feature_tables import described, feature_table, id_candidates
from .._data.ids import Ids
from .._data.names import PAIRS, columns_named, names_for
from .._data.schema import Schema
from ._sample import Sample, is_number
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
        if kind == "titles" and sample.header:
            places = _id_and_title(sample, found)
        is_plain = width == 2 or (kind == "titles" and width > 2)
        if len(set(places.values())) < 2 or not (len(found) == 2 or is_plain):
            raise BadFile(f"give it two columns, or name two of them {' and '.join(roles)}.")
        return replace(schema, places=places, least=1)

    with suppress(NoRows), table_of(path, Schema(kind, encoding=encoding), two_columns) as table:
        return [pair for pair in zip(*map(table.cells, roles), strict=True) if any(pair)]
    return []


def _id_and_title(sample: Sample, found: dict[str, list[int]]) -> dict[str, int]:
    """Return their columns. Without a known name, the title is the column with the most words."""
    item = id_candidates(sample.header, "item")[0]
    others = [at for at in found.get("title", range(len(sample.header))) if at != item]
    title = max(others, key=lambda at: len(" ".join(sample.column(at)).split()), default=item)
    return {"item": item, "title": title}


def features_table(
    source: Any, ids: Ids, earlier: pd.DataFrame | None = None, verbose: bool = False
) -> pd.DataFrame:
    """Return the table of a frame or a file of features. It may extend an earlier table."""
    frame = (
        load_features(os.fspath(source))
        if isinstance(source, str | os.PathLike)
        else as_frame(source)
    )
    frame = frame.to_frame() if isinstance(frame, pd.Series) else frame
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(
            f"features is a {type(frame).__name__}. Give a DataFrame with a row for each "
            f"{ids.kind}, or the path of a file."
        )
    table = feature_table(frame, ids, earlier)
    if verbose and table.attrs != frame.attrs:
        write_note(printable(described(table)))
    return table


def load_features(
    path: str, columns: list[str] | None = None, split: str | None = None, encoding: str = "utf-8"
) -> pd.DataFrame:
    """Return a file's cells as a frame for `features_table`, which finds the ids among them.

    `columns` are the features to keep, and `split` is a mark between the values of a cell.
    """

    def wanted_columns(sample: Sample, schema: Schema) -> Schema:
        header = sample.header
        if len(header) < 2 or _is_a_row(sample):
            raise BadFile("it must have a header, a column of ids, and features beside them.")
        if missing := [name for name in columns or () if name not in header]:
            raise BadFile(f"it has no column {shown(missing[0])}. Its header is {shown(header)}.")
        ids = {*id_candidates(header, "item"), *id_candidates(header, "user")}
        kept = [at for at, name in enumerate(header) if at in ids or name in (columns or header)]
        return replace(schema, places={f"{at}": at for at in kept}, least=1)

    with table_of(path, Schema("features", encoding=encoding), wanted_columns) as table:
        places = table.schema.places
        frame = pd.DataFrame({role: table.cells(role) for role in places}, dtype=object)
    frame.columns = [table.schema.header[at] for at in places.values()]
    frame.attrs = {"is_file": True, "columns": columns, "split": split}
    return frame


def _is_a_row(sample: Sample) -> bool:
    """Return whether the header holds a decimal, or a word that recurs below it."""
    return not columns_named(sample.header, PAIRS) and any(
        not field.isdecimal() and (is_number(field) or field in sample.column(at))
        for at, field in enumerate(sample.header)
    )
