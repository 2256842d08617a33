"""The history that a caller brings: a visitor's items, or what a known user has just added."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, cast

import numpy as np

from .._core import checks
from .._core.lazy import pd
from .._core.rows import look_up
from .._data.entries import Entries, check_values
from .._data.ids import Ids, objects
from .._data.merging import Pairs, merged
from .._data.names import EVENTS, columns_named
from .._data.ratings import MOST_OFF_SCALE, Ratings
from .._data.records import Records
from .._data.times import TimeColumn, Times, moments_after
from .._neighbors.scorers import Histories
from .._neighbors.votes import Votes
from .rules import plain_ids


class NoKnownItemError(KeyError, ValueError):
    """An unknown id is a KeyError, and an empty dict is a ValueError."""


_TO_LIST = "A Series holds ratings by item; for one of items, give its tolist()."
NOBODY: Any = object()  # the raw id of a visitor, which no trainset has


def read_history(
    votes: Votes,
    given: Any,
    may_be_empty: bool,
    user: Hashable = NOBODY,
    times: Any = None,
    name: str = "ratings",
) -> Histories:
    """Return one user's history: their own events, if they are known, and then the given ones.

    Without `times`, the order given is the order in time.
    """
    catalogue = votes.ratings
    raw_items, values = _items_and_values(name, given, votes)
    moments = _moments(times, len(raw_items), catalogue.history)
    # An id of the wrong type stays as it is, and is reported with the unknown ones.
    known = catalogue.items
    items = known.find([one if known.type_hint(one) else known.match(one) for one in raw_items])
    user = catalogue.users.stored(user)
    inner_user, is_known_item = catalogue.users.inner_of.get(user, -1), items >= 0
    if not is_known_item.all() or not raw_items:
        unknown = [raw_items[place] for place in np.flatnonzero(~is_known_item)]
        _report_unknown(
            list(dict.fromkeys(unknown)),
            catalogue.items,
            bool(is_known_item.any()),
            may_be_empty or inner_user >= 0,
        )
    items, values, moments = items[is_known_item], values[is_known_item], moments[is_known_item]
    if inner_user >= 0 and not len(items):  # nothing has changed since the fit
        return Histories(catalogue, np.array([inner_user]))
    has_ratings = isinstance(given, Mapping | pd.Series)
    if has_ratings and len(items):
        check_values(
            values, lambda place: f"item {checks.shown(catalogue.items.raw[items[place]])}"
        )
        if not catalogue.feedback.adds_up:
            _check_scale(values, items, catalogue)

    rows = Records(
        inner_users=np.zeros(len(items), np.intc),
        inner_items=items,
        values=values,
        users=Ids("user", objects([user])),
        items=catalogue.items,
        scale=catalogue.scale,
        stamps=Times.of(moments),
        schema=catalogue.schema,
    )
    if inner_user >= 0:
        rows = _after_own(rows, catalogue, inner_user, has_ratings)
    if catalogue.feedback.adds_up:
        ratings = merged(rows)
    else:  # each item once, where it stands last
        ratings = Ratings(**rows.select(np.sort(Pairs.among(rows).latest(None))).shared())
    return Histories(ratings, np.array([0 if len(rows) else -1]), are_new=True)


def _check_scale(values: np.ndarray, items: np.ndarray, catalogue: Ratings) -> None:
    """Refuse ratings of which over a tenth lie outside the model's scale, and remark on fewer."""
    lowest, highest = catalogue.scale
    is_outside = (values < lowest) | (values > highest)
    if not is_outside.any():
        return
    place = is_outside.argmax()
    message = (
        f"The rating {values[place]:g} of item {checks.shown(catalogue.items.raw[items[place]])} "
        f"lies outside the model's rating scale ({lowest:g}, {highest:g}). Convert the ratings to "
        "that scale."
    )
    if is_outside.mean() > MOST_OFF_SCALE:
        raise ValueError(message)
    checks.warn(message)


