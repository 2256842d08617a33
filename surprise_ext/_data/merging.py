"""From Records to Ratings: the rows of each (user, item) pair become one rating."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._core import checks
from .._core.rows import Rows, pair_numbers
from .entries import Entries
from .ratings import Ratings
from .records import Records


class Pairs:
    """The distinct pairs of some entries, in order of appearance. A result has a value for each."""

    def __init__(self, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> None:
        self.n_entries, self._numbers = len(rows), pair_numbers(rows, columns, *shape)

    @classmethod
    def among(cls, entries: Entries) -> Pairs:
        return cls(entries.inner_users, entries.inner_items, entries.shape)

    @classmethod
    def in_rows(cls, rows: Rows) -> Pairs:
        return cls(rows.owners(), rows.indices, (rows.n_rows, rows.n_columns))

    @property
    def has_repeats(self) -> bool:
        return self._numbers is not None

    @property
    def of_entry(self) -> np.ndarray:
        return self._numbers[0] if self._numbers else np.arange(self.n_entries, dtype=np.intc)

    @property
    def firsts(self) -> np.ndarray:
        """The place of each pair's first entry."""
        return self._numbers[1] if self._numbers else self.of_entry

    @property
    def is_first(self) -> np.ndarray:
        is_first = np.zeros(self.n_entries, bool)
        is_first[self.firsts] = True
        return is_first

    def totals(self, values: np.ndarray | None) -> np.ndarray:
        return np.bincount(self.of_entry, values, len(self.firsts))

    def sums(self, values: np.ndarray) -> np.ndarray:
        return values[self.firsts] + self.totals(np.where(self.is_first, 0, values))

    def means(self, values: np.ndarray) -> np.ndarray:
        # Averaging the distances from the first value leaves equal ratings exactly as they were.
        base = values[self.firsts]
        return base + self.totals(values - base[self.of_entry]) / self.totals(None)

    def latest(self, times: np.ndarray | None) -> np.ndarray:
        """Return the place of each pair's latest entry. At equal times, the last one's."""
        places, latest = np.flatnonzero(~self.is_first), self.firsts.astype(np.intp)
        if times is not None:
            newest = times[latest]
            np.maximum.at(newest, self.of_entry[places], times[places])
            places = places[times[places] == newest[self.of_entry[places]]]
        np.maximum.at(latest, self.of_entry[places], places)
        return latest


def merged(rows: Records) -> Ratings:
    """Return one rating for each pair, in the first row's place and with the latest one's time."""
    if rows.feedback.keeps_every_row:
        return _merged_log(rows)
    pairs = Pairs.among(rows)
    if not pairs.has_repeats:
        return Ratings(**rows.shared())
    rule = rows.feedback.merge_rule(rows)
    if rule == "last":
        values = rows.values[pairs.latest(rows.times)]
    elif rule == "sum":
        values = pairs.sums(rows.values)
    else:
        values = pairs.means(rows.values)
    return _one_per_pair(rows, pairs, values)


def merged_aloud(rows: Records) -> Ratings:
    """`merged`, with a remark if opinions were repeated and the caller has given no rule."""
    ratings = merged(rows)
    is_expected = rows.feedback.adds_up or rows.schema.duplicates is not None
    if len(ratings) < len(rows) and not is_expected:
        warn_of_repeats(len(rows) - len(ratings), rows.feedback.merge_rule(rows))
    return ratings


def warn_of_repeats(count: int, rule: str = "mean") -> None:
    kept = "the latest" if rule == "last" else "their mean"
    checks.warn(
        f"{count:,} rating(s) repeated an earlier (user, item) pair. Each such pair now has one "
        f"rating, {kept}."
    )


def _one_per_pair(rows: Records, pairs: Pairs, values: np.ndarray) -> Ratings:
    stamps = None
    if rows.stamps is not None:
        stamps = rows.stamps.take(pairs.latest(rows.readable_times))
    users, items = rows.inner_users[pairs.firsts], rows.inner_items[pairs.firsts]
    ratings = Ratings(**rows.shared(), source=rows, pair_of=pairs.of_entry)
    return replace(ratings, inner_users=users, inner_items=items, values=values, stamps=stamps)


def _merged_log(rows: Records) -> Ratings:
    """A pair's rating is the sum of its values. If all of it was returned, it is at most 0."""
    pairs = Pairs.among(rows)
    values = pairs.sums(rows.values)
    if rows.quantities is not None and rows.are_returns.any():
        times = rows.readable_times
        if times is None or rows.stamps is None:  # returns are numbered apart from orders
            times = np.zeros(len(rows))
        first_action = np.full(len(values), np.inf)
        np.minimum.at(first_action, pairs.of_entry[~rows.are_returns], times[~rows.are_returns])
        # A return before any purchase undoes something that these rows do not hold.
        if (is_stray := times < first_action[pairs.of_entry]).any():
            return _merged_log(rows.select(np.flatnonzero(~is_stray)).renumbered())
        kept = pairs.totals(np.nan_to_num(rows.quantities)).round(9)
        is_undone = (kept <= 0) & (pairs.totals(rows.are_returns) > 0)
        values = np.where(is_undone, np.minimum(values, 0), values)
    scale = values.min(initial=0), values.max(initial=0)
    return _one_per_pair(rows, pairs, values).on_scale(scale)


def merged_rows(rows: Rows) -> Rows:
    pairs = Pairs.in_rows(rows)
    return rows.where(pairs.is_first).with_values(pairs.means(rows.values))
