"""The names that people give their columns, and the roles that those stand for.

Names are matched by whole words. A name only proposes a role; the loader checks the values.
"""

import re

# For each role: its own names, then tiers that count only where no earlier one is present.
# *word stands for any name that ends in this word, and *word* for any name that holds it.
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
_COUNT = "count cnt play plays playcount playtime hours minutes listens streams views clicks visits"
_ANY_RATING = "*rating"
_ANY_COUNT = "*plays *listens *streams *views *clicks *visits"
RATINGS: Names = {
    "user": (_USER, "username name session"),
    "item": (_ITEM, "title movietitle booktitle itemname productname"),
    "rating": (
        "rating r rui rate score star overall grade bookrating userrating movierating starrating "
        "reviewscore",
        _ANY_RATING,
        "value vote weight count play playcount preference label",
        f"{_COUNT} hoursplayed minutesplayed",
        _ANY_COUNT,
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
    "quantity": ("quantity qty units", "*quantity* *qty*"),
    "kind": (
        "kind event eventtype eventname action actiontype behavior behaviortype behaviour "
        "behaviourtype interaction interactiontype activity activitytype",
        "type",
    ),
    "basket": (_BASKET, _as_keys(_BASKET)),
    "status": (),  # only the caller gives it, since it leaves rows out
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
SURE: Names = {"rating": RATINGS["rating"][:1], "quantity": ("quantity qty",)}  # mean nothing else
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
_ID_ENDINGS = ["id", "ids", "idx", "key", "code", "number", "no"]

# A name in one case, such as "userid" or "ORDERQTY", hides where its last word starts. It is parted
# after a known noun, or before a word in which no other word ends. So "paid" stays whole.
_NOUNS = f"{_USER} {_ITEM} {_BASKET} session event store shop category brand stock zip bar"
_AFTER_A_NOUN = [*_ID_ENDINGS, "date", "name", "title", "cost", "amount"]
_JOINED = re.compile(
    f"({'|'.join(noun for noun in _NOUNS.split() if len(noun) > 2)})({'|'.join(_AFTER_A_NOUN)})"
    "|(.+)(qty|quantity|sku|price|timestamp|datetime|description)"
)
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_UNDOING = re.compile(
    r"\b((refund|return|cancell?|unfollow|skipp?|reject|dismiss|fail|void)(s|ed)?"
    r"|(remove|delete|dislike|unlike|unsubscribe|down ?vote|decline)[sd]?|removefrom\w+"
    r"|cancellation|chargeback|hide|hidden|thumbs? ?down|not interested)\b"
)


def names_for(kind: str | None) -> Names:
    """Return the roles of a Schema's kind, in their usual order."""
    return _BY_KIND.get(kind or "", _EITHER)


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.partition(":")[0].casefold())


def _stems(name: str) -> set[str]:
    """'User-ID', 'user_id:token' and 'Users' all have the stem 'user'."""
    plain = plain_name(name)
    return {plain, re.sub(r"(ids?|idx|s)$", "", plain), plain.removeprefix("id")} - {""} or {""}


def words_of(name: str) -> list[str]:
    """'CustomerID', 'customer_id:token' and 'customerid' all have the words 'customer' and 'id'."""
    words = []
    for word in re.findall(r"[^\W_]+", _WORD_START.sub(" ", name.partition(":")[0]).casefold()):
        joined = _JOINED.fullmatch(word)
        words += [part for part in joined.groups() if part] if joined else [word]
    return words


def _spellings(name: str) -> set[str]:
    """Return each way in which a tier could list the name."""
    words = words_of(name)
    endings = {"*" + "".join(words[start:]) for start in range(len(words))[-3:]}
    return _stems(name) | endings | {f"*{word}*" for word in words}


def tiers_named(row: list[str], names: Names) -> dict[str, list[list[int]]]:
    """Return, for each role, the columns that name it: those of its first tier, and so on."""
    spellings = [_spellings(name) for name in row]
    found: dict[str, list[list[int]]] = {role: [] for role in names}
    for role, tiers in names.items():
        for tier in tiers:
            listed = set(tier.split())
            places = [place for place in range(len(row)) if spellings[place] & listed]
            if role in ("kind", "quantity"):  # an event's id is not its kind
                places = [place for place in places if not names_no_rating(row[place])]
            if places:
                found[role].append(places)
    return found


def columns_named(row: list[str], names: Names) -> dict[str, list[int]]:
    """Return, for each role that the row names, the columns that name it best."""
    return {role: tiers[0] for role, tiers in tiers_named(row, names).items() if tiers}


def names_row_numbers(name: str) -> bool:
    return bool(_stems(name) & _ROW_NUMBERS)


def names_no_rating(name: str) -> bool:
    """Return whether the name is that of an id or a price, such as 'store_id' or 'UnitPrice'."""
    return names_an_id(name) or not {"price", "cost"}.isdisjoint(words_of(name))


def names_an_id(name: str) -> bool:
    words = words_of(name)
    return bool(words) and words[-1] in (*_ID_ENDINGS, "uid", "uuid", "guid")


def subject_of(name: str) -> set[str]:
    """Return the words that say what a column is of: 'customer' for 'customer_id'."""
    return set(words_of(name)) - set(_ID_ENDINGS)


def names_an_amount(name: str) -> bool:
    words = {word.removesuffix("s") for word in words_of(name)}
    return bool(words & {"price", "cost", "amount"}) and not names_an_id(name)


def names_a_count(name: str) -> bool:
    """Return whether the name says that a column holds counts, as 'plays' and 'hours' do."""
    return not {*_stems(name), *words_of(name)}.isdisjoint(_COUNT.split())


def names_any_rating(name: str) -> bool:
    """Return whether only its last word is a rating's, as in 'My Rating' and 'Average Rating'."""
    is_loose = not _spellings(name).isdisjoint([_ANY_RATING, *_ANY_COUNT.split()])
    return is_loose and len(words_of(name)) > 1 and "rating" not in columns_named([name], SURE)


def names_a_moment(name: str) -> bool:
    """Return whether the name ends as that of a time may, such as 'paid_at' or 'watched_on'."""
    words = words_of(name)
    return bool(words) and words[-1] in ("at", "on", "time", "date", "timestamp", "ts")


def names_a_position(name: str) -> bool:
    """Return whether the name is that of an event's place among its user's events."""
    return subject_of(name) in ({"position"}, {"pos"}, {"sequence"}, {"seq"}, {"step"})


def names_an_undoing(text: str) -> bool:
    """Return whether a kind or a status says no, as 'refunded' or 'removeFromCart' do."""
    return bool(_UNDOING.search(" ".join(words_of(text.replace(":", " ")))))


def names_a_summary(name: str) -> bool:
    """Return whether a spreadsheet's last row or column would have this name."""
    return plain_name(name) in ("total", "totals", "grandtotal", "sum", "average", "mean")
