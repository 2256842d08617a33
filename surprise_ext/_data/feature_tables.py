"""From a catalogue as it is to a table of features, with ids as its index and typed columns.

The kinds are decided once, and kept in `attrs`, so that an update or a refit reads alike.
"""

from __future__ import annotations

import ast
import json
import re
from contextlib import suppress
from typing import Any

import numpy as np

from .._core import checks
from .._core.checks import shown
from .._core.files import ANY_MODE
from .._core.lazy import pd
from .feature_kinds import CATEGORIES, LABELS, TENTHS, VECTOR, decide_kinds, read_numbers
from .id_columns import find_id_column, header_of, is_index, propose_id_columns
from .ids import Ids, id_as_text, index_of, objects

FEW_FOUND = 0.5  # of the trainset's ids; with fewer, the ids probably do not match

_NOTHING = {"", "na", "n/a", "null", "nan", "none", "\\n"}


class MistypedIdsError(ValueError, KeyError):
    __str__ = ValueError.__str__


def feature_table(frame: pd.DataFrame, ids: Ids, earlier: pd.DataFrame | None) -> pd.DataFrame:
    """Return the frame as a new table. With an earlier table, it renews and extends that one."""
    split = frame.attrs.get("split")
    if earlier is not None and not split:
        split = earlier.attrs.get("split")
    given = stated_kinds(frame if earlier is None else earlier)
    table = _index_by_ids(frame, ids, earlier)
    if wanted := frame.attrs.get("columns"):
        table = table.loc[:, table.columns.isin(wanted)]
    if frame.attrs.get("is_file"):
        table = table[table.index.notna()].rename(lambda one: id_as_text(one).strip())
    if table.empty or table.index.hasnans or not table.columns.is_unique:
        raise ValueError(
            f"features has the columns {shown(list(frame.columns))} and {len(frame):,} rows. Give "
            f"one {ids.kind} id and at least one feature in each row, and each column its own name."
        )
    index = index_of(_typed_ids(table.index, ids)).rename(ids.kind)
    columns = {name: _cleaned(cells, split) for name, cells in table.items()}
    table = pd.DataFrame(columns).set_axis(index)
    table = _pair_properties(table, given)
    if earlier is None:
        _check_found(table, ids)
    else:
        table = _joined(earlier, table)
    kinds = decide_kinds(table, {name: given[name] for name in table if name in given})
    for name, kind in kinds.items():
        if kind in (TENTHS, VECTOR) and table[name].dtype != float:
            table[name] = _as_numbers(table[name])
    mode = mode_of_table(frame) & mode_of_table(earlier)
    table.attrs = {"kinds": kinds, "split": split, "mode": mode}
    return table


def mode_of_table(table: Any) -> int:
    """Return the permissions of the files that a table of features was read from, if any."""
    return getattr(table, "attrs", {}).get("mode", ANY_MODE)


def stated_kinds(frame: pd.DataFrame) -> dict[Any, str]:
    """Return the kinds that a frame brings along: those of `attrs`, and pandas' categories."""
    typed = (name for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.CategoricalDtype))
    return frame.attrs.get("kinds", {}) | dict.fromkeys(typed, CATEGORIES)


def describe_features(table: pd.DataFrame) -> str:
    """Return one line that says how each column is taken."""
    kinds = table.attrs["kinds"]
    if VECTOR in kinds.values():
        return f"Features: {len(kinds):,} column(s) as a vector."
    words = [f"{name} as {kind.replace(LABELS, CATEGORIES)}" for name, kind in kinds.items()]
    return f"Features: {', '.join(words)}."


def _index_by_ids(frame: pd.DataFrame, ids: Ids, earlier: pd.DataFrame | None) -> pd.DataFrame:
    """Return the frame with its ids as the index. They may be there already."""
    if frame.index.nlevels > 1 or frame.columns.empty:
        raise ValueError(f"features must have one {ids.kind} id and some features in each row.")
    if "kinds" in frame.attrs and frame.index.name == ids.kind:  # a result of `feature_table`
        return frame
    index = frame.index
    counts_rows = isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
    has_own_index = index.name is not None or not counts_rows
    whole = frame
    if has_own_index:
        name = "" if frame.index.name is None else frame.index.name
        whole = pd.concat([frame.index.to_frame(name=name), frame], axis=1)
    if earlier is None:
        place = _find_ids(whole, ids, is_index_first=has_own_index)
    else:
        place = _find_new_ids(whole, ids, earlier)
    if has_own_index and place == 0:
        return frame
    has_row_labels = is_index(header_of(whole)[0])
    features = [other for other in range(int(has_row_labels), whole.shape[1]) if other != place]
    return whole.iloc[:, features].set_axis(index_of(whole.iloc[:, place].tolist()))


def _find_ids(frame: pd.DataFrame, ids: Ids, is_index_first: bool) -> int:
    """Return the place of the ids in a whole catalogue."""
    place = find_id_column(frame, ids)
    named = propose_id_columns(header_of(frame), ids.kind)
    if place is None:
        place = named[0] if named else 0  # `_check_found` then shows its values
    name = frame.columns[place]
    if place in named or (is_index_first and place == 0):
        return place
    if isinstance(name, str) and ids.knows(name):
        raise ValueError(f"The header of features is the row of {ids.shown(name)}. Add a header.")
    n_known = sum(map(ids.knows, map(id_as_text, frame.iloc[:, place].tolist())))
    if not frame.attrs.get("is_file") and n_known < FEW_FOUND * len(ids):
        raise ValueError(
            f"The columns of features, {shown(list(frame.columns))}, do not show which one is the "
            f"{ids.kind} id. Give features.set_index(the id's column)."
        )
    return place


