"""The gate: whether new data can be the successor, or the continuation, of a model's own.

`train` and `update` put their data through these same checks. A rolling window, a few deleted
customers, a quiet hour and a sale all pass. No objection names a user.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from .._core import checks
from .._core.lazy import cached_property, pd
from .._core.rows import look_up
from .._data.feedback import COUNTS, EVENTS, LIKES, decide_feedback
from .._data.ids import Ids, plain_spelling
from .._data.merging import Pairs
from .._data.ratings import MOST_OFF_SCALE
from .._data.records import Records
from .._data.times import moment_as_text

DAY = 86_400  # seconds
ENOUGH_ROWS = 100  # for a share of them to mean something
ENOUGH_ORDERS = 30
FEWEST_USERS = 3  # with rows after an export's end; fewer may just have cancelled their orders
MOST_LOST = 0.1  # of the model's pairs, from the time that both cover
LEAST_SIZE = 0.5  # of the model's number of rows
# The pairs that both have must have about as many rows in both.
FEWEST_ROWS_OF_PAIRS, MOST_ROWS_OF_PAIRS = 0.6, 1.8
STRETCHES = 40  # of time, with equal shares of the model's rows
ROLES = ["rating", "quantity", "kind", "basket"]  # the times are looked at by themselves


def objections(old: Records, new: Records, is_whole: bool) -> list[str]:
    """Return each sign that the new rows come from a broken export, with its numbers.

    A whole export replaces the old rows. Any other is added to them.
    """
    found = list(_check_left_out(old, new))
    if not len(new):
        return found
    overlap = Overlap(old, new)
    found += _check_sides(old, new)
    found += _check_spelling(old, new)
    found += _check_values(old, new, is_whole)
    found += _check_repeats(overlap)
    found += _check_actions(old, overlap.added)
    found += _check_dates(old, new, is_whole)
    if is_whole:
        found += _check_roles(old, new)
        found += _check_losses(overlap)
        found += _check_gaps(overlap)
    return found


@dataclass(frozen=True, eq=False)
class Overlap:
    """The old and the new rows, in the time that both cover. Without times, that is all rows."""

    old: Records
    new: Records

    @cached_property
    def period(self) -> tuple[float, float] | None:
        if not (self.old.are_dated and self.new.are_dated):
            return None
        old, new = self.old.usual_period, self.new.usual_period
        return max(old[0], new[0]), min(old[1], new[1])

    def _are_covered(self, rows: Records) -> np.ndarray:
        if self.period is None or rows.seconds is None:
            return np.ones(len(rows), bool)
        return (rows.seconds >= self.period[0]) & (rows.seconds <= self.period[1])

    @cached_property
    def added(self) -> Records:
        """The new rows that come after the old ones; without dates, all of them."""
        return self.new if self.period is None else self.new.after(self.old.usual_period[1])

    @cached_property
    def old_users_in_new(self) -> np.ndarray:
        return _find_among(self.old.users, self.new.users)

    @cached_property
    def rows_of_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """For each old pair of that time, its number of rows among the old and among the new."""
        old = self.old.select(np.flatnonzero(self._are_covered(self.old)))
        new = self.new.select(np.flatnonzero(self._are_covered(self.new)))
        pairs = Pairs.among(old)
        users = self.old_users_in_new[old.inner_users[pairs.firsts]]
        items = _find_among(old.items, new.items)[old.inner_items[pairs.firsts]]
        is_known, new_counts = (users >= 0) & (items >= 0), new.rows_by_pair()
        places = look_up(new_counts, users[is_known], items[is_known])
        n_new = np.zeros(len(users))
        n_new[is_known] = np.append(new_counts.values, 0)[places]  # -1 finds the 0
        return pairs.totals(None), n_new


def _find_among(ids: Ids, among: Ids) -> np.ndarray:
    """Return the inner id of each among the others, whatever their types; -1 if it is not there."""
    return among.find(map(among.match, ids.raw.tolist()))


def _check_left_out(old: Records, new: Records) -> Iterator[str]:
    """Far more guests, or far more rows that cannot be used, mean that a join has failed."""
    recent = new
    if old.are_dated and new.guests is not None and new.guests.are_dated:
        recent = new.after(old.usual_period[1])
    for rows in (recent, new):
        n_guests, n_orders = rows.count_orders()
        usual = old.schema.share_of_guests
        if n_orders >= ENOUGH_ORDERS and _has_risen(n_guests / n_orders, usual):
            yield (
                f"{n_guests:,} of its {n_orders:,} {'orders' if rows is new else 'new orders'} "
                f"name no user ({n_guests / n_orders:.0%}), and {usual or 0:.0%} of the model's"
            )
            break
    share, usual = new.schema.share_left_out, old.schema.share_left_out
    if share and new.schema.n_read >= ENOUGH_ROWS and _has_risen(share, usual):
        yield f"{share:.0%} of its rows are left out, and {usual or 0:.0%} of the model's"


def _has_risen(share: float, usual: float | None) -> bool:
    """Return whether a share has gone over half the way from the usual one to all."""
    return share > (0.95 if usual is None else (1 + usual) / 2)


def _check_sides(old: Records, new: Records) -> Iterator[str]:
    """Swapped columns show in that the users are known as items, and the items as users."""

    def share_known(ids: Ids, counts: np.ndarray, among: Ids) -> float:
        return float(counts[_find_among(ids, among) >= 0].sum() / len(new))

    users, items = (new.users, new.user_counts), (new.items, new.item_counts)
    users_as_items, items_as_items = share_known(*users, old.items), share_known(*items, old.items)
    items_as_users, users_as_users = share_known(*items, old.users), share_known(*users, old.users)
    if users_as_items < 0.5:
        return
    fits_better_swapped = users_as_items > items_as_items + 0.1 and items_as_users >= users_as_users
    if fits_better_swapped or (users_as_items >= 0.9 and _is_shape_turned(old, new)):
        yield (
            f"the user and item columns seem swapped: in {users_as_items:.0%} of its {len(new):,} "
            "rows, the user is one of the model's items"
        )


def _is_shape_turned(old: Records, new: Records) -> bool:
    """Return whether there are as many users for each item as there were items for each user.

    Where both are numbered from 1, only this tells. It is set beside as many of the latest rows.
    """
    if len(new) < ENOUGH_ROWS:
        return False
    latest = _latest(old, len(new))
    usual = np.log(
        len(pd.unique(old.inner_users[latest])) / len(pd.unique(old.inner_items[latest]))
    )
    found = np.log(len(new.users) / len(new.items))
    return bool(usual * found < 0 and min(abs(usual), abs(found)) > np.log(1.5))


def _check_spelling(old: Records, new: Records) -> Iterator[str]:
    """An id that has lost its zeros or changed its case is a stranger to its own past."""

    def loosely(raw_id: object) -> str:
        return plain_spelling(raw_id).casefold().lstrip("0")

    for known, given in ((old.users, new.users), (old.items, new.items)):
        unknown = given.raw[_find_among(given, known) < 0].tolist()
        if len(unknown) >= ENOUGH_ORDERS:
            spellings = set(map(loosely, known.raw.tolist()))
            n_changed = sum(loosely(raw_id) in spellings for raw_id in unknown)
            if n_changed > len(given) / 4:
                yield (
                    f"{n_changed:,} of its {len(given):,} {given.kind} ids are the model's in "
                    "another case, or with other leading zeros"
                )


def _check_actions(old: Records, added: Records) -> Iterator[str]:
    """What people do cannot change overnight: all return, one does it all, or nobody buys."""
    if len(added) < ENOUGH_ROWS or old.feedback is not EVENTS:
        return
    n_orders = len(pd.unique(added.basket_codes()))
    n_returns = np.count_nonzero(added.are_returns)
    if n_orders >= ENOUGH_ORDERS and n_returns > 0.9 * len(added) and old.are_returns.mean() < 0.5:
        yield f"{n_returns:,} of its {len(added):,} new rows are returns"
    busiest = int(added.user_counts.argmax())
    is_stranger = not old.users.knows(added.users.raw[busiest])
    if n_orders >= ENOUGH_ROWS and is_stranger and added.user_counts[busiest] > 0.9 * len(added):
        yield f"{added.user_counts[busiest]:,} of its {len(added):,} new rows are of one new user"
    if "kind" in old.labels and "kind" in added.labels:
        (old_codes, old_kinds), (codes, kinds) = old.labels["kind"], added.labels["kind"]
        usual = np.bincount(old_codes[_latest(old, 10 * len(added))], minlength=len(old_kinds))
        expected = usual * len(added) / usual.sum()
        is_gone = ~np.isin(kinds.find(old_kinds.raw), codes) & (expected >= ENOUGH_ROWS / 2)
        if is_gone.any() and added.are_dated and np.ptp(cast(np.ndarray, added.seconds)) >= DAY:
            kind = checks.shown(old_kinds.raw[is_gone.argmax()])
            yield f"none of its {len(added):,} new rows has the kind {kind}, which was usual"


def _latest(rows: Records, n: int) -> np.ndarray:
    """Return the places of the latest n rows."""
    order = np.arange(len(rows)) if rows.seconds is None else rows.seconds.argsort(kind="stable")
    return order[-n:]


def _check_values(old: Records, new: Records, is_whole: bool) -> Iterator[str]:
    """The values must mean what the model's mean, and lie on its scale."""
    if old.feedback is EVENTS or new.feedback is EVENTS:
        # A model that was fitted in Python, to a Reader's ratings, tells nothing of its file.
        if old.feedback is not new.feedback and (old.schema.places or old.has_opinions):
            yield f"it holds {new.feedback.name}, and the model's data {old.feedback.name}"
        return
    if old.feedback is COUNTS:
        if new.median > 1000 * max(1, old.extremes[1]):
            yield f"its usual value is {new.median:g}, and the model's largest {old.extremes[1]:g}"
        return
    lowest, highest = old.scale if np.isfinite(old.scale).all() else old.extremes
    n_outside = np.count_nonzero((new.values < lowest) | (new.values > highest))
    # In a whole export, one stray value must not stop the night. An update can do without it.
    reach = 2 * max(1, highest - lowest)
    is_absurd = new.extremes[0] < lowest - reach or new.extremes[1] > highest + reach
    is_common = n_outside > MOST_OFF_SCALE * max(len(new), ENOUGH_ROWS)
    if new.schema.scale is None and (is_common or (is_absurd and not is_whole)):
        yield (
            f"{n_outside:,} of its {len(new):,} values lie outside the model's scale of {lowest:g} "
            f"to {highest:g}, and they run from {new.extremes[0]:g} to {new.extremes[1]:g}"
        )
    elif len(new) >= ENOUGH_ROWS and old.has_opinions:
        yield from _check_meaning(old, new)


