"""From a catalogue as it is to a table of features, with ids as its index and typed columns.

The kinds are decided once, and kept in `attrs`, so that an update or a refit reads alike.
"""

from __future__ import annotations

import re
import unicodedata
from typing import Any

import numpy as np

from .._core import checks
from .._core.checks import shown
from .._core.lazy import pd
from .ids import Ids, id_as_text, index_of
from .names import (
    columns_named,
    id_names,
    names_an_amount,
    names_an_id,
    names_row_numbers,
)

CATEGORIES, WORDS, TENTHS, VECTOR = "categories", "words", "tenths", "a vector"
FEW_FOUND = 0.5  # of the trainset's ids; with fewer, the ids probably do not match
FEW_VALUES = 10  # with no more, each number is a category of its own
MOSTLY_NUMBERS = 0.9  # of a column; the rest, such as "on request", count as empty
MOSTLY_FLOATS = 0.8  # of the columns of a vector; some may happen to hold whole numbers

_UNSPACED = "\u3040-\u30ff\u4e00-\u9fff"  # in Chinese and Japanese, a character counts as a word
_WORD, _SEVERAL = re.compile(rf"[^\W_{_UNSPACED}]+|[{_UNSPACED}]"), re.compile(rf"[\s{_UNSPACED}]")
_NOTHING = {"", "na", "n/a", "null", "nan", "none", "\\n"}


class MistypedIdsError(ValueError, KeyError):
    __str__ = ValueError.__str__


def feature_table(frame: pd.DataFrame, ids: Ids, earlier: pd.DataFrame | None) -> pd.DataFrame:
    """Return the frame as a new table. With an earlier table, it renews and extends that one."""
    split = frame.attrs.get("split") or (None if earlier is None else earlier.attrs.get("split"))
    given = stated_kinds(frame if earlier is None else earlier)
    table = _indexed(frame, ids, () if earlier is None else earlier.columns)
    table = table.loc[:, table.columns.isin(frame.attrs.get("columns") or table.columns)]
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
    if earlier is None:
        _check_found(table, ids)
    else:
        table = _joined(earlier, table)
    kinds = _kinds(table, {name: given[name] for name in table if name in given})
    for name in (name for name in kinds if kinds[name] in (TENTHS, VECTOR)):
        table[name] = _as_numbers(table[name])
    table.attrs = {"kinds": kinds, "split": split}
    return table


def stated_kinds(frame: pd.DataFrame) -> dict[Any, str]:
    """Return the kinds that a frame brings along: those of `attrs`, and pandas' categories."""
    typed = (name for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.CategoricalDtype))
    return frame.attrs.get("kinds", {}) | dict.fromkeys(typed, CATEGORIES)


def described(table: pd.DataFrame) -> str:
    """Return one line that says how each column is taken."""
    kinds = table.attrs["kinds"]
    if VECTOR in kinds.values():
        return f"Features: {len(kinds):,} column(s) as a vector."
    return f"Features: {', '.join(f'{name} as {kind}' for name, kind in kinds.items())}."


def words_in(text: Any) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", str(text)).casefold())


def id_candidates(header: list[str], kind: str) -> list[int]:
    """Return the columns that may hold the ids, the likeliest first."""
    named = [
        at for tier in id_names(kind) for at in columns_named(header, {kind: (tier,)}).get(kind, [])
    ]
    # "artist" or "album" may be an item's id, or one of its features.
    named.sort(
        key=lambda at: not (header[at].casefold() in (kind, "sku") or names_an_id(header[at]))
    )
    is_numbered = names_row_numbers(header[0]) and 0 not in named
    first = ([] if named else [1, 0]) if is_numbered else [0]
    return [at for at in dict.fromkeys(named + first) if at < len(header)]


def _indexed(frame: pd.DataFrame, ids: Ids, features: Any) -> pd.DataFrame:
    """Return the frame with its ids as the index. `features` are columns that cannot hold them."""
    index, header = frame.index, [str(name) for name in frame.columns]
    if index.nlevels > 1 or not header:
        raise ValueError(f"features must have one {ids.kind} id and some features in each row.")
    if index.name is not None or index.dtype.kind not in "iu":
        return frame
    places = [at for at in id_candidates(header, ids.kind) if frame.columns[at] not in features]
    place = max(places, key=lambda at: _n_known(frame.iloc[:, at], ids), default=0)
    column = frame.iloc[:, place]
    if not columns_named(header, {ids.kind: id_names(ids.kind)}):
        if isinstance(column.name, str) and column.name in ids.by_text:
            raise ValueError(f"The header of features is the row of {column.name!r}. Add a header.")
        if not frame.attrs.get("is_file") and _index_holds_ids(frame, column, ids):
            return frame
    has_row_numbers = place > 0 and names_row_numbers(header[0])
    table = frame.set_index(frame.columns[place])
    return table.iloc[:, 1:] if has_row_numbers else table


def _index_holds_ids(frame: pd.DataFrame, first: pd.Series, ids: Ids) -> bool:
    """Decide between an index of numbers and the first column, where neither has a name for ids."""
    n_known = _n_known(first, ids) if first.is_unique else 0
    if not isinstance(frame.index, pd.RangeIndex):
        return _n_known(frame.index, ids) >= n_known
    if n_known < FEW_FOUND * len(ids):
        raise ValueError(
            f"The columns of features, {shown(list(frame.columns))}, do not show which one is the "
            f"{ids.kind} id, and its index only counts the rows. Give features.set_index(the id's "
            "column)."
        )
    return False


def _n_known(cells: Any, ids: Ids) -> int:
    return len({id_as_text(cell) for cell in cells.tolist()} & ids.by_text.keys())


