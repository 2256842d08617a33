"""Reading a column of timestamps. Arrow and pandas parse; this file picks the format."""

from __future__ import annotations

import re
import zoneinfo
from contextlib import suppress
from datetime import datetime
from itertools import product
from typing import Any

import numpy as np

from .._core.checks import argument, shown
from .._core.lazy import pa, pc, pd

RECENT_UNIX_TIMES = 978_307_200, 4_133_980_800  # the years 2001 to 2100

# Dates in figures. Every one that fits is tried, and they must agree.
_ORDERS = ["%d %m %Y", "%m %d %Y", "%Y %m %d", "%d %m %y", "%m %d %y", "%y %m %d"]
_DAYS = [order.replace(" ", mark) for mark in ("/", ".", "-", ". ", " ") for order in _ORDERS]
_DAYS.append("%m %d, %Y")
_CLOCKS = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p"]
_CLOCKS += [f"{clock}{zone}" for clock in _CLOCKS for zone in ("%z", " %z")]
_LAYOUTS = ["{day}", "{day} {clock}", "{day}, {clock}", "{day}T{clock}", "{clock} {day}"]
_WEEKDAYS = ["", "%a ", "%A ", "%a, ", "%A, "]

_MONTH_AND_YEAR = r"^\d\d?\.(19|20)\d\d$"  # which would pass for a number
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_OFFSET = re.compile(r":\d\d(?:\.\d+)? ?(?:GMT|[AP]M )?(?:Z|UTC|([-+])(\d\d):?(\d\d)?)(?![\w+-])")


class UnreadableTimes(ValueError):
    pass


def as_list(stamps: Any) -> list[Any]:
    """Return an array of NumPy, pandas or Arrow as Python values."""
    if hasattr(stamps, "to_pylist"):
        return stamps.to_pylist()
    if stamps.dtype.kind in "Mm":
        return pd.array(stamps).tolist()
    return (stamps.astype(str) if stamps.dtype.kind == "S" else stamps).tolist()


def spread_sample(values: Any, n: int = 100) -> np.ndarray:
    """Return up to n places, evenly spread."""
    return np.linspace(0, len(values) - 1, min(n, len(values))).astype(np.intp)


def read_moments(stamps: Any, time_format: str | None, day_form: str | None = None) -> np.ndarray:
    """Return the stamps as plain numbers, as timedelta64, or as datetime64 in UTC.

    `day_form` decides between readings that both fit.
    """
    if not hasattr(stamps, "to_pylist"):
        _refuse_missing(np.asarray(pd.isna(stamps)))
        if stamps.dtype.kind == "m":
            return pd.TimedeltaIndex(np.asarray(stamps)).to_numpy()
        if stamps.dtype.kind == "M":
            return _in_utc(pd.to_datetime(pd.Series(stamps), utc=True))
        if stamps.dtype.kind in "iuf" and time_format is None:
            return _numbers(np.asarray(stamps, float if stamps.dtype.kind == "f" else np.int64))
        is_text = stamps.dtype.kind == "S" or isinstance(stamps.dtype, pd.StringDtype)
        stamps = pa.array(stamps if is_text else list(map(str, stamps.tolist()))).cast(pa.string())
    if time_format is None and (moments := _by_arrow(stamps)) is not None:
        return moments
    texts = pc.utf8_trim_whitespace(stamps)
    _refuse_missing(np.asarray(pc.equal(texts, "")))
    texts = pc.replace_substring(texts, " UTC", "Z") if time_format is None else texts
    if time_format is None and (moments := _by_arrow(texts)) is not None:
        return moments
    distinct = pc.unique(texts)
    dates = _dates(distinct.to_numpy(zero_copy_only=False), time_format, day_form)
    return dates[np.asarray(pc.index_in(texts, distinct))]


def _refuse_missing(missing: np.ndarray) -> None:
    if missing.any():
        raise UnreadableTimes(
            f"Rating number {missing.argmax() + 1:,} has no time ({missing.sum():,} in all). Give "
            "each one a time, or remove those without."
        )


