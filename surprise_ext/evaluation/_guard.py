"""The guard of a nightly job: whether new data can be the successor of a model's own."""

from __future__ import annotations

import numpy as np

from .._core.rows import look_up
from .._data.entries import Entries
from .._data.ids import id_as_text
from .._data.ratings import Ratings
from .._data.times import as_seconds, moment_as_text

MOST_LOST = 0.1  # of the old pairs from the time that the new data covers
FEWEST_ROWS = 0.5  # of the old number


def objections(old: Ratings, new: Ratings) -> list[str]:
    """Return each sign that the new data comes from a broken export, with its numbers."""
    found, is_covered = [], np.ones(len(old), bool)
    if (old_times := _seconds(old)) is not None and (times := _seconds(new.rows)) is not None:
        is_covered = old_times >= times.min()
        if times.max() < old_times.max():
            ends = moment_as_text(new.rows, times.argmax()), moment_as_text(old, old_times.argmax())
            found.append("it ends at {}, and the model's data at {}".format(*ends))
    n_lost, n_covered = np.sum(is_covered & ~_are_kept(old, new)), is_covered.sum()
    if n_lost > MOST_LOST * n_covered:
        found.append(
            f"it lacks {n_lost:,} of the {n_covered:,} (user, item) pairs that the model has from "
            f"the same time ({n_lost / n_covered:.0%})"
        )
    if len(new.rows) < FEWEST_ROWS * len(old.rows):
        found.append(f"it has {len(new.rows):,} rows, and the model's data {len(old.rows):,}")
    return found


def _seconds(entries: Entries) -> np.ndarray | None:
    stamps = None if entries.readable_times is None else entries.stamps
    return None if stamps is None else as_seconds(stamps.moments())


def _are_kept(old: Ratings, new: Ratings) -> np.ndarray:
    """Return whether the new ratings have each of the old pairs. Their ids are text."""
    users = new.users.find(map(id_as_text, old.users.raw))[old.inner_users]
    items = new.items.find(map(id_as_text, old.items.raw))[old.inner_items]
    are_kept = (users >= 0) & (items >= 0)
    are_kept[are_kept] = look_up(new.by_user, users[are_kept], items[are_kept]) >= 0
    return are_kept
