"""Top-n lists and their explanations, by raw id."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._core import checks
from .._core.neighbors import nearest
from .._core.rows import Rows
from .._measures.options import parse_sim_options
from .._measures.storage import OnDemandSimilarities
from .ids import listed
from .neighborhood import Neighborhood
from .newcomer import Newcomer, read_newcomer
from .predicting import Predicting
from .ranking import best_by_estimate, best_by_sum

SCORES = ["sum", "rating"]
NEW_USER = "For a new user, call recommend_for({item: rating, ...})."


class Recommending(Predicting, Neighborhood):
    """A complete k-NN but for its estimate formula."""

    def recommend(
        self,
        user: Hashable,
        n: int = 10,
        score: str = "sum",
        candidates: Iterable[Hashable] | None = None,
        exclude: Iterable[Hashable] | None = None,
    ) -> pd.DataFrame:
        """The user's n best unrated items, as columns item and score.

        `score="sum"` adds up similarity x rating over the k nearest neighbours, and makes the
        better list. `score="rating"` ranks by the unclipped estimate. `candidates` limits the
        items to choose from, and `exclude` leaves some out.
        """
        view = self._view
        u = view.users.inner(user, NEW_USER)
        allowed = np.full(view.ratings.ur.n_columns, candidates is None)
        if candidates is not None:
            allowed[self._known_items("candidates", candidates)] = True
        if exclude is not None:
            allowed[self._known_items("exclude", exclude)] = False
        return self._list_frame(self._best_items(np.array([u], np.intc), n, score, allowed))

    def recommend_all(
        self, n: int = 10, users: Iterable[Hashable] | None = None, score: str = "sum"
    ) -> pd.DataFrame:
        """`recommend` for these users, or for all, as columns user, item, score and rank."""
        view = self._view
        if users is None:
            us = np.arange(view.ratings.ur.n_rows, dtype=np.intc)
        else:
            us = pd.unique(view.users.inner_all("users", users, NEW_USER))
        lists = self._best_items(us, n, score, np.ones(view.ratings.ur.n_columns, bool))
        frame = self._list_frame(lists)
        frame.insert(0, "user", view.users.raw[lists.spread(us)])
        frame["rank"] = np.arange(1, len(frame) + 1) - lists.spread(lists.indptr[:-1])
        return frame

    def recommend_for(
        self, ratings: Mapping[Hashable, float], n: int = 10, score: str = "sum"
    ) -> pd.DataFrame:
        """`recommend` for a new user's {item: rating}. The model does not change."""
        view, storage = self._view, self._storage
        n = self._check_ranking(n, score)
        newcomer = read_newcomer(ratings, view)
        k, _, damping = self._settings()
        ur, rated = view.ratings.ur, newcomer.sorted_row
        allowed = np.ones(ur.n_columns, bool)
        # The newcomer is one more x if the model is user-based, and else the only y.
        u, yr = (ur.n_rows, view.ratings.ir) if self._user_based else (0, newcomer.row)
        if self._user_based:
            storage = self._newcomers_storage(newcomer)

        if score == "rating":
            estimator = self._estimator(yr, damping, newcomer)
            lists = best_by_estimate(self, storage, estimator, np.array([u]), rated, allowed, n)
        elif self._user_based:
            weights = storage._read(nearest, u, u + 1, k)
            weights = Rows(weights.indptr, weights.indices, weights.values, ur.n_rows)
            lists = best_by_sum(weights, ur, rated, allowed, n, self._workers())
        else:
            lists = best_by_sum(rated, self._scoring_graph(), rated, allowed, n, self._workers())
        return self._list_frame(lists)

    def explain(self, user: Hashable, item: Hashable, score: str = "rating") -> pd.DataFrame:
        """The neighbours behind a score, most similar first.

        Columns: neighbor, similarity, support, rating and contribution. The contributions plus
        `frame.attrs["offset"]` add up to the unclipped estimate or, with `score="sum"`, to that
        score.
        """
        view = self._view
        x, y = self.switch(view.users.inner(user, NEW_USER), view.items.inner(item))
        by_sum = checks.choice("score", score, SCORES) == "sum"
        offset, terms = self._sum_terms(x, y) if by_sum else self._rating_terms(x, y)
        xs, similarity, rating, contribution = np.array(terms, np.float64).reshape(-1, 4).T
        xs = xs.astype(np.intc)
        frame = pd.DataFrame(
            {
                "neighbor": self.switch(view.users, view.items)[0].raw[xs],
                "similarity": similarity,
                "support": self._support(x, xs),
                "rating": rating,
                "contribution": contribution,
            }
        )
        frame.attrs["offset"] = float(offset)
        return frame

    def _rating_terms(self, x: int, y: int) -> tuple[float, list[Any]]:
        k, min_k, damping = self._settings()
        estimator = self._estimator(self._view.ratings.yr(self._user_based), damping)
        offset, terms = self._storage._read(estimator.terms, x, y, k, damping)
        if len(terms) >= max(1, min_k):
            return offset, terms
        return (offset if self._has_fallback else self.default_prediction()), []

    def _sum_terms(self, x: int, y: int) -> tuple[float, list[Any]]:
        best = self._storage._read(nearest, x, x + 1, self._settings()[0])
        raters = self._view.ratings.yr(self._user_based).take([y])
        rating_of = dict(zip(raters.indices.tolist(), raters.values, strict=True))
        return 0, [
            (other, sim, rating_of[other], sim * rating_of[other])
            for other, sim in zip(best.indices.tolist(), best.values, strict=True)
            if other in rating_of
        ]

    def _best_items(self, us: np.ndarray, n: int, score: str, allowed: np.ndarray) -> Rows:
        storage, ratings = self._storage, self._view.ratings
        n = self._check_ranking(n, score)
        rated = ratings.by_user.take(us)
        if score == "rating":
            estimator = self._estimator(ratings.yr(self._user_based), self._settings()[2])
            return best_by_estimate(self, storage, estimator, us, rated, allowed, n)
        graph = self._scoring_graph()
        left, right = (graph.take(us), ratings.ur) if self._user_based else (rated, graph)
        return best_by_sum(left, right, rated, allowed, n, self._workers())

    def _newcomers_storage(self, newcomer: Newcomer) -> OnDemandSimilarities:
        if self._options is None:
            raise ValueError(
                "A user-based model cannot compare a new user with others when its similarities "
                "are your own. Use a built-in measure or an item-based model, or refit with the "
                "new user."
            )
        options = parse_sim_options(self._options)
        profiles, bias = self._profiles(options), 0.0
        if profiles.baselines:
            bias = newcomer.bias(profiles.baselines[0], profiles.baselines[2], self.bsl_options)
        return OnDemandSimilarities(profiles.with_newcomer(newcomer.sorted_row, bias), options)

    def _known_items(self, name: str, raw_ids: Iterable[Hashable]) -> list[int]:
        """Items outside the trainset are never listed, so they are skipped: a catalogue nearly
        always has some. An id of the wrong type would be a silent mistake, and is an error."""
        items = self._view.items
        return [
            items.inner(raw_id)
            for raw_id in listed(name, raw_ids)
            if raw_id in items.inner_of or items.type_hint(raw_id)
        ]

    def _check_ranking(self, n: int, score: str) -> int:
        n, score = checks.whole_number("n", n, 1), checks.choice("score", score, SCORES)
        if self._options is None:
            return n
        options, view = parse_sim_options(self._options), self._view
        way_out = "Use sim_options={'name': 'jaccard'}"
        if options.measure.centred and view.ratings.all_equal:
            cause = f"All ratings are equal, so {options.name} finds no neighbours."
            view.warn_once("ranking", f"{cause} {way_out} for one-class data.")
        elif score == "sum" and not options.weighs_overlap:
            cause = f"{options.name} ignores how many co-ratings a pair has, and so ranks badly."
            view.warn_once("ranking", f"{cause} {way_out}, or add shrinkage or significance.")
        return n

    def _list_frame(self, lists: Rows) -> pd.DataFrame:
        return pd.DataFrame({"item": self._view.items.raw[lists.indices], "score": lists.values})
