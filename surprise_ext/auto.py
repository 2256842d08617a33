"""KNNAuto: the damped KNNBaseline with the least held-out RMSE, and the search that finds it."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from surprise import Trainset
from surprise.utils import get_rng

from ._core.lazy import pd
from ._core.neighbors import Estimator
from ._core.parallel import Workers, progress_bar
from ._data.entries import LARGEST_RATING
from ._data.feedback import AUTO, check_threshold
from ._data.ratings import Ratings
from ._data.trainset import ArrayTrainset
from ._judging.fold import Fold
from ._judging.tuning import (
    ENOUGH_HELD_OUT,
    FEWEST_RATINGS,
    MOST_HELD_OUT,
    affordable_sides,
    trials_table,
    walk,
)
from ._measures.options import parse_sim_options
from ._model.adapter import NO_FEATURES
from ._model.fitted import KNNFit
from ._model.lists import JACCARD_K
from ._neighbors.estimates import Predictor, Voting
from ._neighbors.graph import Neighbors
from .knns import KNNBaseline
from .model_selection._folds import folds_for_estimates

__all__ = ["KNNAuto"]

# Nothing here depends on the rating scale: the measures are bounded by 1, and damping,
# shrinkage and regularisation all count ratings or similarities.
SHRINKAGE_OF = {"pearson_baseline": 100, "adjusted_cosine": 100, "jmsd": 0}
SHRINKAGES = [6, 25, 100, 400, 1600]
REGS = dict.fromkeys(["reg_u", "reg_i"], (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128))
VOTINGS = [
    Voting(k, 1, damping)
    for k in (10, 20, 40, 80, 160)
    for damping in (0, 0.01, 0.03, 0.1, 0.2, 0.4, 0.8, 1.6, 3, 6, 12, 25, 100)
]
COLUMNS = ["measure", "user_based", "shrinkage", "reg_u", "reg_i", "k", "damping", "rmse"]


@dataclass(frozen=True)
class Neighborhood:
    """The settings on which similarities and baselines depend. One serves every k and damping."""

    name: str = "pearson_baseline"
    user_based: bool = False
    shrinkage: float = 100
    reg_u: float = 4
    reg_i: float = 4

    @property
    def sim_options(self) -> dict[str, Any]:
        return {"name": self.name, "user_based": self.user_based, "shrinkage": self.shrinkage}

    @property
    def bsl_options(self) -> dict[str, Any]:
        return {"method": "als", "reg_u": self.reg_u, "reg_i": self.reg_i}

    def params(self, k: int = 40, damping: float = 0.4) -> dict[str, Any]:
        """Return the arguments of KNNBaseline."""
        options = {"sim_options": self.sim_options, "bsl_options": self.bsl_options}
        return {"k": k, "damping": damping, **options}


def usable_name(name: str, ratings: Ratings) -> str:
    """jmsd needs the width of the scale."""
    return "jaccard" if name == "jmsd" and max(map(abs, ratings.scale)) > LARGEST_RATING else name


def best_baselines(folds: Sequence[Fold]) -> Neighborhood:
    """Return the regularisation under which the baselines alone do best."""

    @cache
    def merit(neighborhood: Neighborhood) -> float:
        total = 0.0
        for train, held in ((fold.train, fold.held) for fold in folds):
            bu, bi = train.biases(neighborhood.bsl_options)
            est = np.clip(train.mean + bu[held.inner_users] + bi[held.inner_items], *train.scale)
            total -= float(np.sum((est - held.values) ** 2))
        return total

    return walk(walk(Neighborhood(), REGS, merit), REGS, merit)


def _squared_errors(fold: Fold, neighborhood: Neighborhood, workers: Workers) -> np.ndarray:
    """Return the sum of the fold's squared errors, for each of VOTINGS."""
    train, held, user_based = fold.train, fold.held, neighborhood.user_based
    bx, by = train.biases(neighborhood.bsl_options)[:: 1 if user_based else -1]
    options = parse_sim_options(neighborhood.sim_options)
    storage = Neighbors(train, user_based, options, (train.mean, bx, by)).row_storage()
    estimator = Estimator(train.yr(user_based), user_based, train.mean, bx, by)
    predictor = Predictor(storage, estimator, user_based)
    est = predictor.estimates(held.inner_users, held.inner_items, VOTINGS, workers).est
    misses = np.clip(est, *train.scale, out=est)
    misses -= held.values[:, None]
    return np.einsum("qs,qs->s", misses, misses)