def _check_meaning(old: Records, new: Records) -> Iterator[str]:
    feedback = decide_feedback(new, is_scale_given=True)
    new_width, old_width = (float(np.ptp(rows.values)) for rows in (new, old))
    usual_width = min(old_width, old.usual_scale[1] - old.usual_scale[0])
    if (feedback is LIKES) != (old.feedback is LIKES) or new_width < usual_width / 2:
        yield (
            f"its values run from {new.extremes[0]:g} to {new.extremes[1]:g}, and the model's "
            f"{old.feedback.name} from {old.extremes[0]:g} to {old.extremes[1]:g}"
        )


def _check_repeats(overlap: Overlap) -> Iterator[str]:
    """A join that fans out gives every row twice."""
    old, new = overlap.old, overlap.new
    if len(new) < ENOUGH_ROWS:
        return
    n_old, n_new = overlap.rows_of_pairs
    n_old, n_new = n_old[n_new > 0].sum(), n_new.sum()
    if overlap.period is not None and n_old >= ENOUGH_ROWS and n_new > MOST_ROWS_OF_PAIRS * n_old:
        yield _other_size(n_new, n_old)
        return
    added = overlap.added
    n_copies = _count_copies(added) if len(added) >= ENOUGH_ROWS else 0
    # Doubled rows have as many copies as originals, and more where some rows were equal before.
    if n_copies and 2 * n_copies >= len(added) and (share := _count_copies(old) / len(old)) < 0.25:
        yield (
            f"{n_copies:,} of its {len(added):,} new rows repeat another exactly, and {share:.0%} "
            "of the model's"
        )