def _find_new_ids(frame: pd.DataFrame, ids: Ids, earlier: pd.DataFrame) -> int:
    """Return the place of the ids in an update. All may be new, but they are no earlier feature."""
    header = header_of(frame)
    places = [place for place, name in enumerate(frame.columns) if name not in earlier.columns]
    named = [place for place in propose_id_columns(header, ids.kind) if place in places]
    places = named or places or [0]
    if len(places) > 1 and is_index(header[places[0]]):
        places = places[1:]
    found = find_id_column(frame.iloc[:, places], ids)
    return places[found or 0]


def _pair_properties(table: pd.DataFrame, given: dict[Any, str]) -> pd.DataFrame:
    """Join the columns of a table such as id,property,value, whose values mean nothing alone."""
    for key, value in zip(table.columns, table.columns[1:], strict=False):
        name = f"{key}={value}"
        is_value = re.search(r"(?i:(^|[\W_])value)$|[a-z]Value$", str(value)) is not None
        if name in given or (is_value and value not in given and not table.index.is_unique):
            pairs = [
                None if pd.isna(cell) is True else [f"{id_as_text(label)}={id_as_text(cell)}"]
                for label, cell in zip(table[key], table[value], strict=True)
            ]
            table = table.drop(columns=[key, value])
            table[name] = objects(pairs)
            return table
    return table


def _typed_ids(index: pd.Index, ids: Ids) -> list[Any]:
    """Return the ids with the trainset's type. A file has only text, so that is converted."""
    given = index.tolist()
    if all(isinstance(one, str) for one in given):
        return ids.typed(given)
    hint = next(filter(None, map(ids.type_hint, dict.fromkeys(given))), "")
    if hint or (ids.types == {str} and index.dtype.kind in "iuf"):
        raise MistypedIdsError(
            f"features has ids such as {ids.shown(given[0])}, and the trainset such as "
            f"{ids.shown(ids.raw[0])}. {hint or 'Convert them to text, as astype(str) does.'}"
        )
    return list(map(ids.match, given))


def _check_found(table: pd.DataFrame, ids: Ids) -> None:
    n_found = np.count_nonzero(ids.find(table.index.unique().tolist()) >= 0)
    message = (
        f"Only {n_found:,} of the trainset's {len(ids):,} {ids.kind}s are in features. Its ids are "
        f"such as {ids.shown(next(iter(table.index)))}, and the trainset's such as "
        f"{ids.shown(ids.raw[0])}."
    )
    if not n_found:
        raise ValueError(f"{message} Give the same ids, in a column that is named {ids.kind}.")
    if n_found < FEW_FOUND * len(ids):
        checks.warn(message)


def _cleaned(cells: pd.Series, split: str | None) -> pd.Series:
    """Return the cells without the words for nothing, and split into lists at a mark."""

    def clean(cell: Any) -> Any:
        if isinstance(cell, list | tuple | set | frozenset):
            return [value for value in map(clean, cell) if value is not None]
        if not isinstance(cell, str):
            return cell
        if (written := _read_list(cell)) is not None:
            return clean(written)
        if split and split in cell:
            return clean(cell.split(split))
        return None if cell.strip().casefold() in _NOTHING else cell.strip()

    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
        return cells.reset_index(drop=True).copy()
    values = pd.Series(list(map(clean, cells.tolist())), dtype=object)
    return values.where(values.notna(), None)


def _read_list(text: str) -> list[Any] | None:
    """Return the list that a cell spells, as JSON, Python or NumPy writes one; else None."""
    if not (text.startswith("[") and text.endswith("]")):
        return None
    if "," not in text:  # NumPy writes none
        text = "[" + ",".join(re.findall(r"'[^']*'|\"[^\"]*\"|\S+", text[1:-1])) + "]"
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            values = parse(text)
            if all(isinstance(value, str | int | float) for value in values):
                are_floats = any(isinstance(value, float) for value in values)
                return list(map(float, values)) if are_floats else list(values)
    return None


def _joined(earlier: pd.DataFrame, later: pd.DataFrame) -> pd.DataFrame:
    """Return both tables as one. An id that stands in the later one has only its features there."""
    if set(later.columns) - set(earlier.columns):
        raise ValueError(
            f"The new features have the columns {shown(list(later.columns))}, and the model's "
            f"{shown(list(earlier.columns))}. Give the same ones."
        )
    parts = earlier[~earlier.index.isin(later.index)], later.reindex(columns=earlier.columns)
    return pd.concat([part.astype(object) for part in parts])


def _as_numbers(cells: pd.Series) -> np.ndarray:
    if cells.dtype == object and any(map(pd.api.types.is_list_like, cells.tolist())):
        return cells.to_numpy()
    if (numbers := read_numbers(cells)) is None:
        raise ValueError(f"The feature {shown(cells.name)} must hold numbers, as it did before.")
    return numbers.to_numpy()
