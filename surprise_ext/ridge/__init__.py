"""An item-based model for lists, whose weights are learned."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from surprise.utils import get_rng

from .._core import checks
from .._core.parallel import Workers, uses_workers
from .._core.rows import Rows
from .._data.dataset import ArrayDataset
from .._data.ratings import Ratings
from .._judging.fold import NothingRelevantError
from .._judging.tuning import FEWEST_RATINGS, random_folds
from .._measures.rows import storage_of_rows
from .._model.adapter import read_training_data
from .._model.fitted import Fitted
from .._model.lists import Recommender
from .._neighbors.graph import Neighbors
from .._neighbors.scorers import Scorer
from ..model_selection.split import LeaveLastOut, TimeSplit, folds_of, get_cv
from ._regressions import Gram, require_memory
from ._scorer import LinearScorer
from ._search import Validation, search
from ._settings import RidgeSettings, given_settings
from ._vectors import singular_vectors

__all__ = ["KNNRidge"]


@dataclass(frozen=True, eq=False)
class RidgeFit(Fitted):
    params: Mapping[str, Any]  # `best_params_`
    solved: Rows  # the regressions' W, with a row for each item that a user may have
    vectors: np.ndarray
    trials: Mapping[str, np.ndarray]

    @property
    def least_liked(self) -> float:
        return checks.threshold("threshold", self.params["threshold"])

    @cached_property
    def scorer(self) -> LinearScorer:
        settings = RidgeSettings(*(self.params[one.name] for one in fields(RidgeSettings)))
        liked = self.ratings.at_least(self.least_liked)
        return LinearScorer(liked, self.least_liked, self.solved, self.vectors, settings)

    @cached_property
    def neighbors(self) -> Neighbors:
        return Neighbors(self.ratings, False, sim=storage_of_rows(self.scorer.weights.transpose()))

    def _own_to_plain(self) -> dict[str, Any]:
        return super()._own_to_plain() | {"solved": self.solved.arguments()}

    @classmethod
    def _own_from_plain(cls, plain: dict[str, Any], ratings: Ratings) -> dict[str, Any]:
        return super()._own_from_plain(plain, ratings) | {"solved": Rows(*plain["solved"])}


class KNNRidge(Recommender[RidgeFit]):
    """Lists from item neighbours whose weights are learned by ridge regression.

    It uses only who has what. Each setting from `reg` to `trend` that is left at None is picked by
    NDCG on held-out ratings, and the model is then fitted to everything. `predict` gives the
    unclipped score, which is no rating. docs/models.md has the formulas.

    Args:
        k: Neighbours of each item. With None, all others; that takes items x items memory.
        reg, reg_scale: The penalty on a weight: a constant, and a multiple of the item's count.
        activity: How much less a user with many items counts.
        popularity: How much popular items are favoured.
        rank, broad: How many singular vectors also link items that share no user, and their weight.
        half_life: After this many later events of the user's, an item counts half. Off at inf.
        trend: How much lately rising items are favoured. Off at 0.
        threshold: A lower rating counts as seen, but not as had.
        cv: A splitter for the search; by default random tenths. Only with `TimeSplit` or
            `LeaveLastOut` are `half_life` and `trend` tried.
        random_state: Decides the held-out ratings, and the start of the vectors.
        verbose: Show progress bars on a terminal.
        n_threads: By default OMP_NUM_THREADS, or else every core. It changes no result.

    >>> from surprise_ext import KNNRidge
    >>> KNNRidge(random_state=0).fit(ratings).recommend("ann").item.tolist()
    ['Jaws', 'Heat']
    """

    _fit_class = RidgeFit
    _estimates_ratings = False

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
        threshold: float | None = None,
        cv: Any = None,
        random_state: Any = None,
        verbose: bool = True,
        n_threads: int | None = None,
    ) -> None:
        super().__init__(sim_options={"user_based": False})
        self.k, self.reg, self.reg_scale, self.activity = k, reg, reg_scale, activity
        self.popularity, self.rank, self.broad = popularity, rank, broad
        self.half_life, self.trend, self.threshold = half_life, trend, threshold
        self.cv, self.random_state = cv, random_state
        self.verbose, self.n_threads = verbose, n_threads

    def fit(self, trainset: Any, n_jobs: int | None = None) -> KNNRidge:
        """Search, then fit everything. It takes what `KNNBasic.fit` takes.

        The regressions run on this process's threads or, with `n_jobs` or inside
        `joblib.parallel_config("dask")`, on joblib's workers.

        >>> KNNRidge(reg=10, half_life=3).fit(ratings).best_params_["half_life"]
        3.0
        """
        k = None if self.k is None else checks.whole_number("k", self.k, 1)
        given, least = given_settings(self), checks.threshold("threshold", self.threshold)
        seed, workers = self._seed(), self._workers()
        is_remote = uses_workers(n_jobs) and k is not None
        cv = self.cv if self.cv is None else get_cv(self.cv)
        trainset, ratings = read_training_data(trainset)
        require_memory(len(ratings.items), k, workers)
        liked = _liked(ratings, least)
        by_time = isinstance(cv, TimeSplit | LeaveLastOut)
        given = given if by_time else {"half_life": math.inf, "trend": 0.0} | given
        if given.get("half_life", math.inf) < math.inf or given.get("trend"):
            liked.times_for("trend" if given.get("trend") else "half_life")

        def solve(gram: Gram, settings: RidgeSettings, workers: Workers = workers.quiet) -> Rows:
            if is_remote:
                return gram.solve_in_jobs(settings.reg, settings.reg_scale, n_jobs, workers.verbose)
            return gram.solve(settings.reg, settings.reg_scale, workers)

        is_open = len(given) < len(fields(RidgeSettings))
        trials = list(self._trials(ratings, cv, k, seed)) if is_open else []
        best, table = search(trials, given, solve, workers)
        del trials
        solved = solve(Gram(liked.by_item, best.activity, k), best, workers).transpose()
        vectors = singular_vectors(liked.by_item, best.rank if best.broad else 0, seed, workers)
        params = {"k": k, **asdict(best), "threshold": self.threshold, "random_state": seed}
        self._fitted = RidgeFit(trainset, ratings, params, solved, vectors, table)
        return self

    def _seed(self) -> int:
        rng = get_rng(self.random_state)
        return int(
            self.random_state if isinstance(self.random_state, Integral) else rng.randint(2**31 - 1)
        )

    def _trials(self, ratings: Ratings, cv: Any, k: int | None, seed: int) -> Iterator[Validation]:
        least = checks.threshold("threshold", self.threshold)
        if cv is not None:
            for fold in folds_of(cv, ArrayDataset(ratings))[0]:
                _liked(fold.train, least)
                try:
                    yield Validation(fold, self.threshold, k, seed)
                except NothingRelevantError as error:
                    checks.warn(f"KNNRidge cannot tune on a fold of cv. {error}")
        elif np.count_nonzero(ratings.values >= least) >= FEWEST_RATINGS:
            for fold in random_folds(ratings, np.random.RandomState(seed), most=None):
                with suppress(NothingRelevantError):
                    yield Validation(fold, self.threshold, k, seed)

    @property
    def best_params_(self) -> dict[str, Any]:
        """`KNNRidge(**best_params_)` gives the same lists without a search.

        >>> KNNRidge(random_state=0).fit(ratings).best_params_["random_state"]
        0
        """
        return dict(self._fit.params)

    @property
    def trials_(self) -> pd.DataFrame:
        """The settings tried and their held-out NDCG@20, best first.

        It is empty if all were given, or if under 200 ratings left nothing to go by.

        >>> KNNRidge().fit(ratings).trials_.columns[-1]
        'ndcg'
        """
        return pd.DataFrame(dict(self._fit.trials))

    def default_prediction(self) -> float:
        """The score of an unknown user or item, which is 0.

        >>> KNNRidge().fit(ratings).predict("nobody", "Up").est
        0.0
        """
        return 0.0

    def _neighbors(self, fit: RidgeFit) -> Neighbors:
        return fit.neighbors

    def _similar_items(self, fit: RidgeFit) -> Neighbors:
        return fit.jaccard(False)  # the learned ones have been used up by then

    def _scorer(self, fit: RidgeFit, score: str) -> Scorer:
        return fit.scorer


def _liked(ratings: Ratings, least: float) -> Ratings:
    if least > ratings.extremes[1]:
        raise ValueError(
            f"No rating reaches threshold={least:g}; the highest is {ratings.extremes[1]:g}. Lower "
            "it, or give None to count every rating."
        )
    return ratings.at_least(least)
