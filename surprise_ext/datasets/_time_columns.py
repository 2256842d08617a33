"""Which column holds the time. It may stand in several, and several may claim to hold it."""

from __future__ import annotations

import re
import warnings

import numpy as np

from .._core.checks import shown
from .._core.lazy import pd
from .._data import names
from .._data.names import plain_name
from .._data.times import EARLIEST_UNIX_TIME, ticks_per_second
from ._fillers import filled_cells
from ._sample import DATE, Sample, are_dates, are_numbers, is_compact_day, to_float
from ._traits import LEAST_REPEATS, Places, filled_rows

DAY = 86_400  # seconds
_DAY = re.compile(rf"({DATE.pattern})( 00:00:00)?")
_CLOCK = re.compile(r"(0 days )?\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?")
_CLOCKS = {"time": _CLOCK, "clock": _CLOCK, "hour": re.compile(rf"[01]?\d|2[0-3]|{_CLOCK.pattern}")}


def are_times(cells: list[str]) -> bool:
    """Dates, or Unix times in which 0 stands for an unknown one."""
    is_unix = are_numbers(cells) and not any(0 < to_float(c) < EARLIEST_UNIX_TIME for c in cells)
    return is_unix or are_dates(cells)


def find_times(sample: Sample, named: list[int], free: list[int]) -> list[int]:
    """Return the columns that could be the time, the likeliest first."""
    fitting = [place for place in named if re.search(r"\d", "".join(sample.column(place)))]
    fitting += [place for place in free if place not in named and _holds_dates(sample, place)]
    clocks = {_clock_of(sample, place) for place in fitting}
    clocks |= {place for place in fitting if all(map(_CLOCK.fullmatch, sample.column(place)))}
    times = [place for place in fitting if place not in clocks] or fitting or named[:1]
    # Of columns that agree, the fullest serves best, and then the finest.
    return sorted(
        times, key=lambda at: (-len(filled_cells(sample, at)), _holds_only_days(sample, at))
    )


def _holds_dates(sample: Sample, place: int) -> bool:
    """Unix times and dates in words look like ids and titles, so they need a name as 'paid_at'."""
    cells = filled_cells(sample, place)
    if are_dates(cells):
        return True
    if not (cells and sample.has_names and place < len(sample.header)):
        return False
    if not names.names_a_moment(sample.header[place]):
        return False
    has_years = all(re.search(r"\d{4}", cell) for cell in cells)
    return has_years and not np.isnan(_read_seconds(cells, day_first=False)).any()


def _holds_only_days(sample: Sample, place: int) -> bool:
    return all(_DAY.fullmatch(cell) or is_compact_day(cell) for cell in filled_cells(sample, place))


def find_doubt(sample: Sample, times: list[int], places: Places) -> str | None:
    """Return why the first of these columns may not be the time, if there is a reason."""
    labels = [shown(sample.header[place] if sample.has_names else place) for place in times]
    if not all(_agree(sample, times[0], other) for other in times[1:]):
        return f"the columns {' and '.join(labels)} could each be the time"
    for role in ("user", "item"):
        if role in places and _is_date_of(sample, times[0], places[role]):
            return f"the column {labels[0]} has one date for each {role}, as a date of birth has"
    return None


def _agree(sample: Sample, first: int, second: int) -> bool:
    """Return whether two columns are less than a day apart, in every row that has both."""
    pairs = filled_rows(sample, first, second)
    if all(one == other for one, other in pairs):
        return bool(pairs)
    ones, others = (
        [_read_seconds(list(cells), day_first) for day_first in (False, True)]
        for cells in zip(*pairs, strict=True)
    )
    return any((abs(one - other) < DAY).all() for one in ones for other in others)


def _is_date_of(sample: Sample, time: int, owner: int) -> bool:
    """Return whether each user or item has one day, and those spread over more than ten years."""
    pairs = filled_rows(sample, owner, time)
    days = {pair[0]: pair[1] for pair in pairs}
    if len(set(pairs)) > len(days) or len(pairs) - len(days) < LEAST_REPEATS:
        return False
    if not _holds_only_days(sample, time):
        return False
    return bool(np.ptp(_read_seconds(list(days.values()), day_first=False)) > 3650 * DAY)


def _read_seconds(cells: list[str], day_first: bool) -> np.ndarray:
    """Return rough Unix times, only to compare columns. What is no date gives NaN."""
    if are_numbers(cells) and set(map(len, cells)) != {len("20240301")}:
        numbers = np.array(list(map(to_float, cells)))
        return numbers / (ticks_per_second(numbers) or np.nan)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of zones that pandas does not know
        dates = pd.to_datetime(cells, format="mixed", dayfirst=day_first, utc=True, errors="coerce")
    return dates.tz_localize(None).to_numpy("datetime64[s]").view("m8[s]") / np.timedelta64(1, "s")


def find_position(sample: Sample, free: list[int], places: Places) -> list[int]:
    """Return the columns that number each user's events. A slot on a page would repeat."""
    if not sample.has_names or "user" not in places:
        return []
    named = [
        at for at in free if at < len(sample.header) and names.names_a_position(sample.header[at])
    ]
    found = []
    for place in named:
        pairs = filled_rows(sample, places["user"], place)
        if are_numbers(sample.column(place)) and len(set(pairs)) > 0.9 * len(pairs):
            found.append(place)
    return found


def find_day_numbers(sample: Sample, free: list[int]) -> list[int]:
    """Return the columns that count days or weeks. Those of a week or a month come round again."""
    subjects = [names.subject_of(name) for name in sample.header] if sample.has_names else []
    if {"month"} in subjects or {"year"} in subjects:
        return []
    named = [at for at in free if at < len(subjects) and subjects[at] in ({"day"}, {"week"})]
    return [at for at in named if are_numbers(sample.column(at)) and not _are_weekdays(sample, at)]


def _are_weekdays(sample: Sample, place: int) -> bool:
    """A sorted log's first rows may all be of its first days, but those never go back."""
    days = [float(cell) for cell in sample.column(place) if str(cell).isdecimal()]
    return max(days, default=8) <= 7 and days != sorted(days)


def _clock_of(sample: Sample, date: int) -> int | None:
    """Return the column with the time of day, if this one holds only days."""
    if not sample.has_names or date >= len(sample.header) or not sample.column(date):
        return None
    name = plain_name(sample.header[date])
    if name == "day" or _holds_only_days(sample, date):
        for place, other in enumerate(map(plain_name, sample.header)):
            pattern = _CLOCKS.get(
                other.removeprefix(name.removesuffix("date")).removesuffix("ofday")
            )
            clocks = sample.column(place)
            if pattern and clocks and all(map(pattern.fullmatch, clocks)):
                return place
    return None


def with_time_in_parts(sample: Sample, places: Places) -> Places:
    """A time may stand in several columns: a date, or a year, month and day; and a clock."""
    others = {role: place for role, place in places.items() if role != "time"}
    free = {
        plain_name(name): at for at, name in enumerate(sample.header) if at not in others.values()
    }
    parts: Places = {part: free[part] for part in ("year", "month", "day") if part in free}
    if len(parts) == 3:
        if (clock := _clock_of(sample, parts["day"])) is not None:
            parts["clock"] = clock
        if places.get("time", parts["day"]) in (parts["day"], clock):
            return others | parts
    clock = _clock_of(sample, places["time"]) if "time" in places else None
    if clock is not None and clock in free.values():
        return others | {"date": places["time"], "clock": clock}
    return places
