"""Step 3: decide whether the rows are ratings or events, and which column plays which role."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from .._core import checks
from .._core.checks import argument, shown
from .._data import names
from .._data.names import EVENTS, RATINGS, Names, columns_named, plain_name
from .._data.schema import Schema
from .._data.times import EARLIEST_UNIX_TIME
from ._sample import Sample, are_numbers, counts_rows, to_float
from ._source import BadFile

Places = dict[str, int]  # the column of each role

OF_LOGS = {"quantity", "kind", "basket"}
_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}")
_DAY = re.compile(rf"({_DATE.pattern})( 00:00:00)?")
_CLOCK = re.compile(r"(0 days )?\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?")
_CLOCKS = {"time": _CLOCK, "clock": _CLOCK, "hour": re.compile(rf"[01]?\d|2[0-3]|{_CLOCK.pattern}")}
_MOMENT = re.compile(r"(19|20)\d\d-\d\d-\d\d([T ]\d\d:|$)")  # unlike any id
_PACKED_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")


def parse_columns(columns: Any, kind: str | None) -> dict[str, Any] | None:
    """Return a loader's `columns`, by role."""
    roles = list(names.names_for(kind))
    if isinstance(columns, list | tuple) and 2 <= len(columns) <= len(roles):
        columns = dict(zip(roles, columns, strict=False))
    is_dict = isinstance(columns, Mapping) and set(columns) <= set(roles)
    if columns is None or (
        is_dict and None not in (columns.get("user", 0), columns.get("item", 0))
    ):
        return columns and dict(columns)
    wanted = f"a dict from some of the roles {', '.join(roles)} to names or positions from 0"
    raise checks.invalid("columns", columns, f"{wanted}, or a list in that order")


def with_roles(sample: Sample, schema: Schema) -> Schema:
    """Return the Schema with its kind and its places. An argument switches a guess off."""
    width, columns = max(len(sample.header), sample.usual_length), dict(schema.columns or {})
    if width < 2:
        raise BadFile(
            f"the line {shown(sample.rows[0][0])} has one column, and at least two are needed. "
            f"Give the separator with {argument('sep')}."
        )
    places = _given_places(columns, sample.header, width)
    if not (sample.has_names or columns):
        places = _places_by_order(sample, schema.kind)
    if {"user", "item"} <= places.keys():
        columns.setdefault("rating", None)  # the caller would have named it too
    kind = schema.kind or _kind_of(sample, places, columns)
    roles = EVENTS if kind == "events" else RATINGS
    found = _fitting_columns(sample, roles, places, columns)
    for role, fits in found.items():
        if len(fits) > 1 and role != "basket" and (role != "time" or kind == "events"):
            labels = [sample.header[place] if sample.has_names else place for place in fits]
            raise BadFile(
                f"the columns {' and '.join(map(shown, labels))} could each be the {role}. Say "
                f"which, as in columns={{{role!r}: {labels[0]!r}}} (--columns {role}=..)."
            )
        places[role] = fits[0]
    places |= _unnamed_ids(sample, places, kind)
    places = _with_time_in_parts(sample, places, columns)
    spare = _spare(sample, places)
    if kind == "ratings" and spare and "rating" not in places | columns:
        raise _unclear(f"no column is named like a rating, and {shown(spare)} may hold one")
    return replace(schema, kind=kind, places=places)


