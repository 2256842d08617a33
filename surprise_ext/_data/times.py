"""Timestamps as they were given, and the order in time that they stand for.

They are read only when a time is needed, so a column that cannot be read troubles nobody else.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any, cast

import numpy as np

from .._core import checks
from .._core.lazy import cached_property, pd
from .dates import (
    UnreadableTimes,
    as_list,
    compact_format_of,
    day_form_of,
    is_compact_date,
    read_moments,
    spread_sample,
)
from .ids import id_as_text, objects
from .zones import Zone, convert_to_utc, name_at, zone_of

LONGEST_PACKED = 40  # characters; text up to this long is kept as bytes, in a sixth of the memory
EARLIEST_UNIX_TIME = 1e8  # March 1973
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# A date such as 2403010930 stays a number, as its order is unclear. It is no Unix time, though.
_DATE_AND_HOUR = re.compile(r"((19|20)\d\d|2\d)(0[1-9]|1[0-2])[0-3]\d([01]\d|2[0-3])([0-5]\d){0,2}")


def packed(stamps: list[Any]) -> np.ndarray:
    if set(map(type, stamps)) <= {str} and max(map(len, stamps), default=0) <= LONGEST_PACKED:
        with suppress(UnicodeError):
            return np.array(stamps, np.bytes_)
    return objects(stamps)


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Results of `packed`, one after the other."""
    if any(part.dtype == object for part in parts):
        parts = [objects(as_list(part)) for part in parts]
    return np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class TimeColumn:
    """All timestamps of one source. They are read together: one 13/01 settles every 02/01."""

    stamps: Any  # an array of NumPy, pandas or Arrow
    time_format: str | None = None
    usual_day: str | None = None  # the form of the day, for dates that could be read two ways
    doubt: str | None = None  # why these may not be the times at all

    @cached_property
    def moments(self) -> np.ndarray | str:
        """The stamps as NumPy dates, durations or numbers; or else why they cannot be read."""
        if self.doubt:
            return self.doubt
        try:
            return read_moments(self.stamps, self.time_format, self.usual_day)
        except UnreadableTimes as error:
            return str(error)

    @cached_property
    def zone(self) -> Zone | None:
        """The time zone that the stamps were written in, if they tell one."""
        return None if isinstance(self.moments, str) else zone_of(self.stamps, self.moments)

    @cached_property
    def day_form(self) -> str | None:
        return None if isinstance(self.moments, str) else day_form_of(self.stamps, self.moments)


@dataclass(frozen=True, eq=False)
class ReadColumn:
    """What a TimeColumn tells, for times that have been read already."""

    moments: np.ndarray
    zone: Zone | None
    day_form: str | None

    @property
    def stamps(self) -> np.ndarray:
        return self.moments


@dataclass(frozen=True, eq=False)
class Times:
    """Some rows of a TimeColumn."""

    column: TimeColumn | ReadColumn
    rows: np.ndarray | None = None  # all of them

    @classmethod
    def of(
        cls, moments: np.ndarray, zone: Zone | None = None, day_form: str | None = None
    ) -> Times:
        """Return times that have been read already."""
        return cls(ReadColumn(moments, zone, day_form))

    def take(self, rows: np.ndarray) -> Times:
        return Times(self.column, rows if self.rows is None else self.rows[rows])

    def detached(self) -> Times | None:
        """Return the times without the column that they were taken from; None if unreadable."""
        if isinstance(self.column.moments, str):
            return None
        return Times.of(self.moments(), self.column.zone, self.column.day_form)

    def as_given(self) -> list[Any]:
        return as_list(self._own(self.column.stamps))

    def moments(self) -> np.ndarray:
        if isinstance(self.column.moments, str):
            raise UnreadableTimes(self.column.moments)
        return self._own(self.column.moments)

    def _own(self, values: Any) -> Any:
        return values if self.rows is None else values.take(self.rows)


def are_dated(moments: np.ndarray) -> bool:
    return moments.dtype.kind in "Mm"


def as_numbers(moments: np.ndarray) -> np.ndarray:
    """Return plain numbers in the order of time."""
    return moments.view(np.int64) if are_dated(moments) else moments


def moments_after(latest: np.ndarray, n: int) -> np.ndarray:
    """Return the n smallest steps after a moment, which stands in an array of one."""
    steps = np.arange(1, n + 1)
    if are_dated(latest):
        return latest + steps.astype(f"timedelta64[{np.datetime_data(latest.dtype)[0]}]")
    return latest + steps


