"""The search behind KNNRidge: the settings with the best held-out NDCG."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._core import checks
from .._core.parallel import Workers, progress_bar
from .._core.rows import Rows
from .._judging.fold import Fold
from .._judging.metrics import Listed
from .._judging.runs import ListRules, request_for
from .._judging.tuning import trials_table, walk
from ._regressions import Gram
from ._scorer import LinearScorer
from ._settings import DECLARED, RidgeSettings
from ._vectors import singular_vectors

CUTOFF = 20  # of the NDCG
MOST_USERS = 10_000  # of one fold; a sample of them tells settings apart as well as all

RANKS = DECLARED["rank"].axis
FIRST_BROAD = 0.25

Solve = Callable[[Gram, RidgeSettings], Rows]


class Validation:
    """One fold. It keeps each step's latest results, since a walk changes one setting at a time."""

    def __init__(self, fold: Fold, threshold: float | None, k: int | None, seed: int) -> None:
        train, relevant = fold.train, fold.relevant(threshold)
        self.least = least = checks.threshold("threshold", threshold)
        self.train, self.liked, self.k, self.seed = train, train.at_least(least), k, seed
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
        n_items = len(self.train.items)
        if self._vectors is None and settings.rank and settings.broad:
            self._vectors = singular_vectors(self.liked.by_item, rank, self.seed, workers)
        vectors = np.zeros((n_items, 0), np.float32) if self._vectors is None else self._vectors
        scorer = LinearScorer(
            self.liked, self.least, self._weights(settings, solve), vectors, settings
        )
        lists = scorer.best(request_for(self.train, self.relevant, ListRules(CUTOFF)), workers)
        return Listed(lists, CUTOFF, self.relevant, self.train).ndcg()


def _start(given: Mapping[str, Any], ranks: Sequence[int]) -> RidgeSettings:
    """The given settings, and usual values for the rest."""
    has_vectors = given.get("rank") or given.get("broad")
    with_vectors = RidgeSettings(rank=ranks[len(ranks) // 2], broad=FIRST_BROAD)
    return replace(with_vectors if has_vectors else RidgeSettings(), **given)


def search(
    validations: list[Validation], given: Mapping[str, Any], solve: Solve, workers: Workers
) -> tuple[RidgeSettings, dict[str, np.ndarray]]:
    """The best settings that agree with `given`, and every one tried by column, best first."""
    tried: dict[RidgeSettings, float] = {}
    if not validations:
        return _start(given, RANKS), _table(tried)
    most = min(
        min(len(validation.train.users), len(validation.train.items)) for validation in validations
    )
    ranks = (
        [given["rank"]] if "rank" in given else [r for r in RANKS if r <= most / 3] or [RANKS[0]]
    )

    def loss(settings: RidgeSettings) -> float:
        if settings not in tried:
            each = [
                validation.ndcgs(settings, max(ranks), solve, workers.quiet)
                for validation in validations
            ]
            tried[settings] = float(np.concatenate(each).mean())
            advance()
        return -tried[settings]

    def walked(settings: RidgeSettings, *names: str) -> RidgeSettings:
        axes = {name: ranks if name == "rank" else DECLARED[name].axis for name in names}
        return walk(settings, {name: axes[name] for name in axes if name not in given}, loss)

    of_regression, of_time = ("activity", "reg_scale", "reg"), ("half_life", "trend")
    with progress_bar("Searching", None, workers.verbose) as advance:
        best = walked(_start(given, ranks), *of_time, "popularity", *of_regression)
        if given.get("rank", 1) and given.get("broad", 1):
            # A few vectors can harm where many help, so the walk starts from the best of several.
            broad = given.get("broad", FIRST_BROAD)
            wide = min((replace(best, rank=rank, broad=broad) for rank in ranks[::-2]), key=loss)
            best = min(best, walked(wide, "broad", "rank"), key=loss)
        of_vectors = ("broad", "rank") if best.rank and best.broad else ()
        best = walked(best, *of_regression, "popularity", *of_time, *of_vectors)
    return best, _table(tried)


def _table(tried: Mapping[RidgeSettings, float]) -> dict[str, np.ndarray]:
    rows = [(*vars(settings).values(), ndcg) for settings, ndcg in tried.items()]
    return trials_table([*DECLARED, "ndcg"], rows, lower_is_better=False)
