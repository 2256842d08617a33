"""From a scorer's best items to the columns of a list: filled up, and with their reasons."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from .._core import checks
from .._core.lazy import pd
from .._core.parallel import Workers, collector_paused, split
from .._core.rows import Rows, look_up, placed
from .._data.ids import Ids, objects
from .._neighbors.estimates import Terms
from .._neighbors.filling import SOURCES, filled
from .._neighbors.graph import Neighbors
from .._neighbors.scorers import Filters, Histories, Request, Scorer
from .._neighbors.votes import Votes
from .fitted import Fitted

TERMS_AT_ONCE = 2**20


@cache
def _header(names: tuple[str, ...]) -> pd.Index:
    """An index of texts takes longer to build than a list does to find."""
    return pd.Index(names)


def request_of(
    fit: Fitted, histories: Histories, filters: Filters, n: int, include_seen: bool | None
) -> Request:
    """Return the request of a caller's arguments, checked."""
    if include_seen is None:
        include_seen = fit.include_seen
    n = min(checks.whole_number("n", n, 1), filters.n_columns)
    return Request(histories, filters, n, checks.flag("include_seen", include_seen))


@dataclass(frozen=True, eq=False)
class Ranking:
    """One score of one fitted model."""

    fit: Fitted
    votes: Votes
    scorer: Scorer
    labels: Callable[[], Ids]  # what the columns of the scorer's Terms stand for
    similar_items: Callable[[], Neighbors]  # from which short lists are filled
    workers: Workers

    def best(self, request: Request) -> Rows:
        """Return the scorer's lists. Every user must have a history."""
        if not len(request):
            return Rows([0], [], [], request.filters.n_columns)
        return self.scorer.best(request, self.workers)

    def one_list(self, request: Request, fill: bool, explain: int) -> pd.DataFrame:
        columns = self.lists(request, fill, explain)[1]
        frame = pd.DataFrame(dict(enumerate(columns.values())), copy=False)
        frame.columns = _header(tuple(columns)).copy()
        return frame

    def lists(self, request: Request, fill: bool, explain: int) -> tuple[Rows, dict[str, Any]]:
        """Return the lists and their columns. Only with `fill` may a user be unknown."""
        explain = int(explain) if isinstance(explain, bool) else explain
        explain, fit = checks.whole_number("explain", explain, 0), self.fit
        known = np.flatnonzero(request.histories.users >= 0)
        lists = placed(self.best(request.at(known)), known, len(request))
        columns, sources = {}, np.zeros(len(lists.values), int)
        if checks.flag("fill", fill):
            short, votes = replace(request, listed=lists), self.votes
            similar = votes.similarities(self.similar_items()).row_storage
            lists, sources = filled(short, votes.least_like, similar, votes.popular, self.workers)
            columns["source"] = SOURCES[sources]
        if request.include_seen:
            owners = request.histories.users[lists.owners()]
            places = look_up(
                request.histories.ratings.by_user, np.maximum(owners, 0), lists.indices
            )
            columns["seen"] = (owners >= 0) & (places >= 0)
        if explain:
            columns |= self._reasons(request.histories, lists, sources == 0, explain)
        items = fit.catalogue.items.index.take(lists.indices)
        return lists, {"item": items, "score": lists.values.copy(), **columns}

    def _largest_terms(self, histories: Histories, items: np.ndarray, n: int) -> Terms:
        """Return the n largest contributions to each user's score for the item in its place."""

        def work(first: int, stop: int) -> Terms:
            band = slice(first, stop)
            return self.scorer.terms(histories.at(band), items[band], Workers()).largest(n)

        costs = histories.ratings.user_counts[histories.users] + 100
        bands = split(costs, costs.sum() / TERMS_AT_ONCE)
        return Terms.stacked(self.workers.run_bands(work, bands, "Reasons"))

    def _reasons(
        self, histories: Histories, lists: Rows, is_scored: np.ndarray, n: int
    ) -> dict[str, np.ndarray]:
        """Return the columns that explain each entry of the lists. What was filled in has none."""
        if not is_scored.any():
            return {"because": objects([] for _ in is_scored)}
        owners, items = histories.at(lists.owners()[is_scored]), lists.indices[is_scored]
        terms = self._largest_terms(owners, items, n)
        best = placed(terms.contributions, np.flatnonzero(is_scored), len(is_scored))
        labels = self.labels().raw[best.indices]
        with collector_paused:
            columns = {"because": list(zip(labels.tolist(), best.values.tolist(), strict=True))}
            if terms.names is not None and getattr(self.scorer, "has_several_terms", False):
                columns["terms"] = terms.names.tolist()
            bounds = list(pairwise(best.indptr.tolist()))
            return {
                name: objects(values[first:stop] for first, stop in bounds)
                for name, values in columns.items()
            }
