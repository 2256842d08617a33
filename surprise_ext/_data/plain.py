"""Ratings as arrays and built-in values: the `ratings` field of the save format."""

from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from .._core.rows import Rows
from .ids import Ids
from .ratings import Ratings
from .times import TimeColumn, Times, UnreadableTimes

# Models of the same Ratings give pickle the same dict. So a blend's parts, say, store their
# ratings once, and share them again when they are opened.
_PLAIN: WeakKeyDictionary[Ratings, dict[str, Any]] = WeakKeyDictionary()
_OPENED: WeakValueDictionary[int, Ratings] = WeakValueDictionary()


def ratings_to_plain(ratings: Ratings) -> dict[str, Any]:
    if ratings not in _PLAIN:
        times = None
        with suppress(UnreadableTimes):
            times = ratings.times
        _PLAIN[ratings] = {
            "us": ratings.us,
            "its": ratings.its,
            "values": ratings.values,
            "times": times,
            "users": ratings.users.inner_of,
            "items": ratings.items.inner_of,
            "shape": (len(ratings.users), len(ratings.items)),
            "scale": ratings.scale,
            "ir": ratings.given_ir and ratings.given_ir.arguments(),
        }
    return _PLAIN[ratings]


def ratings_from_plain(plain: dict[str, Any]) -> Ratings:
    if (ratings := _OPENED.get(id(plain))) is None:
        ratings = _OPENED[id(plain)] = Ratings(
            plain["us"],
            plain["its"],
            plain["values"],
            Ids("user", plain["users"], plain["shape"][0]),
            Ids("item", plain["items"], plain["shape"][1]),
            plain["scale"],
            None if plain["times"] is None else Times(TimeColumn(plain["times"])),
            plain["ir"] and Rows(*plain["ir"]),
        )
        _PLAIN[ratings] = plain  # which also keeps its id from being used again
    return ratings