def ticks_per_second(moments: np.ndarray) -> int | None:
    """Return how much of `as_numbers` makes a second; None unless they are dates or Unix times."""
    if are_dated(moments):
        return TICKS_PER_SECOND[np.datetime_data(moments.dtype)[0]]
    if all(_DATE_AND_HOUR.fullmatch(f"{number:.0f}") for number in moments[spread_sample(moments)]):
        return None
    latest, units = moments.max(initial=0), TICKS_PER_SECOND.values()
    return next((ticks for ticks in units if EARLIEST_UNIX_TIME <= latest / ticks < 1e10), None)


def as_seconds(moments: np.ndarray) -> np.ndarray:
    """Return Unix seconds or, where the times are other numbers, those numbers."""
    return as_numbers(moments) / (ticks_per_second(moments) or 1)


def moment_as_text(entries: Any, place: Any) -> str:
    """Return the time of one entry: a date in its own zone, or else the number as given."""
    moments, zone = entries.stamps.moments(), entries.stamps.column.zone
    if moments.dtype.kind == "m" or (ticks := ticks_per_second(moments)) is None:
        return str(moments[place])
    second = int(as_numbers(moments)[place] // ticks)
    date = pd.Timestamp(second, unit="s", tz=name_at(zone, second))
    return str(date).removesuffix(" 00:00:00")


def joined_times(first: Times, second: Times) -> Times:
    """Return the times of two sources as one column, in the first one's zone.

    Each may count in its own unit. Dates without a zone are in the first one's.
    """
    earlier, later, zone = first.moments(), second.moments(), first.column.zone
    if zone and later.dtype.kind == "M" and second.column.zone is None:
        later = convert_to_utc(later, zone)
    if later.dtype.kind == "M" and not are_dated(earlier) and (form := compact_format_of(earlier)):
        # A model of save format 4 or older holds 20240301 as a number, and its settings count so.
        later = pd.DatetimeIndex(later).strftime(form).astype(np.int64).to_numpy()
    return Times.of(_joined_moments(earlier, later), zone, first.column.day_form)


def _joined_moments(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    units = ticks_per_second(earlier), ticks_per_second(later)
    if units[0] == units[1] and are_dated(earlier) == are_dated(later):
        return np.concatenate([earlier, later])
    if units[0] is None or units[1] is None:
        raise ValueError(
            f"The new times, such as {later[0]}, are of another kind than the model's, such as "
            f"{earlier[0]}. Give dates or Unix times for both, or plain numbers for both."
        )
    finest = max(units[0], units[1])
    ticks = [
        (as_numbers(part) * (finest // unit)).astype(np.int64)
        for part, unit in ((earlier, units[0]), (later, units[1]))
    ]
    unit = next(name for name, count in TICKS_PER_SECOND.items() if count == finest)
    return np.concatenate(ticks).view(f"datetime64[{unit}]")


def number_of(name: str, moment: Any, times: Times) -> float:
    """Return a moment that the caller names, on the scale of `as_numbers`.

    A number stays as it is beside numbers. Beside dates it counts Unix seconds, unless it spells
    a date, as 20240301 does. A date without a time zone is in that of the column, or else in UTC.
    """
    moments = times.moments()
    ticks = ticks_per_second(moments)
    spells_date = moments.dtype.kind == "M" and is_compact_date(id_as_text(moment))
    if isinstance(moment, Real) and not isinstance(moment, np.timedelta64) and not spells_date:
        checks.number(name, moment, -np.inf)
        return cast(float, moment * (ticks if are_dated(moments) else 1))
    if ticks is None:
        raise ValueError(
            f"{name}={checks.shown(moment)} needs dates or Unix times, and these times are plain "
            f"numbers, up to {moments.max():g}. Give a number, or load them with "
            f"{checks.argument('time_format')}."
        )
    date = read_date(name, moment)
    if date.tz is None and times.column.zone:
        date = pd.Timestamp(convert_to_utc(np.array([date.to_datetime64()]), times.column.zone)[0])
    return -(-date.as_unit("ns").value * ticks // 10**9)  # rounded up


def read_date(name: str, value: Any) -> pd.Timestamp:
    """Return a date that the caller names. Text must start with the year, to be beyond doubt."""
    with suppress(ValueError, TypeError):
        if is_compact_date(id_as_text(value)):
            return pd.Timestamp(read_moments(np.array([int(value)]), None)[0])
        if not isinstance(value, str) or re.match(r"\s*\d{4}-\d", value):
            date = pd.Timestamp(value)
            if not pd.isna(date):
                return date
    wanted = "a date such as '2024-03-01' or '2024-03-01 18:00', or a number beside numbers"
    raise checks.invalid(name, value, wanted)
