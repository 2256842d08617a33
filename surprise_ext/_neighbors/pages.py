"""Product pages: for each of some items or users, the most similar others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.neighbors import Lists
from .._core.parallel import Workers
from .._core.rows import Rows, joined_rows, overlaps, placed, stack
from .._data.features import Vectors
from .._data.ids import Ids
from .._measures.features import FeatureRows
from .._measures.rows import Storage, nearest_rows
from .filling import SOURCES
from .graph import Neighbors
from .scorers import Filters


class PageOptions(NamedTuple):
    """How long pages are, what may stand on them, and what short ones are filled from."""

    n: int
    filters: Filters
    min_support: int
    popular: np.ndarray | None = None  # the items in order, if pages are to be filled
    vectors: Vectors | None = None  # what tells items alike that nobody has taken together


class FoundPages(NamedTuple):
    """Some pages, with arrays that have a value for each entry."""

    best: Rows
    support: np.ndarray
    sources: np.ndarray | None  # places in SOURCES, if the pages were filled

    @classmethod
    def stacked(cls, parts: list[FoundPages]) -> FoundPages:
        sources = [part.sources for part in parts if part.sources is not None]
        return cls(
            stack([part.best for part in parts]),
            np.concatenate([part.support for part in parts]),
            np.concatenate(sources) if sources else None,
        )

    def columns(self, ids: Ids) -> dict[str, Any]:
        best = self.best
        columns = {"id": ids.index[best.indices], "similarity": best.values}
        columns["support"] = self.support
        if self.sources is not None:
            columns["source"] = SOURCES[self.sources]
        return columns


@dataclass(frozen=True, eq=False)
class Pages:
    """The pages of some xs."""

    side: Neighbors
    xs: np.ndarray
    options: PageOptions
    workers: Workers

    def find(self) -> FoundPages:
        best, sources = self._most_similar(), None
        if self.options.popular is not None:
            best, sources = self._filled(best, self.options.vectors, self.options.popular)
        return FoundPages(best, self._support_of(best), sources)

    def _most_similar(self) -> Rows:
        """Return each x's best others, of those whose link rests on enough co-ratings."""
        filters, min_support, xs = self.options.filters, self.options.min_support, self.xs
        storage, support = self.side.supported(min_support)
        if filters.allowed is None and filters.groups is None and support is None:
            return nearest_rows(storage, xs, self.options.n, self.workers)

        def work(first: int, stop: int) -> Rows:
            nearest = partial(filters.lists(first, stop, self.options.n).nearest, xs=xs[first:stop])
            if support is None:
                return storage._read(nearest)
            return support._read(
                lambda counts: storage._read(
                    partial(nearest, support=counts, min_support=min_support)
                )
            )

        costs = storage._row_costs(xs) + min(self.options.n, filters.n_columns)
        return stack(self.workers.run(work, costs, "Neighbours"))

    def _filled(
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
        short = np.flatnonzero(pages.counts < self.options.n)
        if not len(short):
            return pages

        def work(first: int, stop: int) -> Rows:
            places = short[first:stop]
            xs = self.xs[places]
            itself = Rows(np.arange(len(xs) + 1), xs, np.zeros(len(xs)), pages.n_columns)
            lists = self.options.filters.at(places).lists(
                0, len(xs), self.options.n, itself, pages.take(places)
            )
            return find(lists, xs)

        more = stack(self.workers.run(work, np.full(len(short), pages.n_columns), "Filling"))
        more = more.with_values(np.zeros(len(more.values)))
        return joined_rows(pages, placed(more, short, pages.n_rows))

    def _support_of(self, pages: Rows) -> np.ndarray:
        """Return the number of co-ratings of each entry."""
        xr = self.side.ratings.sorted_xr(self.side.user_based)
        own, others = pages.spread(self.xs), pages.indices

        def work(first: int, stop: int) -> np.ndarray:
            return overlaps(xr, own[first:stop], others[first:stop])

        costs = 8 * np.minimum(xr.counts[own], xr.counts[others])
        return np.concatenate(self.workers.run(work, costs, "Support"))
