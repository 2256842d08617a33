"""Product pages: for each of some items or users, the most similar others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._core.neighbors import Lists
from .._core.parallel import Workers
from .._core.rows import Rows, joined_rows, overlaps, placed, stack
from .._data.features import Vectors
from .._measures.features import FeatureRows
from .._measures.rows import Storage, nearest_rows
from .graph import Neighbors
from .scorers import Filters


@dataclass(frozen=True, eq=False)
class Pages:
    """Whose pages are wanted, how long they are, and what may stand on them."""

    side: Neighbors
    xs: np.ndarray
    n: int
    filters: Filters
    workers: Workers

    def most_similar(self, min_support: int) -> Rows:
        """Return each x's best others, of those whose link rests on enough co-ratings."""
        storage, support = self.side.supported(min_support)
        filters, xs = self.filters, self.xs
        if filters.allowed is None and filters.groups is None and support is None:
            return nearest_rows(storage, xs, self.n, self.workers)

        def work(first: int, stop: int) -> Rows:
            nearest = partial(filters.lists(first, stop, self.n).nearest, xs=xs[first:stop])
            if support is None:
                return storage._read(nearest)
            return support._read(
                lambda counts: storage._read(
                    partial(nearest, support=counts, min_support=min_support)
                )
            )

        costs = storage._row_costs(xs) + min(self.n, filters.n_columns)
        return stack(self.workers.run(work, costs, "Neighbours"))

    def filled(
        self, pages: Rows, vectors: Vectors | None, popular: np.ndarray
    ) -> tuple[Rows, np.ndarray]:
        """Return the pages at full length, and each entry's place in SOURCES."""
        own_length = pages.counts
        if vectors is not None:
            alike: Storage = FeatureRows(vectors)
            pages = self._lengthened(pages, lambda lists, xs: alike._read(lists.nearest, xs))
        with_alike = pages.counts
        pages = self._lengthened(pages, lambda lists, _: lists.in_order(popular))
        places = pages.places()
        return pages, (places >= pages.spread(own_length)) + (
            places >= pages.spread(with_alike)
        ).astype(int)

    def _lengthened(self, pages: Rows, find: Callable[[Lists, np.ndarray], Rows]) -> Rows:
        """Return the pages with what `find` adds to the short ones. That has the similarity 0."""
        short = np.flatnonzero(pages.counts < self.n)
        if not len(short):
            return pages

        def work(first: int, stop: int) -> Rows:
            places = short[first:stop]
            xs = self.xs[places]
            itself = Rows(np.arange(len(xs) + 1), xs, np.zeros(len(xs)), pages.n_columns)
            lists = self.filters.at(places).lists(0, len(xs), self.n, itself, pages.take(places))
            return find(lists, xs)

        more = stack(self.workers.run(work, np.full(len(short), pages.n_columns), "Filling"))
        more = more.with_values(np.zeros(len(more.values)))
        return joined_rows(pages, placed(more, short, pages.n_rows))

    def support_of(self, pages: Rows) -> np.ndarray:
        """Return the number of co-ratings of each entry."""
        xr = self.side.ratings.sorted_xr(self.side.user_based)
        own, others = pages.spread(self.xs), pages.indices

        def work(first: int, stop: int) -> np.ndarray:
            return overlaps(xr, own[first:stop], others[first:stop])

        costs = 8 * np.minimum(xr.counts[own], xr.counts[others])
        return np.concatenate(self.workers.run(work, costs, "Support"))
