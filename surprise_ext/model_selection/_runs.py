"""An algorithm fitted to a fold: its estimates and its lists, under one or several settings."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from surprise.prediction_algorithms.knns import SymmetricAlgo

from .._core.parallel import Workers, steps
from .._core.rows import Rows, grouped
from .._core.tuples import encode
from .._model.base import Model, overrides
from .._model.knn import shares_fits
from .._model.lists import Recommender
from .._model.overridden import scorer_by_predict
from .._scoring.filling import best_in_order, by_popularity
from .._scoring.predictor import Setting
from .._scoring.scorers import Request
from ._fold import Fold

Score = TypeVar("Score")
Variant = Mapping[str, Any]  # attributes that are set after the fit

ESTIMATES_AT_ONCE = 2**23


class MostPopular:
    """The list to beat: the most rated items."""

    def fit(self, trainset: Any) -> None:
        pass


class Estimated(NamedTuple):
    est: np.ndarray  # clipped
    actual_k: np.ndarray | None  # None for an algorithm without neighbours
    seconds: float


@dataclass(eq=False)
class Run:
    algo: Any
    fold: Fold
    fit_seconds: float = 0
    shared: Callable[[], Estimated] | None = None  # its part of a batch of settings
    lists_by_k: dict[Any, Rows] = field(default_factory=dict)
    test_seconds: float = 0

    @cached_property
    def predictions(self) -> list[Any]:
        return self.algo.test(self.fold.testset)

    @cached_property
    def estimated(self) -> Estimated:
        if not len(self.fold.held):
            raise ValueError("The testset is empty. Hold out at least one rating.")
        found = self.shared() if self.shared else self._estimated_alone()
        self.test_seconds += found.seconds
        return found

    def _estimated_alone(self) -> Estimated:
        algo, start = self.algo, time.perf_counter()
        if isinstance(algo, Model) and algo._is_plain() and not overrides(algo, "test"):
            est, actual_k = algo._estimates(*_queries(algo, self.fold))
            est, has_neighbors = np.clip(est, *algo._clipping_scale()), algo._counts_neighbors
        else:
            est = np.array([prediction[3] for prediction in self.predictions], np.float64)
            counts = [prediction[4].get("actual_k") for prediction in self.predictions]
            has_neighbors = isinstance(algo, SymmetricAlgo) or counts.count(None) < len(counts)
            actual_k = np.array([count or 0 for count in counts])
        return Estimated(est, actual_k if has_neighbors else None, time.perf_counter() - start)

    @property
    def tested(self) -> Fold:
        """The fold as `estimated` saw it. An algorithm's own `test` may drop or change queries."""
        self.estimated  # noqa: B018
        return self._as_predicted if "predictions" in vars(self) else self.fold

    @cached_property
    def _as_predicted(self) -> Fold:
        queries = [prediction[:3] for prediction in self.predictions]
        return self.fold if queries == self.fold.testset else Fold(self.fold.train, queries)

    def lists(self, n: int, threshold: float | None) -> Rows:
        """The top n of each user in `fold.relevant(threshold)`."""
        key, start = (getattr(self.algo, "k", None), n, threshold), time.perf_counter()
        if key not in self.lists_by_k:
            if self.shared:  # a smaller k then takes a part of this graph
                self.algo._neighbors(self.algo._fit).graph(
                    self.algo._setting().k, self.algo._workers()
                )
            self.lists_by_k[key] = _lists(self.algo, self.fold, self.fold.relevant(threshold).us, n)
        self.test_seconds += time.perf_counter() - start
        return self.lists_by_k[key]


def _queries(model: Model, fold: Fold) -> tuple[np.ndarray, np.ndarray]:
    us, its = fold.queries
    for at in {us.argmin(), its.argmin()}:
        held = fold.held
        model._fit.warn_of_id_types(held.users.raw[held.us[at]], held.items.raw[held.its[at]])
    return us, its


def _lists(algo: Any, fold: Fold, us: np.ndarray, n: int) -> Rows:
    train = fold.train
    request = Request(us, train.ur, np.ones(len(train.items), bool), min(n, len(train.items)))
    if isinstance(algo, MostPopular):
        return best_in_order(by_popularity(train), request)
    if not hasattr(algo, "recommend_all"):
        return scorer_by_predict(algo, train, skip_impossible=False).best(request, Workers())
    if isinstance(algo, Recommender) and not overrides(algo, "recommend_all", "fit"):
        return algo._best(algo._fit, request, "sum")
    users = train.users.raw[us].tolist()
    frame, code_of = algo.recommend_all(n, users), dict(fold.item_codes)
    rows = encode(frame["user"].tolist(), {user: row for row, user in enumerate(users)})
    its = encode(frame["item"].tolist(), code_of)
    return grouped(rows, its, np.zeros(len(its)), len(users), len(code_of))


def fit_and_run(
    algo: Any, fold: Fold, variants: Sequence[Variant], score: Callable[[Run], Score]
) -> list[Score]:
    """Fit once, and score each variant."""
    start = time.perf_counter()
    algo.fit(fold.trainset_for(algo))
    seconds = time.perf_counter() - start
    scores = {at: score(run) for at, run in _runs(algo, fold, variants, seconds)}
    return [scores[at] for at in range(len(variants))]


def _runs(
    algo: Any, fold: Fold, variants: Sequence[Variant], seconds: float
) -> Iterator[tuple[int, Run]]:
    is_shared = len(variants) > 1 and shares_fits(type(algo))
    if not (is_shared and algo._is_plain() and not overrides(algo, "test")):
        for at, variant in enumerate(variants):
            for name, value in variant.items():
                setattr(algo, name, value)
            yield at, Run(algo, fold, seconds)
        return

    models, lists = [copy.copy(algo) for _ in variants], {}  # type: ignore[var-annotated]
    for model, variant in zip(models, variants, strict=True):
        vars(model).update(variant)
    order = sorted(range(len(models)), key=lambda at: models[at]._setting(), reverse=True)
    for first, stop in steps(len(order), max(1, ESTIMATES_AT_ONCE // max(1, len(fold.held)))):
        batch = _Batch(algo, fold, [models[at]._setting() for at in order[first:stop]][::-1])
        for place, at in enumerate(order[first:stop]):
            yield at, Run(models[at], fold, seconds, batch.part(-1 - place), lists)


@dataclass(eq=False)
class _Batch:
    """The estimates under several settings, from one selection of neighbours."""

    algo: Any
    fold: Fold
    settings: list[Setting]

    @cached_property
    def _all(self) -> tuple[np.ndarray, np.ndarray, float]:
        algo, start = self.algo, time.perf_counter()
        found = algo._estimates_for(*_queries(algo, self.fold), self.settings, algo._workers())
        est = np.clip(found.est, *algo._clipping_scale(), out=found.est)
        return est, found.actual_k, (time.perf_counter() - start) / len(self.settings)

    def part(self, at: int) -> Callable[[], Estimated]:
        return lambda: Estimated(self._all[0][:, at], self._all[1][:, at], self._all[2])
