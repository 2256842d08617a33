"""Surprise's AlgoBase over one Fitted value: predictions, and saving."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from surprise import AlgoBase, Prediction, Trainset

from .._core import checks
from .._core.parallel import Workers, thread_count
from .._core.switches import collector_paused
from .._core.tuples import build_predictions, read_queries
from .._data.ratings import Ratings
from .._data.trainset import read_trainset
from ..datasets._ratings import as_dataset
from . import saving
from .fitted import Fitted

Fit = TypeVar("Fit", bound=Fitted)

# In place of a query's actual_k, where `predict` would call it impossible.
UNKNOWN, TOO_FEW = -1, -2
UNKNOWN_REASON, TOO_FEW_REASON = "User and/or item is unknown.", "Not enough neighbors."


def read_training_data(data: Any) -> tuple[Trainset, Ratings]:
    """Whatever `fit` takes, as a Trainset and a checked snapshot of it."""
    # The class comes first, since asking a Trainset of ours for `ur` would build it.
    if not (isinstance(data, Trainset) or {"ur", "ir"} <= set(getattr(data, "__dict__", ()))):
        dataset = as_dataset(data, "a Trainset, ")
        if not hasattr(dataset, "build_full_trainset"):
            raise TypeError(
                "This Dataset comes in folds. Fit a trainset of PredefinedKFold().split(data)."
            )
        data = dataset.build_full_trainset()
    return read_trainset(data)


def overrides(model: object, *methods: str) -> bool:
    """Whether a user's subclass, or the instance, has replaced one of these methods."""
    for method in methods:
        owner = next(cls for cls in type(model).__mro__ if method in vars(cls))
        if method in vars(model) or not owner.__module__.startswith("surprise_ext."):
            return True
    return False


class Model(AlgoBase, Generic[Fit]):
    """`fit` builds a Fitted and assigns it last, so a fit that fails changes nothing."""

    _fit_class: ClassVar[type[Fitted]]
    _fitted: Fit | None = None
    _estimates_ratings = True  # and not scores of another kind, which are never clipped
    _counts_neighbors = False  # in each prediction's details

    # For a subclass whose __init__ goes straight to one of Surprise's.
    n_threads: int | None = None
    verbose = False

    @property
    def _fit(self) -> Fit:
        if self._fitted is None:
            raise checks.not_fitted(self)
        return self._fitted

    @property
    def trainset(self) -> Trainset:
        """The Trainset that was fitted."""
        if self._fitted is not None:
            return self._fitted.trainset
        if "trainset" not in vars(self):
            raise checks.not_fitted(self)
        return vars(self)["trainset"]

    @trainset.setter
    def trainset(self, trainset: Trainset) -> None:
        self._take_trainset(trainset)

    def _take_trainset(self, trainset: Trainset) -> None:
        if self._fitted is None:
            self.__dict__["trainset"] = trainset
        else:
            self._fitted = replace(self._fitted, trainset=trainset)

    def _workers(self) -> Workers:
        return Workers(thread_count(self.n_threads), bool(self.verbose))

    def _estimates(self, us: np.ndarray, its: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The unclipped est and the actual_k of each query. An inner id of -1 is unknown."""
        raise NotImplementedError

    def _is_plain(self) -> bool:
        """Whether `_estimates` gives what `predict` would."""
        return not overrides(self, "estimate", "predict")

    def default_prediction(self) -> float:
        """The estimate where there is no other: the mean of all ratings."""
        return self._fit.ratings.mean

    def predict(
        self,
        uid: Any,
        iid: Any,
        r_ui: float | None = None,
        clip: bool = True,
        verbose: bool = False,
    ) -> Prediction:
        """The Prediction for a raw user id and a raw item id, as in Surprise.

        >>> round(model.predict("ann", "Jaws").est, 2)
        4.43
        """
        self._fit.warn_of_id_types(uid, iid)
        return super().predict(uid, iid, r_ui, clip and self._estimates_ratings, verbose)

    def test(self, testset: Iterable[Any], verbose: bool = False) -> list[Prediction]:
        """`predict` for each (user, item, true rating), as one batch on several threads.

        >>> [round(prediction.est, 2) for prediction in model.test([("ann", "Jaws", 4)])]
        [4.43]
        """
        if not self._is_plain():
            return AlgoBase.test(self, testset, verbose)
        fit = self._fit
        users, items = fit.ratings.users, fit.ratings.items
        queries, us, its = read_queries(testset, users.inner_of, items.inner_of)
        est, actual_k = self._estimates(us, its)
        for place in np.flatnonzero(((us < 0) | (its < 0)) & (actual_k != UNKNOWN)):
            fit.warn_of_id_types(*queries[place][:2])

        scale = self._clipping_scale()

        def impossible(uid: Any, iid: Any, r_ui: Any, cause: int) -> Prediction:
            if cause == UNKNOWN:
                return self.predict(uid, iid, r_ui)
            default = max(scale[0], min(scale[1], self.default_prediction()))
            details = {"was_impossible": True, "reason": TOO_FEW_REASON}
            return Prediction(uid, iid, r_ui, default, details)

        with collector_paused:
            predictions = build_predictions(
                queries, est, actual_k, scale, self._counts_neighbors, impossible
            )
        if verbose:
            for prediction in predictions:
                print(prediction)
        return predictions

    def _clipping_scale(self) -> tuple[float, float]:
        return self.trainset.rating_scale if self._estimates_ratings else (-np.inf, np.inf)

    def __copy__(self) -> Any:
        """It shares the fit."""
        copy = object.__new__(type(self))
        copy.__dict__.update(vars(self))
        return copy

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        fitted = state.pop("_fitted", None)
        return saving.stamped({**state, "_fit": fitted and fitted.to_plain()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = saving.upgraded(state, type(self))
        if (plain := state.pop("_fit")) is not None:
            state["_fitted"] = self._fit_class.from_plain(plain)
        self.__dict__.update(state)
