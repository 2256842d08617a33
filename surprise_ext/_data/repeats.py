"""The repeats of a (user, item) pair: merging them into one rating, also as new ones are added."""

from dataclasses import replace

import numpy as np

from .._core import checks
from .._core.rows import Rows, grouped, joined_rows
from .ids import Coded, Ids
from .ratings import Log, Ratings
from .times import Times, joined_moments

DUPLICATES = ["mean", "sum", "last"]


def warn_of_repeats(count: int) -> None:
    checks.warn(
        f"{count:,} rating(s) repeated an earlier (user, item) pair. Each such "
        "pair now has one rating, their mean."
    )


def one_per_pair(ratings: Ratings) -> Ratings:
    """Return the ratings as a model sees them, if their repeats wait to be merged."""
    if ratings.log is not None or (duplicates := ratings.origin.duplicates) is None:
        return ratings
    ratings = merged(ratings, duplicates, keep_log=True)
    if ratings.origin.are_events and len(ratings):
        low, high = map(float, ratings.extremes)
        return ratings.on_scale((min(low, 0), max(high, 0)))
    return ratings


def merged(ratings: Ratings, duplicates: str = "mean", keep_log: bool = False) -> Ratings:
    """Return one rating for each pair, in the first one's place and with the latest one's time."""
    repeats = Repeats(ratings.inner_users, ratings.inner_items)
    # Unreadable times are an error here only if they decide a rating.
    latest = repeats.latest(
        ratings.times if duplicates == "last" and len(repeats.later) else ratings.readable_times
    )
    if duplicates == "last":
        values = ratings.values[latest]
    else:
        values = (repeats.sums if duplicates == "sum" else repeats.means)(ratings.values)
    return replace(
        ratings.select(repeats.firsts),
        values=values,
        stamps=ratings.stamps and ratings.stamps.take(latest),
        given_ir=ratings.given_ir and merged_rows(ratings.given_ir),
        log=Log(repeats.pairs(), ratings.values, ratings.stamps) if keep_log else None,
    )


def extended(ratings: Ratings, more: Ratings) -> Ratings:
    """Return the ratings with further ones. Inner ids stay, and new ids follow them.

    Events are appended. A new rating takes the place of its pair's old one. Rows without times
    count as one moment after the last.
    """
    old, new = ratings.events, more.events
    user_codes, users = _with_ids(old.users, new.users)
    item_codes, items = _with_ids(old.items, new.items)
    new_columns = user_codes[new.inner_users], item_codes[new.inner_items], new.values
    old_columns = old.inner_users, old.inner_items, old.values
    stamps = None
    if (latest := old.latest_moment) is not None and old.stamps is not None:
        later = np.repeat(latest + 1, len(new)) if new.stamps is None else new.stamps.moments()
        stamps = Times.of(joined_moments(old.stamps.moments(), later))
    inner_users, inner_items, values = map(
        np.concatenate, zip(old_columns, new_columns, strict=True)
    )
    whole = Ratings(inner_users, inner_items, values, users, items, ratings.scale, stamps)
    if ratings.origin.are_events:
        return one_per_pair(replace(whole, origin=ratings.origin))

    repeats = Repeats(whole.inner_users, whole.inner_items)
    last = whole.select(repeats.latest(None))
    ir = None
    if ratings.given_ir is not None:  # its order decides ties
        added = grouped(new_columns[1], new_columns[0], new.values, *whole.shape[::-1])
        ir = joined_rows(ratings.given_ir.padded(*whole.shape[::-1]), added)
        in_ir = Repeats(ir.owners(), ir.indices)
        ir = ir.where(in_ir.is_first).with_values(ir.values[in_ir.latest(None)])
    scale = min(ratings.scale[0], last.extremes[0]), max(ratings.scale[1], last.extremes[1])
    return replace(last, given_ir=ir).on_scale(scale)


def _with_ids(known: Ids, more: Ids) -> Coded:
    """New ids of another type, as text beside numbers, would be strangers to their own past."""
    known.find_typed(more.raw.tolist())
    if (known.types == {str}) != (more.types == {str}) and len(known.types) == 1:
        raise ValueError(
            f"The new {known.kind} ids, such as {checks.shown(more.raw[0])}, are of another type "
            f"than the model's, such as {checks.shown(known.raw[0])}. Convert them, as astype does."
        )
    return known.extended(more.raw.tolist())


def merged_rows(rows: Rows) -> Rows:
    repeats = Repeats(rows.owners(), rows.indices)
    return rows.where(repeats.is_first).with_values(repeats.means(rows.values))


class Repeats:
    """The entries that repeat an earlier pair. Results have one value for each distinct pair."""

    def __init__(self, firsts: np.ndarray, seconds: np.ndarray) -> None:
        keys = firsts.astype(np.int64)
        keys <<= 32
        keys |= seconds
        order = np.argsort(keys, kind="stable")
        keys.sort()
        again = np.flatnonzero(keys[1:] == keys[:-1]) + 1
        self.later, originals = order[again], order[np.searchsorted(keys, keys[again])]
        del keys, order
        self.is_first = np.ones(len(firsts), bool)
        self.is_first[self.later] = False
        self.firsts = np.flatnonzero(self.is_first)
        self.pair_of = np.searchsorted(self.firsts, originals)  # for each later entry

    def pairs(self) -> np.ndarray:
        """Return the place of each entry's pair."""
        pairs = np.cumsum(self.is_first, dtype=np.intc) - 1
        pairs[self.later] = self.pair_of
        return pairs

    def sums(self, values: np.ndarray) -> np.ndarray:
        return values[self.firsts] + self._added(values[self.later])

    def means(self, values: np.ndarray) -> np.ndarray:
        # Averaging the distances from the first value leaves equal ratings exactly as they were.
        base = values[self.firsts]
        return base + self._added(values[self.later] - base[self.pair_of]) / (self._added(None) + 1)

    def _added(self, terms: np.ndarray | None) -> np.ndarray:
        return np.bincount(self.pair_of, terms, len(self.firsts))

    def latest(self, times: np.ndarray | None) -> np.ndarray:
        """Return the place of each pair's latest entry. At equal times, or without, the last
        one."""
        later, pairs, latest = self.later, self.pair_of, self.firsts.copy()
        if times is not None:
            order = np.lexsort((times[later], pairs))
            order = order[(times[later] >= times[latest[pairs]])[order]]
            later, pairs = later[order], pairs[order]
        ends = np.diff(pairs, append=-1) != 0
        latest[pairs[ends]] = later[ends]
        return latest
