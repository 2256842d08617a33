"""KNNRidge: an item-based model for lists, whose links are learned."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from numbers import Integral
from typing import Any, cast

import numpy as np
from surprise import Trainset
from surprise.utils import get_rng

from .._core import checks
from .._core.lazy import pd
from .._core.parallel import uses_workers
from .._core.rows import joined_rows
from .._data.dataset import ArrayDataset
from .._data.dates import UnreadableTimes
from .._data.deletions import Deletions
from .._data.feature_tables import mode_of_table
from .._data.features import feature_vectors
from .._data.feedback import AUTO, check_threshold
from .._data.ratings import Ratings, is_known
from .._judging.fold import Fold, NothingRelevantError
from .._judging.plan import RANDOM, SPLIT_KINDS, Plan, Split
from .._judging.tuning import FEWEST_RATINGS, random_folds
from .._model.adapter import NO_FEATURES, read_training_data
from .._model.lists import Recommender
from .._model.ranking import request_of
from .._model.rules import Rules, plain_ids
from .._model.visitors import read_history
from .._neighbors.baskets import Baskets
from .._neighbors.graph import Neighbors
from .._neighbors.scorers import Histories, Scorer
from .._neighbors.votes import Votes
from ..datasets._side_files import features_table
from ..model_selection._folds import folds_of, splitter_for, splitter_of
from ..model_selection.split import LeaveLastOut, TimeSplit
from ._carts import basket_links, best_weights, given_weights
from ._curve_search import best_curves
from ._curves import Curves, check_curves, terms_of
from ._findings import LASTING, Findings
from ._fit import RidgeFit, catalogue_of, learn_links
from ._regressions import Learner, require_memory
from ._search import CUTOFF, Search, Validation
from ._settings import DECLARED, RidgeSettings, given_settings, settled

__all__ = ["KNNRidge"]


class KNNRidge(Recommender[RidgeFit]):
    """Lists from links between items, which are learned by ridge regression.

    It uses who has what, and when. Each setting from `reg` to `content` that is left at None is
    picked by NDCG on held-out ratings, where the data and `cv` can tell, and the model is then
    fitted to everything. `predict` gives the unclipped score, which is no rating. docs/models.md
    has the formulas.

    Args:
        k: Neighbours of each item. With None, all others; that takes items x items memory.
        reg, reg_scale: The penalty on a link: a constant, and a multiple of the item's count.
        activity: How much less a user with many items counts.
        popularity: How much popular items are favoured.
        rank, broad: How many singular vectors also link items that share no user, and their weight.
        half_life: After this many later events of the user's, an event counts half. Off at inf.
        trend: How much lately rising items are favoured. Off at 0, as are the next four.
        again: The weight of what the user has bought before.
        bestsellers: The weight of what sells now.
        order: The weight of what usually comes next.
        content: The weight of items with like features.
        curves: A second step ranks the best 200 items again, by a learned curve of each term. By
            default it is tried on a split by time, and kept if it gains. False turns it off, True
            keeps it in any case, and `best_params_` holds the curves themselves.
        cart_again, cart_bestsellers: In `recommend_for_cart`, the weights of the user's own
            purchases and of what sells now. By default they are picked on the latest baskets.
        features: A frame or a file of the items' categories, tags, titles, prices or vectors. An
            item that has features and no events can be listed too.
        include_seen: Tune for lists that may repeat items, and make those the default.
        threshold: A lower rating, or sum of events, is a dislike: it counts as seen but not as had.
            "auto" is 3 on five stars; see docs/values.md. With None, every rating is a like.
        cv: A splitter for the search; or "random", "time" or "last". By default the model is tuned
            as it is judged: by the kind of split that made its trainset, and else by time wherever
            there are times. `half_life`, `trend`, `order`, `bestsellers` and `again` are tried only
            by time; the last needs `include_seen` too.
        random_state: Decides the held-out ratings, and the start of the vectors.
        verbose: Show progress bars on a terminal.
        n_threads: By default OMP_NUM_THREADS, or else every core. It changes no result.

    Here nobody has seen "Aliens", but it shares its genre with a film of Ann's:

    >>> from surprise_ext import KNNRidge
    >>> genres = pd.DataFrame({"genre": ["space", "space", "kids"]}, ["Alien", "Aliens", "Up"])
    >>> KNNRidge(features=genres).fit(ratings).recommend("ann").item.tolist()
    ['Jaws', 'Aliens']
    """

    _fit_class_ = RidgeFit
    _estimates_ratings_ = False

    def __init__(
        self,
        k: int | None = 100,
        *,
        reg: float | None = None,
        reg_scale: float | None = None,
        activity: float | None = None,
        popularity: float | None = None,
        rank: int | None = None,
        broad: float | None = None,
        half_life: float | None = None,
        trend: float | None = None,
        again: float | None = None,
        bestsellers: float | None = None,
        order: float | None = None,
        content: float | None = None,
        curves: Any = None,
        cart_again: float | None = None,
        cart_bestsellers: float | None = None,
        features: Any = None,
        include_seen: bool = False,
        threshold: float | str | None = AUTO,
        cv: Any = None,
        random_state: Any = 0,
        verbose: bool = True,
        n_threads: int | None = None,
    ) -> None:
        super().__init__(sim_options={"user_based": False})
        self.k, self.reg, self.reg_scale, self.activity = k, reg, reg_scale, activity
        self.popularity, self.rank, self.broad = popularity, rank, broad
        self.half_life, self.trend, self.threshold = half_life, trend, threshold
        self.again, self.bestsellers, self.order = again, bestsellers, order
        self.content, self.features, self.include_seen = content, features, include_seen
        self.curves, self.cart_again, self.cart_bestsellers = curves, cart_again, cart_bestsellers
        self.cv, self.random_state = cv, random_state
        self.verbose, self.n_threads = verbose, n_threads

    def fit(self, trainset: Any, n_jobs: int | None = None) -> KNNRidge:
        """Search, then fit everything. If that fails, the model stays as it was.

        Args:
            trainset: A Trainset, a Dataset of ratings or events, a DataFrame or a sparse matrix.
            n_jobs: Run the regressions on joblib's workers, as they also do inside
                `joblib.parallel_config("dask")`. By default they run on this process's threads.

        Returns:
            The model.

        Raises:
            ValueError: For a bad setting, or one that needs times or features that are not there.
            MemoryError: At once, if a given k or rank cannot fit.

        >>> KNNRidge(half_life=3).fit(ratings).explain("ann", "Jaws").neighbor.tolist()
        ['Up', 'Alien']
        """
        self._check_settings_()
        self._adopt_(self._new_fit_(*read_training_data(trainset), n_jobs))
        return self

    def _fit_with_findings_(self, data: Any, findings: Findings) -> KNNRidge:
        """Fit, and take the costly settings from the search of a copy on a part of the data.

        The model's own settings stay open, so a later `fit` searches as usual.
        """
        self._check_settings_()
        trainset, ratings = read_training_data(data)
        if findings.hold_for(ratings):
            informed = copy.copy(self)
            for name, value in findings.settings.items():
                setattr(informed, name, value)
            fit = informed._new_fit_(trainset, ratings)
        else:
            fit = self._new_fit_(trainset, ratings)
        self._adopt_(fit)
        return self

    def _check_settings_(self) -> None:
        super()._check_settings_()
        check_threshold(self.threshold)
        checks.flag("include_seen", self.include_seen)
        given_weights(self)
        check_curves(self.curves)
        if given_settings(self).get("content") and self.features is None:
            raise ValueError(f"content={self.content} weighs the items' features. Give features=.")

    def _new_fit_(
        self, trainset: Trainset, ratings: Ratings, n_jobs: int | None = None
    ) -> RidgeFit:
        k = None if self.k is None else checks.whole_number("k", self.k, 1)
        given, seed, workers = given_settings(self), _seed_of(self.random_state), self._workers_()
        learner = Learner(k, seed, workers, uses_workers(n_jobs), n_jobs)
        features = self.features
        if features is not None:
            features = features_table(features, ratings.items, verbose=workers.verbose)
            features = Deletions.of(ratings).remove_from_features(features, ratings.items)
        catalogue = catalogue_of(ratings, features)
        vectors = None if features is None else feature_vectors(features, catalogue.items)
        require_memory(len(catalogue.items), k, workers)
        threshold = ratings.feedback.like_threshold(ratings, self.threshold)
        liked = _liked(catalogue, threshold)
        for name in ("half_life", "trend", "order"):
            if given.get(name, DECLARED[name].off) != DECLARED[name].off:
                liked.history.times_for(name)
        if self.curves:
            liked.history.times_for("curves")

        best, curves, findings = self._search_(ratings, threshold, features, learner)
        links = learn_links(liked, best, curves, vectors, learner)
        if any(term.needs_features for term in terms_of(curves or ())) and links.alike is None:
            raise ValueError("These curves were learned with features. Give those, and content.")
        params = {"k": k, **asdict(best), "curves": curves or False, "threshold": threshold}
        params |= {"random_state": seed, "include_seen": bool(self.include_seen)}
        if (baskets := Baskets.to_learn_from(liked)) is not None:
            quiet = replace(learner, workers=workers.quiet)
            params |= asdict(best_weights(baskets, given_weights(self), quiet))
            links = links._replace(in_baskets=basket_links(baskets, learner))
        if features is not None:
            params["features"] = features
        return RidgeFit(trainset, ratings, params, links, findings.trials, findings)

    def _search_(
        self, ratings: Ratings, threshold: float | None, features: Any, learner: Learner
    ) -> tuple[RidgeSettings, Curves | None, Findings]:
        """Return the best settings that agree with those given, any curves, and the findings."""
        given, quiet = given_settings(self), replace(learner, workers=learner.workers.quiet)
        plan = Plan(self.threshold, self.include_seen, CUTOFF, is_for_serving=True).resolved(
            ratings
        )
        evidence = {"time": True, "repeats": plan.include_seen, "features": features is not None}
        validations, least_like = [], ratings.feedback.least_value(threshold)
        curves: Curves | None = None
        if isinstance(self.curves, Mapping):
            curves = copy.deepcopy(dict(self.curves))
        wants_curves = curves is None and (self.curves is None or bool(self.curves))

        def is_open() -> bool:
            return len(settled(given, evidence)) < len(DECLARED) or (
                wants_curves and evidence["time"]
            )

        if is_open():
            evidence["time"], folds = _folds(self.cv, plan, ratings, least_like, learner.seed)
            for fold in folds if is_open() else ():
                try:
                    _liked(fold.train, threshold)
                    validations.append(Validation(fold, plan, least_like, features, quiet))
                except NothingRelevantError as error:
                    if self.cv not in (None, *SPLIT_KINDS):
                        checks.warn(f"KNNRidge cannot tune on a fold of cv. {error}")
            evidence["time"] &= all(validation.has_times for validation in validations)
            evidence["repeats"] = any(validation.has_repeats for validation in validations)
            if plan.include_seen and not evidence["repeats"] and "again" not in given:
                checks.warn("No held-out pair repeats an earlier one, so `again` is off.")
        search = Search(validations, settled(given, evidence))
        best = search.best(self.verbose) if validations and search.axes else search.start()
        found = {
            name: getattr(best, name) for name in LASTING if validations and name in search.axes
        }
        if wants_curves and validations and evidence["time"]:
            largest = max(validations, key=lambda validation: len(validation.request))
            curves = best_curves(largest, best, given, is_forced=bool(self.curves))
            # More data may show repeats, and curves without their term would bury them.
            if evidence["repeats"] or not plan.include_seen:
                found["curves"] = curves or False
        if self.curves and not curves:
            raise ValueError(
                "curves=True learns from events that are held out by time, and there are too "
                "few. Give cv=LeaveLastOut() or a TimeSplit, or leave curves out."
            )
        n_users = sum(len(validation.request) for validation in validations)
        return best, curves, Findings(found, search.table(), n_users, len(ratings.history))

    def _update_(self, ratings: Ratings, features: Any) -> None:
        if features is not None:
            if "features" not in self._fit_.params:
                raise ValueError(NO_FEATURES)
            earlier = self._fit_.params["features"]
            features = features_table(features, ratings.items, earlier)
            features = Deletions.of(ratings).remove_from_features(features, ratings.items)
            self.features = features
        self._fitted_ = self._fit_.updated(ratings, features, self._workers_())

    def _most_open_mode_(self) -> int:
        features = self._fit_.params.get("features") if self._fitted_ else None
        return super()._most_open_mode_() & mode_of_table(features)

    def _forget_(self, gone: dict[str, list[Any]]) -> None:
        super()._forget_(gone)
        if "features" in self._fit_.params:
            self.features = self._fit_.params["features"].drop(gone["item"], errors="ignore")
            fit = replace(self._fit_, params={**self._fit_.params, "features": self.features})
            vars(fit)["catalogue"] = self._fit_.catalogue  # which the links are still numbered by
            self._fitted_ = fit

    def recommend_for_cart(
        self,
        items: Iterable[Hashable],
        user: Hashable = None,
        n: int = 10,
        *,
        candidates: Any = None,
        exclude: Any = None,
        include_seen: bool | None = True,
        fill: bool = False,
        groups: Any = None,
        max_per_group: int | None = None,
        explain: int = 0,
    ) -> pd.DataFrame:
        """Return the n items that are most likely to join this cart. Its own are never listed.

        Args:
            items: The raw ids in the cart. Unknown ones are skipped with a warning.
            user: Whose cart it is. What a known user usually buys counts too.
            include_seen: With False, the list holds nothing that the user has had before.
            n, candidates, exclude, fill, groups, max_per_group, explain: As in `recommend`.

        Returns:
            The frame of `recommend`. Its terms are basket, again and bestsellers.

        Raises:
            KeyError: If neither an item nor the user is known, unless `fill` is on; or for a known
                id that is given with another type.
            ValueError: If the model has learned no baskets.

        >>> log = pd.DataFrame({"user": "ann", "order": [1, 1, 2], "item": ["tea", "jam", "oat"]})
        >>> KNNRidge().fit(log).recommend_for_cart(["tea"], n=1, exclude=["oat"]).item.tolist()
        ['jam']
        """
        fit, users = self._fit_, None if user is None else [user]
        scorer = replace(fit.cart_scorer, users=fit.ratings.users.find_typed([user]))
        is_known_user, ids = bool(scorer.users[0] >= 0), fit.catalogue.items
        items = plain_ids("items", items, ids)
        may_be_empty = is_known_user or checks.flag("fill", fill)
        cart = read_history(self._votes_(fit), items, may_be_empty, name="items")
        if is_known_user:  # then even an empty cart is scored
            cart = replace(cart, users=np.zeros(1, int))
        filters = Rules(candidates, exclude, groups, max_per_group).filters(fit, ids, users)
        if include_seen is not None and not checks.flag("include_seen", include_seen):
            had = Histories(fit.catalogue, scorer.users).rows()
            barred = joined_rows(had, filters.excluded) if filters.excluded else had
            filters = replace(filters, excluded=barred)
        ranking = replace(self._ranking_(fit, "sum"), scorer=scorer)
        return ranking.one_list(request_of(fit, cart, filters, n, False), fill, explain)

    def _knows_(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        ratings = self._fit_.ratings
        has_only_features = items >= len(ratings.items)
        return is_known(users, ratings.user_counts) & (
            has_only_features | is_known(items, self._fit_.catalogue.item_counts)
        )

    @property
    def best_params_(self) -> dict[str, Any]:
        """The settings of the fit. `KNNRidge(**best_params_)` gives the same lists without a
        search.

        >>> last_week = KNNRidge().fit(ratings[:8])
        >>> KNNRidge(**last_week.best_params_).fit(ratings).trials_.empty
        True
        """
        return self._fit_.params | {"curves": copy.copy(self._fit_.params["curves"])}

    @property
    def trials_(self) -> pd.DataFrame:
        """The settings tried and their held-out NDCG@20, best first.

        The search moves only on a gain beyond its standard error, so the first row may be a little
        better than `best_params_`. It is empty if nothing was searched, as with under 200 ratings.
        """
        return pd.DataFrame(dict(self._fit_.trials))

    def default_prediction(self) -> float:
        """The score of an unknown user or item, which is 0.

        >>> KNNRidge().fit(ratings).predict("nobody", "Up").est
        0.0
        """
        return 0.0

    def _votes_(self, fit: RidgeFit) -> Votes:
        return fit.votes(fit.params["threshold"])  # the links were learned under it

    def _neighbors_(self, fit: RidgeFit) -> Neighbors:
        return fit.neighbors

    def _similar_items_(self, fit: RidgeFit) -> Neighbors:
        return fit.jaccard(False)  # the learned ones have been used up by then

    def _scorer_(self, fit: RidgeFit, score: str) -> Scorer:
        return fit.scorer


def _seed_of(random_state: Any) -> int:
    rng = get_rng(random_state)
    return int(random_state if isinstance(random_state, Integral) else rng.randint(2**31 - 1))


def _liked(ratings: Ratings, threshold: float | None) -> Ratings:
    """Return the ratings that count as had."""
    if not len(ratings):
        raise NothingRelevantError("Nothing is left to train on. Give more rows, or another cv.")
    if (least := ratings.feedback.least_value(threshold)) > ratings.extremes[1]:
        raise ValueError(
            f"No rating reaches threshold={least:g}; the highest is {ratings.extremes[1]:g}. Lower "
            "it, or give None to count every rating."
            if threshold is not None
            else "No pair's events add up to more than 0. Give some kind a positive weight."
        )
    return ratings.at_least(least)


def _folds(
    cv: Any, plan: Plan, ratings: Ratings, least_like: float, seed: int
) -> tuple[bool, Iterable[Fold]]:
    """Return whether the search's folds are by time, and those folds."""
    data = ArrayDataset(ratings)
    if cv not in (None, *SPLIT_KINDS):
        cv = splitter_for(cv, data, seed)
        return isinstance(cv, TimeSplit | LeaveLastOut), folds_of(cv, data).every
    if np.count_nonzero(ratings.history.values >= least_like) < FEWEST_RATINGS:
        return False, []
    try:
        split = Split.named(cv) if cv else cast(Split, plan.for_data(ratings.rows).split)
        if cv not in (None, RANDOM):
            ratings.rows.times_for(f"cv={cv!r}")
    except UnreadableTimes as error:
        raise UnreadableTimes(f"{error} Or tune without times, by cv='random'.") from None
    if split.kind != RANDOM:
        with suppress(ValueError):  # the times may leave nothing to hold out, or to find
            fold = folds_of(splitter_of(split), data).first
            fold.relevant(None, include_seen=True)
            return True, [fold]
    return False, random_folds(ratings, np.random.RandomState(seed), most=None)
