"""A k-NN that picks its own settings."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any

import pandas as pd
from surprise.utils import get_rng

from ._model.base import read_training_data
from ._model.knn_fit import KNNFit
from ._model.lists import JACCARD_K
from ._tuning.estimates import search
from ._weights.neighbors import Neighbors
from .knns import KNNBaseline

__all__ = ["KNNAuto"]


class KNNAuto(KNNBaseline):
    """A damped `KNNBaseline` that picks its side, measure, k, damping and baseline regularisation.

    It tries them on held-out parts of its own trainset, and is then fitted to all of it. A side
    with far more co-ratings than the other is not tried, with a warning. A measure picked for RMSE
    can rank badly, so lists with `score="sum"` use `jaccard` with k=40, on the same side.

    Args:
        random_state: Decides which ratings are held out.
        verbose: Show progress bars on a terminal.
        n_threads: By default OMP_NUM_THREADS, or else every core.

    Attributes:
        best_params_: `KNNBaseline(**best_params_)` gives the same estimates.

    >>> from surprise_ext import KNNAuto
    >>> KNNAuto(random_state=0).fit(ratings).best_params_["sim_options"]
    {'name': 'pearson_baseline', 'user_based': False, 'shrinkage': 100}
    """

    _prints = False
    best_params_: dict[str, Any]

    def __init__(
        self, random_state: Any = None, *, verbose: bool = True, n_threads: int | None = None
    ) -> None:
        super().__init__(verbose=verbose, n_threads=n_threads)
        self.random_state = random_state

    def fit(self, trainset: Any) -> KNNAuto:
        """Search, then fit with the best settings. It takes what `KNNBasic.fit` takes.

        >>> KNNAuto().fit(ratings).k
        40
        """
        rng, workers = get_rng(self.random_state), self._workers()
        trainset, ratings = read_training_data(trainset)
        best, trials = search(ratings, rng, workers)
        draft = copy.copy(self)
        draft.__dict__.update(copy.deepcopy(best), min_k=1, best_params_=best)
        draft._fitted = replace(draft._new_fit(trainset, ratings), trials=trials)
        self.__dict__.update(vars(draft))
        return self

    @property
    def trials_(self) -> pd.DataFrame:
        """The settings tried and their validation RMSE, best first.

        It is empty where defaults were used: with under 200 ratings, or one rating value.

        >>> list(KNNAuto().fit(ratings).trials_.columns)
        ['measure', 'user_based', 'shrinkage', 'reg_u', 'reg_i', 'k', 'damping', 'rmse']
        """
        return pd.DataFrame(dict(self._fit.trials))

    def _summed(self, fit: KNNFit) -> tuple[Neighbors, int]:
        return fit.jaccard(fit.user_based), JACCARD_K
