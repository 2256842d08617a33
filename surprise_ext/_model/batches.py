"""The lists or the pages of many ids: at once, band by band, or on joblib's workers.

A worker gets the model, the request and what all bands share, and sends back arrays of inner ids.
A pickled model lacks most of what it has computed on first use, so that is sent beside it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._core.lazy import pd
from .._core.parallel import Workers, progress_bar, steps, uses_workers
from .._core.parcels import Work, run_on_workers
from .._core.rows import Rows
from .._neighbors.graph import LinkedNeighbors, Neighbors
from .._neighbors.pages import FoundPages, PageOptions, Pages
from .._neighbors.scorers import Filters, Histories, Request, SumScorer
from .ranking import Ranking, Scored

ROWS_AT_ONCE = 2**16  # of a table that is made band by band


class ListModel(Protocol):
    """What a worker asks of its copy of the model."""

    @property
    def _fit_(self) -> Any: ...

    def _ranking_(self, fit: Any, score: str) -> Ranking: ...

    def _compared_(self, fit: Any, user_based: bool | None, by: str | None) -> Neighbors: ...

    def _workers_(self) -> Workers: ...


@dataclass(frozen=True, eq=False)
class ListBatch:
    """A call of `recommend_all`, with its arguments checked."""

    model: ListModel
    score: str
    ranking: Ranking
    request: Request
    labels: pd.Index  # the raw id of each list's user
    fill: bool
    explain: int

    def table(self, n_jobs: int | None) -> pd.DataFrame:
        if uses_workers(n_jobs) and np.count_nonzero(self.request.histories.users >= 0) > 1:
            scored = self._score_on_workers(n_jobs)
        else:
            scored = self.ranking.score(self.request, self.explain)
        lists, columns = self.ranking.complete(self.request, scored, self.fill, self.explain)
        first = {
            "user": self.labels[lists.owners()],
            "item": columns.pop("item"),
            "score": columns.pop("score"),
        }
        return pd.DataFrame(first | {"rank": lists.places() + 1} | columns, copy=False)

    def bands(self) -> Iterator[pd.DataFrame]:
        """Yield the table in parts of whole lists."""

        def table_of(first: int, stop: int, workers: Workers) -> pd.DataFrame:
            ranking = replace(self.ranking, workers=workers)
            request, labels = self.request.at(np.arange(first, stop)), self.labels[first:stop]
            return replace(self, ranking=ranking, request=request, labels=labels).table(n_jobs=1)

        n_lists, workers = len(self.request), self.ranking.workers
        return _in_bands(table_of, n_lists, self.request.n, workers, "Recommendations")

    def _score_on_workers(self, n_jobs: int | None) -> Scored:
        """Short lists are filled afterwards and here, as they share their similar items."""
        request, workers = self.request, self.ranking.workers
        users = request.histories.users
        sent = SentLists(users, request.filters, request.n, request.include_seen, self.explain)
        shared = SharedByLists.compute(self.ranking)
        set_up = partial(_set_up_lists, self.model, self.score, sent, shared)
        costs = np.where(users >= 0, request.histories.ratings.user_counts[users], 0) + request.n
        parts = run_on_workers(set_up, costs, n_jobs, "Recommendations", workers.verbose)
        return Scored.stacked(parts)


class SentLists(NamedTuple):
    """A Request without its ratings, which the model holds already."""

    users: np.ndarray
    filters: Filters
    n: int
    include_seen: bool
    explain: int


class SharedByLists(NamedTuple):
    """What the list of every user reads. A user's own neighbours are found in their band."""

    item_graph: Rows | None
    matrices: list[np.ndarray | None]  # for each of the fit's `estimating_neighbors`

    @classmethod
    def compute(cls, ranking: Ranking) -> SharedByLists:
        scorer, workers = ranking.scorer, ranking.workers
        if not isinstance(scorer, SumScorer):
            sides = ranking.fit.estimating_neighbors
            return cls(None, [neighbors.computed_matrix(workers) for neighbors in sides])
        if scorer.neighbors.user_based:
            return cls(None, [])
        return cls(scorer.neighbors.graph(scorer.k, workers), [])

    def give_to(self, ranking: Ranking) -> None:
        if self.item_graph is not None:
            assert isinstance(ranking.scorer, SumScorer)
            ranking.scorer.neighbors.keep(ranking.scorer.k, self.item_graph)
        for neighbors, matrix in zip(ranking.fit.estimating_neighbors, self.matrices, strict=False):
            if matrix is not None:
                neighbors.keep_matrix(matrix)


