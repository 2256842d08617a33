"""Lists, similar ids and explanations by raw id. Every model has these methods."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from .._core import checks
from .._core.lazy import pd, sparse
from .._core.neighbors import Source
from .._core.parallel import job_count
from .._core.rows import Rows, overlaps
from .._data.features import Vectors, feature_vectors
from .._data.feedback import AUTO, EVENTS
from .._data.ids import Ids, index_of
from .._data.ratings import Ratings
from .._data.titles import title_vectors, titles_in_features
from .._neighbors.filling import SimilarItems
from .._neighbors.graph import Neighbors
from .._neighbors.pages import PageOptions, Pages
from .._neighbors.scorers import Filters, Histories, Request, Scorer
from .._neighbors.votes import Votes
from .adapter import Fit, Model, scorer_by_predict
from .batches import ListBatch, PageBatch
from .ranking import Ranking, reason_count, request_of
from .rules import Rules, plain_ids
from .visitors import read_history

SCORES = ["sum", "rating"]
NEW_USER = "For a new user, call recommend_for({item: rating, ...}), or give fill=True."
USUAL_SUPPORT = 2  # of a link between two items of a log
JACCARD_K = 40  # of `score="sum"`, for a model that was tuned for ratings


class Recommender(Model[Fit]):
    """A model supplies its neighbours and its two scores. Filters and filling are the same."""

    threshold: Any = AUTO  # below it, a rating is a dislike
    _titles_: Mapping[Any, str] = {}  # beside those of any features

    def _votes_(self, fit: Fit) -> Votes:
        """Return what the ratings count for in lists."""
        return fit.votes(self._setting_("threshold"))

    def _neighbors_(self, fit: Fit) -> Neighbors:
        """Return the similarities that similar() and neighbor_graph() read."""
        return fit.jaccard(False)

    def _list_scorer_(self, fit: Fit, score: str) -> Scorer:
        """Return the model's scorer, unless a subclass's own estimates must be respected."""
        if checks.choice("score", score, SCORES) == "rating" and not self._is_plain_():
            return scorer_by_predict(self)
        return self._scorer_(fit, score)

    def _check_lists_(self, fit: Fit, score: str) -> None:
        """Refuse lists that could mean nothing."""

    def _term_labels_(self, fit: Fit, score: str) -> Ids:
        """Return the ids that the columns of a score's Terms stand for."""
        return fit.catalogue.ids(self._neighbors_(fit).user_based)

    def _similar_items_(self, fit: Fit) -> Neighbors:
        """Return the similarities from which short lists are filled."""
        own = self._neighbors_(fit)
        return fit.jaccard(False) if own.user_based else own

    def recommend(
        self,
        user: Hashable,
        n: int = 10,
        score: str = "sum",
        candidates: Any = None,
        exclude: Any = None,
        *,
        include_seen: bool | None = None,
        fill: bool = False,
        recent: Any = None,
        groups: Any = None,
        max_per_group: int | None = None,
        explain: int = 0,
    ) -> pd.DataFrame:
        """Return the user's n best items.

        Args:
            user: A raw id.
            n: The length of the list.
            score: "sum" adds up similarity x weight over the nearest neighbours' likes, and makes
                the better list. "rating" ranks by the unclipped estimate.
            candidates, exclude: The only items to choose from, and items to leave out. Each is a
                list of ids, or a frame with the columns user and item for rules that differ by
                user. Items outside the trainset are skipped. The same ids are looked up only
                once, and the same pandas Index costs nothing.
            include_seen: Also list what the user has already. By default False, unless the model
                was tuned for such lists.
            fill: Bring a short list to n, first with items similar to the user's own, then with
                popular ones. An unknown user gets the popular items.
            recent: The items of this visit, oldest first, or a dict of item: rating. They join the
                user's history for this call. With them the user may be unknown.
            groups, max_per_group: A dict or Series from item to group, and how many of one group a
                list may hold. An item without a group is not capped.
            explain: How many of each score's largest contributions to show.

        Returns:
            A frame with the columns item and score, best first. `fill` adds source ("model",
                "similar" or "popular"; the last two have the score 0). `explain` adds because, a
                list of (neighbour, contribution), and terms where a `KNNRidge` has several. Where
                the list may hold repeats, seen marks them.

        Raises:
            KeyError: For an unknown user, or a known id that is given with another type.
            ValueError: For an argument of another shape, or a model that is not fitted.

        >>> model.recommend("ann", exclude=["Heat"]).round(2)
           item  score
        0  Jaws    3.1
        >>> model.recommend("ann", recent=["Jaws"], explain=1).because[0]
        [('Jaws', 1.25)]
        """
        fit = self._fit_
        histories = _histories_of(fit.catalogue, [user], fill or recent is not None)
        if recent is not None:
            may_be_empty = checks.flag("fill", fill)
            histories = read_history(self._votes_(fit), recent, may_be_empty, user, name="recent")
        filters = Rules(candidates, exclude, groups, max_per_group).filters(
            fit, fit.catalogue.items, [user]
        )
        request = request_of(fit, histories, filters, n, include_seen)
        return self._ranking_(fit, score).one_list(request, fill, explain)

    def recommend_all(
        self,
        n: int = 10,
        users: Iterable[Hashable] | None = None,
        score: str = "sum",
        *,
        candidates: Any = None,
        exclude: Any = None,
        include_seen: bool | None = None,
        fill: bool = False,
        groups: Any = None,
        max_per_group: int | None = None,
        explain: int = 0,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """Return the lists of many users, on several threads or on joblib's workers.

        Args:
            n, score, candidates, exclude, include_seen, fill, groups, max_per_group, explain: As in
                `recommend`. A user who is absent from a frame of `candidates` gets no list.
            users: Raw ids. By default everyone in the trainset.
            n_jobs: Score the users on joblib's workers, as also happens inside
                `joblib.parallel_config("dask")`. Each gets the model once, and the result is the
                same. By default the work runs on this process's threads.

        Returns:
            A frame with the columns user, item, score and rank, and those of `fill` and `explain`.

        Raises:
            KeyError, ValueError: As `recommend` does.

        >>> model.recommend_all(1, users=["ann"], explain=1).round(2)
          user  item  score  rank         because
        0  ann  Jaws    3.1     1  [(Alien, 2.5)]
        """
        rules = Rules(candidates, exclude, groups, max_per_group)
        return self._list_batch_(n, users, score, rules, include_seen, fill, explain).table(n_jobs)

    def _list_batch_(
        self,
        n: int,
        users: Iterable[Hashable] | None,
        score: str,
        rules: Rules,
        include_seen: bool | None,
        fill: bool,
        explain: int,
    ) -> ListBatch:
        fit, fill = self._fit_, checks.flag("fill", fill)
        catalogue, labels = fit.catalogue, fit.catalogue.users.index
        if users is None:
            histories = Histories(catalogue, np.arange(len(catalogue.users)))
        else:
            users = plain_ids("users", users, catalogue.users)
            users = list(dict.fromkeys(map(catalogue.users.stored, users)))
            histories = _histories_of(catalogue, users, fill)
            labels = index_of(users) if (histories.users < 0).any() else labels[histories.users]
        filters = rules.filters(fit, catalogue.items, catalogue.users if users is None else users)
        request = request_of(fit, histories, filters, n, include_seen)
        ranking = self._ranking_(fit, score)
        return ListBatch(self, score, ranking, request, labels, fill, reason_count(explain))

    def recommend_for(
        self,
        ratings: Mapping[Hashable, float] | Iterable[Hashable],
        n: int = 10,
        score: str = "sum",
        *,
        candidates: Any = None,
        exclude: Any = None,
        include_seen: bool | None = None,
        fill: bool = False,
        times: Iterable[Any] | None = None,
        groups: Any = None,
        max_per_group: int | None = None,
        explain: int = 0,
    ) -> pd.DataFrame:
        """Return the list of a visitor who is not in the trainset. The model does not change.

        Args:
            ratings: A list of items, each of which counts as a top rating, a like, a usual count or
                one event. Or a dict or Series of item: rating. Unknown items are skipped with a
                warning.
            times: One for each item, where some were taken together. By default the order given is
                the order in time.
            include_seen: Also list the given items. A model that was tuned for repeats does not
                change this default.
            n, score, candidates, exclude, fill, groups, max_per_group, explain: As in
                `recommend`, without frames of pairs.

        Returns:
            The frame of `recommend`.

        Raises:
            KeyError: If no item is known, unless `fill` is on.
            ValueError: For a rating that is no number, or as `recommend` does.

        >>> model.recommend_for(["Up"], n=2).item.tolist()
        ['Alien', 'Heat']
        """
        fit = self._fit_
        include_seen = False if include_seen is None else include_seen
        history = read_history(self._votes_(fit), ratings, checks.flag("fill", fill), times=times)
        filters = Rules(candidates, exclude, groups, max_per_group).filters(
            fit, fit.catalogue.items
        )
        request = request_of(fit, history, filters, n, include_seen)
        return self._ranking_(fit, score).one_list(request, fill, explain)

    def popular(
        self,
        n: int = 10,
        *,
        candidates: Any = None,
        exclude: Any = None,
        groups: Any = None,
        max_per_group: int | None = None,
    ) -> pd.DataFrame:
        """Return the n items that sell best now, as for a home page. Guests' orders count too.

        Older events count for less, by a half-life that is picked on the latest periods, and so do
        those of a large basket. Without dates, the score is the number of likes.

        Args:
            n, candidates, exclude, groups, max_per_group: As in `recommend`, without frames of
                pairs.

        Returns:
            A frame with the columns item and score, best first.

        Raises:
            ValueError: For an argument of another shape, or a model that is not fitted.

        >>> model.popular(2).item.tolist()
        ['Alien', 'Up']
        """
        fit = self._fit_
        votes, items = self._votes_(fit), fit.catalogue.items
        filters = Rules(candidates, exclude, groups, max_per_group).filters(fit, items)
        best = filters.lists(0, 1, checks.whole_number("n", n, 1)).in_order(votes.popular).indices
        return pd.DataFrame({"item": items.index.take(best), "score": votes.popularity[best]})

    @property
    def titles_(self) -> dict[Any, str]:
        """The items' titles by raw id: from the features, or from the log that `train` has read.

        >>> model.titles_
        {}
        """
        fit = self._fit_
        features = fit.item_features
        of_features = {} if features is None else titles_in_features(features, fit.catalogue.items)
        return {**self._titles_, **of_features}

    def _take_titles_(self, titles: Mapping[Any, str]) -> None:
        """Keep these titles of the items that can be listed, beside the earlier ones."""
        items = self._fit_.catalogue.items
        known = {items.match(item): title for item, title in titles.items() if items.knows(item)}
        if known:
            self._titles_ = {**self._titles_, **known}

    def _forget_(self, gone: dict[str, list[Any]]) -> None:
        super()._forget_(gone)
        if self._titles_:
            retired = set(gone["item"])
            self._titles_ = {
                item: text for item, text in self._titles_.items() if item not in retired
            }

    def _best_(self, fit: Fit, request: Request, score: str) -> Rows:
        """Return the lists by the model's own score. Every user must have a history."""
        return self._ranking_(fit, score).best(request)

    def _ranking_(self, fit: Fit, score: str) -> Ranking:
        scorer = self._list_scorer_(fit, score)
        self._check_lists_(fit, score)
        votes, labels = self._votes_(fit), partial(self._term_labels_, fit, score)
        similar = SimilarItems(lambda: votes.similarities(self._similar_items_(fit)).row_storage())
        return Ranking(fit, votes, scorer, labels, similar, self._workers_())

    def explain(self, user: Hashable, item: Hashable, score: str = "sum") -> pd.DataFrame:
        """Return the neighbours behind one score, most similar first.

        Args:
            user, item: Raw ids.
            score: "sum" explains a list, and "rating" the estimate of `predict`. `KNNRidge` has one
                score for both.

        Returns:
            A frame with the columns neighbor, similarity, support (the number of co-ratings),
                rating and contribution; for `KNNRidge` also term. The contributions plus
                `attrs["offset"]` add up to the score that `attrs["score"]` names.

        Raises:
            KeyError: For an unknown id.
            ValueError: For "rating", if a subclass overrides the estimate.

        >>> model.explain("ann", "Jaws").round(2)
          neighbor  similarity  support  rating  contribution
        0    Alien         0.5        2     5.0           2.5
        1       Up         0.2        1     3.0           0.6
        """
        fit, ratings = self._fit_, self._fit_.catalogue
        scorer = self._list_scorer_(fit, score)
        users = np.array([ratings.users.inner(user, NEW_USER)])
        items = np.array([ratings.items.inner(item)])
        terms = scorer.terms(Histories(ratings, users), items, self._workers_())
        user_based = self._term_labels_(fit, score).kind == "user"
        others = terms.contributions.indices
        xs = np.repeat(users if user_based else items, len(others))
        frame = pd.DataFrame(
            {
                "neighbor": ratings.ids(user_based).index[others],
                "similarity": terms.similarities,
                "support": overlaps(ratings.sorted_xr(user_based), xs, others),
                "rating": terms.ratings,
                "contribution": terms.contributions.values,
            }
        )
        if terms.names is not None:
            frame["term"] = terms.names
        frame.attrs.update(offset=float(terms.offsets[0]), score=score)
        return frame

    def similar(
        self,
        raw_id: Hashable,
        n: int = 10,
        *,
        candidates: Any = None,
        exclude: Any = None,
        user_based: bool | None = None,
        by: str | None = None,
        min_support: int | None = None,
        fill: bool = False,
        groups: Any = None,
        max_per_group: int | None = None,
    ) -> pd.DataFrame:
        """Return the n items (users, if `sim_options` says so) most similar to this one.

        As in lists, a measure that ignores overlap is multiplied by the Jaccard index.

        Args:
            raw_id: An item's id, or a user's.
            n, candidates, exclude, groups, max_per_group: As in `recommend`, without frames of
                pairs.
            user_based: Whether the id is a user's. On the side that the model does not compare, the
                measure is `jaccard`.
            by: With "basket", a `KNNRidge` gives what is bought together with the item. The
                co-ratings are then the baskets that hold both.
            min_support: The fewest co-ratings that a row may rest on. On events it is 2 by default,
                as one person's purchases are noise, and private. A link from features needs none.
            fill: Bring a short list of items to n: with those of like features or titles, and then
                with popular ones.

        Returns:
            A frame with the columns id, similarity and support, the number of co-ratings. `fill`
                adds source, as in `recommend`; what it has added has the similarity 0.

        Raises:
            KeyError: For an unknown id.
            ValueError: For "basket", if the model has learned no baskets.

        >>> model.similar("Up", min_support=2)
              id  similarity  support
        0  Alien         0.5        2
        """
        fit, rules = self._fit_, Rules(candidates, exclude, groups, max_per_group)
        side = self._compared_(fit, user_based, by)
        ids, other = side.ratings.ids(side.user_based), fit.ratings.ids(not side.user_based)
        way_out = f"This call compares {ids.kind}s; for {other.kind}s, change user_based."
        xs = np.array([ids.inner(raw_id, way_out if other.knows(raw_id) else "")])
        filters = rules.filters(fit, ids)
        return pd.DataFrame(self._similar_(side, xs, n, filters, min_support, fill)[1])

    def similar_all(
        self,
        n: int = 10,
        *,
        candidates: Any = None,
        exclude: Any = None,
        user_based: bool | None = None,
        by: str | None = None,
        min_support: int | None = None,
        fill: bool = False,
        groups: Any = None,
        max_per_group: int | None = None,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """Return `similar` for every item or user. Arguments and errors are those of `similar`.

        `n_jobs` is as in `recommend_all`.

        Returns:
            A frame with the columns item or user, id, similarity, support and rank.

        >>> model.similar_all(1).head(1)
            item  id  similarity  support  rank
        0  Alien  Up         0.5        2     1
        """
        rules = Rules(candidates, exclude, groups, max_per_group)
        return self._page_batch_(n, rules, user_based, by, min_support, fill).table(n_jobs)

    def _page_batch_(
        self,
        n: int,
        rules: Rules,
        user_based: bool | None,
        by: str | None,
        min_support: int | None,
        fill: bool,
    ) -> PageBatch:
        side = self._compared_(self._fit_, user_based, by)
        filters = rules.filters(self._fit_, side.ratings.ids(side.user_based))
        options = self._page_options_(side, n, filters, min_support, fill)
        return PageBatch(self, user_based, by, side, options)

    def _compared_(self, fit: Fit, user_based: bool | None, by: str | None) -> Neighbors:
        """Return the similarities that the arguments of `similar` ask for."""
        if by is None:
            return self._side_(fit, user_based)
        if by != "basket" or user_based:
            raise checks.invalid("by", by, "None or, for an item, 'basket'")
        return fit.basket_neighbors

    def _side_(self, fit: Fit, user_based: bool | None) -> Neighbors:
        """Return the model's own similarities, or `jaccard` on the other side."""
        own = self._neighbors_(fit)
        if user_based is None or checks.flag("user_based", user_based) == own.user_based:
            return own.for_lists
        return fit.jaccard(bool(user_based))

    def _similar_(
        self,
        side: Neighbors,
        xs: np.ndarray,
        n: int,
        filters: Filters,
        min_support: int | None,
        fill: bool,
    ) -> tuple[Rows, dict[str, Any]]:
        """Return each x's most similar others, and their columns."""
        options = self._page_options_(side, n, filters, min_support, fill)
        found = Pages(side, xs, options, self._workers_()).find()
        return found.best, found.columns(side.ratings.ids(side.user_based))

    def _page_options_(
        self, side: Neighbors, n: int, filters: Filters, min_support: int | None, fill: bool
    ) -> PageOptions:
        """Return the arguments of `similar`, checked."""
        fit = self._fit_
        if min_support is None:
            links_items_of_log = fit.ratings.feedback is EVENTS and not side.user_based
            min_support = USUAL_SUPPORT if links_items_of_log else 0
        min_support = checks.whole_number("min_support", min_support, 0)
        n = checks.whole_number("n", n, 1)
        if not checks.flag("fill", fill):
            return PageOptions(n, filters, min_support)
        if side.user_based:
            raise ValueError("fill=True adds popular items, and this call compares users.")
        popular, vectors = self._votes_(fit).popular, self._item_vectors_(fit)
        return PageOptions(n, filters, min_support, popular, vectors)

    def _item_vectors_(self, fit: Fit) -> Vectors | None:
        """Return what tells items alike that nobody has taken together."""
        if fit.item_features is not None:
            return feature_vectors(fit.item_features, fit.catalogue.items)
        return title_vectors(self._titles_, fit.catalogue.items) if self._titles_ else None

    def get_neighbors(self, iid: int, k: int) -> list[int]:
        """Return the inner ids of the k others most similar to the inner id `iid`, as in Surprise.

        There are always k of them, however unlike. `similar` takes and gives raw ids.

        Raises:
            IndexError: For an inner id that is out of range.

        >>> model.get_neighbors(0, k=2)
        [1, 2]
        """
        row = self._neighbors_(self._fit_).row_storage()._read(Source.row, iid)
        order = np.argsort(-row, kind="stable")
        return order[order != iid][: checks.whole_number("k", k, 0)].tolist()

    def neighbor_graph(self, k: int, n_jobs: int | None = None) -> sparse.csr_array:
        """Return each x's k most similar others, for clustering or for another library.

        Args:
            k: How many. Only positive similarities count, and ties go to the smaller inner id. A
                graph for the model's own k is kept, for lists by the same similarities.
            n_jobs: Compute the rows on joblib's workers, and not on this process's threads.

        Returns:
            An n_x by n_x SciPy sparse array, indexed by inner id.

        Raises:
            ValueError: For a bad k or n_jobs.

        >>> model.neighbor_graph(1).nnz
        4
        """
        neighbors, k = self._neighbors_(self._fit_), checks.whole_number("k", k, 1)
        rows = neighbors.new_graph(k, self._workers_(), job_count(n_jobs))
        if k == getattr(self, "k", None):
            neighbors.keep(k, rows)
        rows = rows.sorted()
        # 32-bit indices where they do, since much of SciPy and scikit-learn takes no others.
        indptr: np.ndarray = rows.indptr.astype(np.intc if len(rows.values) < 2**31 else np.int64)
        return sparse.csr_array(
            (rows.values, rows.indices, indptr), shape=(rows.n_rows,) * 2, copy=True
        )


def _histories_of(ratings: Ratings, raw_ids: list[Hashable], may_be_unknown: bool) -> Histories:
    users = ratings.users.find_typed(raw_ids)
    if not may_be_unknown and (users < 0).any():
        raise ratings.users.unknown(raw_ids[users.argmin()], NEW_USER)
    return Histories(ratings, users)
