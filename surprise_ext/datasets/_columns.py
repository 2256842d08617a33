"""Which column plays which role, as told by its name, its place and what its fields look like."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

from .._core.checks import argument, shown, warn
from .._data.times import EARLIEST_UNIX_TIME
from ._look import BadFile, Chosen

# For each role: its own names, then tiers that count only where no earlier one is present.
# A name with * in front is an ending.
Names = dict[str, tuple[str, ...]]

_ITEM = (
    "item iid i movie film book isbn product asin parentasin sku song track artist album game app "
    "anime joke business restaurant place hotel article recipe video show course beer content"
)
_USER = (
    "user uid u customer cust reviewer member visitor client reader listener player person "
    "student rater critic viewer buyer account"
)
RATINGS: Names = {
    "user": (
        _USER,
        "username name session",
    ),
    "item": (_ITEM, "title movietitle booktitle itemname productname"),
    "rating": (
        "rating r rui rate score star overall grade bookrating userrating movierating starrating "
        "reviewscore",
        "value vote weight count play playcount preference label",
        "cnt",
    ),
    "time": (
        "timestamp ts unixtime unixreviewtime",
        "time date datetime",
        "tstamp epoch unixtimestamp timestampms eventtimestamp eventtime eventdate createdat "
        "ratedat viewedat watchedat playedat purchasedat lastseen ratingdate ratingtime daterated "
        "reviewdate reviewtime orderdate purchasedate invoicedate",
    ),
}


def _as_keys(names: str) -> str:
    return " ".join(name + end for name in names.split() for end in ("key", "no", "number", "code"))


EVENTS: Names = {
    "user": (
        f"{_USER} household shopper",
        _as_keys(f"{_USER} household shopper"),
        "email customeremail customername username userpseudo anonymous",
        "session usersession",
    ),
    "item": (
        f"{_ITEM} stockcode *sku",
        f"{_as_keys(_ITEM)} upc ean gtin barcode",
        "title itemname productname lineitemname",
    ),
    "time": (
        f"*date *timestamp *datetime {' '.join(RATINGS['time'])} orderedat",
        "*datetimeutc *dateutc",
    ),
    "quantity": ("quantity qty units", "*quantity *qty"),
    "kind": (
        "kind event eventtype eventname action actiontype behavior behaviortype behaviour "
        "behaviourtype interaction interactiontype activity activitytype",
        "type",
    ),
}
TITLES: Names = {
    "item": (_ITEM, "id"),
    "title": ("title movietitle booktitle", "name itemname productname label"),
}
_ROW_NUMBERS = {"", "unnamed", "index", "id", "row", "rowname", "rownumber", "no"}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.partition(":")[0].casefold())


def _stems(name: str) -> set[str]:
    """'User-ID', 'user_id:token' and 'Users' all have the stem 'user'."""
    plain = _plain(name)
    return {plain, re.sub(r"(ids?|idx|s)$", "", plain), plain.removeprefix("id")} - {""} or {""}


def columns_named(row: list[str], names: Names) -> dict[str, list[int]]:
    """Return, for each role that the row names, the columns that do."""
    stems = [_stems(field) for field in row]
    found: dict[str, list[int]] = {}
    for role, tiers in names.items():
        for tier in tiers:
            words = set(tier.split())
            endings = tuple(word[1:] for word in words if word[0] == "*")
            places = [
                place
                for place, name in enumerate(row)
                if (stems[place] & words or _plain(name).endswith(endings))
                and not (role in ("kind", "quantity") and names_no_rating(name))
            ]
            if places:
                found.setdefault(role, places)
    return found


def names_row_numbers(name: str) -> bool:
    return bool(_stems(name) & _ROW_NUMBERS)


def names_no_rating(name: str) -> bool:
    """Return whether the name is that of an id or a price, such as 'store_id' or 'UnitPrice'."""
    return bool(re.search(r"(ids?|key|code|orderno|number|cost)$|price", _plain(name)))


def names_a_summary(name: str) -> bool:
    """Return whether a spreadsheet's last row or column would have this name."""
    return _plain(name) in ("total", "totals", "grandtotal", "sum", "average", "mean")


NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")


