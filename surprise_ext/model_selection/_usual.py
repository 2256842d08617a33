"""What the splits by time that a Plan chooses have in common: they ignore the order of the rows."""

from __future__ import annotations

import numpy as np

from .._core.lazy import pd
from .._data.ids import Ids, id_as_text
from .._data.records import Records


def in_fixed_order(rows: Records) -> np.ndarray:
    """Return the places of the rows by time, in an order that their given one does not affect.

    Inner ids follow this order, and decide ties in lists. At equal times the rows go by a hash,
    since ids themselves may tell what came first, or what will be popular.
    """
    columns = {
        "user": _hashes(rows.users)[rows.inner_users],
        "item": _hashes(rows.items)[rows.inner_items],
        "value": rows.values,
    }
    for role, (codes, labels) in rows.labels.items():
        columns[role] = _hashes(labels)[codes]
    hashes = pd.util.hash_pandas_object(pd.DataFrame(columns, copy=False), index=False)
    order = np.argsort(hashes.to_numpy())
    return order[np.argsort(rows.times_for("A split by time")[order], kind="stable")]


def _hashes(ids: Ids) -> np.ndarray:
    """The number 7 of a frame and the text "7" of a file get the same hash."""
    texts = [ascii(id_as_text(raw_id)) for raw_id in ids.raw.tolist()]
    return pd.util.hash_array(np.array(texts, object), categorize=False)


def are_among_last(rows: Records, size: float) -> np.ndarray:
    """Return whether each row is among its user's last: so many actions, or that share of them.

    The rows of one time are never parted, and a user's first time is never among the last.
    """
    times, actions = rows.times_for("A split by each user's last rows"), ~rows.are_returns
    users, counts = rows.inner_users[actions], rows.actions.user_counts
    sorted_times = times[actions][np.lexsort((times[actions], users))]
    n_wanted = np.minimum(size if size >= 1 else np.floor(size * counts + 1e-9), counts).astype(int)
    ends = np.cumsum(counts)
    last_place = len(sorted_times) - 1  # a user who has only returns has no place of their own
    first_times = sorted_times[np.minimum(ends - counts, last_place)]
    cut_times = sorted_times[np.minimum(ends - n_wanted, last_place)]
    # Whoever has acted at one time only has nothing to hold out, whatever they return later.
    takes_part = (n_wanted > 0) & (sorted_times[ends - 1] > first_times)
    of_row = rows.inner_users
    return takes_part[of_row] & (times >= cut_times[of_row]) & (times > first_times[of_row])
