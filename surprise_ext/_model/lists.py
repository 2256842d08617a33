"""Lists, similar ids and explanations by raw id. Every model has these methods."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from .._core import checks
from .._core.neighbors import Source
from .._core.parallel import Workers, collector_paused, job_count, split
from .._core.rows import Rows, overlaps, placed, stack
from .._data.ids import Ids, index_of, objects
from .._data.ratings import Ratings
from .._measures.rows import nearest_rows
from .._neighbors.estimates import Terms
from .._neighbors.filling import SOURCES, filled
from .._neighbors.graph import Neighbors
from .._neighbors.scorers import Histories, Request, Scorer
from .adapter import Fit, Model, scorer_by_predict
from .visitors import read_history

SCORES = ["sum", "rating"]
NEW_USER = "For a new user, call recommend_for({item: rating, ...}), or give fill=True."
TERMS_AT_ONCE = 2**20
JACCARD_K = 40  # of `score="sum"`, for a model that was tuned for ratings

RawIds = Iterable[Hashable] | None


class Recommender(Model[Fit]):
    """A model supplies its neighbours and its two scores. Filters and filling are the same."""

    def _neighbors(self, fit: Fit) -> Neighbors:
        """Return the similarities that similar() and neighbor_graph() read."""
        return fit.jaccard(False)

    def _list_scorer(self, fit: Fit, score: str) -> Scorer:
        """Return the model's scorer, unless a subclass's own estimates must be respected."""
        if checks.choice("score", score, SCORES) == "rating" and not self._is_plain():
            return scorer_by_predict(self)
        return self._scorer(fit, score)

    def _warn_of_bad_lists(self, fit: Fit, score: str) -> None:
        pass

    def _term_labels(self, fit: Fit, score: str) -> Ids:
        """What the columns of a score's Terms stand for."""
        return fit.ratings.ids(self._neighbors(fit).user_based)

    def _similar_items(self, fit: Fit) -> Neighbors:
        """Those from which short lists are filled."""
        return self._side(fit, False)

    def recommend(
        self,
        user: Hashable,
        n: int = 10,
        score: str = "sum",
        candidates: RawIds = None,
        exclude: RawIds = None,
        *,
        include_seen: bool = False,
        fill: bool = False,
    ) -> pd.DataFrame:
        """The user's n best unseen items, as columns item and score.

        Args:
            score: "sum" adds up similarity x rating over the nearest neighbours, and makes the
                better list. "rating" ranks by the unclipped estimate.
            candidates, exclude: The only items to choose from, and items to leave out. Items
                outside the trainset are skipped.
            include_seen: Also list what the user has already, for things that are bought again.
            fill: Bring a short list to n, first with items similar to the user's own, then with
                popular ones. They have the score 0, and a column source says "model", "similar"
                or "popular". An unknown user gets the popular items.

        >>> model.recommend("ann", exclude=["Heat"]).round(2)
           item  score
        0  Jaws    3.1
        """
        fit = self._fit
        histories = _histories_of(fit.ratings, [user], fill)
        request = self._request(fit, histories, n, candidates, exclude, include_seen)
        return pd.DataFrame(self._lists(fit, request, score, fill)[1])

    def recommend_all(
        self,
        n: int = 10,
        users: RawIds = None,
        score: str = "sum",
        *,
        candidates: RawIds = None,
        exclude: RawIds = None,
        include_seen: bool = False,
        fill: bool = False,
        explain: int = 0,
    ) -> pd.DataFrame:
        """`recommend` for these users, or for all, as columns user, item, score and rank.

        With `explain`, a column because lists that many of each score's largest
        (neighbour, contribution) pairs.

        >>> model.recommend_all(1, users=["ann"], explain=1).round(2)
          user  item  score  rank         because
        0  ann  Jaws    3.1     1  [(Alien, 2.5)]
        """
        fit, explain = self._fit, checks.whole_number("explain", int(explain is True) or explain, 0)
        if users is None:
            histories, labels = (
                Histories(fit.ratings, np.arange(len(fit.ratings.users))),
                fit.ratings.users.index,
            )
        else:
            users = list(dict.fromkeys(checks.listed("users", users)))
            histories = _histories_of(fit.ratings, users, fill)
            is_unknown = histories.users < 0
            labels = (
                index_of(users) if is_unknown.any() else fit.ratings.users.index[histories.users]
            )
        request = self._request(fit, histories, n, candidates, exclude, include_seen)
        lists, columns = self._lists(fit, request, score, fill)
        columns = {"user": labels[lists.owners()], **columns, "rank": lists.places() + 1}
        if fill:
            columns["source"] = columns.pop("source")
        if explain:
            scored = columns["source"] == SOURCES[0] if fill else np.ones(len(lists.values), bool)
            columns["because"] = self._reasons(fit, score, histories, lists, scored, explain)
        return pd.DataFrame(columns)

    def recommend_for(
        self,
        ratings: Mapping[Hashable, float] | Iterable[Hashable],
        n: int = 10,
        score: str = "sum",
        *,
        candidates: RawIds = None,
        exclude: RawIds = None,
        include_seen: bool = False,
        fill: bool = False,
    ) -> pd.DataFrame:
        """`recommend` for a new user, without a refit. The model does not change.

        `ratings` is {item: rating} or such a Series; or a list of items, each at the top of the
        scale. The order given is the order in time.

        >>> model.recommend_for(["Up"], n=2).item.tolist()
        ['Alien', 'Heat']
        """
        fit = self._fit
        history = read_history(ratings, fit.ratings, may_be_empty=checks.flag("fill", fill))
        request = self._request(fit, history, n, candidates, exclude, include_seen)
        return pd.DataFrame(self._lists(fit, request, score, fill)[1])

    def _request(
        self,
        fit: Fit,
        histories: Histories,
        n: int,
        candidates: RawIds,
        exclude: RawIds,
        include_seen: bool,
    ) -> Request:
        allowed = _allowed(fit.ratings.items, candidates, exclude)
        n = min(checks.whole_number("n", n, 1), len(allowed))
        return Request(histories, allowed, n, checks.flag("include_seen", include_seen))

    def _best(self, fit: Fit, request: Request, score: str) -> Rows:
        """Return the lists by the model's own score. Every user must have a history."""
        scorer = self._list_scorer(fit, score)
        self._warn_of_bad_lists(fit, score)
        if not len(request.histories):
            return Rows([0], [], [], len(request.allowed))
        return scorer.best(request, self._workers())

    def _lists(
        self, fit: Fit, request: Request, score: str, fill: bool
    ) -> tuple[Rows, dict[str, Any]]:
        """Return the lists and their columns. Only with `fill` may a user be unknown."""
        known = np.flatnonzero(request.histories.users >= 0)
        lists, source = self._best(fit, request.at(known), score), {}
        if checks.flag("fill", fill):
            request = replace(request, listed=placed(lists, known, len(request.histories)))
            similar = self._similar_items(fit).row_storage
            lists, sources = filled(request, fit.least_liked, similar, fit.popular, self._workers())
            source["source"] = SOURCES[sources]
        items = fit.ratings.items.index[lists.indices]
        return lists, {"item": items, "score": lists.values, **source}

    def _largest_terms(
        self, fit: Fit, score: str, histories: Histories, items: np.ndarray, n: int
    ) -> Terms:
        """Return the n largest contributions to each user's score for the item in its place."""
        scorer, workers = self._list_scorer(fit, score), self._workers()

        def work(first: int, stop: int) -> Terms:
            band = slice(first, stop)
            return scorer.terms(histories.at(band), items[band], Workers()).largest(n)

        costs = histories.ratings.user_counts[histories.users] + 100
        parts = workers.run_bands(work, split(costs, costs.sum() / TERMS_AT_ONCE), "Reasons")
        offsets, rows, *per_term = zip(*parts, strict=True)
        return Terms(np.concatenate(offsets), stack(rows), *map(np.concatenate, per_term))

    def _reasons(
        self, fit: Fit, score: str, histories: Histories, lists: Rows, scored: np.ndarray, n: int
    ) -> np.ndarray:
        """Return a list of (neighbour, contribution) for each entry; empty unless `scored`."""
        owners = histories.at(lists.owners()[scored])
        terms = self._largest_terms(fit, score, owners, lists.indices[scored], n)
        best = placed(terms.contributions, np.flatnonzero(scored), len(scored))
        labels = self._term_labels(fit, score).raw[best.indices]
        with collector_paused:
            pairs = list(zip(labels.tolist(), best.values.tolist(), strict=True))
            return objects(pairs[a:b] for a, b in pairwise(best.indptr.tolist()))

    def explain(self, user: Hashable, item: Hashable, score: str = "rating") -> pd.DataFrame:
        """The neighbours behind a score, most similar first.

        Columns: neighbor, similarity, support (the number of co-ratings), rating and contribution.
        The contributions plus `frame.attrs["offset"]` add up to the unclipped estimate or, with
        `score="sum"`, to that score.

        >>> model.explain("ann", "Jaws", score="sum").round(2)
          neighbor  similarity  support  rating  contribution
        0    Alien         0.5        2     5.0           2.5
        1       Up         0.2        1     3.0           0.6
        """
        fit, score = self._fit, checks.choice("score", score, SCORES)
        users = np.array([fit.ratings.users.inner(user, NEW_USER)])
        items = np.array([fit.ratings.items.inner(item)])
        terms = self._list_scorer(fit, score).terms(
            Histories(fit.ratings, users), items, self._workers()
        )
        user_based, others = (
            self._term_labels(fit, score).kind == "user",
            terms.contributions.indices,
        )
        xs = np.repeat(users if user_based else items, len(others))
        frame = pd.DataFrame(
            {
                "neighbor": fit.ratings.ids(user_based).index[others],
                "similarity": terms.similarities,
                "support": overlaps(fit.ratings.sorted_xr(user_based), xs, others),
                "rating": terms.ratings,
                "contribution": terms.contributions.values,
            }
        )
        frame.attrs["offset"] = float(terms.offsets[0])
        return frame

    def similar(
        self,
        raw_id: Hashable,
        n: int = 10,
        *,
        candidates: RawIds = None,
        exclude: RawIds = None,
        user_based: bool | None = None,
    ) -> pd.DataFrame:
        """The n items (users, if the model is user-based) most similar to this one.

        Columns: id, similarity, and support, the number of co-ratings. Only positive similarities
        are listed. `user_based` says whether the id is a user's or an item's; on the side that the
        model does not compare, the measure is `jaccard`.

        >>> model.similar("Up", n=1)
              id  similarity  support
        0  Alien         0.5        2
        """
        fit = self._fit
        side = self._side(fit, user_based)
        ids, other = fit.ratings.ids(side.user_based), fit.ratings.ids(not side.user_based)
        way_out = f"This model compares {ids.kind}s; for {other.kind}s, change user_based."
        xs = np.array([ids.inner(raw_id, way_out if raw_id in other.inner_of else "")])
        return pd.DataFrame(self._similar(side, xs, n, candidates, exclude)[1])

    def similar_all(
        self,
        n: int = 10,
        *,
        candidates: RawIds = None,
        exclude: RawIds = None,
        user_based: bool | None = None,
    ) -> pd.DataFrame:
        """`similar` for every item or user, as columns item or user, id, similarity, support, rank.

        >>> model.similar_all(1).head(1)
            item  id  similarity  support  rank
        0  Alien  Up         0.5        2     1
        """
        side = self._side(self._fit, user_based)
        ids = side.ratings.ids(side.user_based)
        best, columns = self._similar(side, np.arange(len(ids)), n, candidates, exclude)
        ranks = best.places() + 1
        return pd.DataFrame({ids.kind: ids.index[best.owners()], **columns, "rank": ranks})

    def _side(self, fit: Fit, user_based: bool | None) -> Neighbors:
        own = self._neighbors(fit)
        if user_based is None or checks.flag("user_based", user_based) == own.user_based:
            return own
        return fit.jaccard(bool(user_based))

    def _similar(
        self, side: Neighbors, xs: np.ndarray, n: int, candidates: RawIds, exclude: RawIds
    ) -> tuple[Rows, dict[str, Any]]:
        ids, xr = side.ratings.ids(side.user_based), side.ratings.sorted_xr(side.user_based)
        n, workers = checks.whole_number("n", n, 1), self._workers()
        allowed = None if candidates is exclude is None else _allowed(ids, candidates, exclude)
        best = nearest_rows(side.row_storage(), xs, n, workers, allowed)
        own, others = best.spread(xs), best.indices
        costs = 8 * np.minimum(xr.counts[own], xr.counts[others])
        support = workers.run(lambda a, b: overlaps(xr, own[a:b], others[a:b]), costs, "Support")
        columns = {"id": ids.index[others], "similarity": best.values}
        return best, {**columns, "support": np.concatenate(support)}

    def get_neighbors(self, iid: int, k: int) -> list[int]:
        """As in Surprise: inner ids, and always k of them, however unlike.

        >>> model.get_neighbors(0, k=2)
        [1, 2]
        """
        row = self._neighbors(self._fit).row_storage()._read(Source.row, iid)
        order = np.argsort(-row, kind="stable")
        return order[order != iid][: checks.whole_number("k", k, 0)].tolist()

    def neighbor_graph(self, k: int, n_jobs: int | None = None) -> csr_array:
        """Each x's k most similar others, as an n_x by n_x sparse array indexed by inner id.

        Only positive similarities count, and ties go to the smaller inner id. The rows are
        computed on this process's threads or, with `n_jobs`, on joblib's workers. A graph for the
        model's own k is kept, and its lists use it.

        >>> model.neighbor_graph(1).nnz
        4
        """
        neighbors, k = self._neighbors(self._fit), checks.whole_number("k", k, 1)
        rows = neighbors.new_graph(k, self._workers(), job_count(n_jobs))
        if k == getattr(self, "k", None):
            neighbors.keep(k, rows)
        rows = rows.sorted()
        # 32-bit indices where they do, since much of SciPy and scikit-learn takes no others.
        indptr: np.ndarray = rows.indptr.astype(np.intc if len(rows.values) < 2**31 else np.int64)
        return csr_array((rows.values, rows.indices, indptr), shape=(rows.n_rows,) * 2, copy=True)


def _histories_of(ratings: Ratings, raw_ids: list[Hashable], may_be_unknown: bool) -> Histories:
    users = ratings.users.find_typed(raw_ids)
    if not may_be_unknown and (users < 0).any():
        raise ratings.users.unknown(raw_ids[users.argmin()], NEW_USER)
    return Histories(ratings, users)


def _allowed(ids: Ids, candidates: RawIds, exclude: RawIds) -> np.ndarray:
    """Ids outside the trainset are never listed, so they are skipped: a catalogue has some."""
    allowed = np.full(len(ids), candidates is None)
    for name, raw_ids, value in (("candidates", candidates, True), ("exclude", exclude, False)):
        if raw_ids is not None:
            inner = ids.find_typed(checks.listed(name, raw_ids))
            allowed[inner[inner >= 0]] = value
    return allowed
