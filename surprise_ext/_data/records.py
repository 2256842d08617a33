"""Records: the rows of a source as they were read. A pair may have many."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.lazy import cached_property
from .._core.tuples import read_raw_ratings
from .entries import Entries
from .ids import Coded, Ids
from .schema import Schema
from .times import TimeColumn, Times, packed


@dataclass(frozen=True, eq=False)
class Records(Entries):
    """The actions of a log, or the lines of a ratings file. `merged` makes Ratings of them."""

    quantities: np.ndarray | None = None  # NaN where a row has none
    labels: Mapping[str, Coded] = field(default_factory=dict)  # "kind" and "basket", if known

    @cached_property
    def are_returns(self) -> np.ndarray:
        """A return is no action of its own. It is kept so that it can cancel a purchase."""
        return np.zeros(len(self), bool) if self.quantities is None else self.quantities <= 0

    @cached_property
    def _without_returns(self) -> Records:
        return self.select(np.flatnonzero(~self.are_returns))

    @property
    def actions(self) -> Records:
        """The rows that are no returns. Inner ids stay."""
        has_returns = self.quantities is not None and self.are_returns.any()
        return self._without_returns if has_returns else self

    def _order_without_stamps(self) -> np.ndarray | None:
        """Baskets follow each other by their numbers, as in 9, 10 or INV-9, INV-10.

        Only an update can bring a row without a basket, and that is the latest.
        """
        if not self.schema.is_ordered_by_basket:
            return None
        codes, baskets = self.labels["basket"]
        names = baskets.raw.tolist()
        keys = [(math.inf, "") if name is None else (len(name), name) for name in names]
        ranks = np.empty(len(names), np.int64)
        ranks[sorted(range(len(names)), key=keys.__getitem__)] = np.arange(len(names))
        return ranks[codes]

    def _columns_at(self, places: np.ndarray) -> dict[str, Any]:
        return super()._columns_at(places) | {
            "quantities": None if self.quantities is None else self.quantities[places],
            "labels": {role: (codes[places], ids) for role, (codes, ids) in self.labels.items()},
        }


def records_of_codes(users: Coded, items: Coded, values: np.ndarray, **others: Any) -> Records:
    return Records(users[0], items[0], values, users[1], items[1], **others)


def records_of_tuples(raw_ratings: Iterable[Any], schema: Schema) -> Records:
    """From (user, item, rating, timestamp)."""
    users: dict[Any, int] = {}
    items: dict[Any, int] = {}
    *columns, given = read_raw_ratings(raw_ratings, users, items)
    stamps = None if given is None else Times(TimeColumn(packed(given), schema.time_format))
    inner_users, inner_items, values = columns
    coded = (inner_users, Ids("user", users)), (inner_items, Ids("item", items))
    return records_of_codes(*coded, np.asarray(values), stamps=stamps, schema=schema)