def _kind_of(sample: Sample, places: Places, columns: dict[str, Any]) -> str:
    """A rating column makes ratings. Without one they are events, unless a column may be one."""
    if "rating" in places or OF_LOGS & places.keys():
        return "ratings" if "rating" in places else "events"
    found = _fitting_columns(sample, RATINGS, places, columns)
    found_in_log = _fitting_columns(sample, EVENTS, places, columns)
    is_log = bool(OF_LOGS & found_in_log.keys())
    if "rating" in found and (not is_log or columns_named(sample.header, names.SURE_RATINGS)):
        return "ratings"
    first_fits = {role: fits[0] for role, fits in (found | found_in_log).items()}
    spare = _spare(sample, _with_time_in_parts(sample, places | first_fits, columns))
    unknown = [
        name
        for place, name in enumerate(sample.header)
        if place in found.get("rating", ())
        or (name in spare and not is_log and are_numbers(sample.column(place)))
    ]
    unknown = [name for name in unknown if not names.names_no_rating(name)]
    if unknown and "rating" not in columns:
        raise BadFile(
            f"the column {shown(unknown[0])} may hold ratings. If so, give {argument('columns')} "
            "with the user, item and rating columns. If not, use load_events (--events)."
        )
    return "events" if {"user", "item"} <= (places | found_in_log).keys() else "ratings"


def _given_places(columns: dict[str, Any], header: list[str], width: int) -> Places:
    """Return the columns that the caller names."""
    lowered, places = [name.casefold() for name in header], {}
    for role, column in columns.items():
        if isinstance(column, str) and lowered.count(column.casefold()) == 1:
            places[role] = lowered.index(column.casefold())
        elif isinstance(column, int) and 0 <= column < width:
            places[role] = column
        elif column is not None:
            raise BadFile(
                f"{argument('columns')} has {shown(column)}, which is not one column of this "
                f"table. Give positions from 0 to {width - 1}, or names of its header, "
                f"{shown(header)}."
            )
    if len(set(places.values())) < len(places):
        raise BadFile(f"{argument('columns')} has one column twice: {shown(dict(columns))}.")
    return places


def _fitting_columns(
    sample: Sample, roles: Names, places: Places, columns: dict[str, Any]
) -> dict[str, list[int]]:
    """Return the free columns that fit each open role: by name, or as the time by their dates."""
    free = ["" if place in places.values() else name for place, name in enumerate(sample.header)]
    found = columns_named(
        free, {role: roles[role] for role in roles if role not in places | columns}
    )
    if "time" not in places | columns:
        taken = {*places.values(), *chain.from_iterable(found.values())}
        others = sorted(set(range(sample.usual_length)) - taken)
        dated = [place for place in others if _are_dates(sample.column(place))]
        times = found.pop("time", dated)
        for date in (*times, *dated):
            if (clock := _clock_of(sample, date)) is not None and set(times) <= {date, clock}:
                times = [date]
        if times:
            found["time"] = times
    return found


def _clock_of(sample: Sample, date: int) -> int | None:
    """Return the column with the time of day, if this one holds only days."""
    days = sample.column(date)
    is_day = plain_name("".join(sample.header[date : date + 1])) == "day"
    if sample.has_names and days and (is_day or all(map(_DAY.fullmatch, days))):
        stem = plain_name(sample.header[date]).removesuffix("date")
        for place, name in enumerate(map(plain_name, sample.header)):
            pattern = _CLOCKS.get(name.removeprefix(stem).removesuffix("ofday"))
            if pattern and (clocks := sample.column(place)) and all(map(pattern.fullmatch, clocks)):
                return place
    return None


def _with_time_in_parts(sample: Sample, places: Places, columns: dict[str, Any]) -> Places:
    """A time may stand in several columns: a date, or a year, month and day; and a clock."""
    others = {role: place for role, place in places.items() if role != "time"}
    free = {
        plain_name(name): at for at, name in enumerate(sample.header) if at not in others.values()
    }
    parts: Places = {part: free[part] for part in ("year", "month", "day") if part in free}
    if len(parts) == 3 and columns.get("time", 0) is not None:
        if (clock := _clock_of(sample, parts["day"])) is not None:
            parts["clock"] = clock
        if places.get("time", parts["day"]) in (parts["day"], clock):
            return others | parts
    if "time" in places and (clock := _clock_of(sample, places["time"])) in free.values():
        return others | {"date": places["time"], "clock": int(clock or 0)}
    return places


def _spare(sample: Sample, places: Places) -> list[str]:
    """Return the names of the columns without a role, but for row numbers."""
    header = sample.header if sample.has_names else []
    unused = [name for place, name in enumerate(header) if place not in places.values()]
    return [name for name in unused if not names.names_row_numbers(name)]


