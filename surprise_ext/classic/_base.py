"""What these algorithms share: Surprise's attributes, batches of estimates, and lists by those."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NoReturn

import numpy as np
from surprise import Prediction, PredictionImpossible, Trainset
from surprise.utils import get_rng

from .._core import checks, predictions
from .._core.parallel import Workers, split, steps, stop_if_interrupted
from .._core.predictions import FittedIds, Shortcut
from .._core.rows import Rows, stack
from .._data.feedback import AUTO
from .._data.ratings import Ratings, is_known
from .._data.trainset import ArrayTrainset, is_rated
from .._kernels.classic import Estimates
from .._model.adapter import UNKNOWN, UNKNOWN_REASON, Model, read_training_data
from .._model.by_hand import is_added_by_hand, stock_estimate
from .._model.fitted import FittedAttribute, FitWithValues
from .._model.lists import SCORES, Recommender
from .._model.subclasses import overrides
from .._neighbors.estimates import Terms
from .._neighbors.graph import Neighbors
from .._neighbors.scorers import EstimateScorer, Histories, Request, Scorer
from ._new_users import UsualUser

ESTIMATES_IN_A_BAND = 2**16
STEPS_IN_A_BAND = 5e7  # of a fit; Ctrl-C is noticed between bands


@dataclass(frozen=True, eq=False)
class ClassicFit(FitWithValues):
    """Surprise's attributes by name, and the kernel that reads them."""

    usual_user: list[UsualUser] = field(default_factory=list, init=False)  # at most one
    # These are by the model's `biased`, which Surprise reads at predict time.
    kernels: dict[bool, Estimates] = field(default_factory=dict, init=False)
    shortcuts: dict[bool, Shortcut] = field(default_factory=dict, init=False)

    def of_users(self, name: str) -> Any:
        """Return an attribute by inner user id, without the rows that were added by hand."""
        return _first_rows(self.get(name), len(self.ratings.users))

    def of_items(self, name: str) -> Any:
        return _first_rows(self.get(name), len(self.ratings.items))


def _first_rows(values: Any, n: int) -> Any:
    return values[:n] if isinstance(values, list | np.ndarray) else values