def _typed_ids(index: pd.Index, ids: Ids) -> list[Any]:
    """Return the ids with the trainset's type. A file has only text, so that is converted."""
    given = index.tolist()
    if all(isinstance(one, str) for one in given):
        return ids.typed(given)
    hint = next(filter(None, map(ids.type_hint, dict.fromkeys(given))), "")
    if hint or (ids.types == {str} and index.dtype.kind in "iuf"):
        raise MistypedIdsError(
            f"features has ids such as {shown(given[0])}, and the trainset such as "
            f"{shown(ids.raw[0])}. {hint or 'Convert them to text, as astype(str) does.'}"
        )
    return given


def _check_found(table: pd.DataFrame, ids: Ids) -> None:
    n_found = np.count_nonzero(ids.find(table.index.unique().tolist()) >= 0)
    message = (
        f"Only {n_found:,} of the trainset's {len(ids):,} {ids.kind}s are in features. Its ids are "
        f"such as {shown(next(iter(table.index)))}, and the trainset's such as {shown(ids.raw[0])}."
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
        if split and split in cell:
            return clean(cell.split(split))
        return None if cell.strip().casefold() in _NOTHING else cell.strip()

    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
        return cells.reset_index(drop=True).copy()
    values = pd.Series(list(map(clean, cells.tolist())), dtype=object)
    return values.where(values.notna(), None)


def _joined(earlier: pd.DataFrame, later: pd.DataFrame) -> pd.DataFrame:
    """Return both tables as one. An id that stands in the later one has only its features there."""
    if set(later.columns) - set(earlier.columns):
        raise ValueError(
            f"The new features have the columns {shown(list(later.columns))}, and the model's "
            f"{shown(list(earlier.columns))}. Give the same ones."
        )
    parts = earlier[~earlier.index.isin(later.index)], later.reindex(columns=earlier.columns)
    return pd.concat([part.astype(object) for part in parts])


def _kinds(table: pd.DataFrame, given: dict[Any, str]) -> dict[Any, str]:
    """Return how each column is taken. A vector has all of them."""
    filled = {name: cells.dropna() for name, cells in table.items() if name not in given}
    filled = {name: cells for name, cells in filled.items() if len(cells)}
    numbers = {name: _numbers(cells) for name, cells in filled.items()}
    plain = [
        name for name in filled if numbers[name] is not None and not names_an_amount(str(name))
    ]
    floats = [name for name in plain if _are_floats(filled[name])]
    if (
        not given
        and len(plain) == len(filled)
        and len(floats) >= max(2, MOSTLY_FLOATS * len(plain))
    ):
        return dict.fromkeys(table.columns, VECTOR)
    kinds = given | {name: _kind(cells, numbers[name]) for name, cells in filled.items()}
    if VECTOR not in kinds.values():
        return {name: kinds.get(name, CATEGORIES) for name in table}
    if others := [name for name in kinds if kinds[name] != VECTOR and name not in floats]:
        raise ValueError(f"features has vectors beside {shown(others[0])}. Give one or the other.")
    return dict.fromkeys(table.columns, VECTOR)


def _kind(cells: pd.Series, numbers: pd.Series | None) -> str:
    """Return the kind of one column, from the cells that are not empty."""
    if any(lists := [pd.api.types.is_list_like(cell) for cell in cells.tolist()]):
        first = next(iter(cells.iloc[lists.index(True)]), None)
        return VECTOR if isinstance(first, float | np.floating) else CATEGORIES
    pairs = set(zip(cells.index.tolist(), cells.tolist(), strict=True))
    n_values, name = len({cell for _, cell in pairs}), str(cells.name)
    are_distinct = 2 * n_values > len(pairs)
    if numbers is None:
        n_several = sum(isinstance(cell, str) and bool(_SEVERAL.search(cell)) for _, cell in pairs)
        return WORDS if are_distinct and 2 * n_several > len(pairs) else CATEGORIES
    if names_an_amount(name):
        return TENTHS
    # Whole numbers may be codes, such as those of brands or tags.
    is_amount = (numbers % 1 > 0).any() or (are_distinct and cells.index.is_unique)
    return TENTHS if is_amount and n_values > FEW_VALUES and not names_an_id(name) else CATEGORIES


def _are_floats(cells: pd.Series) -> bool:
    """Return whether these numbers are stored, or written, as floats."""
    texts = (str(cell) for cell in cells.tolist())
    return cells.dtype.kind == "f" or any(re.search("[.,eE]", text) for text in texts)


def _numbers(cells: pd.Series) -> pd.Series | None:
    """Return the cells as floats, or None if too many are no numbers. £1,250.00 is one."""
    if cells.dtype.kind in "iuf":
        return cells.astype(float)
    is_text = np.array([not isinstance(cell, float) for cell in cells.tolist()], bool)
    texts = cells[is_text].map(str).astype(object).str.normalize("NFKC")
    has_commas = texts.str.contains(r",(?:\d{1,2}|\d{4,})(?!\d)").any()
    texts = texts.str.replace(rf"[$€£¥\s{'.' if has_commas else ','}]", "", regex=True)
    numbers = cells.where(~is_text).to_numpy(float, copy=True)
    numbers[is_text] = pd.to_numeric(texts.str.replace(",", "."), errors="coerce")
    is_numeric = np.count_nonzero(~np.isnan(numbers)) >= MOSTLY_NUMBERS * cells.count()
    return pd.Series(numbers) if is_numeric else None


def _as_numbers(cells: pd.Series) -> np.ndarray:
    if cells.dtype == object and any(map(pd.api.types.is_list_like, cells.tolist())):
        return cells.to_numpy()
    if (numbers := _numbers(cells)) is None:
        raise ValueError(f"The feature {shown(cells.name)} must hold numbers, as it did before.")
    return numbers.to_numpy()