def is_number(text: str) -> bool:
    return NUMBER.fullmatch(text) is not None


def are_numbers(fields: Sequence[str]) -> bool:
    return bool(fields) and all(map(is_number, fields))


def to_float(text: str) -> float:
    return float(text.replace(",", ".").replace("\u2212", "-"))


Places = dict[str, int]  # the column of each role
Fields = Callable[[int], list[str]]  # the first fields of a column

_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}")
_DAY = re.compile(rf"({_DATE.pattern})( 00:00:00)?")
_CLOCK = re.compile(r"(0 days )?\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?")
_CLOCKS = {"time": _CLOCK, "clock": _CLOCK, "hour": re.compile(rf"[01]?\d|2[0-3]|{_CLOCK.pattern}")}
_MOMENT = re.compile(r"(19|20)\d\d-\d\d-\d\d([T ]\d\d:|$)")  # unlike any id
_PACKED_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")


def parse_columns(columns: Any) -> Chosen | None:
    """Return the `columns` of `load_ratings`, by role."""
    if columns is None:
        return None
    if isinstance(columns, list | tuple) and len(columns) in (2, 3, 4) and None not in columns:
        return dict(zip(RATINGS, columns, strict=False))
    is_dict = isinstance(columns, Mapping) and set(columns) <= set(RATINGS)
    if is_dict and None not in (columns.get("user"), columns.get("item")):
        return dict(columns)
    for_events = isinstance(columns, Mapping) and {"kind", "quantity"} & set(columns)
    raise ValueError(
        f"columns={shown(columns)} is not valid: give the user, item and rating columns, such as "
        "('userId', 'movieId', 'rating') or (0, 1, 2), or a dict with the keys user and item and, "
        "if there are such columns, rating and time."
        + " A kind or a quantity is for load_events (--events)."
        * bool(for_events)
    )


def parse_event_columns(columns: Any) -> Chosen | None:
    """Return the `columns` of `load_events`, by role."""
    if isinstance(columns, list | tuple) and 2 <= len(columns) <= len(EVENTS):
        columns = dict(zip(EVENTS, columns, strict=False))
    if columns is None:
        return None
    is_dict = isinstance(columns, Mapping) and set(columns) <= set(EVENTS)
    if is_dict and None not in (columns.get("user", 0), columns.get("item", 0)):
        return dict(columns)
    raise ValueError(
        f"columns={shown(columns)} is not valid: give a dict from some of the roles "
        f"{', '.join(EVENTS)} to names or positions, such as {{'user': 'who', 'item': 'what'}}."
    )


def find_places(
    header: list[str],
    width: int,
    fields: Fields,
    names: Names,
    columns: Chosen | None,
    sep: str = "",
) -> Places:
    """Return the column of each role. `header` is empty if there is none."""
    has_names = bool(header) and not numbers_columns(header)
    if names is EVENTS:
        return _places_of_events(header, width, fields, columns or {}, has_names)
    if columns is not None:
        place = _places_given(columns, header, width)
        return place if "time" in columns else _with_named_time(place, header, fields)
    if has_names:
        return _places_by_name(header, names, fields)
    start = int(header[:1] == [""])  # pandas' index
    found = _places_by_order(
        (len(header) or width) - start, names, lambda place: fields(place + start), sep
    )
    return {role: column + start for role, column in found.items()}


def numbers_columns(row: list[str]) -> bool:
    """Return whether this is what pandas writes for columns without names: 0,1,2 or ,0,1,2."""
    labels = row[1:] if row[:1] == [""] else row
    return len(labels) > 1 and labels == [str(n) for n in range(len(labels))]