def _unnamed_ids(sample: Sample, places: Places, kind: str) -> Places:
    """In ratings, users and items take the only columns that are left, in the usual order."""
    if not (missing := [role for role in ("user", "item") if role not in places]):
        return {}
    spare = [sample.header.index(name) for name in _spare(sample, places)]
    in_order = len(missing) == 1 or max(spare, default=0) < places.get("rating", 0)
    if kind == "ratings" and len(missing) == len(spare) and in_order:
        return dict(zip(missing, spare, strict=True))
    cause = (
        f"the header {shown(sample.header)}" if sample.has_names else "there is no header, so it"
    )
    raise BadFile(
        f"{cause} does not show which column is the {' and which the '.join(missing)}. Give "
        "columns={'user': ..., 'item': ...} (--columns user=..,item=..), by name or by position "
        "from 0, with the rating and the time if there are any."
    )


def _places_by_order(sample: Sample, kind: str | None) -> Places:
    """Without names the usual order holds, apart from empty columns and row numbers."""
    start = int(sample.header[:1] == [""])  # pandas' index
    filled = [place for place in range(start, sample.usual_length) if sample.column(place)]
    filled = filled if len(filled) >= 2 else list(range(start, sample.usual_length))
    fields = list(map(sample.column, filled))
    if kind != "ratings" and (len(filled) == 2 or (len(filled) == 3 and _are_times(fields[2]))):
        return dict(zip(EVENTS, filled, strict=False))
    if kind == "events":
        return {}
    if len(filled) > 3 and sample.sep == "," and set(fields[3]) - {"0"} == {"5"}:
        raise _unclear("the fourth column looks like the halves of ratings such as 4,5")
    if len(filled) > 3 and _are_row_numbers(fields[0], fields[2], fields[3]):
        del filled[0], fields[0]
    for role, column in zip(("user", "item"), fields, strict=False):
        if column and all(map(_MOMENT.match, column)):
            raise _unclear(f"there is no header, and the {role} {column[0]!r} is a time")
    if len(filled) > 2 and fields[2] and all(map(_PACKED_DATE.fullmatch, fields[2])):
        raise _unclear(f"there is no header, and the rating {fields[2][0]} is a date")
    if len(filled) > 4 and not _are_times(fields[3]):
        raise _unclear(f"there are {len(filled)} columns and no header")
    if len(filled) > 3 and are_numbers(fields[1]) and any(to_float(item) % 1 for item in fields[1]):
        raise _unclear("there is no header, and the items would have decimals")
    return dict(zip(RATINGS, filled, strict=False))


def _are_dates(fields: list[str]) -> bool:
    return bool(fields) and all(map(_DATE.match, fields))


def _are_times(fields: list[str]) -> bool:
    """Dates, or Unix times in which 0 stands for an unknown one."""
    is_unix = are_numbers(fields) and not any(0 < to_float(f) < EARLIEST_UNIX_TIME for f in fields)
    return is_unix or _are_dates(fields)


def _are_row_numbers(first: list[str], third: list[str], fourth: list[str]) -> bool:
    """Tell the columns number, user, item, rating from user, item, rating, time."""
    if len(set(first)) < len(first) or not are_numbers(fourth):
        return False
    highest = max(map(to_float, fourth))
    if highest >= EARLIEST_UNIX_TIME or set(fourth) == {"0"}:
        return False
    third_is_ids = not are_numbers(third) or max(map(to_float, third)) > highest
    if counts_rows(first) and third_is_ids and len(first) >= 5:
        return True
    if counts_rows(first) or third_is_ids:
        raise _unclear("there is no header, and the first column may be row numbers")
    return False


def _unclear(cause: str) -> BadFile:
    return BadFile(
        f"{cause}. Give {argument('columns')}: the user, item and rating columns, by name or by "
        "position from 0. Give only the first two for data without ratings."
    )
