"""A k-NN that picks its own settings."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import pandas as pd
from surprise import AlgoBase, Prediction, Trainset
from surprise.utils import get_rng

from ._core import checks
from ._core.parallel import Workers, thread_count
from ._core.ratings import read_trainset
from ._model.fitting import inherits
from ._model.saving import stamped, unstamped
from ._model.tuning import search
from .knns import KNNBaseline, KNNBasic

__all__ = ["KNNAuto"]


class KNNAuto(AlgoBase):
    """A damped `KNNBaseline` whose side, measure, k, damping and baseline regularisation are
    picked on held-out parts of its own trainset. It is then fitted to the whole trainset.

    A measure picked for RMSE can rank badly, so lists with `score="sum"` come from a second
    model: `jaccard` with k=40, on the same side.

    Args:
        random_state: Decides which ratings are held out.
        verbose: Show progress bars on a terminal.
        n_threads: By default OMP_NUM_THREADS, or else every core.

    Attributes:
        best_params_: `KNNBaseline(**best_params_)` gives the same estimates.
        trials_: A DataFrame of the settings tried and their validation RMSE, best first. It is
            empty where defaults were used: with under 200 ratings, or one rating value.
    """

    def __init__(
        self, random_state: Any = None, *, verbose: bool = True, n_threads: int | None = None
    ) -> None:
        super().__init__()
        self.random_state, self.verbose, self.n_threads = random_state, verbose, n_threads
        self._rater: KNNBaseline | None = None
        self._ranker: KNNBasic | None = None

    def fit(self, trainset: Trainset) -> KNNAuto:
        rng = get_rng(self.random_state)
        workers = Workers(thread_count(self.n_threads), bool(self.verbose))
        trainset, ratings = read_trainset(trainset, user_based=True)

        self._rater = self._ranker = None
        self.best_params_, trials = search(ratings, rng, workers)
        self._trials = {name: column.to_numpy() for name, column in trials.items()}
        rater = KNNBaseline(**self.best_params_, verbose=False, n_threads=self.n_threads)
        self._rater = rater._fit_checked(trainset, ratings)
        rater.verbose = self.verbose
        super().fit(trainset)
        self.sim_options, self.bsl_options = dict(rater.sim_options), dict(rater.bsl_options)
        self.bu, self.bi = rater.bu, rater.bi
        return self

    @property
    def trials_(self) -> pd.DataFrame:
        self._model()
        return pd.DataFrame(self._trials)  # kept as arrays, which any pandas version can load

    @property
    def sim(self) -> Any:
        return self._model().sim

    def _model(self, score: str = "rating") -> KNNBaseline | KNNBasic:
        if self._rater is None:
            raise checks.not_fitted(self)
        if score != "sum":
            return self._rater
        if self._ranker is None:
            self._ranker = self._jaccard(self._rater._user_based)
        return self._ranker

    def _jaccard(self, user_based: bool) -> KNNBasic:
        # On demand, as only its neighbour graph is ever needed.
        options = {"name": "jaccard", "user_based": user_based, "storage": "on_demand"}
        model = KNNBasic(sim_options=options, verbose=False, n_threads=self.n_threads)
        view = self._model()._view
        model._fit_checked(view.trainset, view.ratings).verbose = self.verbose
        return model

    def estimate(self, u: Any, i: Any) -> Any:
        return self._model().estimate(u, i)

    def predict(
        self,
        uid: Any,
        iid: Any,
        r_ui: float | None = None,
        clip: bool = True,
        verbose: bool = False,
    ) -> Prediction:
        self._model()._warn_of_id_types(uid, iid)
        return super().predict(uid, iid, r_ui, clip, verbose)

    def test(self, testset: Iterable[Any], verbose: bool = False) -> list[Prediction]:
        if inherits(self, "estimate", KNNAuto) and inherits(self, "predict", KNNAuto):
            return self._model().test(testset, verbose)
        return super().test(testset, verbose)

    def get_neighbors(self, iid: int, k: int) -> list[int]:
        return self._model().get_neighbors(iid, k)

    def recommend(
        self,
        user: Hashable,
        n: int = 10,
        score: str = "sum",
        candidates: Iterable[Hashable] | None = None,
        exclude: Iterable[Hashable] | None = None,
    ) -> pd.DataFrame:
        """As `KNNBaseline.recommend`."""
        return self._model(score).recommend(user, n, score, candidates, exclude)

    def recommend_all(
        self, n: int = 10, users: Iterable[Hashable] | None = None, score: str = "sum"
    ) -> pd.DataFrame:
        """As `KNNBaseline.recommend_all`."""
        return self._model(score).recommend_all(n, users, score)

    def recommend_for(
        self, ratings: Mapping[Hashable, float], n: int = 10, score: str = "sum"
    ) -> pd.DataFrame:
        """As `KNNBaseline.recommend_for`."""
        return self._model(score).recommend_for(ratings, n, score)

    def explain(self, user: Hashable, item: Hashable, score: str = "rating") -> pd.DataFrame:
        """As `KNNBaseline.explain`."""
        return self._model(score).explain(user, item, score)

    def similar(
        self, raw_id: Hashable, n: int = 10, *, user_based: bool | None = None
    ) -> pd.DataFrame:
        """As `KNNBaseline.similar`, for the side that the search picked.

        Give `user_based` to say whether the id is a user's or an item's. On the side that was
        not picked, the measure is `jaccard`.
        """
        model = self._model()
        if user_based is not None and checks.flag("user_based", user_based) != model._user_based:
            model = self._jaccard(user_based)
        return model.similar(raw_id, n)

    def __getstate__(self) -> dict[str, Any]:
        return stamped(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(unstamped(state))
