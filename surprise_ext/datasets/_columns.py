"""Which column plays which role, as told by its name, its place and what its fields look like."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._core.checks import argument, shown, warn
from .._data.times import EARLIEST_UNIX_TIME
from ._look import BadFile, Chosen

# For each role: its own names, then tiers that count only where no earlier one is present.
Names = dict[str, tuple[str, ...]]

_ITEM = (
    "item iid i movie film book isbn product asin parentasin sku song track artist album game app "
    "anime joke business restaurant place hotel article recipe video show course beer content"
)
RATINGS: Names = {
    "user": (
        "user uid u customer cust reviewer member visitor client reader listener player person "
        "student rater critic viewer buyer account",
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
    """For each role that the row names, the columns that do."""
    stems = [_stems(field) for field in row]
    found: dict[str, list[int]] = {}
    for role, tiers in names.items():
        for tier in tiers:
            if places := [p for p, stem in enumerate(stems) if not stem.isdisjoint(tier.split())]:
                found.setdefault(role, places)
    return found


def names_row_numbers(name: str) -> bool:
    return bool(_stems(name) & _ROW_NUMBERS)


def names_no_rating(name: str) -> bool:
    """Whether the name is that of an id or a price, such as 'store_id' or 'UnitPrice'."""
    return bool(re.search(r"(ids?|key|code|orderno|number|cost)$|price", _plain(name)))


def names_a_summary(name: str) -> bool:
    """Whether a spreadsheet's last row or column would have this name."""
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
_MOMENT = re.compile(r"(19|20)\d\d-\d\d-\d\d([T ]\d\d:|$)")  # unlike any id
_PACKED_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")


def parse_columns(columns: Any) -> Chosen | None:
    if columns is None:
        return None
    if isinstance(columns, list | tuple) and len(columns) in (2, 3, 4) and None not in columns:
        return dict(zip(RATINGS, columns, strict=False))
    is_dict = isinstance(columns, Mapping) and set(columns) <= set(RATINGS)
    if is_dict and None not in (columns.get("user"), columns.get("item")):
        return dict(columns)
    raise ValueError(
        f"columns={shown(columns)} is not valid: give the user, item and rating columns, such as "
        "('userId', 'movieId', 'rating') or (0, 1, 2), or a dict with the keys user and item and, "
        "if there are such columns, rating and time."
    )


def places_given(columns: Chosen, header: list[str], width: int) -> Places:
    """A column that is named like a timestamp is kept too, unless `time` is given."""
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
                f"{width - 1}."
            )
    if len(set(place.values())) < len(place):
        raise BadFile(f"{argument('columns')} has one column twice: {shown(dict(columns))}.")
    times = [p for p in columns_named(header, RATINGS).get("time", []) if p not in place.values()]
    return place | {"time": times[0]} if times and "time" not in columns else place


def places_by_name(header: list[str], names: Names, sample: Fields) -> Places:
    """Roles that the header does not name take the remaining columns, if that is a safe guess."""
    found = columns_named(header, names)
    place = {role: places[0] for role, places in found.items()}
    spare = [p for p in range(len(header)) if p not in place.values()]
    spare = [p for p in spare if not names_row_numbers(header[p])]
    missing = [role for role in names if role not in found and role != "time"]
    if missing[-1:] == ["rating"]:
        dated = [p for p in spare if _are_dates(sample(p))]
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


def places_by_order(width: int, names: Names, sample: Fields, sep: str = "") -> Places:
    """The usual order, without empty columns, and after the row numbers if there are any."""
    filled = [p for p in range(width) if any(sample(p))]
    filled = filled if len(filled) >= 2 else list(range(width))
    if "rating" in names and len(filled) > 3:
        first, _, third, fourth = map(sample, filled[:4])
        if sep == "," and set(fourth) - {"0"} == {"5"}:
            raise unclear("the fourth column looks like the halves of ratings such as 4,5", names)
        if _are_row_numbers(first, third, fourth, names):
            del filled[0]
    if "rating" in names:
        _check_order([sample(place) for place in filled], names)
    return dict(zip(names, filled, strict=False))


def _are_dates(fields: list[str]) -> bool:
    return bool(fields) and all(map(_DATE.match, fields))


def _check_order(columns: list[list[str]], names: Names) -> None:
    """Logs often have a time before the item, or other columns before the rating."""
    for role, column in zip(("user", "item"), columns, strict=False):
        if column and all(map(_MOMENT.match, column)):
            raise unclear(f"there is no header, and the {role} {column[0]!r} is a time", names)
    if len(columns) > 2 and columns[2] and all(map(_PACKED_DATE.fullmatch, columns[2])):
        raise unclear(f"there is no header, and the rating {columns[2][0]} is a date", names)
    could_load = len(columns) > 4 and all(columns[1]) and are_numbers(columns[2])
    if could_load and not (_are_dates(columns[3]) or _are_unix_times(columns[3])):
        warn(
            f"There are {len(columns)} columns and no header. The first three are read as user, "
            f"item and rating. If they are not, give {argument('columns')}."
        )


def _are_unix_times(fields: list[str]) -> bool:
    """0 stands for an unknown time."""
    return are_numbers(fields) and not any(0 < to_float(f) < EARLIEST_UNIX_TIME for f in fields)


def _are_row_numbers(first: list[str], third: list[str], fourth: list[str], names: Names) -> bool:
    """Whether the columns are number, user, item, rating, and not user, item, rating, time."""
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
