"""The Series and frames that a formula reads, looked up once for each fit."""

from __future__ import annotations

import math
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np

from .._core import checks
from .._core.lazy import pd
from .._core.tuples import encode
from .._data.ids import Ids
from .._data.times import TimeColumn, Times, as_seconds

TABLES_KEPT = 32


class Memo:
    """Results by pandas object. `users["age"]` in a formula is a new object on every call."""

    def __init__(self) -> None:
        self._entries: deque[tuple[Any, Any, Any]] = deque(maxlen=TABLES_KEPT)

    def get(self, key: Any, table: Any, compute: Callable[[], Any]) -> Any:
        """Return the result for this key and for a table that equals this one."""
        entries = [(known, result) for other, known, result in tuple(self._entries) if other == key]
        for known, result in entries:
            if known is table:
                return result
        for known, result in entries:
            if hasattr(table, "equals") and table.equals(known):
                return result
        self._entries.append((key, table, result := compute()))
        return result


class Categories:
    """Values that are no numbers, as codes. They can be compared with `==` and `!=`.

    A missing value equals nothing, as NaN does.
    """

    __array_ufunc__ = None
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, codes: np.ndarray, code_of: dict[Any, int]) -> None:
        self._codes, self._code_of = codes, code_of

    def __eq__(self, other: Any) -> np.ndarray:  # type: ignore[override]
        if isinstance(other, Categories):
            return self._codes == other._codes
        return self._codes == self._code_of.get(other, math.nan)

    def __ne__(self, other: Any) -> np.ndarray:  # type: ignore[override]
        return ~(self == other)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "categories can only be compared with == or !=. Map them to numbers for anything else."
        )


class SideData:
    """The values behind `.get(series)`. All categories share their codes."""

    def __init__(self) -> None:
        self._memo, self._code_of, self._lock = Memo(), dict[Any, int](), threading.Lock()

    def gathered(
        self, series: Any, default: Any, ids: Ids, gather: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray | Categories:
        """Return a Series' values at the inner ids that `gather` picks."""
        if not isinstance(series, pd.Series):
            raise TypeError(
                "get takes a pandas Series that is indexed by raw id, and not a "
                f"{type(series).__name__}."
            )
        with self._lock:
            key = ids.kind, series.name, repr(default)
            values, are_codes = self._memo.get(
                key, series, partial(self._by_inner_id, series, default, ids)
            )
        return Categories(gather(values), self._code_of) if are_codes else gather(values)

    def _by_inner_id(self, series: pd.Series, default: Any, ids: Ids) -> tuple[np.ndarray, bool]:
        """Return a float for each inner id, and whether they are codes of categories."""
        if not series.index.is_unique:
            raise ValueError(
                f"the Series has the id {checks.shown(series.index[series.index.duplicated()][0])} "
                "twice. Give one value for each."
            )
        series = series.dropna()
        inner = ids.find_typed(series.index.tolist())
        if not (inner >= 0).any():
            raise ValueError(
                f"the Series has no value for any {ids.kind}. Index it by raw {ids.kind} id, such "
                f"as {checks.shown(ids.raw[0])}."
            )
        series = series.astype(object).infer_objects() if series.dtype.kind == "O" else series
        are_codes = series.dtype.kind not in "biufM"
        if are_codes:
            given = encode(series.tolist(), self._code_of).astype(np.float64)
            default = math.nan if pd.isna(default) else encode([default], self._code_of)[0]
        elif series.dtype.kind == "M":  # as `co.ti` is
            given = as_seconds(Times(TimeColumn(series.array)).moments())
        else:
            given = series.to_numpy(np.float64)
        values = np.full(len(ids), default, np.float64)
        values[inner[inner >= 0]] = given[inner >= 0]
        return values, are_codes
