"""The base classes for a user's own algorithm, as Surprise's guide has them."""

from __future__ import annotations

from abc import ABCMeta
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import surprise
from surprise.prediction_algorithms import knns

from .._core.parallel import Workers, thread_count
from .._core.statistics import parse_bsl_options
from .._data.trainset import read_trainset, snapshot
from .._measures.options import parse_sim_options
from .._neighbors.graph import Neighbors


class AlgoBase(surprise.AlgoBase, metaclass=ABCMeta):
    """Surprise's base class for an algorithm of your own, with our measures and our speed.

    It takes Surprise's arguments, `sim_options` and `bsl_options`. Every algorithm of Surprise's
    counts as an instance of it.

    >>> from surprise_ext import AlgoBase
    >>> class NearestItem(AlgoBase):
    ...     def fit(self, trainset):
    ...         self.sim = super().fit(trainset).compute_similarities()
    ...         return self
    ...
    ...     def estimate(self, u, i):
    ...         return max(self.trainset.ur[u], key=lambda rated: self.sim[i, rated[0]])[1]
    >>> algo = NearestItem(sim_options={"name": "jaccard", "user_based": False})
    >>> algo.fit(model.trainset).predict("ann", "Jaws").est
    5.0
    """

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        theirs = {AlgoBase: surprise.AlgoBase, SymmetricAlgo: knns.SymmetricAlgo}.get(cls)
        return theirs in getattr(other, "__mro__", ()) or NotImplemented

    def compute_baselines(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the users' and the items' biases with Surprise's bits, and keep them as bu and bi.

        Raises:
            ValueError: For bad `bsl_options`.
        """
        if self.bu is None:  # type: ignore[has-type]
            _say(
                self, f"Estimating biases using {parse_bsl_options(self.bsl_options)['method']}..."
            )
            self.bu, self.bi = snapshot(self.trainset).biases(self.bsl_options)
        return self.bu, self.bi

    def compute_similarities(self) -> Any:
        """Return the similarities of `sim_options` by inner id: any measure, or a `@formula`.

        They are an n x n array unless `storage` is "on_demand".

        Raises:
            NameError: For an unknown measure, as in Surprise.
            ValueError: For a bad option.
        """
        options = parse_sim_options(self.sim_options)
        options = replace(options, storage="dense") if options.storage == "auto" else options
        biases = self.compute_baselines() if options.needs_baselines else (None, None)
        workers, ratings = Workers(thread_count(None)), read_trainset(self.trainset)[1]
        return Neighbors.measured(ratings, options, biases, workers, partial(_say, self)).hand_out(
            workers
        )


class SymmetricAlgo(AlgoBase, knns.SymmetricAlgo):
    """Surprise's base class for an algorithm that compares users or items, with our `AlgoBase`."""


def _say(algo: Any, line: str) -> None:
    if getattr(algo, "verbose", False):
        print(line)
