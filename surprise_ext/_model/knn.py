"""Surprise's k-NN interface over a KNNFit. A public class adds its statistics and its formula."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from surprise import PredictionImpossible, Trainset
from surprise.prediction_algorithms.knns import SymmetricAlgo

from .._core import checks
from .._core.lazy import is_frame
from .._core.neighbors import Estimator
from .._core.parallel import Workers
from .._core.rows import Rows
from .._core.statistics import BSL_KEYS, parse_bsl_options
from .._data.deletions import Deletions
from .._data.feature_tables import mode_of_table
from .._data.feedback import AUTO, check_threshold
from .._data.ratings import Ratings, is_known
from .._data.trainset import ArrayTrainset, known_without_ratings
from .._measures import options as measures
from .._neighbors.estimates import Estimates, Predictor, Terms, Voting
from .._neighbors.graph import Neighbors
from .._neighbors.scorers import EstimateScorer, Histories, Scorer, SumScorer
from ..datasets._side_files import features_table
from .adapter import (
    NO_FEATURES,
    TOO_FEW,
    TOO_FEW_REASON,
    UNKNOWN,
    UNKNOWN_REASON,
    read_training_data,
)
from .by_hand import WAY_OUT, is_added_by_hand, stock_estimate
from .fitted import FittedAttribute, KNNFit
from .lists import Recommender
from .subclasses import is_ours, overrides

ARGUMENTS = [
    "k",
    "min_k",
    "sim_options",
    "bsl_options",
    "verbose",
    "n_threads",
    "damping",
    "threshold",
]
KEYS = {"the model itself": ARGUMENTS, "sim_options": measures.SIM_KEYS, "bsl_options": BSL_KEYS}
SCALAR_DEFAULTS = {"k": 40, "min_k": 1, "verbose": True, "damping": 0, "user_based": True}
ONE_THREAD = Workers()


class KNN(Recommender[KNNFit], SymmetricAlgo):
    """What Surprise's four k-NN classes share: the fit, the estimates and the two scores."""

    _fit_class_ = KNNFit
    _has_own_ids_ = False
    _counts_neighbors_ = True
    _has_fallback_ = True  # with too few neighbours, the estimate is its offset
    _prints_ = True  # Surprise's lines, if verbose

    _added_settings_: Mapping[str, Any] = {"damping": 0, "n_threads": None, "threshold": AUTO}

    damping: float = 0
    n_x, n_y, xr, yr, bu, bi = (FittedAttribute() for _ in range(6))

    def __init__(
        self,
        k: int = 40,
        min_k: int = 1,
        sim_options: Mapping[str, Any] | None = None,
        verbose: bool = True,
        *,
        bsl_options: Mapping[str, Any] | None = None,
        n_threads: int | None = None,
        damping: float = 0,
        threshold: float | str | None = AUTO,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            sim_options=_own_copy("sim_options", sim_options),
            bsl_options=_own_copy("bsl_options", bsl_options),
            verbose=verbose,
        )
        self.k, self.min_k, self.n_threads, self.damping = k, min_k, n_threads, damping
        self.threshold = threshold
        if not is_ours(self):
            self._added_settings_ = {
                "damping": damping,
                "n_threads": n_threads,
                "threshold": threshold,
            }
        self._check_keys_(type(self).__name__, kwargs, ARGUMENTS)

    # What each public class supplies.

    def _with_statistics_(self, draft: KNNFit) -> KNNFit:
        return draft

    def _estimator_(
        self, fit: KNNFit, yr: Rows, damping: float, new_users: Rows | None
    ) -> Estimator:
        raise NotImplementedError

    def _unknown_estimates_(self, fit: KNNFit, users: Any, items: Any) -> Any:
        """For one query with an inner id of -1, or for arrays of them. None if impossible."""

    # Fitting.

    def _check_settings_(self) -> None:
        self._voting_()
        self._workers_()
        if self.bsl_options:
            parse_bsl_options(self.bsl_options)
            self._check_keys_("bsl_options", self.bsl_options, BSL_KEYS)
        if not overrides(self, "compute_similarities"):
            measures.parse_sim_options(self.sim_options)
        if is_ours(self):
            measures.check_unused_options(self.sim_options)
            check_threshold(self.threshold)

    def _check_keys_(self, where: str, given: Mapping[str, Any], known: Sequence[str]) -> None:
        """Refuse a mistaken key. A subclass may read keys of its own, so its keys are not checked.

        Scripts often hand one dict to several places. A key does no harm in the wrong one, if the
        right one has it too.
        """
        if not is_ours(self):
            return
        doubtful = [key for key in given if key in known or not self._is_set_(key, given[key])]
        checks.keys(where, doubtful, known, KEYS)

    def _is_set_(self, key: Any, value: Any) -> bool:
        """Return whether this setting has this value in its right place, or was given one there."""
        if key in SCALAR_DEFAULTS:
            in_use = self.sim_options[key] if key == "user_based" else getattr(self, key)
            return np.array_equal(in_use, value) or in_use != SCALAR_DEFAULTS[key]
        if key in BSL_KEYS:
            return key in self.bsl_options
        return key in measures.SIM_KEYS and key in self.sim_options

    def _adopt_(self, fit: KNNFit) -> None:
        self.sim_options["user_based"] = fit.user_based
        self._fitted_ = fit

    def _update_(self, ratings: Ratings, features: Any) -> None:
        if features is not None:
            options = self._neighbors_(self._fit_).options
            if options is None or options.measure is not measures.FEATURES:
                raise ValueError(NO_FEATURES)
            ids, earlier = ratings.ids(options.user_based), options.own["features"]
            table = features_table(features, ids, earlier)
            self.sim_options["features"] = Deletions.of(ratings).remove_from_features(table, ids)
        self.fit(ArrayTrainset(ratings))

    def _most_open_mode_(self) -> int:
        options = self._neighbors_(self._fit_).options if self._fitted_ else None
        features = None if options is None else options.own.get("features")
        return super()._most_open_mode_() & mode_of_table(features)

    def _forget_(self, gone: dict[str, list[Any]]) -> None:
        super()._forget_(gone)
        options, kind = self._neighbors_(self._fit_).options, self._fit_.switch("user", "item")[0]
        if options is not None and options.measure is measures.FEATURES:
            self.sim_options["features"] = options.own["features"].drop(gone[kind], errors="ignore")
        elif is_frame(table := self.sim_options.get("name")):
            self.sim_options["name"] = table.drop(
                index=gone[kind], columns=gone[kind], errors="ignore"
            )

    def _draft_(self, trainset: Trainset, ratings: Ratings) -> KNNFit:
        user_based = measures.parse_user_based(self.sim_options)
        known = known_without_ratings(trainset)
        return KNNFit(trainset, ratings, {}, user_based, known, dict(self.bsl_options))

    def _new_fit_(self, trainset: Trainset, ratings: Ratings) -> KNNFit:
        draft = self._with_statistics_(self._draft_(trainset, ratings))
        if not overrides(self, "compute_similarities"):
            return self._with_similarities_(draft)
        sim, draft = self._call_on_(draft, self.compute_similarities)
        return replace(draft, neighbors=Neighbors(ratings, draft.user_based, sim=sim))

    def _call_on_(self, draft: KNNFit, method: Callable[[], Any]) -> tuple[Any, KNNFit]:
        """A subclass's method reads and sets the model's attributes. Show it the draft's."""
        earlier = self._fitted_
        try:
            self._fitted_ = draft
            return method(), self._fitted_
        finally:
            self._fitted_ = earlier

    def _with_baselines_(self, draft: KNNFit) -> KNNFit:
        if not overrides(self, "compute_baselines"):
            return self._with_own_baselines_(draft)
        (bu, bi), draft = self._call_on_(draft, self.compute_baselines)
        return draft.with_values(bu=bu, bi=bi)

    def _with_own_baselines_(self, draft: KNNFit) -> KNNFit:
        if draft.get("bu") is not None:
            return draft
        method = parse_bsl_options(self.bsl_options)["method"]
        self._say_(f"Estimating biases using {method}...")
        bu, bi = draft.ratings.biases(self.bsl_options)
        return draft.with_values(bu=bu, bi=bi)

    def _with_similarities_(self, draft: KNNFit) -> KNNFit:
        """Return the fit with the similarities of `sim_options`."""
        options = measures.parse_sim_options(self.sim_options)
        self._check_keys_("sim_options", self.sim_options, [*measures.SIM_KEYS, *options.own])
        measures.warn_if_discounts_undo(options)
        if options.needs_baselines:
            draft = self._with_baselines_(draft)
        biases = draft.get("bu"), draft.get("bi")
        return replace(
            draft,
            neighbors=Neighbors.measured(
                draft.ratings, options, biases, self._workers_(), self._say_
            ),
        )

    def _say_(self, line: str) -> None:
        if self.verbose and self._prints_:
            print(line)

    # Surprise's own steps of a fit, for subclasses that take them one by one.

    def _take_trainset_(self, trainset: Trainset) -> None:
        earlier = self._fitted_
        if trainset is None:
            return super()._take_trainset_(trainset)
        draft = self._draft_(*read_training_data(trainset))
        if earlier and earlier.user_based == draft.user_based:
            draft = replace(draft, neighbors=earlier.neighbors, values=earlier.values)
        self._fitted_ = draft

    def compute_baselines(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the users' and the items' biases, as in Surprise.

        >>> [len(biases) for biases in model.compute_baselines()]
        [5, 4]
        """
        self._fitted_ = self._with_own_baselines_(self._fit_)
        return self.bu, self.bi

    def compute_similarities(self) -> Any:
        """New similarities for `sim_options`, as in Surprise. A subclass may return its own.

        >>> model.compute_similarities().shape
        (4, 4)
        """
        other = self._with_similarities_(self._fit_)
        self._fitted_ = replace(self._fit_, values=other.values)
        return self._neighbors_(other).hand_out(self._workers_())

    @property
    def sim(self) -> Any:
        """The similarities by inner id: an ndarray or, on demand, an object that acts as one."""
        if self._fitted_ is None and "sim" in vars(self):
            return vars(self)["sim"]
        return self._neighbors_(self._fit_).hand_out(ONE_THREAD)

    @sim.setter
    def sim(self, sim: Any) -> None:
        if (fit := self._fitted_) is None:
            self.__dict__["sim"] = sim
        else:
            given = None if sim is None else Neighbors(fit.ratings, fit.user_based, sim=sim)
            self._fitted_ = replace(fit, neighbors=given)

    @sim.deleter
    def sim(self) -> None:
        self.sim = None

    def switch(self, u_stuff: Any, i_stuff: Any) -> tuple[Any, Any]:
        """(x's, y's) on the side that was fitted.

        >>> model.switch("user", "item")
        ('item', 'user')
        """
        if self._fitted_ is None:
            return super().switch(u_stuff, i_stuff)
        return self._fitted_.switch(u_stuff, i_stuff)

    # Estimates.

    def _voting_(self) -> Voting:
        return Voting(
            checks.whole_number("k", self.k, 0),
            checks.whole_number("min_k", self.min_k, 0) or 1,
            checks.number("damping", self._setting_("damping")),
        )

    def _neighbors_(self, fit: KNNFit) -> Neighbors:
        if fit.neighbors is None:
            raise checks.not_fitted(self)
        return fit.neighbors

    def _is_plain_(self) -> bool:
        return not overrides(self, "estimate", "predict", "switch")

    def estimate(self, u: Any, i: Any) -> Any:
        """(est, details) for inner ids, as in Surprise.

        >>> model.estimate(0, 2)[1]
        {'actual_k': 2}
        """
        fit = self._fit_
        neighbors, knows_u, knows_i = self._neighbors_(fit), fit.knows_user(u), fit.knows_item(i)
        if not (knows_u and knows_i):
            if is_added_by_hand(fit.trainset, fit.ratings, u, i):
                return self._estimate_added_(u, i)
            est = self._unknown_estimates_(fit, u if knows_u else -1, i if knows_i else -1)
            if est is None:
                raise PredictionImpossible(UNKNOWN_REASON)
            return est
        voting = self._voting_()
        if (estimator := fit.estimators.get(voting.damping)) is None:
            estimator = self._estimator_(fit, fit.yr, voting.damping, None)
            if fit.is_read_in_place:
                fit.estimators[voting.damping] = estimator
        storage = neighbors.storage(ONE_THREAD)
        est, actual_k = storage._read(estimator.one, *self.switch(u, i), *voting)
        if not self._has_fallback_ and actual_k < voting.min_k:
            raise PredictionImpossible(TOO_FEW_REASON)
        return np.float64(est), {"actual_k": actual_k}

    def _estimate_added_(self, u: Any, i: Any) -> Any:
        """Return the estimate for an id that was added to the trainset by hand."""
        if damping := self._voting_().damping:
            raise ValueError(
                f"With damping={damping:g}, there is no estimate for an id that was added to "
                f"the trainset after the fit. {WAY_OUT}"
            )
        return stock_estimate(self, self._fit_.ratings, u, i)

    def _predictor_(self, fit: KNNFit, damping: float, histories: Histories) -> Predictor:
        """New users are further xs if the model is user-based, and else the only ys."""
        neighbors, yr, first_user, new_users = self._neighbors_(fit), fit.yr, 0, histories.new_rows
        if new_users and fit.user_based:
            storage = neighbors.with_new_users(histories.ratings, fit.bsl_options)
            first_user = yr.n_columns
        else:
            storage, yr = neighbors.storage(self._workers_()), new_users or yr
        estimator = self._estimator_(fit, yr, damping, new_users)
        return Predictor(storage, estimator, fit.user_based, first_user)

    def _estimates_(
        self, users: np.ndarray, items: np.ndarray, moments: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        histories = Histories(self._fit_.ratings, users)
        found = self._estimates_for_(histories, items, [self._voting_()], self._workers_())
        return found.est[:, 0], found.actual_k[:, 0]

    def _estimates_for_(
        self, histories: Histories, items: np.ndarray, votings: Sequence[Voting], workers: Workers
    ) -> Estimates:
        """Return what `predict` would give under each voting, unclipped."""
        fit, damped = self._fit_, np.array([voting.damping > 0 for voting in votings])
        if not self._has_fallback_ and damped.any() != damped.all():  # two different offsets
            parts = [np.flatnonzero(damped).tolist(), np.flatnonzero(~damped).tolist()]
            halves = (
                self._estimates_for_(histories, items, [votings[place] for place in part], workers)
                for part in parts
            )
            back = np.argsort(np.concatenate(parts))
            return Estimates(*(np.hstack(both)[:, back] for both in zip(*halves, strict=True)))

        users = histories.users
        known = is_known(users, histories.ratings.user_counts) & is_known(
            items, fit.ratings.item_counts
        )
        predictor = self._predictor_(fit, votings[0].damping, histories)
        found = predictor.estimates(users, items, votings, workers, known)

        unknown = np.flatnonzero(~known)
        if not self._has_fallback_:
            too_few = found.actual_k < [voting.min_k for voting in votings]
            found.est[too_few], found.actual_k[too_few] = self.default_prediction(), TOO_FEW
        if len(unknown):
            est = self._unknown_estimates_(fit, users[unknown], items[unknown])
            found.est[unknown] = self.default_prediction() if est is None else est[:, None]
            found.actual_k[unknown] = UNKNOWN
        return found

    # Lists.

    def _scorer_(self, fit: KNNFit, score: str) -> Scorer:
        voting = self._voting_()
        if score == "sum":
            return SumScorer(*self._list_neighbors_(fit), self._votes_(fit), fit.bsl_options)

        def estimates(histories: Histories, items: np.ndarray, workers: Workers) -> np.ndarray:
            predictor = self._predictor_(fit, voting.damping, histories)
            est, actual_k, _ = predictor.estimates(histories.users, items, [voting], workers)
            return np.where(actual_k >= voting.min_k, est, np.nan)[:, 0]

        def terms(histories: Histories, items: np.ndarray, workers: Workers) -> Terms:
            found = self._predictor_(fit, voting.damping, histories).terms(
                histories.users, items, voting
            )
            if not self._has_fallback_:
                found.offsets[found.contributions.counts == 0] = self.default_prediction()
            return found

        return EstimateScorer(estimates, terms)

    def _summed_(self, fit: KNNFit) -> tuple[Neighbors, int]:
        """Return the similarities and the k of `score="sum"`."""
        return self._neighbors_(fit), self._voting_().k

    def _list_neighbors_(self, fit: KNNFit) -> tuple[Neighbors, int]:
        """Return the same, with the similarities weighted as lists need them."""
        neighbors, k = self._summed_(fit)
        return self._votes_(fit).similarities(neighbors), k

    def _check_lists_(self, fit: KNNFit, score: str) -> None:
        options = (self._summed_(fit)[0] if score == "sum" else self._neighbors_(fit)).options
        if options and options.measure.centred and fit.ratings.all_equal:
            raise ValueError(
                f"All ratings are equal, so {options.name} finds no neighbours, and every list "
                "would be empty. Use sim_options={'name': 'jaccard'} for one-class data."
            )


def shares_fits(cls: Any) -> bool:
    """Return whether a Setting is known to play no part in this class's fit. A subclass might read
    it.
    """
    return getattr(cls, "__module__", None) == "surprise_ext.knns"


def fit_key(arguments: Mapping[str, Any]) -> Any:
    """Equal for two sets of arguments of such a class only if they are sure to give one fit."""

    def key_of(value: Any) -> Any:
        if isinstance(value, Mapping):
            return tuple((name, key_of(inner)) for name, inner in value.items())
        return (
            (type(value), value) if isinstance(value, str | int | float | np.number) else id(value)
        )

    return key_of({name: arguments[name] for name in arguments if name not in Voting._fields})


def _own_copy(name: str, options: Any) -> dict[str, Any]:
    if options is not None and not isinstance(options, Mapping):
        example = "{'name': 'jaccard'}" if name == "sim_options" else "{'reg_u': 5}"
        raise TypeError(
            f"{name}={checks.shown(options)} is not valid: give a dict, such as {example}."
        )
    return dict(options or {})
