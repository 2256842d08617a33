"""The algorithms inside a KNNBlend. Those that can share a fit are one Part."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._core import checks
from .._core.parallel import Workers
from .._core.rows import Rows
from .._data.ratings import Ratings
from .._data.trainset import ArrayTrainset
from .._scoring.features import PartEstimates
from .._scoring.predictor import Setting
from .base import Model, overrides
from .knn import KNN, fit_key, shares_fits

UNKNOWN_ID: Any = object()


class Part(NamedTuple):
    algo: Any
    settings: dict[Any, Any]  # by label: a k-NN's (k, min_k, damping), or None

    def fitted(self, ratings: Ratings, n_threads: int) -> Part:
        algo = copy.deepcopy(self.algo)
        algo.verbose = False
        if isinstance(algo, Model):
            algo.n_threads = algo.n_threads or n_threads
        algo.fit(ArrayTrainset(ratings))
        if isinstance(algo, Model):
            algo.n_threads = self.algo.n_threads
        return Part(algo, self.settings)

    def estimates(
        self,
        ratings: Ratings,
        us: np.ndarray,
        its: np.ndarray,
        workers: Workers,
        newcomer: Rows | None,
    ) -> Iterator[PartEstimates]:
        """Unclipped, by the inner ids of the ratings that it was fitted to; -1 is unknown."""
        algo, label = self.algo, next(iter(self.settings))
        is_plain = isinstance(algo, Model) and algo._is_plain() and not overrides(algo, "fit")
        if is_plain and isinstance(algo, KNN):
            settings = [Setting(*one) if one else algo._setting() for one in self.settings.values()]
            found = algo._estimates_for(us, its, settings, workers, newcomer)
            yield from zip(self.settings, found.est.T, found.sum_sim.T, strict=True)
            return
        if newcomer:
            raise ValueError(
                f"The part {checks.shown(label)} cannot estimate ratings for a user who is not in "
                "its trainset. Use score='sum', or refit with the new user."
            )
        if is_plain:
            est = algo._estimates(us, its)[0]
        else:
            users, items = (
                np.append(ids.raw, UNKNOWN_ID) for ids in (ratings.users, ratings.items)
            )
            pairs = zip(users[us], items[its], strict=True)
            est = np.array(
                [algo.predict(user, item, clip=False).est for user, item in pairs], float
            )
        if not np.isfinite(est).all():
            raise ValueError(
                f"The part {checks.shown(label)} gave the estimate {est[~np.isfinite(est)][0]}. "
                "Correct its settings, or leave it out."
            )
        yield label, est, None


def grouped_parts(algos: Mapping[Any, Any]) -> list[Part]:
    parts: dict[Any, Part] = {}
    for at, (label, algo) in enumerate(algos.items()):
        key, setting = at, None
        if shares_fits(type(algo)) and algo._is_plain():
            key, setting = fit_key({**vars(algo), "type": type(algo)}), tuple(algo._setting())
        parts.setdefault(key, Part(algo, {})).settings[label] = setting
    return list(parts.values())
