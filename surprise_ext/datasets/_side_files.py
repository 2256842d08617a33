"""The files beside the ratings: features, titles, groups and lists of ids."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from .._core import personal
from .._core.checks import printable, shown
from .._core.files import is_stream
from .._core.lazy import is_frame, pa, pc, pd
from .._core.parallel import write_note
from .._data.columns import as_frame
from .._data.feature_tables import describe_features, feature_table
from .._data.id_columns import (
    count_known,
    find_id_column,
    find_listed_column,
    header_of,
    list_places,
    propose_id_columns,
)
from .._data.ids import Ids, id_as_text, objects
from .._data.names import PAIRS, TITLES, columns_named
from .._data.schema import Schema
from .._data.titles import title_columns
from ._sample import Sample, is_number
from ._source import BadFile, NoRows
from ._table import UNCODED, table_of
from ._text import SPACES, STAND_IN

LONGEST_ID = 200  # characters; a column of longer texts is read only if it is wanted
USUAL_TITLE_SHARE = 0.8  # of a log's rows, which must have their item's usual title
FILLED_SHARE = 0.5  # of the fullest column that may hold titles; one with fewer is passed over


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Put the file's name before a question about its columns."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def load_list(path: str, ids: Ids, encoding: str) -> pd.DataFrame:
    """Return a list of ids with any columns beside it.

    An id may hold a comma or a space, so the lines are split only if more ids are found that way.
    """
    lines, _ = _load_rows(path, ids, Schema("pairs", sep=STAND_IN, encoding=encoding))
    if lines.shape[1] != 1:
        return lines
    # A spreadsheet pads its one column with empty ones.
    lines = lines.map(lambda line: line if ids.knows(line) else str(line).rstrip(",;"))
    lines = lines[lines.iloc[:, 0] != ""]
    is_one_line = len(lines) == 1 and header_of(lines) == ["1"]  # and no header
    if is_one_line and (listed := _ids_on_one_line(str(lines.iloc[0, 0]), ids)):
        return pd.DataFrame({1: listed}, dtype=object)
    if is_stream(path):  # a pipe cannot be read again
        return lines
    unknown = [str(line) for line in lines.iloc[:, 0] if not ids.knows(line)]
    if not any(re.search(r"[\s,;|:]", line) for line in [*header_of(lines), *unknown]):
        return lines
    n_whole = len(lines) - len(unknown)
    with suppress(BadFile):
        table, separator = _load_rows(path, ids, Schema("pairs", encoding=encoding))
        has_spaces_in_ids = n_whole or any(" " in text for text in ids.by_text)
        if separator == SPACES and has_spaces_in_ids:
            return lines
        if not n_whole or any(count_known(cells, ids) > n_whole for _, cells in table.items()):
            return table
    return lines


def _ids_on_one_line(line: str, ids: Ids) -> list[str]:
    """Return the fields of a line that lists several ids. Two numbers may be a user and an item."""
    if ids.knows(line):
        return []
    fields = re.split(r"[,;|\t]", line) if re.search(r"[,;|\t]", line) else line.split()
    fields = [field.strip(' "') for field in fields if field.strip(' "')]
    may_be_a_pair = len(fields) == 2 and all(map(is_number, fields))
    return fields if sum(map(ids.knows, fields)) > 1 and not may_be_a_pair else []


def load_titles(path: str, items: Ids, encoding: str) -> dict[str, str]:
    """Return the titles of the known items, by the text of their ids."""
    frame, _ = _load_rows(path, items, Schema("titles", encoding=encoding))
    with naming(path):
        item = _require(find_id_column(frame, items), frame, items)
        title = _find_title_column(frame, item)
    return {
        id_as_text(items.match(raw_id)): str(text)
        for raw_id, text in frame.iloc[:, [item, title]].dropna().to_numpy().tolist()
        if items.knows(raw_id)
    }


def title_reader(source: Any, schema: Schema) -> Callable[[], dict[Any, str]] | None:
    """Return a function that reads the titles of a log, if a spare column is named so."""
    spare = [place for place in title_columns(schema.header) if place not in schema.places.values()]
    if not spare or schema.layout != "long":
        return None
    if is_frame(source):
        names = [schema.header[place] for place in (schema.places["item"], *spare)]
        if not set(names) <= set(source.columns):
            return None
        return partial(_usual_titles, source[names])
    if not isinstance(source, str | os.PathLike) or is_stream(os.fspath(source)):
        return None
    return partial(_load_titles_of_log, os.fspath(source), schema, spare)


def _load_titles_of_log(path: str, schema: Schema, spare: list[int]) -> dict[Any, str]:
    wanted = [schema.places["item"], *spare]

    def these_columns(sample: Sample, found: Schema) -> Schema:
        places = {str(place): place for place in wanted}
        return replace(found, header=schema.header, skip=schema.skip, places=places, least=1)

    arguments = {
        name: getattr(schema, name) for name in ("sep", "encoding", "sheet", "max_expansion")
    }
    frame, _ = _load_cells(path, Schema("titles", **arguments), these_columns)
    raw_ids = frame[wanted[0]]
    texts = {raw_id: id_as_text(raw_id) for raw_id in raw_ids.dropna().unique()}
    items = raw_ids.map(texts)  # as a file's ids are read
    return _usual_titles(pd.concat([items, frame[spare]], axis=1))


def _usual_titles(frame: pd.DataFrame) -> dict[Any, str]:
    """Return each item's most frequent text, from the first column that describes the items.

    A column whose text changes from row to row is about something else, such as the customer.
    """
    for place in range(1, frame.shape[1]):
        pairs = frame.iloc[:, [0, place]].set_axis(["item", "title"], axis=1).dropna()
        counts = (
            pairs.astype(object)
            .value_counts(sort=False)
            .sort_values(ascending=False, kind="stable")
        )
        usual = counts[~counts.index.get_level_values("item").duplicated()]
        are_texts = all(isinstance(title, str) for _, title in usual.index)
        if len(usual) and are_texts and usual.sum() >= USUAL_TITLE_SHARE * len(pairs):
            return {item: title.strip() for item, title in usual.index}
    return {}


def load_groups(path: str, items: Ids, encoding: str) -> pd.Series:
    """Return the group of each known item."""
    frame, _ = _load_rows(path, items, Schema("groups", encoding=encoding))
    with naming(path):
        item = _require(find_listed_column(frame, items), frame, items)
        others = [place for place in list_places(frame) if place != item]
        named = [place for place in others if header_of(frame)[place].casefold() == "group"]
        if len(named or others) != 1:
            raise ValueError("Give it two columns, or name the column of groups 'group'.")
    known = frame[frame.iloc[:, item].map(items.knows).to_numpy(bool)]
    raw_ids = objects(map(items.match, known.iloc[:, item]))
    return pd.Series(known.iloc[:, (named or others)[0]].to_numpy(), raw_ids, object)


def _require(place: int | None, frame: pd.DataFrame, ids: Ids) -> int:
    if place is None:
        raise none_known(frame, ids)
    return place


def none_known(frame: pd.DataFrame, ids: Ids) -> ValueError:
    first = f"; its first row is {personal.shown(frame.iloc[0].tolist())}" if len(frame) else ""
    return ValueError(
        f"No column holds the id of a known {ids.kind}{first}. Give ids as the data has them, "
        f"such as {ids.shown(id_as_text(ids.raw[0]))}."
    )


def _find_title_column(frame: pd.DataFrame, item: int) -> int:
    """Return the filled column with the most words, among those that are named so if any are."""
    header = header_of(frame)
    texts = {
        place: [cell for cell in frame.iloc[:, place] if isinstance(cell, str)]
        for place in range(len(header))
        if place != item
    }
    n_words = {
        place: sum(bool(re.search(r"[^\W\d_]", word)) for word in " ".join(cells).split())
        for place, cells in texts.items()
    }
    worded = [place for place in texts if n_words[place]]
    if not worded:
        raise ValueError("No column beside the ids holds words. Give each item's id and title.")
    tiers = [columns_named(header, {"title": (tier,)}).get("title", []) for tier in TITLES["title"]]
    named = [place for tier in tiers for place in tier if place in worded]
    fullest = max(len(texts[place]) for place in named or worded)
    filled = [place for place in worded if len(texts[place]) >= FILLED_SHARE * fullest]
    for tier in tiers:
        if proposed := [place for place in tier if place in filled]:
            return max(proposed, key=n_words.__getitem__)
    return max(filled, key=n_words.__getitem__)


def _load_rows(path: str, ids: Ids, schema: Schema) -> tuple[pd.DataFrame, str]:
    """Return all columns, and the separator. Without a header, the columns' names are 1, 2, ..."""

    def every_column(sample: Sample, schema: Schema) -> Schema:
        if schema.separator and _is_row_of(sample.header, ids):
            schema = replace(schema, header=[], skip=0)
        width = max(len(sample.header), sample.usual_length, sample.padded)
        return replace(schema, places={str(place): place for place in range(width)}, least=1)

    try:
        frame, schema = _load_cells(path, schema, every_column)
    except NoRows:
        return pd.DataFrame(), ""
    frame = frame.dropna(how="all")
    header = schema.header
    first_row = frame.iloc[0].fillna("").tolist() if len(frame) else []
    if first_row and not header and not _is_row_of(first_row, ids):
        is_pandas_header = len(first_row) > 1 and not first_row[0]
        if is_pandas_header or columns_named(first_row, PAIRS | TITLES):
            header, frame = first_row, frame.iloc[1:]
    frame.columns = [*header, *range(len(header) + 1, frame.shape[1] + 1)]
    is_padding = frame.isna().all().to_numpy() & (len(frame) > 0)
    return frame.loc[:, ~is_padding], schema.separator


