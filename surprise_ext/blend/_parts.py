"""The algorithms inside a KNNBlend. Those that can share a fit are one Part."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from surprise import AlgoBase

from .._core import checks
from .._core.parallel import Workers
from .._data.ratings import Ratings
from .._data.trainset import ArrayTrainset
from .._judging.runs import give_seed
from .._model.adapter import Model
from .._model.knn import KNN, fit_key, shares_fits
from .._model.subclasses import overrides
from .._neighbors.estimates import Voting
from .._neighbors.scorers import Histories
from ..auto import usable_name
from ..classic._base import Classic
from ..knns import KNNBaseline

# The default parts, on each side: measure, shrinkage, k and damping.
NEIGHBORHOODS = [
    ("pearson_baseline", 100, 40, 0.25),
    ("pearson_baseline", 100, 300, 2),
    ("adjusted_cosine", 100, 40, 0.25),
    ("jmsd", 0, 15, 0.3),
    ("jmsd", 0, 15, 3),
    ("jmsd", 0, 100, 0.3),
    ("rp3beta", 0, 15, 0.05),
    ("rp3beta", 0, 100, 0.5),
]
LARGEST_DENSE = 2500  # xs; there are four matrices on each side
UNKNOWN_ID: Any = object()


# A part's label and estimates and, for a neighbourhood, the sums of its similarities.
PartEstimates = tuple[Any, np.ndarray, np.ndarray | None]


def unfitted(algo: Any) -> Any:
    """Return a shallow copy that holds no ratings, of one of our algorithms or of Surprise's."""
    algo = copy.copy(algo)
    for name in ("_fitted_", "trainset", "xr", "yr"):
        vars(algo).pop(name, None)
    return algo


class Part(NamedTuple):
    """One algorithm of a blend, and the settings at which its one fit is asked."""

    algo: Any
    settings: dict[Any, Any]  # by label: a k-NN's (k, min_k, damping), or None

    def fitted(self, ratings: Ratings, n_threads: int) -> Part:
        """Return the part with a quiet copy of its algorithm, fitted to these ratings."""
        algo = copy.deepcopy(unfitted(self.algo))
        algo.verbose = False
        give_seed(algo, 0)
        if isinstance(algo, Model):
            algo.n_threads = algo.n_threads or n_threads
        algo.fit(ArrayTrainset(ratings))
        if isinstance(algo, Model):
            algo.n_threads = self.algo.n_threads
        return Part(algo, self.settings)

    def forgetting(self, gone: dict[str, list[Any]]) -> Part:
        """Return the part with settings that name none of these users and items."""
        if not isinstance(self.algo, Model):
            return self
        (algo := self.algo._twin_())._forget_(gone)
        return Part(algo, self.settings)

    def at(self, label: Any) -> Any:
        """Return a copy of the algorithm with the settings of one label."""
        algo = copy.copy(self.algo)
        if self.settings[label]:
            algo.set_params(**Voting(*self.settings[label])._asdict())
        return algo

    def estimates(
        self, histories: Histories, items: np.ndarray, workers: Workers
    ) -> Iterator[PartEstimates]:
        """Yield the unclipped estimates under each label. An inner id of -1 is unknown."""
        ratings = histories.ratings
        algo, label = self.algo, next(iter(self.settings))
        is_plain = isinstance(algo, Model) and algo._is_plain_() and not overrides(algo, "fit")
        if is_plain and isinstance(algo, KNN):
            settings = [
                Voting(*voting) if voting else algo._voting_() for voting in self.settings.values()
            ]
            found = algo._estimates_for_(histories, items, settings, workers)
            yield from zip(self.settings, found.est.T, found.sum_sim.T, strict=True)
            return
        if histories.are_new and not (is_plain and isinstance(algo, Classic)):
            raise ValueError(
                f"The part {checks.shown(label)} cannot estimate ratings for a user who is not in "
                "its trainset. Use score='sum', or refit with the new user."
            )
        if histories.are_new:
            est = algo._scorer_(algo._fit_, "rating").estimates(histories, items, workers)
        elif is_plain:
            est = algo._estimates_(histories.users, items)[0]
        else:
            raw_users, raw_items = (
                np.append(ids.raw, UNKNOWN_ID) for ids in (ratings.users, ratings.items)
            )
            pairs = zip(raw_users[histories.users], raw_items[items], strict=True)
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
    """Return the algorithms as parts. Those that can share a fit become one."""
    parts: dict[Any, Part] = {}
    for place, (label, algo) in enumerate(algos.items()):
        key, setting = place, None
        if shares_fits(type(algo)) and algo._is_plain_():
            key, setting = (
                fit_key({**algo.get_params(), "type": type(algo)}),
                tuple(algo._voting_()),
            )
        parts.setdefault(key, Part(algo, {})).settings[label] = setting
    return list(parts.values())


def default_parts(
    ratings: Ratings, sides: list[bool], bsl_options: dict[str, Any]
) -> dict[Hashable, AlgoBase]:
    """Return the usual neighbourhoods on these sides, by label."""
    parts: dict[Hashable, AlgoBase] = {}
    for user_based in sides:
        ids = ratings.ids(user_based)
        options = {
            "user_based": user_based,
            "storage": "dense" if len(ids) <= LARGEST_DENSE else "on_demand",
        }
        for name, shrinkage, k, damping in NEIGHBORHOODS:
            name = usable_name(name, ratings)
            sim_options = {"name": name, "shrinkage": shrinkage, **options}
            label = f"{ids.kind}-based {name} (k={k}, damping={damping})"
            parts[label] = KNNBaseline(k, 1, sim_options, bsl_options, damping=damping)
    return parts
