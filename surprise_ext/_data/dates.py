"""Reading a column of timestamps. Arrow and pandas parse; this file settles what they would guess.

That is the order of the day, the month and the year, and whether a number is a date.
"""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

import numpy as np

from .._core import personal
from .._core.checks import argument
from .._core.lazy import pa, pc, pd
from .ids import id_as_text

RECENT_UNIX_TIMES = 978_307_200, 4_133_980_800  # the years 2001 to 2100
DAY_ORDERS = ["%d{}%m{}%Y", "%m{}%d{}%Y", "%Y{}%m{}%d", "%d{}%m{}%y", "%m{}%d{}%y", "%y{}%m{}%d"]
COMPACT_FORMATS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by length
COMPACT_SHARE = 0.9  # if this many numbers are such dates, the others are mistakes

_COMPACT_DATE = re.compile(
    r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){0,2})?"
)
_DAY = r"\d{1,4}(?:[-/.]|\.? )\d\d?(?:[-/.]|[.,]? )\d{1,4}"
_CLOCK = r"\d\d?:\d\d?(?::\d\d?(?:\.\d+)?)?(?: ?[AaPp][Mm])?(?: ?(?:Z|[-+]\d\d?(?::?\d\d)?))?"
_WEEKDAY = r"[A-Za-z]+,? "
_IN_FIGURES = (
    rf"^(?:{_WEEKDAY})?(?:(?P<clock_before>{_CLOCK}) )?(?P<day>{_DAY})"
    rf"(?:(?:T|,? +)(?P<clock_after>{_CLOCK}))?$"
)
_MONTH_AND_YEAR = r"^\d\d?\.(19|20)\d\d$"  # which would pass for a number
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)


class UnreadableTimes(ValueError):
    pass


def as_list(stamps: Any) -> list[Any]:
    """Return an array of NumPy, pandas or Arrow as Python values."""
    if hasattr(stamps, "to_pylist"):
        return stamps.to_pylist()
    if stamps.dtype.kind in "Mm":
        return pd.array(stamps).tolist()
    return (stamps.astype(str) if stamps.dtype.kind == "S" else stamps).tolist()


def as_texts(stamps: Any) -> Any:
    """Return such an array as Arrow's text, of the type that may hold more than 2 GiB."""
    if not hasattr(stamps, "to_pylist"):
        is_text = stamps.dtype.kind == "S" or isinstance(stamps.dtype, pd.StringDtype)
        stamps = pa.array(stamps if is_text else list(map(id_as_text, as_list(stamps))))
    return stamps.cast(pa.large_string())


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
            return _read_numbers(
                np.asarray(stamps, float if stamps.dtype.kind == "f" else np.int64)
            )
    texts = as_texts(stamps)
    if time_format is None and (moments := _read_by_arrow(texts)) is not None:
        return moments
    texts = pc.utf8_trim_whitespace(texts)
    _refuse_missing(np.asarray(pc.equal(texts, "")))
    if time_format is None and (moments := _read_by_arrow(with_plain_offsets(texts))) is not None:
        return moments
    distinct, places = _find_distinct(texts)
    if time_format is None:
        dates = _read_unknown_format(distinct, day_form)
    else:
        dates = _read_given_format(distinct, time_format)
    _refuse_unread(distinct, dates, time_format)
    return dates[places]


def with_plain_offsets(texts: Any) -> Any:
    """Write "UTC+02:00" as "+02:00", since pandas would turn its sign; and "UTC" as "+00:00"."""
    texts = pc.replace_substring_regex(texts, r" ?(?:UTC|GMT) ?([-+]\d)", r"\1")
    return pc.replace_substring_regex(texts, r" ?(?:UTC|GMT)$", "+00:00")


def _tidy(texts: np.ndarray) -> Any:
    """Return them for Arrow, with plain offsets and spaces. Browsers put a narrow one before PM."""
    spaced = pc.replace_substring_regex(pa.array(texts, pa.large_string()), r"[\s\pZ]+", " ")
    return with_plain_offsets(spaced)