def _is_row_of(fields: list[str], ids: Ids) -> bool:
    """Return whether a first row holds an id, and is not the 0,1,... that pandas writes there."""
    labels = fields[1:] if fields[:1] == [""] else fields
    is_numbering = len(fields) > 1 and labels == list(map(str, range(len(labels))))
    return not is_numbering and any(map(ids.knows, fields))


def _load_cells(
    path: str, schema: Schema, decide: Callable[[Sample, Schema], Schema]
) -> tuple[pd.DataFrame, Schema]:
    """Return the columns that `decide` picks, under their places."""
    columns = {}
    with table_of(path, schema, decide) as table:
        for role, place in table.schema.places.items():
            if role in table.uncoded:
                columns[place] = _parse_floats(table.uncoded[role])
            else:
                cells = pd.Series(table.cells(role), dtype=object)
                columns[place] = cells.infer_objects() if role.startswith(UNCODED) else cells
    return pd.DataFrame(columns), table.schema


def _parse_floats(texts: Any) -> pd.Series:
    """Return an Arrow column of text as floats; or as it is, if it holds anything else."""
    texts = pc.if_else(pc.equal(texts, ""), None, texts)
    try:
        return pd.Series(texts.cast(pa.float64()).to_numpy())
    except pa.ArrowInvalid:
        return pd.Series(texts.to_pylist(), dtype=object)


