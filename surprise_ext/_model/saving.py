"""How a model's state is saved. docs/architecture.md lists its fields.

A saved model names its public class. The rest is arrays, built-in values and the user's own
objects, so that private modules are free to move.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _migrations
from .._core import saved
from .._core.lazy import is_frame, pd
from .._data.columns import as_frame
from .._data.feature_tables import stated_kinds
from .._data.ids import index_of

TABLE = "surprise-ext table"  # the first entry of a saved DataFrame


def prepare_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state as it is saved."""
    return {
        **_with_features(state, plain_table, {}),
        "_format_version": _migrations.FORMAT_VERSION,
    }


def _with_features(state: Any, convert: Callable[[Any], Any], done: dict[int, Any]) -> Any:
    """Return nested dicts with each entry "features" converted. A dict without any is kept.

    A pickled DataFrame may not open with another pandas, so it is saved as arrays.
    """
    if type(state) is not dict or id(state) in done:
        return done.get(id(state), state)
    done[id(state)], changed = state, {}
    for key, value in state.items():
        if type(key) is str and key == "features":
            new = done.setdefault(id(value), convert(value))
        elif type(value) is dict:
            new = _with_features(value, convert, done)
        else:
            continue
        if new is not value:
            changed[key] = new
    done[id(state)] = state | changed if changed else state
    return done[id(state)]


def plain_table(table: Any) -> Any:
    """Return a table of pandas, Arrow or Polars as a tuple of labels and arrays."""
    table = as_frame(table)
    if not is_frame(table):
        return table

    def as_array(column: Any) -> np.ndarray:
        if isinstance(column.dtype, np.dtype):
            return column.to_numpy()
        if column.dtype.kind == "f":
            return column.to_numpy(float, na_value=np.nan)
        return column.astype(object).to_numpy(na_value=None)

    index, columns = table.index, [as_array(column) for _, column in table.items()]
    counts_rows = isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
    rows = len(index) if counts_rows else index.tolist()
    attrs = {key: table.attrs[key] for key in ("is_file", "columns", "split") if key in table.attrs}
    attrs["kinds"] = stated_kinds(table)
    if index.nlevels > 1:
        attrs["levels"] = list(index.names)
    return TABLE, rows, index.name, list(table.columns), columns, attrs


def is_plain_table(value: Any) -> bool:
    return type(value) is tuple and len(value) > 0 and type(value[0]) is str and value[0] == TABLE


def table_of(plain: Any) -> Any:
    """Return the DataFrame of such a tuple."""
    if not is_plain_table(plain):
        return plain
    _, index, name, labels, columns, attrs = _migrations.upgraded_table(plain)
    attrs = dict(attrs)
    rows: pd.Index
    if "levels" in attrs:
        rows = pd.MultiIndex.from_tuples(index, names=attrs.pop("levels"))
    else:
        rows = (pd.RangeIndex(index) if isinstance(index, int) else index_of(index)).rename(name)
    for column in columns:
        saved.check_shape("a column of a table", column, (len(rows),), "biufcMmOUS")
    table = pd.DataFrame(
        {place: pd.Series(column, dtype=column.dtype) for place, column in enumerate(columns)},
        pd.RangeIndex(len(rows)),
    )
    table = table.set_axis(labels, axis=1).set_axis(rows)
    table.attrs = attrs
    return table


def restore_state(state: dict[str, Any], cls: type) -> dict[str, Any]:
    """Return the saved state of a model of this class, in the current format."""
    return _migrations.upgraded(dict(_with_features(state, table_of, {})), cls)