def _after_own(given: Records, catalogue: Ratings, user: int, has_ratings: bool) -> Records:
    """Return a known user's history, and then the given rows."""
    history = catalogue.history
    start, stop = history.user_starts[user], history.user_starts[user + 1]
    own = history.select(history.user_order[start:stop])
    later = cast(Times, given.stamps).moments()
    earlier = np.zeros(len(own), later.dtype)
    if history.latest_moment is not None:
        earlier = cast(Times, own.stamps).moments()
    elif own.stamps is None and own.times is not None:  # numbered baskets
        earlier = own.times - own.times.max()
    own_values, values = own.values, given.values
    if catalogue.feedback.keeps_every_row:
        # What was returned whole has the rating 0, and stays without weight.
        ratings = look_up(catalogue.by_user, own.inner_users, own.inner_items)
        own_values = np.where(catalogue.by_user.values[ratings] == 0, 0, own_values)
    elif not (has_ratings or catalogue.feedback.adds_up):  # a rated item keeps its rating
        rating_of = dict(zip(own.inner_items.tolist(), own_values.tolist(), strict=True))
        entries = zip(given.inner_items.tolist(), values, strict=True)
        values = np.array([rating_of.get(item, value) for item, value in entries])
    return replace(
        given,
        inner_users=np.zeros(len(own) + len(given), np.intc),
        inner_items=np.append(own.inner_items, given.inner_items),
        values=np.append(own_values, values),
        stamps=Times.of(np.append(earlier, later)),
    )


def _items_and_values(name: str, given: Any, votes: Votes) -> tuple[list[Any], np.ndarray]:
    """An item without a rating counts as a usual like."""
    ratings = votes.ratings
    if isinstance(given, pd.Series):
        _refuse_series_of_items(name, given, ratings)
    if isinstance(given, Mapping | pd.Series):
        for item, rating in given.items():
            if not isinstance(rating, Real):
                raise ValueError(
                    f"The rating of item {checks.shown(item)} is {checks.shown(rating)}. Give a "
                    f"number. {_TO_LIST}"
                )
        items = [item for item, _ in given.items()]
        return items, np.array([rating for _, rating in given.items()], np.float64)
    if isinstance(given, str | bytes | pd.DataFrame) or not isinstance(given, Iterable):
        raise TypeError(
            f"{name} is a {type(given).__name__}. Give a dict of item: rating, or a list of items."
        )
    items = plain_ids(name, given, ratings.items)
    return items, np.full(len(items), votes.usual_like)


def _refuse_series_of_items(name: str, given: pd.Series, ratings: Ratings) -> None:
    """A column of whole-number items, such as events.item, would pass for ratings by row number."""
    if not given.index.is_unique:
        raise ValueError(f"{name} has an item twice in its index. Give one rating for each item.")
    if given.dtype.kind not in "iuf" or given.index.name is not None or given.empty:
        return
    is_off_scale = given.min() < ratings.scale[0] or given.max() > ratings.scale[1]
    if "item" in columns_named([str(given.name)], EVENTS) or (
        is_off_scale and (ratings.items.find(given.tolist()) >= 0).all()
    ):
        raise ValueError(
            f"{name} is a Series whose values, such as {given.iloc[0]}, look like items. {_TO_LIST}"
        )


def _moments(times: Any, n_items: int, events: Entries) -> np.ndarray:
    """Return the items' times: those given, or one after the other from the trainset's latest."""
    if times is None:
        latest = events.latest_moment
        return moments_after(np.zeros(1, int) if latest is None else latest, n_items)
    stamps = pd.Series(checks.listed("times", times))
    if len(stamps) != n_items:
        raise ValueError(
            f"times has {len(stamps)} entries, for {n_items} items. Give one for each."
        )
    column = TimeColumn(stamps.array if stamps.dtype.kind == "M" else stamps.to_numpy())
    return Times(column).moments() if n_items else np.zeros(0)


def _report_unknown(unknown: list[Any], items: Ids, has_known: bool, may_be_empty: bool) -> None:
    named = checks.shown(unknown)[1:-1]
    hint = next(filter(None, map(items.type_hint, unknown)), "")
    if not has_known and (hint or not may_be_empty):
        raise NoKnownItemError(
            f"No rated item is in the trainset (given: {named or 'none'}). "
            + (hint or "Give at least one known item, or fill=True for the popular ones.")
        )
    if unknown:
        checks.warn(f"Ratings of items not in the trainset are ignored: {named}. {hint}".strip())