def _find_distinct(texts: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct texts, and the place of each text among them."""
    distinct = pc.unique(texts)
    return distinct.to_numpy(zero_copy_only=False), np.asarray(pc.index_in(texts, distinct))


def _refuse_missing(missing: np.ndarray) -> None:
    if missing.any():
        raise UnreadableTimes(
            f"Rating number {missing.argmax() + 1:,} has no time ({missing.sum():,} in all). Give "
            "each one a time, or remove those without."
        )


def _refuse_unread(texts: np.ndarray, dates: np.ndarray, time_format: str | None) -> None:
    is_unread = np.isnat(dates)
    if not is_unread.any():
        return
    unread = personal.shown(texts[is_unread.argmax()])  # a shifted row has any cell here
    other = personal.shown(texts[is_unread.argmin()])
    if time_format:
        cause = f"The time {unread} is not in the format {time_format!r}."
    elif is_unread.all():
        cause = f"The time {unread} is not a number or a date."
    else:
        cause = f"The times have mixed forms, such as {unread} and {other}."
    raise UnreadableTimes(f"{cause} Correct it, or give {argument('time_format')}.")


def _read_by_arrow(texts: Any) -> np.ndarray | None:
    """Return texts that are all numbers, or all ISO dates; and None for any others."""
    if pc.all(pc.match_substring_regex(texts[:200], _MONTH_AND_YEAR)).as_py():
        return None
    for kind in (pa.int64(), pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            texts[:1].cast(kind)  # a cast that fails is slow, so one value goes first
            values = np.asarray(texts.cast(kind))
            return values if values.dtype.kind == "M" else _read_numbers(values)
    return None


def _read_numbers(numbers: np.ndarray) -> np.ndarray:
    """Numbers stay as they are, unless they spell dates, or mix seconds and milliseconds."""
    _refuse_missing(~np.isfinite(numbers))
    if time_format := compact_format_of(numbers):
        places, distinct = pd.factorize(numbers)
        texts = np.array(list(map(id_as_text, distinct.tolist())), object)
        dates = _parse(texts, time_format)
        dates[[not is_compact_date(text) for text in texts]] = np.datetime64("NaT", "us")
        _refuse_unread(texts, dates, time_format)
        return dates[places]
    first, last = RECENT_UNIX_TIMES
    if len(numbers) and first <= numbers.min() < last and numbers.max() >= 1000 * first:
        joined = np.where(numbers < last, 1000.0 * numbers, numbers)
        if 1000 * first <= joined.min() <= joined.max() < 1000 * last:
            return joined
    return numbers


def is_compact_date(text: str) -> bool:
    """Return whether it is a date without separators, such as 20240301 or 202403010930."""
    return _COMPACT_DATE.fullmatch(text) is not None


def compact_format_of(numbers: np.ndarray) -> str | None:
    """Return the format of numbers that are such dates, and None for any others."""
    texts = list(map(id_as_text, numbers[spread_sample(numbers)].tolist()))
    dates = list(filter(is_compact_date, texts))
    if dates and len(dates) >= COMPACT_SHARE * len(texts):
        return COMPACT_FORMATS[len(dates[0])]
    return None


def _in_utc(dates: Any) -> np.ndarray:
    return pd.DatetimeIndex(dates).tz_localize(None).to_numpy()


def _parse(texts: np.ndarray, time_format: str) -> np.ndarray:
    """Return the dates by one of pandas' formats, with NaT for a text that does not fit it."""
    try:
        dates = pd.to_datetime(texts, errors="coerce", utc=True, format=time_format)
    except (ValueError, re.error) as error:
        raise UnreadableTimes(f"time_format={time_format!r} cannot be used: {error}.") from None
    return _in_utc(dates).astype("datetime64[us]")


def _count_unread(dates: np.ndarray) -> int:
    return int(np.isnat(dates).sum())


def _read_given_format(texts: np.ndarray, time_format: str) -> np.ndarray:
    """A format that names only the day leaves the time of day free."""
    dates = _parse(texts, time_format)
    if _count_unread(dates):
        with_any_clock = _read_figures(texts).get(time_format, dates)
        return min(dates, with_any_clock, key=_count_unread)
    return dates


def _read_unknown_format(texts: np.ndarray, day_form: str | None) -> np.ndarray:
    """Return the reading that leaves the fewest NaT. Complete readings must agree."""
    as_iso = np.full(len(texts), "NaT", "datetime64[us]")
    if re.match(r"\d{4}-|\d{8}(?!\d)", texts[0]):
        as_iso = _parse(np.asarray(_tidy(texts)), "ISO8601")
    if not _count_unread(as_iso):
        return as_iso
    if any(map(_MONTH_NAME.search, texts[spread_sample(texts)])):
        return _read_words(np.asarray(_tidy(texts)))
    readings = _read_figures(texts)
    complete = {form: dates for form, dates in readings.items() if not _count_unread(dates)}
    if not complete:
        return min([as_iso, *readings.values()], key=_count_unread)
    if day_form is not None and day_form in complete:
        return complete[day_form]
    first, *others = complete
    for other in others:
        differs = complete[first] != complete[other]
        if differs.any():
            raise UnreadableTimes(
                f"Dates such as {texts[differs.argmax()]!r} can be read in more than one way. "
                f"Give {argument('time_format')}, such as {first!r} or {other!r}."
            )
    return complete[first]


def _read_figures(texts: np.ndarray) -> dict[str, np.ndarray]:
    """Return dates such as "1/2/24 9:00 pm" in each form of the day, such as "%d/%m/%y"."""
    parts = pc.extract_regex(_tidy(texts), _IN_FIGURES)
    clocks_before, days, clocks_after = (part.fill_null("") for part in parts.flatten())
    clocks = pc.if_else(pc.equal(clocks_after, ""), clocks_before, clocks_after)
    (days, day_places), (clocks, clock_places) = _find_distinct(days), _find_distinct(clocks)
    if not days[0]:
        return {}
    since_midnight = _read_clocks(clocks)[clock_places]
    marks = re.findall(r"\D+", days[0])
    forms = [order.format(*marks) for order in DAY_ORDERS]
    return {form: _parse(days, form)[day_places] + since_midnight for form in forms}


def _read_clocks(clocks: np.ndarray) -> np.ndarray:
    """Return the time from midnight in UTC to each time of day."""
    texts = np.array([f"2000-01-01 {clock}".strip() for clock in clocks], object)
    moments = _parse(texts, "%Y-%m-%d %I:%M:%S %p")  # "mixed" is slow for these
    is_unread = np.isnat(moments)
    moments[is_unread] = _parse(texts[is_unread], "mixed")
    return moments - np.datetime64("2000-01-01", "us")


def _read_words(texts: np.ndarray) -> np.ndarray:
    """With the month in words and the year in full, the order of the parts does not matter."""
    # JavaScript adds the zone's name in brackets, and pandas would make a date of "May".
    plain = pd.Series(texts, dtype=object).str.replace(r" \([\w ]+\)$", "", regex=True)
    is_iso = plain.str.match(r"\d{4}-")
    has_year_and_month = plain.str.contains(r"\d{4}") & plain.str.contains(_MONTH_NAME)
    return _parse(plain.where(is_iso | has_year_and_month, "").to_numpy(), "mixed")


def day_form_of(stamps: Any, moments: np.ndarray) -> str | None:
    """Return the one form of the day, such as "%d/%m/%Y", that these texts were read by."""
    if moments.dtype.kind != "M" or not isinstance(as_list(stamps[:1])[0], str):
        return None
    places = spread_sample(moments, 200)
    texts = np.array([str(text).strip() for text in as_list(stamps.take(places))], object)
    readings = _read_figures(texts)
    fits = [form for form, dates in readings.items() if (dates == moments[places]).all()]
    return fits[0] if len(fits) == 1 else None