def _other_size(n_new: float, n_old: float) -> str:
    return f"it has {n_new:,.0f} rows where the model has {n_old:,.0f}, for the same pairs and time"


def _count_copies(rows: Records) -> int:
    columns = [rows.inner_users, rows.inner_items, rows.values]
    columns += [codes for codes, _ in rows.labels.values()]
    if rows.readable_times is not None:
        columns.append(rows.readable_times)
    return int(pd.DataFrame(dict(enumerate(columns)), copy=False).duplicated().sum())


def _check_roles(old: Records, new: Records) -> Iterator[str]:
    """A column that the model's data had must not be gone, unless the caller has left it out."""
    left_out = {role for role, name in (new.schema.columns or {}).items() if name is None}
    lost = [role for role in ROLES if role in old.schema.places and role not in new.schema.places]
    had_times, has_times = (
        rows.seconds is not None and rows.times is not None for rows in (old, new)
    )
    has_lost_dates = old.are_dated and not new.are_dated
    if had_times and (not has_times or has_lost_dates):
        lost.append("time")
    if lost := [role for role in lost if role not in left_out]:
        missing = " and no ".join(lost)
        yield f"its {len(new):,} rows have no {missing}, which the model's {len(old):,} have"


def _check_losses(overlap: Overlap) -> Iterator[str]:
    """A whole export holds what the model has from the same time, and reaches as far."""
    old, new = overlap.old, overlap.new
    if overlap.period is not None and old.seconds is not None:
        is_later = (old.seconds > new.usual_period[1]) & (old.seconds <= old.usual_period[1])
        users = np.unique(old.inner_users[is_later])  # of whom some may have been deleted
        n_remaining = np.count_nonzero(overlap.old_users_in_new[users] >= 0)
        if n_remaining >= FEWEST_USERS or len(users) >= ENOUGH_ORDERS:
            yield f"it ends at {_end_as_text(new)}, and the model's data at {_end_as_text(old)}"
    n_old, n_new = overlap.rows_of_pairs
    n_lost = np.count_nonzero(n_new == 0)
    n_rows = n_old[n_new > 0].sum()
    if n_lost > MOST_LOST * len(n_old):
        yield (
            f"it lacks {n_lost:,} of the {len(n_old):,} (user, item) pairs that the model has from "
            f"the same time ({n_lost / len(n_old):.0%})"
        )
    elif n_rows >= ENOUGH_ROWS and n_new.sum() < FEWEST_ROWS_OF_PAIRS * n_rows:
        yield _other_size(n_new.sum(), n_rows)
    if len(new) < LEAST_SIZE * len(old):
        yield f"it has {len(new):,} rows, and the model's data {len(old):,}"


