"""From the rows of a log to events: guests and returns are left out, and kinds get their values."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np

from .._core import checks
from .._core.checks import argument, shown
from .._core.lazy import pd
from .._data.ratings import LARGEST_RATING, Origin, Ratings
from ._columns import RATINGS, columns_named
from ._look import Arguments, BadFile
from ._read import FrameTable, Table

# What databases, R and pandas write for a user who is not there.
NO_USER = {"", "NULL", "null", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "\\N"}
KINDS_SHOWN = 12
_QUANTITY = re.compile(r"[-+\u2212(]? ?\d*[\d.,' \xa0]*\d\.?([eE][-+]?\d+)?[-)]?")


def parse_weights(weights: Any) -> dict[Any, float] | None:
    """Return the value of each kind of event, checked."""
    if weights is None:
        return None
    if not isinstance(weights, Mapping | pd.Series) or not len(weights):
        raise ValueError(
            f"weights={shown(weights)} is not valid: give a dict from each kind of event to its "
            "value, such as {'view': 1, 'buy': 5}."
        )
    return {
        kind: checks.number(f"weights[{shown(kind)}]", value, -LARGEST_RATING, LARGEST_RATING)
        for kind, value in weights.items()
    }


def events_of(
    table: Table | FrameTable, given: Arguments, weights: dict[Any, float] | None
) -> Ratings:
    """Return one entry for each event. One warning says what was left out."""
    codes, users = cast(Any, table.coded("user"))
    is_nobody = np.array([isinstance(user, str) and user.strip() in NO_USER for user in users])
    is_guest = is_nobody[codes]
    is_return = _returns(table, len(codes))
    keep, notes = ~(is_guest | is_return), []
    if not keep.all():
        known = f", {np.sum(is_return & ~is_guest):,} of them by known users" * bool(
            (is_return & is_guest).any()
        )
        notes.append(
            f"Left out: {is_guest.sum():,} rows of guests, and {is_return.sum():,} returns{known}."
        )

    values = None
    if (kinds := table.coded("kind")) is not None:
        counts = np.bincount(kinds[0][keep], minlength=len(kinds[1]))
        if weights is None:
            notes.append(
                f"Every event has the value 1, as no {argument('weights')} are given. The kinds "
                f"are {_listed(kinds[1], counts)}."
            )
        else:
            values = _value_of_each_kind(kinds[1], counts, weights)[kinds[0]]
            keep &= values != 0
    elif weights is not None:
        raise BadFile(
            f"{argument('weights')} needs the kind of each event, and no column is named like one. "
            "Give columns={'kind': ...} (--columns kind=..)."
        )
    if not keep.any():
        cause = "no event is left. Each row is a guest's or a return, or has the weight 0."
        raise BadFile(" ".join([cause, *notes[:1]]))

    events = table.ratings(given, keep)
    if rated := columns_named(table.unused, {"rating": RATINGS["rating"][:1]}):
        notes.append(
            f"The column {shown(table.unused[rated['rating'][0]])} is not used; load_ratings reads "
            "ratings."
        )
    elif events.stamps is None and table.unused and "time" not in (given.columns or {}):
        notes.append(
            f"No column is read as the time. If one of {shown(table.unused)} is, give "
            "columns={'time': ...} (--columns time=..)."
        )
    if notes:
        checks.warn(" ".join(notes))
    origin = Origin("sum", are_events=True, weights=weights)
    return replace(events, values=events.values if values is None else values[keep], origin=origin)


def _returns(table: Table | FrameTable, n_rows: int) -> np.ndarray:
    """Return which rows have a quantity of 0 or less. Only its sign counts, and it may be empty."""
    if (quantities := table.coded("quantity") or table.coded("rating")) is None:  # a sheet's cell
        return np.zeros(n_rows, bool)
    codes = quantities[0]
    texts = [
        str(int(value) if isinstance(value, bool) else value).strip() for value in quantities[1]
    ]
    texts = ["" if text in NO_USER else text for text in texts]
    is_bad = np.array([bool(text) and not _QUANTITY.fullmatch(text) for text in texts])
    if is_bad.any():
        raise BadFile(
            f"{table.name_of(is_bad[codes])}: the quantity {shown(texts[is_bad.argmax()])} is not "
            "a "
            "number. Correct it, or give columns={'quantity': None} (--columns quantity=)."
        )
    is_positive = re.compile(r"\+?[^-\u2212(eE]*[1-9][^-eE]*([eE].*)?").fullmatch
    return np.array([bool(text) and not is_positive(text) for text in texts])[codes]


def _value_of_each_kind(
    kinds: list[Any], counts: np.ndarray, weights: dict[Any, float]
) -> np.ndarray:
    """A file's kinds are text, so the key 1 also stands for "1"."""
    by_text = {str(kind): value for kind, value in weights.items()}
    values = np.array([weights.get(kind, by_text.get(str(kind), np.nan)) for kind in kinds])
    if (is_missing := np.isnan(values) & (counts > 0)).any():
        kind = kinds[is_missing.argmax()]
        raise BadFile(
            f"{argument('weights')} has no value for the kind {shown(kind)}. Give one for each "
            f"kind, and 0 to drop it. The kinds are {_listed(kinds, counts)}."
        )
    return values


def _listed(kinds: list[Any], counts: np.ndarray) -> str:
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    named = [f"{shown(kinds[place])} ({counts[place]:,})" for place in order[:KINDS_SHOWN]]
    return ", ".join(named) + f" and {len(order) - KINDS_SHOWN:,} more" * (len(order) > KINDS_SHOWN)
