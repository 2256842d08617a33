"""The names that people give their columns, and the roles that those stand for."""

import re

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
_BASKET = "basket invoice order cart transaction receipt"
RATINGS: Names = {
    "user": (_USER, "username name session"),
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
    "basket": (_BASKET, _as_keys(_BASKET)),
}


def id_names(kind: str) -> tuple[str, ...]:
    """Return the names of the column that holds a catalogue's ids, of items or of users."""
    return f"{EVENTS[kind][0]} {EVENTS[kind][1]}", "id"


TITLES: Names = {
    "item": id_names("item"),
    "title": ("title *title", "name itemname productname label", "description *description *name"),
}
PAIRS: Names = {"user": EVENTS["user"], "item": EVENTS["item"]}
GROUPS: Names = {"item": TITLES["item"], "group": ("group",)}
SURE_RATINGS: Names = {"rating": RATINGS["rating"][:1]}
_BY_KIND = {
    "ratings": RATINGS,
    "events": EVENTS,
    "titles": TITLES,
    "pairs": PAIRS,
    "groups": GROUPS,
}
# Where the kind is yet to be decided, the names of both count.
_EITHER = {role: RATINGS.get(role, ()) + EVENTS.get(role, ()) for role in RATINGS | EVENTS}
_ROW_NUMBERS = {"", "unnamed", "index", "id", "row", "rowname", "rownumber", "no"}


def names_for(kind: str | None) -> Names:
    """Return the roles of a Schema's kind, in their usual order."""
    return _BY_KIND.get(kind or "", _EITHER)


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.partition(":")[0].casefold())


def _stems(name: str) -> set[str]:
    """'User-ID', 'user_id:token' and 'Users' all have the stem 'user'."""
    plain = plain_name(name)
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
                if (stems[place] & words or plain_name(name).endswith(endings))
                and not (role in ("kind", "quantity") and names_no_rating(name))
            ]
            if places:
                found.setdefault(role, places)
    return found


def names_row_numbers(name: str) -> bool:
    return bool(_stems(name) & _ROW_NUMBERS)


def names_no_rating(name: str) -> bool:
    """Return whether the name is that of an id or a price, such as 'store_id' or 'UnitPrice'."""
    return names_an_id(name) or bool(re.search(r"cost$|price", plain_name(name)))


def names_an_id(name: str) -> bool:
    return bool(re.search(r"(ids?|key|code|orderno|number)$", plain_name(name)))


def names_an_amount(name: str) -> bool:
    return bool(re.search("price|cost|amount", plain_name(name))) and not names_an_id(name)


def names_a_count(name: str) -> bool:
    return bool(_stems(name) & {"count", "cnt", "play", "playcount"})


def names_an_undoing(kind: str) -> bool:
    """Return whether a kind of event takes another back, as 'refund' or 'removeFromCart' do."""
    words = "refund|return(?!ing)|remov|cancel|dislike|unlike|unfollow|unsubscri|delet|thumbsdown"
    return bool(re.search(words, re.sub(r"[\W_]", "", kind.casefold())))


def names_a_summary(name: str) -> bool:
    """Return whether a spreadsheet's last row or column would have this name."""
    return plain_name(name) in ("total", "totals", "grandtotal", "sum", "average", "mean")