class Classic(Recommender[ClassicFit]):
    """A subclass supplies `_learned_` and its two kernels, and names its attributes."""

    _fit_class_ = ClassicFit
    _has_own_ids_ = False
    _ranks_by_estimates_ = True
    _steps_: ClassVar[tuple[str, ...]] = ()  # the methods that Surprise's fit calls
    _unknown_reason_ = UNKNOWN_REASON
    _added_settings_: Mapping[str, Any] = {"n_threads": None, "threshold": AUTO}
    biased = True  # only SVD and NMF take it as an argument

    def _learned_(self, ratings: Ratings) -> dict[str, Any]:
        """Return Surprise's attributes for these ratings."""
        raise NotImplementedError

    def _new_kernel_(self, fit: ClassicFit) -> Estimates:
        raise NotImplementedError

    def _kernel_for_visitors_(self, fit: ClassicFit, ur: Rows) -> Estimates:
        """Return a kernel whose users are new ones with these ratings. The items stay."""
        raise NotImplementedError

    def _random_start_(self, rng: np.random.RandomState, ratings: Ratings) -> dict[str, Any]:
        """Return all that a fit draws at random, in Surprise's order."""
        return {}

    def _estimates_unknown_(self) -> bool:
        """Return whether an unknown user or item has an estimate."""
        return True

    # Fitting.

    def _new_fit_(self, trainset: Trainset, ratings: Ratings) -> ClassicFit:
        if isinstance(trainset, ArrayTrainset):  # as in Surprise, later edits leave the mean alone
            trainset._global_mean = ratings.mean
        if not overrides(self, *self._steps_):
            return ClassicFit(trainset, ratings, self._learned_(ratings))
        earlier = self._fitted_
        try:  # Surprise's fit calls the subclass's step, which sets the attributes one by one
            super(Model, self).fit(trainset)
            return self._fit_
        finally:
            self._fitted_ = earlier

    def _take_trainset_(self, trainset: Trainset) -> None:
        if trainset is None:
            return super()._take_trainset_(trainset)
        values = self._fitted_.values if self._fitted_ else {}
        for name in vars(self).keys() - values.keys():  # those that were assigned before any fit
            if isinstance(getattr(type(self), name, None), FittedAttribute):
                values = {**values, name: vars(self)[name]}
        self._fitted_ = ClassicFit(*read_training_data(trainset, self._needs_ir_), values)

    def _epochs_(self, line: str) -> Iterator[int]:
        """Yield each epoch's number, after Surprise's line."""
        for epoch in range(checks.whole_number("n_epochs", self.n_epochs, 0)):
            if self.verbose:
                print(f"{line} {epoch}")
            yield epoch

    def _runs_beside_others_(self) -> bool:
        prints_epochs = self.verbose and hasattr(self, "n_epochs")
        return type(self).__module__ == __package__ and not prints_epochs

    def _with_own_seed_(self, ratings: Ratings) -> Classic:
        """Return a copy that draws what this model would draw now, whenever it is fitted."""
        twin, seed = copy.copy(self), getattr(self, "random_state", 0)
        if seed is None or isinstance(seed, np.random.RandomState):
            twin.random_state = copy.deepcopy(rng := get_rng(seed))
            self._random_start_(rng, ratings)
        return twin

    # Estimates.

    def _kernel_(self, fit: ClassicFit) -> Estimates:
        biased = bool(self.biased)
        if biased not in fit.kernels:
            kernel = fit.kernels[biased] = self._new_kernel_(fit)
            if type(fit.trainset) in (Trainset, ArrayTrainset):  # a subclass may find ids its way
                fit.shortcuts[biased] = self._new_shortcut_(fit, kernel)
        return fit.kernels[biased]

    def _new_shortcut_(self, fit: ClassicFit, kernel: Estimates) -> Shortcut:
        users, items = fit.ratings.users, fit.ratings.items
        return Shortcut(
            fit.trainset,
            FittedIds(fit.ratings.user_counts, users.has_text, users.has_others),
            FittedIds(fit.ratings.item_counts, items.has_text, items.has_others),
            Classic.estimate,
            kernel,
            None if self._estimates_unknown_() else self._unknown_reason_,
            self._gives_float64_,
        )

    # It is compiled, since scripts call it millions of times in a loop.
    predict = predictions.predict
    predict.__doc__ = Model.predict.__doc__

    def _predict_the_long_way_(self, *arguments: Any) -> Prediction:
        return super().predict(*arguments)

    def estimate(self, u: Any, i: Any) -> Any:
        """Return the unclipped estimate for inner ids, as in Surprise.

        >>> from surprise_ext import BaselineOnly
        >>> print(BaselineOnly(verbose=False).fit(ratings).estimate(0, 2).round(2))
        3.41
        """
        fit = self._fit_
        user = u if is_rated(u, fit.ratings.user_counts) else -1
        item = i if is_rated(i, fit.ratings.item_counts) else -1
        kernel = self._kernel_(fit)
        if user >= 0 and item >= 0:
            est = kernel.one(user, item)
            return np.float64(est) if self._gives_float64_ else est
        if is_added_by_hand(fit.trainset, fit.ratings, u, i):
            return stock_estimate(self, fit.ratings, u, i)
        if not self._estimates_unknown_():
            raise PredictionImpossible(self._unknown_reason_)
        return np.float64(kernel.one(user, item))

    def _estimates_(
        self, users: np.ndarray, items: np.ndarray, moments: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        fit = self._fit_
        users = np.where(is_known(users, fit.ratings.user_counts), users, -1)
        items = np.where(is_known(items, fit.ratings.item_counts), items, -1)
        est = self._many_(self._kernel_(fit), users, items, self._workers_())
        is_impossible = ((users < 0) | (items < 0)) & (not self._estimates_unknown_())
        est[is_impossible] = self.default_prediction()
        return est, np.where(is_impossible, UNKNOWN, 0).astype(np.intc)

    def _many_(self, kernel: Estimates, users: Any, items: Any, workers: Workers) -> np.ndarray:
        order, est = np.argsort(self._sorted_by_(users, items), kind="stable"), np.empty(len(users))

        def work(first: int, stop: int) -> None:
            est[order[first:stop]] = kernel.many(users[order[first:stop]], items[order[first:stop]])

        workers.quiet.run_bands(work, steps(len(users), ESTIMATES_IN_A_BAND), "Estimates")
        return est

    def _sorted_by_(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return the side by which a batch is best ordered, so that it stays in the cache."""
        return users

    # Lists.

    def _list_scorer_(self, fit: ClassicFit, score: str) -> Scorer:
        checks.choice("score", score, SCORES)
        return super()._list_scorer_(fit, "rating")

    def _scorer_(self, fit: ClassicFit, score: str) -> Scorer:
        def kernel_for(histories: Histories) -> Estimates:
            if histories.are_new:
                return self._kernel_for_visitors_(fit, histories.ratings.ur)
            return self._kernel_(fit)

        return ByEstimates(kernel_for, self._many_, type(self).__name__)

    def _best_(self, fit: ClassicFit, request: Request, score: str) -> Rows:
        """An evaluation also judges lists that `recommend` refuses: it shows how poor they are."""
        return self._list_scorer_(fit, score).best(request, self._workers_())

    def _check_lists_(self, fit: ClassicFit, score: str) -> None:
        if not fit.ratings.has_opinions:
            raise ValueError(
                f"{type(self).__name__} ranks by estimated ratings. These are events or clicks, "
                "which have none, so its lists would be noise. Use KNNRidge, or a k-NN class with "
                "sim_options={'name': 'jaccard'}."
            )

    def _neighbors_(self, fit: ClassicFit) -> Neighbors:
        raise ValueError(
            f"{type(self).__name__} has no similarities and no factors, so it cannot tell what is "
            "alike. Use SVD, KNNRidge or a k-NN class."
        )

    def _similar_items_(self, fit: ClassicFit) -> Neighbors:
        return fit.jaccard(False)

    def _term_labels_(self, fit: ClassicFit, score: str) -> NoReturn:
        raise _cannot_explain(type(self).__name__)


def bands_of(rows: Rows, cost: float) -> Iterator[tuple[int, int]]:
    """Yield bands of rows for a fit, in which each entry takes `cost` steps."""
    for band in split(rows.counts, len(rows.values) * cost / STEPS_IN_A_BAND):
        stop_if_interrupted()
        yield band


def _cannot_explain(name: str) -> ValueError:
    return ValueError(
        f"{name} has no neighbours, so it cannot explain a score. Use KNNRidge or a k-NN class."
    )


@dataclass(frozen=True, eq=False)
class ByEstimates:
    """Lists by a kernel's estimate of every item."""

    kernel_for: Callable[[Histories], Estimates]
    many: Callable[..., np.ndarray]
    name: str  # of the model

    def best(self, request: Request, workers: Workers) -> Rows:
        if request.filters.only is not None:  # each user has only a few candidates
            return EstimateScorer(self.estimates, self.terms).best(request, workers)
        kernel = self.kernel_for(request.histories)

        def work(first: int, stop: int) -> Rows:
            scores = kernel.rows(request.histories.users[first:stop])
            return request.lists(first, stop).best_of_matrix(scores)

        bands = steps(len(request), max(1, ESTIMATES_IN_A_BAND // request.filters.n_columns))
        return stack(workers.run_bands(work, bands, "Recommendations"))

    def estimates(self, histories: Histories, items: np.ndarray, workers: Workers) -> Any:
        return self.many(self.kernel_for(histories), histories.users, items, workers)

    def terms(self, histories: Histories, items: np.ndarray, workers: Workers) -> Terms:
        raise _cannot_explain(self.name)