def _set_up_lists(
    model: ListModel, score: str, sent: SentLists, shared: SharedByLists
) -> Work[Scored]:
    ranking = model._ranking_(model._fit_, score)
    shared.give_to(ranking)
    histories = Histories(ranking.fit.catalogue, sent.users)
    request = Request(histories, sent.filters, sent.n, sent.include_seen)

    def work(first: int, stop: int) -> Scored:
        in_task = replace(ranking, workers=model._workers_().quiet)
        return in_task.score(request.at(np.arange(first, stop)), sent.explain)

    return work


@dataclass(frozen=True, eq=False)
class PageBatch:
    """A call of `similar_all`, with its arguments checked."""

    model: ListModel
    user_based: bool | None
    by: str | None
    side: Neighbors  # which those two ask for
    options: PageOptions

    def table(self, n_jobs: int | None) -> pd.DataFrame:
        n_pages = self.side.n_x
        if uses_workers(n_jobs) and n_pages > 1:
            return self._as_table(0, self._find_on_workers(n_jobs))
        return self._table_of(0, n_pages, self.model._workers_())

    def bands(self) -> Iterator[pd.DataFrame]:
        """Yield the table in parts of whole pages."""
        n_pages, workers = self.side.n_x, self.model._workers_()
        return _in_bands(self._table_of, n_pages, min(self.options.n, n_pages), workers, "Pages")

    def _table_of(self, first: int, stop: int, workers: Workers) -> pd.DataFrame:
        pages = Pages(self.side, np.arange(first, stop), self.options, workers)
        return self._as_table(first, pages.find())

    def _as_table(self, first: int, found: FoundPages) -> pd.DataFrame:
        ids = self.side.ratings.ids(self.side.user_based)
        owners = ids.index[first + found.best.owners()]
        return pd.DataFrame(
            {ids.kind: owners, **found.columns(ids), "rank": found.best.places() + 1}
        )

    def _find_on_workers(self, n_jobs: int | None) -> FoundPages:
        side, links = self.side, None
        if isinstance(side, LinkedNeighbors) and self.options.min_support:
            links = side.supported_links(self.options.min_support)
        set_up = partial(_set_up_pages, self.model, self.user_based, self.by, self.options, links)
        costs = side.row_storage()._row_costs(np.arange(side.n_x)) + 1
        show = self.model._workers_().verbose
        return FoundPages.stacked(run_on_workers(set_up, costs, n_jobs, "Pages", show))


def _set_up_pages(
    model: ListModel,
    user_based: bool | None,
    by: str | None,
    options: PageOptions,
    supported_links: Rows | None,
) -> Work[FoundPages]:
    side = model._compared_(model._fit_, user_based, by)
    if supported_links is not None:
        assert isinstance(side, LinkedNeighbors)
        side.keep_supported_links(options.min_support, supported_links)

    def work(first: int, stop: int) -> FoundPages:
        return Pages(side, np.arange(first, stop), options, model._workers_().quiet).find()

    return work


def _in_bands(
    table_of: Callable[[int, int, Workers], pd.DataFrame],
    n_lists: int,
    length: int,
    workers: Workers,
    label: str,
) -> Iterator[pd.DataFrame]:
    """Yield at least one table. Each is made when it is asked for, on all threads."""
    bands = steps(n_lists, max(1, ROWS_AT_ONCE // max(1, length)))
    if len(bands) == 1:
        yield table_of(0, n_lists, workers)
        return
    with progress_bar(label, len(bands), workers.verbose) as advance:
        for first, stop in bands:
            yield table_of(first, stop, workers.quiet)
            advance()
