"""The history that a visitor brings, who is not in the trainset."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._core import checks
from .._data.ids import Ids, objects
from .._data.ratings import LARGEST_RATING, Ratings, check_values, warn_if_off_scale
from .._data.times import TimeColumn, Times
from .._neighbors.scorers import Histories


class NoKnownItemError(KeyError, ValueError):
    """An unknown id is a KeyError, and an empty dict is a ValueError."""


def read_history(given: Any, ratings: Ratings, may_be_empty: bool) -> Histories:
    """Return one visitor's history. The order given is the order in time."""
    rating_of, items = _as_dict(given, ratings), ratings.items
    known = {item: rating for item, rating in rating_of.items() if item in items.inner_of}
    unknown = [item for item in rating_of if item not in known]
    named = ", ".join(map(checks.shown, unknown[:5])) + ", ..." * (len(unknown) > 5)
    hint = next(filter(None, map(items.type_hint, unknown)), "")
    if not known and (hint or not may_be_empty):
        raise NoKnownItemError(
            f"No rated item is in the trainset (given: {named or 'none'}). "
            + (hint or "Give at least one known item, or fill=True for the popular ones.")
        )
    if unknown:
        checks.warn(f"Ratings of items not in the trainset are ignored: {named}. {hint}".strip())

    values, n = np.array(list(known.values()), np.float64), len(known)
    check_values(values, lambda place: f"item {checks.shown(list(known)[place])}")
    if known:
        warn_if_off_scale((values.min(), values.max()), ratings.scale)
    visitor, times = Ids("user", objects([None])), Times(TimeColumn(np.arange(n)))
    own = Ratings(
        np.zeros(n, np.intc), items.find(known), values, visitor, items, ratings.scale, times
    )
    return Histories(own, np.array([0 if known else -1]), are_new=True)


def _as_dict(given: Any, ratings: Ratings) -> dict[Any, Any]:
    if isinstance(given, pd.Series) and not given.index.is_unique:
        raise ValueError("ratings has an item twice in its index. Give one rating for each item.")
    if isinstance(given, Mapping | pd.Series):
        for item, rating in given.items():
            if not isinstance(rating, Real):
                raise ValueError(
                    f"The rating of item {checks.shown(item)} is {checks.shown(rating)}. Give a "
                    "number. A Series holds ratings by item; for one of items, give its tolist()."
                )
        return dict(given.items())
    if isinstance(given, str | bytes | pd.DataFrame) or not isinstance(given, Iterable):
        raise TypeError(
            f"ratings is a {type(given).__name__}. Give a dict of item: rating, or a list of items."
        )
    top = ratings.scale[1] if ratings.scale[1] <= LARGEST_RATING else ratings.extremes[1]
    latest_first = dict.fromkeys(reversed(checks.listed("ratings", given)))
    return dict.fromkeys(reversed(latest_first), top)
