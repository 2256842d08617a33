"""The usual column names, and which role each stands for."""

import re

# For each role: its own names, then those that count only where none of the first is present.
Names = dict[str, tuple[str, str]]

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
    ),
    "time": ("timestamp ts unixtime unixreviewtime", "time date datetime"),
}
TITLES: Names = {
    "item": (_ITEM, "id"),
    "title": ("title movietitle booktitle", "name itemname productname label"),
}
_ROW_NUMBERS = {"", "unnamed", "index", "id", "row", "rowname", "rownumber", "no"}


def _stems(name: str) -> set[str]:
    """'User-ID', 'user_id:token' and 'Users' all have the stem 'user'."""
    plain = re.sub(r"[\W_]", "", name.partition(":")[0].casefold())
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