def features_table(
    source: Any, ids: Ids, earlier: pd.DataFrame | None = None, verbose: bool = False
) -> pd.DataFrame:
    """Return the table of a frame or a file of features. It may extend an earlier table."""
    if isinstance(source, str | os.PathLike):
        frame = load_features(os.fspath(source))
    else:
        frame = as_frame(source)
    if isinstance(frame, pd.Series):
        frame = frame.to_frame()
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(
            f"features is a {type(frame).__name__}. Give a DataFrame with a row for each "
            f"{ids.kind}, or the path of a file."
        )
    table = feature_table(frame, ids, earlier)
    if verbose and table.attrs["kinds"] != frame.attrs.get("kinds"):
        write_note(printable(describe_features(table)))
    return table


def load_features(
    path: str, columns: list[str] | None = None, split: str | None = None, encoding: str = "utf-8"
) -> pd.DataFrame:
    """Return a file's cells as a frame for `features_table`, which finds the ids among them.

    `columns` are the features to keep, and `split` is a mark between the values of a cell.
    """

    def pick_columns(sample: Sample, schema: Schema) -> Schema:
        header = sample.header
        if len(header) < 2 or (schema.separator and _has_values_as_header(sample)):
            raise BadFile("it must have a header, a column of ids, and features beside them.")
        if missing := [name for name in columns or () if name not in header]:
            raise BadFile(f"it has no column {shown(missing[0])}. Its header is {shown(header)}.")
        likely_ids = {0, *propose_id_columns(header, "item"), *propose_id_columns(header, "user")}
        places = {}
        for place in range(len(header)):
            fields = sample.column(place)
            are_floats = place not in likely_ids and _has_fractions(fields)
            may_be_ids = not are_floats and all(len(field) <= LONGEST_ID for field in fields)
            if not columns or header[place] in columns or place in likely_ids or may_be_ids:
                places[f"{UNCODED} {place}" if are_floats else str(place)] = place
        return replace(schema, places=places, least=1)

    frame, schema = _load_cells(path, Schema("features", encoding=encoding), pick_columns)
    frame.columns = [schema.header[place] for place in schema.places.values()]
    frame.attrs = {"is_file": True, "columns": columns, "split": split, "mode": schema.mode}
    return frame


def _has_fractions(fields: list[str]) -> bool:
    """Return whether these are numbers, and not all whole. Then nothing is lost in a float."""
    try:
        numbers = list(map(float, fields))
    except ValueError:
        return False
    return any(number % 1 > 0 for number in numbers)


def _has_values_as_header(sample: Sample) -> bool:
    """Return whether the header holds a decimal, or a word that recurs below it."""
    return not columns_named(sample.header, PAIRS) and any(
        not field.isdecimal() and (is_number(field) or field in sample.column(place))
        for place, field in enumerate(sample.header)
    )