def _by_arrow(texts: Any) -> np.ndarray | None:
    """Return texts that are all numbers, or all ISO dates; and None for any others."""
    if pc.all(pc.match_substring_regex(texts[:200], _MONTH_AND_YEAR)).as_py():
        return None
    for kind in (pa.int64(), pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            texts[:1].cast(kind)  # a cast that fails is slow, so one value goes first
            values = np.asarray(texts.cast(kind))
            return values if values.dtype.kind == "M" else _numbers(values)
    return None


def _numbers(numbers: np.ndarray) -> np.ndarray:
    """Return the numbers as they are, unless exports in seconds and milliseconds were joined."""
    _refuse_missing(~np.isfinite(numbers))
    first, last = RECENT_UNIX_TIMES
    if len(numbers) and first <= numbers.min() < last and numbers.max() >= 1000 * first:
        joined = np.where(numbers < last, 1000.0 * numbers, numbers)
        if 1000 * first <= joined.min() <= joined.max() < 1000 * last:
            return joined
    return numbers


def _in_utc(dates: Any) -> np.ndarray:
    return pd.DatetimeIndex(dates).tz_localize(None).to_numpy()


def _parsed(texts: np.ndarray, time_format: str) -> np.ndarray:
    """Return the dates by one of pandas' formats, with NaT for a text that does not fit it."""
    try:
        dates = pd.to_datetime(texts, errors="coerce", utc=True, format=time_format)
    except (ValueError, re.error) as error:
        raise UnreadableTimes(f"time_format={time_format!r} cannot be used: {error}.") from None
    return _in_utc(dates).astype("datetime64[us]")


def _dates(texts: np.ndarray, time_format: str | None, day_form: str | None) -> np.ndarray:
    """Return the dates of distinct texts."""
    dates = (
        _parsed(texts, time_format) if time_format else _dates_of_unknown_format(texts, day_form)
    )
    if (is_unread := np.isnat(dates)).any():
        wanted = f"in the format {time_format!r}" if time_format else "a number or a date"
        example, other = shown(texts[is_unread.argmax()]), shown(texts[is_unread.argmin()])
        cause = f"The time {example} is not {wanted}."
        if not (time_format or is_unread.all()):
            cause = f"The times have mixed forms, such as {example} and {other}."
        raise UnreadableTimes(f"{cause} Correct it, or give {argument('time_format')}.")
    return dates


def _dates_of_unknown_format(texts: np.ndarray, day_form: str | None) -> np.ndarray:
    """Return the reading that leaves the fewest NaT. Complete readings must agree."""
    readings = {"ISO8601": _parsed(texts, "ISO8601")} if re.match(r"\d{4}-", texts[0]) else {}
    if readings and not np.isnat(readings["ISO8601"]).any():
        return readings["ISO8601"]
    if any(map(_MONTH_NAME.search, texts[spread_sample(texts)])):
        return _dates_in_words(texts)
    for day in _DAYS:
        if time_format := _format_of(texts[0], day):
            readings[time_format] = _with_any_clock(texts, day)
    whole = {form: dates for form, dates in readings.items() if not np.isnat(dates).any()}
    for form in (form for form in whole if day_form and day_form in form):
        return whole[form]
    if len({dates.tobytes() for dates in whole.values()}) > 1:
        first, second, *_ = whole
        raise UnreadableTimes(
            f"Dates such as {texts[(whole[first] != whole[second]).argmax()]!r} can be read in "
            f"more than one way. Give {argument('time_format')}, such as {first!r} or {second!r}."
        )
    unread = np.full(len(texts), "NaT", "datetime64[us]")
    return min(readings.values(), key=lambda dates: np.isnat(dates).sum(), default=unread)


def _format_of(text: str, day: str) -> str | None:
    """Return a format that fits the text, and has this form of the day."""
    if not re.search(re.sub(r"%\w", r"\\d+", re.escape(day)), text):
        return None
    weekdays = _WEEKDAYS[1:] if text[:1].isalpha() else _WEEKDAYS[:1]
    forms = (
        weekday + layout.format(day=day, clock=clock)
        for weekday, layout, clock in product(weekdays, _LAYOUTS, _CLOCKS)
    )
    for form in dict.fromkeys(forms):
        with suppress(ValueError):
            datetime.strptime(text, form)
            return form
    return None


def _with_any_clock(texts: np.ndarray, day: str) -> np.ndarray:
    """The clock may differ between texts, as where a spreadsheet leaves it out at midnight."""
    dates, tried = np.full(len(texts), "NaT", "datetime64[us]"), set[str]()
    while (unread := np.isnat(dates)).any():
        if (form := _format_of(texts[unread.argmax()], day)) is None or form in tried:
            break
        tried.add(form)
        dates[unread] = _parsed(texts[unread], form)
    return dates


def _dates_in_words(texts: np.ndarray) -> np.ndarray:
    """With the month in words and the year in full, the order of the parts does not matter."""
    # pandas would flip the sign of GMT+0200, and make a date of "May".
    plain = pd.Series(texts, dtype=object).str.replace(
        r"(GMT|UTC) ?(?=[-+]\d)| \([\w ]+\)$", "", regex=True
    )
    is_clear = plain.str.match(r"\d{4}-") | (
        plain.str.contains(r"\d{4}") & plain.str.contains(_MONTH_NAME)
    )
    return _parsed(plain.where(is_clear, "").to_numpy(), "mixed")


def day_form_of(stamps: Any, moments: np.ndarray) -> str | None:
    """Return the one form of the day, such as "%d/%m/%Y", that these texts were read by."""
    places = spread_sample(moments, 200)
    if moments.dtype.kind != "M" or not isinstance(as_list(stamps[:1])[0], str):
        return None
    texts = np.array([str(text).strip() for text in as_list(stamps.take(places))], object)
    fits = [day for day in _DAYS if (_with_any_clock(texts, day) == moments[places]).all()]
    return fits[0] if len(fits) == 1 else None


def zone_of(stamps: Any, moments: np.ndarray) -> str | None:
    """Return the zone of a typed column, or one that gives the offsets that the texts carry."""
    if moments.dtype.kind != "M" or getattr(stamps, "dtype", None) == moments.dtype:
        return None
    places = spread_sample(moments, 1000)
    found = [_OFFSET.search(str(stamp)) for stamp in as_list(stamps.take(places))]
    if not (found and all(found)):
        return None
    named = str(getattr(as_list(stamps[:1])[0], "tzinfo", ""))
    minutes = [
        int(f"{part[1] or ''}1") * (60 * int(part[2] or 0) + int(part[3] or 0))
        for part in found
        if part
    ]
    if named in (zones := zoneinfo.available_timezones()):
        return named
    if len(set(minutes)) == 1:
        return "{}{:02}:{:02}".format("-" if minutes[0] < 0 else "+", *divmod(abs(minutes[0]), 60))
    utc = pd.DatetimeIndex(moments[places], tz="UTC")
    local = moments[places] + np.array(minutes, "timedelta64[m]")
    fits = (zone for zone in sorted(zones) if (_in_utc(utc.tz_convert(zone)) == local).all())
    return next(fits, "UTC")