def _places_of_events(
    header: list[str], width: int, fields: Fields, columns: Chosen, has_names: bool
) -> Places:
    """A role that is not given is found by its name. Where two columns fit, the caller is asked."""
    place = _places_given(columns, header, width)
    if not has_names:
        if not columns and (width == 2 or (width == 3 and _are_times(fields(2)))):
            return dict(zip(EVENTS, range(width), strict=False))
        header = [""] * width
    free = [name if column not in place.values() else "" for column, name in enumerate(header)]
    found = {
        role: fits for role, fits in columns_named(free, EVENTS).items() if role not in columns
    }
    if "time" not in columns:
        taken = {*place.values(), *chain.from_iterable(found.values())}
        dated = [
            column for column in range(width) if column not in taken and are_dates(fields(column))
        ]
        if times := found.get("time") or dated:
            found["time"] = times
        split = _date_and_clock(header, fields, [*times, *dated])
        if set(times) <= set(split.values()):
            found |= {role: [column] for role, column in split.items()}
    for role, fits in found.items():
        if len(fits) > 1:
            names = " and ".join(shown(header[column] or column) for column in fits)
            raise BadFile(
                f"the columns {names} could each be the {role}. Say which, as in "
                f"columns={{{role!r}: {header[fits[0]] or fits[0]!r}}} (--columns {role}=..)."
            )
        place[role] = fits[0]
    if missing := [role for role in ("user", "item") if role not in place]:
        cause = (
            f"the header {shown(header)} does" if has_names else "there is no header, so it does"
        )
        raise BadFile(
            f"{cause} not show which column is the {' and which the '.join(missing)}. Give "
            "columns={'user': ..., 'item': ..., 'time': ...} (--columns user=..,item=..,time=..), "
            "by name or by position from 0."
        )
    return place


def _date_and_clock(header: list[str], fields: Fields, candidates: list[int]) -> Places:
    """Return the roles time and clock if a column of days has its time of day in another."""
    for date in candidates:
        if not (fields(date) and all(_DAY.fullmatch(text) for text in fields(date))):
            continue
        stem = _plain(header[date]).removesuffix("date")
        for clock, name in enumerate(map(_plain, header)):
            pattern = _CLOCKS.get(name.removeprefix(stem).removesuffix("ofday"))
            given = [text for text in fields(clock) if text]
            if pattern and given and all(map(pattern.fullmatch, given)):
                return {"time": date, "clock": clock}
    return {}


def _with_named_time(place: Places, header: list[str], fields: Fields) -> Places:
    """A column that is named like a timestamp is kept, although the caller did not name it."""
    free = [column for column in range(len(header)) if column not in place.values()]
    if times := [
        column for column in columns_named(header, RATINGS).get("time", []) if column in free
    ]:
        split = _date_and_clock(header, fields, times)
        return place | (split if split.get("clock") in free else {"time": times[0]})
    if dated := [header[column] for column in free if are_dates(fields(column))]:
        warn(
            f"The column {shown(dated[0])} holds dates, and is not used. If they are the times, "
            f"give columns={{'user': ..., 'item': ..., 'time': {dated[0]!r}}} (--columns "
            f"user=..,item=..,time={dated[0]}); if not, give None as the time."
        )
    return place


def _places_given(columns: Chosen, header: list[str], width: int) -> Places:
    """Return the columns that the caller names, by role."""
    lowered = [name.casefold() for name in header]
    place = {}
    for role, column in columns.items():
        if isinstance(column, str) and lowered.count(column.casefold()) == 1:
            place[role] = lowered.index(column.casefold())
        elif isinstance(column, int) and 0 <= column < width:
            place[role] = column
        elif column is not None:
            raise BadFile(
                f"{argument('columns')} has {shown(column)}, which is not one column of this "
                f"table. Give names that all stand in its header, or positions from 0 to "
                f"{width - 1}." + f" The header is {shown(header)}." * bool(header)
            )
    if len(set(place.values())) < len(place):
        raise BadFile(f"{argument('columns')} has one column twice: {shown(dict(columns))}.")
    return place


