"""`estimate`, `predict` and the batch `test`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from surprise import AlgoBase, Prediction, PredictionImpossible

from .._core.memory import collector_paused
from .._core.predictions import build_predictions, read_queries
from .batch import estimate_all
from .fitting import Fitting, inherits

# In place of a query's actual_k, where it has no estimate from neighbours.
UNKNOWN, TOO_FEW = -1, -2
TOO_FEW_REASON = "Not enough neighbors."


class Predicting(Fitting):
    """Rating estimates, the same one at a time and in a batch."""

    _has_fallback = True  # with too few neighbours, the estimate is its offset

    def estimate(self, u: Any, i: Any) -> Any:
        storage, trainset = self._storage, self.trainset
        if not (trainset.knows_user(u) and trainset.knows_item(i)):
            return self._estimate_unknown(u, i)
        k, min_k, damping = self._settings()
        estimator = self._estimator(self._view.ratings.yr(self._user_based), damping)
        x, y = self.switch(u, i)
        est, actual_k = storage._read(estimator.one, x, y, k, min_k, damping)
        if not self._has_fallback and actual_k < max(1, min_k):
            raise PredictionImpossible(TOO_FEW_REASON)
        return est, {"actual_k": actual_k}

    def _estimate_unknown(self, u: Any, i: Any) -> float:
        raise PredictionImpossible("User and/or item is unknown.")

    def default_prediction(self) -> float:
        return self._view.ratings.mean

    def predict(
        self,
        uid: Any,
        iid: Any,
        r_ui: float | None = None,
        clip: bool = True,
        verbose: bool = False,
    ) -> Prediction:
        self._warn_of_id_types(uid, iid)
        return super().predict(uid, iid, r_ui, clip, verbose)

    def _warn_of_id_types(self, uid: Any, iid: Any) -> None:
        view = self._view
        for ids, raw_id in ((view.users, uid), (view.items, iid)):
            if raw_id not in ids.inner_of and (hint := ids.type_hint(raw_id)):
                view.warn_once("id type", f"The {ids.kind} {raw_id!r} is unknown. {hint}")

    def test(self, testset: Iterable[Any], verbose: bool = False) -> list[Prediction]:
        if not (
            inherits(self, "estimate", Predicting)
            and inherits(self, "predict", Predicting)
            and inherits(self, "switch", Fitting)
        ):
            return AlgoBase.test(self, testset, verbose)

        view, storage = self._view, self._storage
        k, min_k, damping = self._settings()
        queries, us, its = read_queries(testset, view.users.inner_of, view.items.inner_of)
        # A hand-built trainset may have ids without ratings. Those go the way of unknown ids.
        rated_u, rated_i = (
            np.append(rows.counts > 0, False) for rows in (view.ratings.ur, view.ratings.ir)
        )
        known = rated_u[us] & rated_i[its]

        estimator = self._estimator(view.ratings.yr(self._user_based), damping)
        xs, ys = self.switch(us[known], its[known])
        found = estimate_all(storage, estimator, xs, ys, self._workers(), [k], min_k, [damping])
        est, actual_k = np.zeros(len(queries)), np.full(len(queries), UNKNOWN, np.intc)
        est[known], actual_k[known] = found[0][:, 0, 0], found[1][:, 0]
        if not self._has_fallback:
            actual_k[known & (actual_k < max(1, min_k))] = TOO_FEW

        with collector_paused():
            predictions = build_predictions(
                queries, est, actual_k, self.trainset.rating_scale, self._predict_otherwise
            )
            del queries
        if verbose:
            for prediction in predictions:
                print(prediction)
        return predictions

    def _predict_otherwise(self, uid: Any, iid: Any, r_ui: Any, cause: int) -> Prediction:
        if cause == UNKNOWN:
            return self.predict(uid, iid, r_ui)
        lower, upper = self.trainset.rating_scale
        est = max(lower, min(upper, self.default_prediction()))
        return Prediction(uid, iid, r_ui, est, {"was_impossible": True, "reason": TOO_FEW_REASON})
