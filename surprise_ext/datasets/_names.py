"""The usual column names, and which role each stands for."""

import re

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
