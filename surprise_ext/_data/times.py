"""Timestamps as they were given, and the order in time that they stand for.

They are read only when a time is needed, so a column that cannot be read troubles nobody else.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._core import checks
from .._core.tuples import encode
from .ids import objects

LONGEST_PACKED = 40  # characters; text up to this long is kept as bytes, in a sixth of the memory
EARLIEST_UNIX_TIME = 1e8  # March 1973
LATEST_UNIX_TIME = 1e10  # the year 2286; a larger one counts milliseconds
DAY_AND_MONTH = re.compile(r"(\d\d?)[-./ ](\d\d?),?[-./ ](\d{2,4})\b")


class UnreadableTimes(ValueError):
    pass


def packed(stamps: list[Any]) -> np.ndarray:
    if set(map(type, stamps)) <= {str} and max(map(len, stamps), default=0) <= LONGEST_PACKED:
        with suppress(UnicodeError):
            return np.array(stamps, np.bytes_)
    return objects(stamps)


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Results of `packed`, one after the other."""
    if any(part.dtype == object for part in parts):
        parts = [objects(_unpacked(part)) for part in parts]
    return np.concatenate(parts)


def _unpacked(stamps: Any) -> list[Any]:
    return (stamps.astype(str) if stamps.dtype.kind == "S" else stamps).tolist()


@dataclass(frozen=True, eq=False)
class TimeColumn:
    """All timestamps of one source. They are read together: one 13/01 settles every 02/01."""

    stamps: Any  # a NumPy or pandas array
    time_format: str | None = None

    @cached_property
    def numbers(self) -> np.ndarray | str:
        """Numbers that are in the order of time, or else why there are none."""
        try:
            return _read(self.stamps, self.time_format)
        except UnreadableTimes as error:
            return str(error)


@dataclass(frozen=True, eq=False)
class Times:
    """Some rows of a TimeColumn."""

    column: TimeColumn
    rows: np.ndarray | None = None  # all of them

    def take(self, rows: np.ndarray) -> Times:
        return Times(self.column, rows if self.rows is None else self.rows[rows])

    def as_given(self) -> list[Any]:
        return _unpacked(self._own(self.column.stamps))

    def numbers(self) -> np.ndarray:
        if isinstance(self.column.numbers, str):
            raise UnreadableTimes(self.column.numbers)
        return self._own(self.column.numbers)

    def _own(self, values: Any) -> Any:
        return values if self.rows is None else values[self.rows]


def _read(stamps: Any, time_format: str | None) -> np.ndarray:
    _refuse_missing(np.asarray(pd.isna(stamps)))
    if stamps.dtype.kind in "Mm":
        return np.asarray(pd.Index(stamps).asi8)
    if time_format is None:
        with suppress(ValueError, TypeError, OverflowError):
            return _unix_times(np.asarray(stamps))

    code_of: dict[Any, int] = {}
    codes = encode(_unpacked(stamps), code_of)
    texts = [str(stamp).strip() for stamp in code_of]
    _refuse_missing(np.array([not text for text in texts], bool)[codes])
    if time_format:
        dates = _dates(texts, time_format)
    elif (dates := _dates(texts, "ISO8601")).hasnans:
        # Without a year, the parser would make a date of "May" or "12:30".
        dated = [t if re.search(r"\d{4}", t) or DAY_AND_MONTH.match(t) else "" for t in texts]
        dates = _dates(dated, "mixed", _day_comes_first(texts))
    if dates.hasnans:
        raise UnreadableTimes(
            f"The time {checks.shown(texts[dates.isna().argmax()])} is not "
            + (f"in the format {time_format!r}." if time_format else "a number or a date.")
            + f" Correct it, or give its form with {checks.argument('time_format')}."
        )
    return np.asarray(dates.asi8)[codes]


def _refuse_missing(missing: np.ndarray) -> None:
    if missing.any():
        raise UnreadableTimes(
            f"Rating number {missing.argmax() + 1:,} has no time ({missing.sum():,} in all). Give "
            "each one a time, or remove those without."
        )


def _unix_times(stamps: np.ndarray) -> np.ndarray:
    numbers = stamps if stamps.dtype.kind in "iuf" else stamps.astype(np.float64)
    if not np.isfinite(numbers).all():
        raise ValueError
    if stamps.dtype.kind not in "iuf" and numbers.max(initial=0) >= 2**53:  # nanoseconds
        return stamps.astype(np.int64)
    in_seconds = (numbers >= EARLIEST_UNIX_TIME) & (numbers < LATEST_UNIX_TIME)
    if in_seconds.any() and numbers.max() >= 1000 * EARLIEST_UNIX_TIME:  # exports were joined
        return np.where(in_seconds, 1000.0 * numbers, numbers)
    return numbers


def _dates(texts: list[str], time_format: str, day_first: bool = False) -> pd.DatetimeIndex:
    try:
        given = objects(texts)
        return pd.to_datetime(given, "coerce", day_first, utc=True, format=time_format)
    except (ValueError, re.error) as error:
        raise UnreadableTimes(f"time_format={time_format!r} cannot be used: {error}.") from None


def _day_comes_first(texts: list[str]) -> bool:
    found = [match for match in map(DAY_AND_MONTH.match, texts) if match]
    parts = np.array([match.groups() for match in found], int).reshape(-1, 3)
    day_first, month_first = parts[:, 1].max(initial=0) <= 12, parts[:, 0].max(initial=0) <= 12
    year_first = day_first and len(found) > 0 and parts[:, 2].max() <= 31
    differ = parts[:, 0] != parts[:, 1]
    if day_first == month_first or year_first:
        if not (differ.any() or year_first or not day_first):
            return False
        raise UnreadableTimes(
            f"Dates such as {found[differ.argmax()].string!r} can be read in more than one way. "
            f"Give {checks.argument('time_format')}, such as '%d/%m/%Y' or '%m/%d/%Y'."
        )
    return bool(day_first)
