"""Timestamps as they were given, and the order in time that they stand for.

They are read only when a time is needed, so a column that cannot be read troubles nobody else.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, cast

import numpy as np

from .._core import checks
from .._core.lazy import pd
from .._core.tuples import encode
from .ids import objects

LONGEST_PACKED = 40  # characters; text up to this long is kept as bytes, in a sixth of the memory
EARLIEST_UNIX_TIME = 1e8  # March 1973
RECENT_UNIX_TIMES = 978_307_200, 4_133_980_800  # the years 2001 to 2100
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

_DAY_AND_MONTH = re.compile(
    r"(?<![\d:./-])(\d\d?)([-./] ?| )(\d\d?)(,?[-./] ?|,? )(\d{4}|\d\d)(?![\d:])"
)
_MONTH_AND_YEAR = re.compile(r"\d\d?\.(19|20)\d\d")
# How the other parts of a date are written, in the order in which they are looked for.
_DIRECTIVES = {
    r"[-+]\d\d:?\d\d$": "%z",
    r"\d\d?:\d\d:\d\d\.\d+": "%H:%M:%S.%f",
    r"\d\d?:\d\d:\d\d": "%H:%M:%S",
    r"\d\d?:\d\d": "%H:%M",
    r"\b(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b": "%A",
    r"\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b": "%a",
    r"%H(.*?)[AaPp][Mm]\b": r"%I\1%p",
}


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
    def moments(self) -> np.ndarray | str:
        """The stamps as NumPy dates, durations or numbers; or else why they cannot be read."""
        try:
            return _read(self.stamps, self.time_format)
        except UnreadableTimes as error:
            return str(error)


@dataclass(frozen=True, eq=False)
class Times:
    """Some rows of a TimeColumn."""

    column: TimeColumn
    rows: np.ndarray | None = None  # all of them

    @classmethod
    def of(cls, moments: np.ndarray) -> Times:
        """Return times that have been read already."""
        column = TimeColumn(moments)
        vars(column)["moments"] = moments
        return cls(column)

    def take(self, rows: np.ndarray) -> Times:
        return Times(self.column, rows if self.rows is None else self.rows[rows])

    def as_given(self) -> list[Any]:
        stamps = self._own(self.column.stamps)
        return _unpacked(pd.array(stamps) if stamps.dtype.kind in "Mm" else stamps)

    def moments(self) -> np.ndarray:
        if isinstance(self.column.moments, str):
            raise UnreadableTimes(self.column.moments)
        return self._own(self.column.moments)

    def _own(self, values: Any) -> Any:
        return values if self.rows is None else values[self.rows]


def are_dated(moments: np.ndarray) -> bool:
    return moments.dtype.kind in "Mm"


def as_numbers(moments: np.ndarray) -> np.ndarray:
    """Return plain numbers in the order of time."""
    return moments.view(np.int64) if are_dated(moments) else moments


def ticks_per_second(moments: np.ndarray) -> int | None:
    """Return how much of `as_numbers` makes a second; None unless they are dates or Unix times."""
    if are_dated(moments):
        return TICKS_PER_SECOND[np.datetime_data(moments.dtype)[0]]
    latest, units = moments.max(initial=0), TICKS_PER_SECOND.values()
    return next((ticks for ticks in units if EARLIEST_UNIX_TIME <= latest / ticks < 1e10), None)


def as_seconds(moments: np.ndarray) -> np.ndarray:
    """Return Unix seconds or, where the times are other numbers, those numbers."""
    return as_numbers(moments) / (ticks_per_second(moments) or 1)


def joined_moments(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Return the times of two sources as one column. Each may count in its own unit."""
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

    A number stays as it is beside numbers, and counts Unix seconds beside dates. A date without
    a time zone is in that of the column, or else in UTC.
    """
    moments = times.moments()
    ticks = ticks_per_second(moments)
    if isinstance(moment, Real) and not isinstance(moment, np.timedelta64):
        checks.number(name, moment, -np.inf)
        return cast(float, moment * (ticks if are_dated(moments) else 1))
    if ticks is None:
        raise ValueError(
            f"{name}={checks.shown(moment)} needs dates or Unix times, and these times are plain "
            f"numbers, up to {moments.max():g}. Give a number, or load them with "
            f"{checks.argument('time_format')}."
        )
    date = read_date(name, moment)
    if date.tz is None:
        date = date.tz_localize(getattr(times.column.stamps, "tz", None) or "UTC")
    return -(-date.as_unit("ns").value * ticks // 10**9)  # rounded up


def read_date(name: str, value: Any) -> pd.Timestamp:
    """Return a date that the caller names. Text must start with the year, to be beyond doubt."""
    with suppress(ValueError, TypeError):
        if not isinstance(value, str) or re.match(r"\s*\d{4}-\d", value):
            date = pd.Timestamp(value)
            if not pd.isna(date):
                return date
    raise ValueError(
        f"{name}={checks.shown(value)} is not valid: give a date such as '2024-03-01' or "
        "'2024-03-01 18:00', or a number where the times are numbers."
    )


def with_clock(dates: Iterable[Any], clocks: Iterable[Any]) -> list[str]:
    """Return each date with its time of day, which may be a bare hour."""
    days = (str(date).strip().removesuffix(" 00:00:00") for date in dates)
    hours = (str(clock).strip().removeprefix("0 days ").removesuffix(".0") for clock in clocks)
    return [
        day and f"{day} {hour.zfill(2) + ':00' if hour.isdecimal() else hour}"
        for day, hour in zip(days, hours, strict=True)
    ]


def _read(stamps: Any, time_format: str | None) -> np.ndarray:
    """Return the given times as plain numbers, datetime64 or timedelta64."""
    if stamps.dtype.kind not in "Siu":
        _refuse_missing(np.asarray(pd.isna(stamps)))
    if stamps.dtype.kind == "m":
        return pd.TimedeltaIndex(np.asarray(stamps)).to_numpy()
    if stamps.dtype.kind == "M":
        return (
            pd.DatetimeIndex(pd.to_datetime(pd.Series(stamps), utc=True))
            .tz_localize(None)
            .to_numpy()
        )
    if time_format is None and not _are_months(stamps):
        with suppress(ValueError, TypeError, OverflowError):
            return _numbers(np.asarray(stamps))

    code_of: dict[Any, int] = {}
    codes = encode(_unpacked(stamps), code_of)
    texts = [str(stamp).strip() for stamp in code_of]
    _refuse_missing(np.array([not text for text in texts], bool)[codes])
    dates = _dates(texts, time_format) if time_format else _dates_of_unknown_format(texts)
    if dates.hasnans:
        raise UnreadableTimes(
            f"The time {checks.shown(texts[dates.isna().argmax()])} is not "
            + (f"in the format {time_format!r}." if time_format else "a number or a date.")
            + f" Correct it, or give its form with {checks.argument('time_format')}."
        )
    return dates.tz_localize(None).to_numpy()[codes]


def _refuse_missing(missing: np.ndarray) -> None:
    if missing.any():
        raise UnreadableTimes(
            f"Rating number {missing.argmax() + 1:,} has no time ({missing.sum():,} in all). Give "
            "each one a time, or remove those without."
        )


def _are_months(stamps: Any) -> bool:
    """Return whether they are texts such as 12.2023, which would pass for numbers."""
    first = _unpacked(stamps[:200])
    return all(isinstance(text, str) and _MONTH_AND_YEAR.fullmatch(text.strip()) for text in first)


def _numbers(stamps: np.ndarray) -> np.ndarray:
    """Return the numbers as they are, unless exports in seconds and milliseconds were joined."""
    numbers = stamps if stamps.dtype.kind in "iuf" else stamps.astype(np.float64)
    if not np.isfinite(numbers).all():
        raise ValueError
    if stamps.dtype.kind not in "iuf" and numbers.max(initial=0) >= 2**53:  # nanoseconds
        return stamps.astype(np.int64)
    first, last = RECENT_UNIX_TIMES
    if len(numbers) and first <= numbers.min() < last and numbers.max() >= 1000 * first:
        joined = np.where(numbers < last, 1000.0 * numbers, numbers)
        if 1000 * first <= joined.min() <= joined.max() < 1000 * last:
            return joined
    return numbers


def _dates(texts: list[str], time_format: str, day_first: bool = False) -> pd.DatetimeIndex:
    """Return the dates in UTC, with NaT for a text that is none."""
    try:
        return pd.to_datetime(objects(texts), "coerce", day_first, utc=True, format=time_format)
    except (ValueError, re.error) as error:
        raise UnreadableTimes(f"time_format={time_format!r} cannot be used: {error}.") from None


def _dates_of_unknown_format(texts: list[str]) -> pd.DatetimeIndex:
    """Return the dates, all read with one order of day and month."""
    if not (dates := _dates(texts, "ISO8601")).hasnans:
        return dates
    # The parser would flip the sign of GMT+0200, and make a date of "May" or "12:30".
    texts = [re.sub(r"(GMT|UTC) ?(?=[-+]\d)| \([\w ]+\)$", "", text) for text in texts]
    found = [_DAY_AND_MONTH.search(text) for text in texts]
    has_year = [re.search(r"\d{4}", text) and not _MONTH_AND_YEAR.fullmatch(text) for text in texts]
    if not (numeric := [match for match in found if match]):
        return _dates(
            [text if year else "" for text, year in zip(texts, has_year, strict=True)], "mixed"
        )

    day_first = _day_comes_first(numeric)
    if not (dates := _dates(texts, _format_of(numeric[0], day_first))).hasnans:
        return dates
    if others := [
        text
        for text, match in zip(texts, found, strict=True)
        if not match and re.match(r"\d{4}", text)
    ]:
        raise UnreadableTimes(
            f"The times have mixed forms, such as {others[0]!r} and {numeric[0].string!r}. Write "
            "them all in one form."
        )
    # Some have parts that others lack, as where a spreadsheet leaves out the clock at midnight.
    dated = [
        text if match or year else ""
        for text, match, year in zip(texts, found, has_year, strict=True)
    ]
    return _dates([re.sub(r"(\d\.) (?=\d)", r"\1", text) for text in dated], "mixed", day_first)


def _day_comes_first(dates: list[re.Match[str]]) -> bool:
    """Return whether dates such as 03/02/2024 start with the day. All of them must agree."""
    parts = np.array([match.group(1, 3, 5) for match in dates], int)
    day_first, month_first = parts[:, 1].max() <= 12, parts[:, 0].max() <= 12
    year_first = day_first and parts[:, 2].max() <= 31
    differ = parts[:, 0] != parts[:, 1]
    if day_first == month_first or year_first:
        if not (differ.any() or year_first or not day_first):
            return False
        example = dates[differ.argmax()]
        raise UnreadableTimes(
            f"Dates such as {example.string!r} can be read in more than one way. Give "
            f"{checks.argument('time_format')}, such as {_format_of(example, True)!r} or "
            f"{_format_of(example, False)!r}."
        )
    return bool(day_first)


def _format_of(date: re.Match[str], day_first: bool) -> str:
    """Return the format of the whole text in which a day and a month were found."""
    first, second = ("%d", "%m") if day_first else ("%m", "%d")
    year = "%Y" if len(date[5]) == 4 else "%y"
    text = date.string.replace(date[0], f"{first}{date[2]}{second}{date[4]}{year}")
    for pattern, directive in _DIRECTIVES.items():
        text = re.sub(pattern, directive, text)
    return text
