"""What a backtest has read, and what it has held out."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._data.dataset import rows_of
from ..._data.deletions import Deletions
from ..._data.feedback import AUTO, EVENTS, LIKES, STARS
from ..._data.ratings import Ratings
from ..._data.records import Records
from ..._data.times import moment_as_text
from ..._judging.fold import Fold, VisitorFold
from ..._judging.plan import LAST, TEST_SHARE, TIME
from ..._neighbors.baskets import Baskets
from ..._neighbors.votes import Votes
from .summary import Figures

FEWEST_USERS, FEWEST_SHARE = 20, 0.1  # to judge by; either is enough
DAY = 86_400  # seconds
BAR_WIDTHS = {  # of the chart over time
    "minute": 60,
    "hour": 3600,
    "day": DAY,
    "week": 7 * DAY,
    "four weeks": 28 * DAY,
    "quarter": 91 * DAY,
    "year": 365 * DAY,
}
MOST_BARS = 130


def all_held_out(fold: Fold) -> Ratings:
    """Return the held-out part, with the earlier events of visitors too."""
    return fold.after_cut if isinstance(fold, VisitorFold) else fold.held


def is_cut_at_one_date(fold: Fold) -> bool:
    """Return whether all that is held out came after all that is trained on."""
    train, held = fold.train.rows, all_held_out(fold).rows
    if not (train.are_dated and held.are_dated):
        return False
    return bool(_seconds_of(train).max() <= _seconds_of(held).min())


def name_split(splitter: Any, fold: Fold) -> str:
    if fold.train.schema.split is None:
        return "the given testset"
    kind, size = fold.train.schema.split
    if kind == LAST:
        if size == 1:
            return "each user's last item or basket"
        return f"each user's last {_name_size(size)}"
    if getattr(splitter, "at", None) is not None:
        return f"everything from {splitter.at}"
    size = getattr(splitter, "test_size", None) or size
    if not isinstance(size, int | float):
        return f"the last {size}"
    return f"{'the latest' if kind == TIME else 'a random'} {_name_size(size)}"


def _name_size(size: float) -> str:
    if size >= 1:
        return f"{size:,.0f} rows"
    return "fifth" if size == TEST_SHARE else f"{size:.0%}"


def describe(fold: Fold) -> Figures:
    """Return what each part of the fold holds."""
    train, held = fold.train.rows, all_held_out(fold).rows
    n_known = int(np.sum(train.users.find(held.users.raw) >= 0))
    return {
        "trained_on": _describe_part(train),
        "held_out": _describe_part(held),
        "is_held_out_later": _is_held_out_later(fold),
        "known_users": n_known,
        "new_users": len(held.users) - n_known,
        "judged_as": "visitors" if isinstance(fold, VisitorFold) else "users",
        "repeated_share": float(fold.are_seen.sum() / max(1, np.sum(fold.queries[0] >= 0))),
    }


def _is_held_out_later(fold: Fold) -> bool:
    """Return whether each user's held-out rows came after their others."""
    split = fold.train.schema.split
    return (split is not None and split[0] in (TIME, LAST)) or is_cut_at_one_date(fold)


def describe_reading(data: Any, fold: Fold, threshold: float | None) -> Figures:
    """Return what the data holds, and what was left out of it."""
    has_only_folds = hasattr(data, "folds_files")
    parts = [fold.train.rows, fold.held.rows] if has_only_folds else [rows_of(data)]
    guests, train = [part.guests for part in parts if part.guests is not None], fold.train.rows
    has_baskets = Baskets.to_learn_from(Votes(fold.train, AUTO).liked) is not None
    return {
        "feedback": train.feedback.name,
        "action": _name_action(fold, has_baskets, threshold),
        "has_baskets": has_baskets,
        "has_users": not train.schema.has_no_users,
        "rows": sum(map(len, parts)),
        "users": len({user for part in parts for user in part.users.raw.tolist()}),
        "items": len({item for part in parts + guests for item in part.items.raw.tolist()}),
        "returns": sum(int(part.are_returns.sum()) for part in parts),
        "rows_of_guests": sum(map(len, guests)),
        "share_left_out": train.schema.share_left_out or 0.0,
        "excluded_items": len(Deletions.of(train).items),
    }


def _name_action(fold: Fold, has_baskets: bool, threshold: float | None) -> str:
    """Return the verb for what a user does with an item: a key of `words.WORDS`."""
    rows = fold.train.rows
    if rows.feedback in (STARS, LIKES) and rows.has_opinions:
        return "rate" if threshold is None else "like"
    if rows.feedback is not EVENTS or "kind" in rows.labels:
        return "choose"
    if rows.quantities is not None:
        return "buy"
    has_orders = has_baskets or "basket" in rows.labels
    return "view" if isinstance(fold, VisitorFold) and not has_orders else "choose"


def _describe_part(rows: Records) -> Figures:
    counts = {"rows": len(rows), "rows_of_guests": 0 if rows.guests is None else len(rows.guests)}
    if rows.latest_moment is None:
        return counts | {"first": None, "last": None}
    first, last = (0, 0) if rows.times is None else (rows.times.argmin(), rows.times.argmax())
    return counts | {"first": moment_as_text(rows, first), "last": moment_as_text(rows, last)}


def explain_too_few_users(fold: Fold) -> str | None:
    """Return why the users' own lists cannot be judged, if so."""
    if fold.train.schema.has_no_users and not isinstance(fold, VisitorFold):
        return "The data names no customers."
    n_judged = int(np.sum(fold.inner_users >= 0))
    if n_judged >= min(FEWEST_USERS, FEWEST_SHARE * len(fold.train.users)):
        return None
    who = f"{n_judged} of {len(fold.train.users):,} known users have a held-out row"
    if isinstance(fold, VisitorFold):
        who = f"{n_judged} held-out visitors have an earlier event"
    return f"Only {who}, which is too few to judge by."


def count_over_time(fold: Fold) -> Figures | None:
    """Return the rows of both parts in each day, week or the like; None without dates."""
    train, held = fold.train.rows, all_held_out(fold).rows
    if not (train.are_dated and held.are_dated):
        return None
    trained, held_out = _seconds_of(train), _seconds_of(held)
    start = min(train.usual_period[0], held.usual_period[0])
    end = max(train.usual_period[1], held.usual_period[1])
    fitting = [name for name, width in BAR_WIDTHS.items() if end - start <= MOST_BARS * width]
    unit = fitting[0] if fitting else "year"
    width = BAR_WIDTHS[unit]

    # A bar starts at the cut, so that none lies on both sides of it.
    cut = float(held_out.min()) if is_cut_at_one_date(fold) else None
    origin = start if cut is None else cut
    first_bar, last_bar = (start - origin) // width, (end - origin) // width
    edges = origin + width * np.arange(first_bar, last_bar + 2)
    # The outer bars end with the data. A date without a time stands for its whole day.
    has_only_days = not (np.any(trained % DAY) or np.any(held_out % DAY))
    covered_edges = np.clip(edges, start, end + (DAY if has_only_days else 1))
    return {
        "unit": unit,
        "unit_seconds": width,
        "edges": covered_edges.tolist(),
        "cut": cut,
        "trained_on": np.histogram(trained, edges)[0].tolist(),
        "held_out": np.histogram(held_out, edges)[0].tolist(),
    }


def _seconds_of(rows: Records) -> np.ndarray:
    """Return the time of each row, the guests' too."""
    parts = [rows] if rows.guests is None else [rows, rows.guests]
    return np.concatenate([part.seconds for part in parts if part.seconds is not None])