def _search(
    ratings: Ratings, rng: np.random.RandomState, workers: Workers
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the best arguments for KNNBaseline, and every trial by column, best first."""
    if ratings.all_equal:  # every model is then exact
        return Neighborhood("jaccard", shrinkage=0).params(), _table({})
    if len(ratings) < FEWEST_RATINGS:
        return Neighborhood().params(), _table({})

    folds = folds_for_estimates(ratings, rng, ENOUGH_HELD_OUT, MOST_HELD_OUT)
    n_held_out = sum(len(fold.held) for fold in folds)
    trials: dict[Neighborhood, np.ndarray] = {}

    def rmse(neighborhood: Neighborhood) -> float:
        if neighborhood not in trials:
            errors = [_squared_errors(fold, neighborhood, workers.quiet) for fold in folds]
            trials[neighborhood] = np.sqrt(np.sum(errors, axis=0) / n_held_out)
        return float(trials[neighborhood].min())

    sides = affordable_sides(ratings, "KNNAuto")
    starts = [
        (usable_name(name, ratings), user_based, shrinkage)
        for name, shrinkage in SHRINKAGE_OF.items()
        for user_based in sides
    ]
    with progress_bar("Searching", len(starts) + 1, workers.verbose) as advance:
        base = best_baselines(folds)  # cheap to score, and a good start for the neighbours
        for start in starts:
            rmse(Neighborhood(*start, base.reg_u, base.reg_i))
            advance()
        best = min(trials, key=rmse)
        axes = ({"shrinkage": SHRINKAGES} if best.shrinkage else {}) | REGS
        best = walk(best, axes, lambda neighborhood: -rmse(neighborhood))

    k, _, damping = VOTINGS[trials[best].argmin()]
    return best.params(k, damping), _table(trials)


def _table(trials: dict[Neighborhood, np.ndarray]) -> dict[str, np.ndarray]:
    rows = [
        (*vars(neighborhood).values(), k, damping, rmse)
        for neighborhood, errors in trials.items()
        for (k, _, damping), rmse in zip(VOTINGS, errors, strict=True)
    ]
    return trials_table(COLUMNS, rows, lower_is_better=True)


class KNNAuto(KNNBaseline):
    """A damped `KNNBaseline` that picks its side, measure, k, damping and baseline regularisation.

    It tries them on held-out parts of its own trainset, and is then fitted to all of it. A side
    with far more co-ratings than the other is not tried, with a warning. A measure picked for RMSE
    can rank badly, so lists with `score="sum"` use `jaccard` with k=40, on the same side. `similar`
    compares items, whichever side was picked, unless it is given `user_based=True`.

    Args:
        random_state: Decides which ratings are held out.
        threshold: The least rating of a like in lists, as in `KNNBasic`.
        verbose: Show progress bars on a terminal.
        n_threads: By default OMP_NUM_THREADS, or else every core.

    Attributes:
        best_params_: `KNNBaseline(**best_params_)` gives the same estimates. After a fit, `k`,
            `damping`, `sim_options` and `bsl_options` are those picked too.

    >>> from surprise_ext import KNNAuto
    >>> KNNAuto(random_state=0).fit(ratings).best_params_["sim_options"]
    {'name': 'pearson_baseline', 'user_based': False, 'shrinkage': 100}
    """

    _prints_ = False
    best_params_: dict[str, Any]

    def __init__(
        self,
        random_state: Any = 0,
        *,
        threshold: float | str | None = AUTO,
        verbose: bool = True,
        n_threads: int | None = None,
    ) -> None:
        super().__init__(verbose=verbose, n_threads=n_threads, threshold=threshold)
        self.random_state = random_state

    def _check_settings_(self) -> None:
        self._workers_()
        check_threshold(self.threshold)  # the fit picks all others

    def _new_fit_(self, trainset: Trainset, ratings: Ratings) -> KNNFit:
        best, trials = _search(ratings, get_rng(self.random_state), self._workers_())
        tuned = copy.copy(self)
        tuned.__dict__.update(copy.deepcopy(best), min_k=1)
        fit = KNNBaseline._new_fit_(tuned, trainset, ratings)
        return replace(fit, trials=trials).with_values(best_params=best)

    def _adopt_(self, fit: KNNFit) -> None:
        best = fit.get("best_params")
        picked = copy.deepcopy(best) | {"min_k": 1, "best_params_": best}
        self.__dict__.update(picked, _fitted_=fit.without("best_params"))  # in one step

    def _update_(self, ratings: Ratings, features: Any) -> None:
        if features is not None:
            raise ValueError(NO_FEATURES)
        fit = super()._new_fit_(ArrayTrainset(ratings), ratings)
        self._fitted_ = replace(fit, trials=self._fit_.trials)

    @property
    def trials_(self) -> pd.DataFrame:
        """The settings tried and their validation RMSE, best first.

        It is empty where defaults were used: with under 200 ratings, or one rating value.

        >>> list(KNNAuto().fit(ratings).trials_.columns)
        ['measure', 'user_based', 'shrinkage', 'reg_u', 'reg_i', 'k', 'damping', 'rmse']
        """
        return pd.DataFrame(dict(self._fit_.trials))

    def _side_(self, fit: KNNFit, user_based: bool | None) -> Neighbors:
        """The caller has not chosen the side, so `similar` is of items unless users are named."""
        return super()._side_(fit, False if user_based is None else user_based)

    def _summed_(self, fit: KNNFit) -> tuple[Neighbors, int]:
        return fit.jaccard(fit.user_based), JACCARD_K
