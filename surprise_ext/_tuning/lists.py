"""The search behind KNNRidge: the settings with the best held-out NDCG."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from .._core.parallel import Workers
from .._core.progress import progress_bar
from .._core.rows import Rows
from .._data.ratings import Ratings
from .._scoring.linear import LinearScorer, RidgeSettings
from .._scoring.metrics import Relevant
from .._scoring.scorers import Request
from .._weights.factors import singular_vectors
from .._weights.learned import Gram
from .holdout import descend

CUTOFF = 20  # of the NDCG
MOST_USERS = 10_000  # of one fold; a sample of them tells settings apart as well as all

OF_TIME = {"half_life": (1, 3, 10, 30, 100, math.inf), "trend": (0, 0.25, 0.5, 0.75, 1, 1.5)}
OF_REGRESSION = {
    "activity": (0, 0.25, 0.5, 0.75, 1),
    "reg_scale": (0, 0.125, 0.25, 0.5, 1, 2, 4, 8, 16),
    "reg": (1, 3, 8, 20, 50, 125, 300, 750, 2000, 5000),
}
POPULARITY = {"popularity": (-0.7, -0.5, -0.4, -0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7)}
RANKS = (4, 8, 16, 32, 64, 128, 256, 448, 896)
BROADS = (0.03, 0.06, 0.125, 0.25, 0.5, 1, 2)
FIRST_BROAD = 0.25

Solve = Callable[[Gram, RidgeSettings], Rows]


class Trial:
    """One fold. It keeps each step's latest results, since a walk changes one setting at a time."""

    def __init__(
        self, rest: Ratings, relevant: Relevant, least: float, k: int | None, seed: int
    ) -> None:
        self.rest, self.liked, self.k, self.seed = rest, rest.at_least(least), k, seed
        self.relevant = relevant.sample(MOST_USERS, np.random.RandomState(seed))
        self._gram: Gram | None = None
        self._solved: dict[tuple[float, ...], Rows] = {}
        self._vectors: np.ndarray | None = None

    def _weights(self, settings: RidgeSettings, solve: Solve) -> Rows:
        key = settings.activity, settings.reg, settings.reg_scale
        if key not in self._solved:
            if self._gram is None or self._gram.activity != settings.activity:
                self._gram = Gram(self.liked.by_item, settings.activity, self.k)
            kept = list(self._solved.items())[-1 if self.k else len(self._solved) :]
            self._solved = dict(kept) | {key: solve(self._gram, settings).transpose()}
        return self._solved[key]

    def ndcgs(
        self, settings: RidgeSettings, rank: int, solve: Solve, workers: Workers
    ) -> np.ndarray:
        """For each user. Vectors are computed once, at `rank`; a smaller rank takes a part."""
        n_items = len(self.rest.items)
        if self._vectors is None and settings.rank and settings.broad:
            self._vectors = singular_vectors(self.liked.by_item, rank, self.seed, workers)
        vectors = np.zeros((n_items, 0), np.float32) if self._vectors is None else self._vectors
        scorer = LinearScorer.of(
            self.rest, self.liked, self._weights(settings, solve), vectors, settings
        )
        request = Request(
            self.relevant.us, self.rest.ur, np.ones(n_items, bool), min(CUTOFF, n_items)
        )
        return self.relevant.scores(scorer.best(request, workers), CUTOFF)["ndcg"]


def _start(given: Mapping[str, Any], ranks: Sequence[int]) -> RidgeSettings:
    """The given settings, and usual values for the rest."""
    has_vectors = given.get("rank") or given.get("broad")
    with_vectors = RidgeSettings(rank=ranks[len(ranks) // 2], broad=FIRST_BROAD)
    return replace(with_vectors if has_vectors else RidgeSettings(), **given)


def search(
    trials: list[Trial], given: Mapping[str, Any], by_time: bool, solve: Solve, workers: Workers
) -> tuple[RidgeSettings, dict[str, np.ndarray]]:
    """The best settings that agree with `given`, and every one tried by column, best first."""
    tried: dict[RidgeSettings, float] = {}
    if not trials:
        return _start(given, RANKS), _table(tried)
    most = min(min(len(trial.rest.users), len(trial.rest.items)) for trial in trials)
    ranks = (
        [given["rank"]] if "rank" in given else [r for r in RANKS if r <= most / 3] or [RANKS[0]]
    )

    def loss(settings: RidgeSettings) -> float:
        if settings not in tried:
            each = [trial.ndcgs(settings, max(ranks), solve, workers.quiet) for trial in trials]
            tried[settings] = float(np.concatenate(each).mean())
            advance()
        return -tried[settings]

    def walk(settings: RidgeSettings, *groups: Mapping[str, Iterable[Any]]) -> RidgeSettings:
        axes = {name: list(values) for group in groups for name, values in group.items()}
        return descend(settings, {name: axes[name] for name in axes if name not in given}, loss)

    of_time = OF_TIME if by_time else {}
    with progress_bar("Searching", None, workers.verbose) as advance:
        best = walk(_start(given, ranks), of_time, POPULARITY, OF_REGRESSION)
        if given.get("rank", 1) and given.get("broad", 1):
            # A few vectors can harm where many help, so the walk starts from the best of several.
            broad, of_vectors = given.get("broad", FIRST_BROAD), {"broad": BROADS, "rank": ranks}
            wide = min((replace(best, rank=rank, broad=broad) for rank in ranks[::-2]), key=loss)
            best = min(best, walk(wide, of_vectors), key=loss)
            best = walk(best, OF_REGRESSION, POPULARITY, of_time, of_vectors if best.rank else {})
        else:
            best = walk(best, OF_REGRESSION, POPULARITY, of_time)
    return best, _table(tried)


def _table(tried: Mapping[RidgeSettings, float]) -> dict[str, np.ndarray]:
    order = sorted(tried, key=lambda settings: -tried[settings])
    columns = {one.name: [getattr(s, one.name) for s in order] for one in fields(RidgeSettings)}
    columns["ndcg"] = [tried[settings] for settings in order]
    return {name: np.array(values) for name, values in columns.items()}
