"""Ratings as the save format holds them: the way there, the way back, and the checks."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from .. import _migrations
from .._core import checks, saved
from .._core.rows import counts_of
from .dates import UnreadableTimes
from .entries import Entries, unusable
from .feedback import FEEDBACKS, decide_feedback
from .ids import Ids, objects
from .ratings import Ratings
from .records import Records, records_of_codes
from .schema import Schema
from .times import Times

# Models of the same Ratings give pickle the same dict. So a blend's parts, say, store their
# ratings once, and share them again when they are opened.
_PLAIN: WeakKeyDictionary[Ratings, dict[str, Any]] = WeakKeyDictionary()
_OPENED: WeakValueDictionary[int, Ratings] = WeakValueDictionary()


def ratings_to_plain(ratings: Ratings) -> dict[str, Any]:
    """Return the `ratings` field of the save format."""
    if ratings not in _PLAIN:
        stamps, ir = ratings.stamps, ratings.given_ir
        _PLAIN[ratings] = {
            "us": ratings.inner_users,
            "its": ratings.inner_items,
            "values": ratings.values,
            "times": _saved_times(ratings),
            "zone": None if stamps is None else stamps.column.zone,
            "day_form": None if stamps is None else stamps.column.day_form,
            "source": None if ratings.source is None else _source_to_plain(ratings),
            "users": ratings.users.inner_of,
            "items": ratings.items.inner_of,
            "unnamed": (_find_unnamed(ratings.users), _find_unnamed(ratings.items)),
            "shape": ratings.shape,
            "scale": ratings.scale,
            "ir": None if ir is None else ir.arguments(),
            "schema": asdict(ratings.schema),
        }
    return _PLAIN[ratings]


def _find_unnamed(ids: Ids) -> np.ndarray:
    """Return the inner ids without a raw id. Only a Trainset that was built by hand has any."""
    is_named = np.zeros(len(ids), bool)
    is_named[np.fromiter(ids.inner_of.values(), np.intp)] = True
    return np.flatnonzero(~is_named)


def _source_to_plain(ratings: Ratings) -> dict[str, Any]:
    rows = ratings.rows
    return {
        "pairs": ratings.pair_of,
        "values": rows.values,
        "times": _saved_times(rows),
        "quantities": rows.quantities,
        "labels": _labels_to_plain(rows),
        "guests": None if rows.guests is None else _guests_to_plain(rows.guests),
    }


def _guests_to_plain(guests: Records) -> dict[str, Any]:
    return {
        "its": guests.inner_items,
        "items": guests.items.raw.tolist(),
        "values": guests.values,
        "times": _saved_times(guests),
        "labels": _labels_to_plain(guests.with_own_columns()),  # without the customers' labels
    }


def _labels_to_plain(rows: Records) -> dict[str, Any]:
    return {role: (codes, ids.raw.tolist()) for role, (codes, ids) in rows.labels.items()}


def _open_labels(plain: dict[str, Any]) -> dict[str, Any]:
    return {role: (codes, Ids(role, objects(names))) for role, (codes, names) in plain.items()}


def _open_guests(plain: dict[str, Any], stamps: Times | None, schema: Schema) -> Records:
    n_rows = _count_rows("the guests' events", plain)
    saved.check_codes("the guests' items", plain["its"], n_rows, len(plain["items"]))
    for role, (codes, names) in plain["labels"].items():
        saved.check_codes(f"the guests' {role}s", codes, n_rows, len(names))
    labels = _open_labels(plain["labels"])
    users = np.zeros(n_rows, np.intc), Ids("user", objects([None]))
    items = plain["its"], Ids("item", objects(plain["items"]))
    return records_of_codes(
        users, items, plain["values"], stamps=stamps, schema=schema, labels=labels
    )


def ratings_from_plain(plain: dict[str, Any]) -> Ratings:
    """Return the Ratings of that field."""
    if (ratings := _OPENED.get(id(plain))) is None:
        ratings = _OPENED[id(plain)] = _open_ratings(_migrations.upgraded_ratings(plain))
        _PLAIN[ratings] = plain  # which also keeps its id from being used again
    return ratings


def _open_ratings(plain: dict[str, Any]) -> Ratings:
    def stamps(moments: np.ndarray | None) -> Times | None:
        return None if moments is None else Times.of(moments, plain["zone"], plain["day_form"])

    n_users, n_items = plain["shape"]
    ids = (
        _open_ids("user", plain["users"], plain["unnamed"][0], n_users),
        _open_ids("item", plain["items"], plain["unnamed"][1], n_items),
    )
    n_ratings = _count_rows("the ratings", plain)
    saved.check_codes("the ratings' users", plain["us"], n_ratings, n_users)
    saved.check_codes("the ratings' items", plain["its"], n_ratings, n_items)
    columns, schema = (plain["us"], plain["its"], plain["values"]), Schema(**plain["schema"])
    ir = None if plain["ir"] is None else saved.open_rows("ir", plain["ir"], n_items, n_users)
    ratings = Ratings(*columns, *ids, plain["scale"], stamps(plain["times"]), schema, ir)
    if schema.feedback is None:  # formats 1 to 4 did not keep it
        ratings = ratings.with_feedback(decide_feedback(ratings, not schema.is_scale_found))
    elif schema.feedback not in FEEDBACKS:
        raise ValueError(f"The saved feedback {checks.shown(schema.feedback)} is unknown.")
    if (source := plain["source"]) is None:
        return ratings
    _check_source(source, n_ratings)
    pairs = source["pairs"]
    rows = Records(
        plain["us"][pairs],
        plain["its"][pairs],
        source["values"],
        *ids,
        stamps=stamps(source["times"]),
        schema=ratings.schema,
        quantities=source["quantities"],
        labels=_open_labels(source["labels"]),
    )
    if guests := source.get("guests"):  # formats 1 to 4 kept none
        rows = replace(rows, guests=_open_guests(guests, stamps(guests["times"]), ratings.schema))
    return replace(ratings, source=rows, pair_of=pairs)


def _open_ids(kind: str, inner_of: dict[Any, int], unnamed: np.ndarray, n: int) -> Ids:
    """Return the Ids. Each of the n that are declared must stand in the file."""
    saved.check_shape(f"the unnamed {kind}s", unnamed, (None,), "i")
    named = np.fromiter(inner_of.values(), np.intp)
    listed = np.concatenate([named, unnamed])
    mismatch = f"it declares {n} {kind}s, and lists {len(listed)}"
    saved.require(isinstance(n, int | np.integer) and 0 <= n <= len(listed), mismatch)
    is_named = counts_of(named, n) > 0
    saved.require(np.array_equal(np.flatnonzero(~is_named), unnamed), mismatch)
    return Ids(kind, inner_of, n)


def _count_rows(name: str, plain: dict[str, Any]) -> int:
    """Return the length of saved ratings or rows, whose values and times must agree on it."""
    saved.check_shape(name, plain["values"], (None,), "f")
    if plain["times"] is not None:
        saved.check_shape(f"the times of {name}", plain["times"], plain["values"].shape, "biufMm")
    return len(plain["values"])


def _check_source(source: dict[str, Any], n_ratings: int) -> None:
    n_rows = _count_rows("the events", source)
    saved.check_codes("the events' pairs", source["pairs"], n_rows, n_ratings)
    if source["quantities"] is not None:
        saved.check_shape("the quantities", source["quantities"], (n_rows,))
    for role, (codes, names) in source["labels"].items():
        saved.check_codes(f"the events' {role}s", codes, n_rows, len(names))


def check_fitted_ratings(ratings: Ratings) -> None:
    """Refuse ratings that no fit would have taken. Those of a Trainset alone may be anything."""
    saved.require(len(ratings), "there are no ratings")
    checks.scale("rating_scale", ratings.scale)
    for entries in filter(None, (ratings, ratings.source)):
        saved.require(not unusable(entries.values).any(), "a rating is NaN or too large")
        times = _saved_times(entries)
        saved.require(times is None or np.isfinite(times).all(), "a time is missing")
    saved.require(not ratings.n_repeats, "a user has two ratings of one item")
    if ratings.pair_of is not None:
        saved.require(counts_of(ratings.pair_of, len(ratings)).all(), "a rating has no event")
    if ratings.given_ir is not None:
        ours, given = ratings.by_user, ratings.given_ir.transpose()
        has_same_pairs = all(map(np.array_equal, ours.arguments()[:2], given.arguments()[:2]))
        agrees = has_same_pairs and np.allclose(ours.values, given.values)
        saved.require(agrees, "ur and ir disagree")


def _saved_times(entries: Entries) -> np.ndarray | None:
    with suppress(UnreadableTimes):
        return None if entries.stamps is None else entries.stamps.moments()
    return None