def _end_as_text(rows: Records) -> str:
    return moment_as_text(rows, np.argmax(rows.seconds == rows.usual_period[1]))


def _check_gaps(overlap: Overlap) -> Iterator[str]:
    """A missing week may be under a tenth of the rows, so each stretch of time is compared."""
    old, new = overlap.old, overlap.new
    if overlap.period is None or old.seconds is None or new.seconds is None:
        return
    start, end = overlap.period
    covered = old.seconds[(old.seconds >= start) & (old.seconds <= end)]
    if len(covered) < 2 * ENOUGH_ROWS:
        return
    bounds = np.unique(np.quantile(covered, np.linspace(0, 1, STRETCHES + 1), method="lower"))
    if len(bounds) < 2:
        return
    n_old, n_new = np.histogram(old.seconds, bounds)[0], np.histogram(new.seconds, bounds)[0]
    for place in np.flatnonzero((n_old >= ENOUGH_ROWS / 2) & (n_new < 0.2 * n_old)):
        is_within = (old.seconds >= bounds[place]) & (old.seconds < bounds[place + 1])
        if len(np.unique(old.inner_users[is_within])) >= ENOUGH_ORDERS:  # no few were deleted
            first = moment_as_text(old, np.argmax(old.seconds == bounds[place]))
            found, wanted = n_new[place], n_old[place]
            yield f"from {first} on, it has {found:,} of the model's next {wanted:,} rows"
            return


def _check_dates(old: Records, new: Records, is_whole: bool) -> Iterator[str]:
    """A wrong date would count as the latest event for good, and as all that sells now.

    In a whole export, a few such rows must not stop the night. An update can do without them.
    """
    if not (old.are_dated and new.latest_moment is not None) or new.seconds is None:
        return
    start, end = old.usual_period
    limit = min(end + max(end - start, 365 * DAY), max(end + 30 * DAY, time.time() + 2 * DAY))
    n_late = np.count_nonzero(new.seconds > limit)
    has_gap = not np.any((new.seconds > (end + limit) / 2) & (new.seconds <= limit))
    if n_late and has_gap and (not is_whole or new.usual_period[1] > limit):
        yield (
            f"{n_late:,} of its {len(new):,} rows lie far after the model's data, which ends at "
            f"{_end_as_text(old)}; the latest is of {moment_as_text(new, new.seconds.argmax())}"
        )
    if len(new) >= ENOUGH_ROWS and new.times is None and new.seconds[0] < start - 365 * DAY:
        yield f"all of its {len(new):,} rows have the time {moment_as_text(new, 0)}"