def _places_by_name(header: list[str], names: Names, fields: Fields) -> Places:
    """Roles that the header does not name take the remaining columns, if that is a safe guess."""
    found = columns_named(header, names)
    place = {role: places[0] for role, places in found.items()}
    if "time" in names:
        split = _date_and_clock(header, fields, list(range(len(header))))
        named = {column for role, column in place.items() if role != "time"}
        if (
            split
            and place.get("time", split["time"]) in split.values()
            and named.isdisjoint(split.values())
        ):
            place |= split
    spare = [column for column in range(len(header)) if column not in place.values()]
    spare = [column for column in spare if not names_row_numbers(header[column])]
    missing = [role for role in names if role not in found and role != "time"]
    if missing[-1:] == ["rating"]:
        dated = [column for column in spare if are_dates(fields(column))]
        if len(dated) == 1 and "time" not in place:
            place["time"] = spare.pop(spare.index(dated[0]))
        if len(spare) < len(missing):
            missing.pop()  # one-class data
    place |= dict(zip(missing, spare, strict=False))

    in_order = [place[role] for role in names if role in place and role != "time"]
    if (
        not found
        or any(len(places) > 1 for role, places in found.items() if role != "time")
        or (missing and len(missing) != len(spare))
        or (len(missing) > 1 and in_order != sorted(in_order))
    ):
        raise unclear(f"the header {shown(header)} does not show which column is which", names)
    if "rating" in missing:
        name = shown(header[place["rating"]])
        if names_no_rating(header[place["rating"]]):
            raise unclear(
                f"the column {name} is the only one left, but looks like no rating", names
            )
        warn(f"The column {name} is read as the rating. If it is not, give {argument('columns')}.")
    return place


def _places_by_order(width: int, names: Names, fields: Fields, sep: str = "") -> Places:
    """The usual order, without empty columns, and after the row numbers if there are any."""
    filled = [column for column in range(width) if any(fields(column))]
    filled = filled if len(filled) >= 2 else list(range(width))
    if "rating" in names and len(filled) > 3:
        first, _, third, fourth = map(fields, filled[:4])
        if sep == "," and set(fourth) - {"0"} == {"5"}:
            raise unclear("the fourth column looks like the halves of ratings such as 4,5", names)
        if _are_row_numbers(first, third, fourth, names):
            del filled[0]
    if "rating" in names:
        _check_order([fields(place) for place in filled], names)
    return dict(zip(names, filled, strict=False))


def are_dates(fields: list[str]) -> bool:
    return bool(fields) and all(map(_DATE.match, fields))


def _are_times(fields: list[str]) -> bool:
    return are_dates(fields) or _are_unix_times(fields)


def _check_order(columns: list[list[str]], names: Names) -> None:
    """Logs often have a time before the item, or other columns before the rating."""
    for role, column in zip(("user", "item"), columns, strict=False):
        if column and all(map(_MOMENT.match, column)):
            raise unclear(f"there is no header, and the {role} {column[0]!r} is a time", names)
    if len(columns) > 2 and columns[2] and all(map(_PACKED_DATE.fullmatch, columns[2])):
        raise unclear(f"there is no header, and the rating {columns[2][0]} is a date", names)
    could_load = len(columns) > 4 and all(columns[1]) and are_numbers(columns[2])
    if could_load and not _are_times(columns[3]):
        warn(
            f"There are {len(columns)} columns and no header. The first three are read as user, "
            f"item and rating. If they are not, give {argument('columns')}."
        )


def _are_unix_times(fields: list[str]) -> bool:
    """0 stands for an unknown time."""
    return are_numbers(fields) and not any(0 < to_float(f) < EARLIEST_UNIX_TIME for f in fields)


def _are_row_numbers(first: list[str], third: list[str], fourth: list[str], names: Names) -> bool:
    """Return whether the columns are number, user, item, rating, and not user, item, rating,
    time."""
    if len(set(first)) < len(first) or not are_numbers(fourth):
        return False
    highest = max(map(to_float, fourth))
    if highest >= EARLIEST_UNIX_TIME or set(fourth) == {"0"}:
        return False
    third_is_ids = not are_numbers(third) or max(map(to_float, third)) > highest
    if counts_rows(first) and third_is_ids and len(first) >= 5:
        return True
    if counts_rows(first) or third_is_ids:
        raise unclear("there is no header, and the first column may be row numbers", names)
    return False


def counts_rows(fields: list[str]) -> bool:
    counting = [[str(start + n) for n in range(len(fields))] for start in (0, 1)]
    return len(fields) > 1 and fields in counting


def unclear(cause: str, names: Names) -> BadFile:
    if "rating" not in names:
        return BadFile(f"{cause}. Name its columns 'item' and 'title'.")
    return BadFile(
        f"{cause}. Give {argument('columns')}: the user, item and rating columns, by name or by "
        "position from 0. Give only the first two for data without ratings."
    )
