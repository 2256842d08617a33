"""Held-out baskets, as carts to complete."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._core.rows import Rows
from .._data.ids import Ids
from .._data.ratings import Ratings
from .._judging.fold import Relevant
from .._judging.metrics import Listed
from .._neighbors.baskets import GUEST, Baskets, ratings_of_baskets
from .._neighbors.scorers import Filters, Histories, Request

GIVEN = 3  # items of a held-out basket


@dataclass(frozen=True, eq=False)
class Carts:
    """Held-out baskets. Of each, a few random items are given, and the others are sought."""

    given: Ratings  # with a cart in the place of each user
    users: np.ndarray  # the inner id of each cart's user; -1 for a new one
    sought: Relevant

    @classmethod
    def of(
        cls, held: Baskets, users: Ids, items: Ids, most: int, seed: int, n_given: int = GIVEN
    ) -> Carts | None:
        """Return at most so many carts, by these inner ids; None if no basket is large enough."""
        rng, large = np.random.RandomState(seed), np.flatnonzero(held.contents.counts > n_given)
        if not len(large):
            return None
        held = held.take(rng.permutation(large)[:most])
        rows, (codes, with_new) = held.contents, items.extended(held.items.raw.tolist())
        order = np.lexsort((rng.rand(len(rows.values)), rows.owners()))
        rows = Rows(rows.indptr, codes[rows.indices[order]], rows.values, len(with_new))
        is_given = rows.places() < n_given
        given, sought = rows.where(is_given & (rows.indices < len(items))), rows.where(~is_given)
        return cls(
            ratings_of_baskets(given.with_width(len(items)), items),
            np.where(held.owners == GUEST, -1, users.find(held.users.raw[held.owners])),
            Relevant.of(sought.owners(), sought.indices),
        )

    def request(self, n: int) -> Request:
        histories = Histories(self.given, np.arange(len(self.users)), are_new=True)
        return Request(histories, Filters(len(self.given.items)), n)

    def judged(self, lists: Rows, n: int) -> Listed:
        return Listed(lists, n, self.sought, self.given)
