"""From a scorer's best items to the columns of a list: filled up, and with their reasons."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._core import checks
from .._core.lazy import pd
from .._core.parallel import Workers, collector_paused, split
from .._core.rows import Rows, look_up, placed, stack
from .._data.ids import Ids, objects
from .._neighbors.estimates import Terms
from .._neighbors.filling import SOURCES, SimilarItems, filled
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


def reason_count(explain: int) -> int:
    """Return the argument `explain`, checked. True counts as 1."""
    return checks.whole_number("explain", int(explain) if isinstance(explain, bool) else explain, 0)


class Scored(NamedTuple):
    """The scorer's part of some lists. It is all that a worker sends back."""

    lists: Rows
    reasons: Terms | None  # a row for each entry; None if none is asked for, or there is no entry

    @classmethod
    def stacked(cls, parts: list[Scored]) -> Scored:
        reasons = [part.reasons for part in parts if part.reasons is not None]
        lists = stack([part.lists for part in parts])
        return cls(lists, Terms.stacked(reasons) if reasons else None)


@dataclass(frozen=True, eq=False)
class Ranking:
    """One score of one fitted model."""

    fit: Fitted
    votes: Votes
    scorer: Scorer
    labels: Callable[[], Ids]  # what the columns of the scorer's Terms stand for
    similar_items: SimilarItems  # from which short lists are filled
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
        explain = reason_count(explain)
        return self.complete(request, self.score(request, explain), fill, explain)

    def score(self, request: Request, explain: int) -> Scored:
        """Return the scorer's lists with their largest terms. An unknown user's list is empty."""
        known = np.flatnonzero(request.histories.users >= 0)
        lists = placed(self.best(request.at(known)), known, len(request))
        if not explain or not len(lists.values):
            return Scored(lists, None)
        return Scored(lists, self._largest_terms(request.histories, lists, explain))

    def complete(
        self, request: Request, scored: Scored, fill: bool, explain: int
    ) -> tuple[Rows, dict[str, Any]]:
        """Return the lists, filled if that is asked for, and their columns."""
        lists = scored.lists
        columns, sources = {}, np.zeros(len(lists.values), int)
        if checks.flag("fill", fill):
            short, votes = replace(request, listed=lists), self.votes
            lists, sources = filled(
                short, votes.least_like, self.similar_items, votes.popular, self.workers
            )
            columns["source"] = SOURCES[sources]
        if request.include_seen:
            owners = request.histories.users[lists.owners()]
            places = look_up(
                request.histories.ratings.by_user, np.maximum(owners, 0), lists.indices
            )
            columns["seen"] = (owners >= 0) & (places >= 0)
        if explain:
            columns |= self._reasons(scored.reasons, sources == 0)
        items = self.fit.catalogue.items.index.take(lists.indices)
        return lists, {"item": items, "score": lists.values.copy(), **columns}

    def _largest_terms(self, histories: Histories, lists: Rows, n: int) -> Terms:
        """Return the n largest contributions to each entry of the lists."""
        owners, items = histories.at(lists.owners()), lists.indices

        def work(first: int, stop: int) -> Terms:
            band = slice(first, stop)
            return self.scorer.terms(owners.at(band), items[band], Workers()).largest(n)

        # A band has whole lists: a list's terms are one matrix product, whose shape sets its bits.
        costs = lists.counts * (histories.ratings.user_counts[histories.users] + 100.0)
        starts = lists.indptr.tolist()
        bands = [
            (starts[first], starts[stop])
            for first, stop in split(costs, costs.sum() / TERMS_AT_ONCE)
            if starts[first] < starts[stop]
        ]
        return Terms.stacked(self.workers.run_bands(work, bands, "Reasons"))

    def _reasons(self, terms: Terms | None, is_scored: np.ndarray) -> dict[str, np.ndarray]:
        """Return the columns that explain each entry of the lists. What was filled in has none."""
        has_several_terms = getattr(self.scorer, "has_several_terms", False)
        if terms is None:
            names = ["because", "terms"] if has_several_terms else ["because"]
            return {name: objects([] for _ in is_scored) for name in names}
        best = placed(terms.contributions, np.flatnonzero(is_scored), len(is_scored))
        labels = self.labels().raw[best.indices]
        with collector_paused:
            columns = {"because": list(zip(labels.tolist(), best.values.tolist(), strict=True))}
            if terms.names is not None and has_several_terms:
                columns["terms"] = terms.names.tolist()
            bounds = list(pairwise(best.indptr.tolist()))
            return {
                name: objects(values[first:stop] for first, stop in bounds)
                for name, values in columns.items()
            }
