"""The time zone of a column of timestamps. It is what the column states, and is never guessed."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.lazy import pc, pd
from .dates import as_list, as_texts, spread_sample, with_plain_offsets

# A name such as "Asia/Tokyo" or "+09:00". Where the offset changes, as it does with summer time,
# it is a list: each offset, after the Unix second at which it is first seen.
Zone = str | list[tuple[int, str]]

SHORTEST_SEASON = 14 * 86_400  # seconds; offsets that change more often are those of many places

_OFFSET = (
    r":\d\d(?:\.\d+)?(?: ?[AaPp][Mm])? ?"
    r"(?:Z|UTC|GMT|(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)(?: |$)"
)


def zone_of(stamps: Any, moments: np.ndarray) -> Zone | None:
    """Return the zone of a typed column, or the offsets that its texts carry."""
    if moments.dtype.kind != "M" or not len(moments):
        return None
    sample = stamps.take(spread_sample(moments, 1000))
    offsets = _read_offsets(sample)
    if offsets is None:
        return None
    typed_zone = getattr(as_list(sample[:1])[0], "tzinfo", None)
    if name := getattr(typed_zone, "key", None) or getattr(typed_zone, "zone", None):
        return name  # of zoneinfo, or of pytz
    if (offsets == offsets[0]).all():
        return _name_offset(offsets[0])
    offsets = _read_offsets(stamps)
    return None if offsets is None else _list_changes(offsets, moments)


def _read_offsets(stamps: Any) -> np.ndarray | None:
    """Return the minutes by which each stamp is ahead of UTC, or None unless all of them say."""
    texts = with_plain_offsets(pc.utf8_trim_whitespace(as_texts(stamps)))
    found = pc.extract_regex(texts, _OFFSET)
    if found.null_count:
        return None
    signs, hours, minutes = found.flatten()
    hours, minutes = (
        np.asarray(pc.utf8_lpad(part, 2, "0").cast("int64")) for part in (hours, minutes)
    )
    return np.where(np.asarray(pc.equal(signs, "-")), -1, 1) * (60 * hours + minutes)


def _name_offset(offset: int) -> str:
    hours, minutes = divmod(abs(offset), 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}"


def _list_changes(offsets: np.ndarray, moments: np.ndarray) -> Zone:
    order = np.argsort(moments, kind="stable")
    offsets, seconds = offsets[order], _as_unix_seconds(moments[order])
    changes = 1 + np.flatnonzero(np.diff(offsets))
    if (seconds[changes[1:]] - seconds[changes[:-1] - 1] < SHORTEST_SEASON).any():
        return "UTC"
    return [(int(seconds[place]), _name_offset(offsets[place])) for place in (0, *changes)]


def _as_unix_seconds(dates: np.ndarray) -> np.ndarray:
    return dates.astype("datetime64[s]").view(np.int64)


def name_at(zone: Zone | None, unix_second: int) -> str | None:
    """Return the name that pandas takes for the zone at one moment."""
    if zone is None or isinstance(zone, str):
        return zone
    begun = [name for start, name in zone if start <= unix_second]
    return begun[-1] if begun else zone[0][1]


def convert_to_utc(local: np.ndarray, zone: Zone) -> np.ndarray:
    """Return dates in UTC, from what the clocks of the zone showed."""
    if isinstance(zone, str):
        is_summer_time = np.ones(len(local), bool)  # in the hour that a clock shows twice
        dates = pd.DatetimeIndex(local).tz_localize(zone, is_summer_time, "shift_forward")
        return dates.tz_convert(None).to_numpy()
    in_utc = convert_to_utc(local, zone[0][1])
    for start, name in zone[1:]:
        by_this_offset = convert_to_utc(local, name)
        in_utc = np.where(_as_unix_seconds(by_this_offset) >= start, by_this_offset, in_utc)
    return in_utc
