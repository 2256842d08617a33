"""The columns of `compare` and `sweep`, for a whole fold or for each of its users."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import checks
from .._scoring.metrics import precision_and_recall
from ..model_selection._fold import Fold
from ..model_selection._measures import ERRORS
from ..model_selection._runs import MostPopular, Run, Score, Variant, fit_and_run
from ._arguments import Algorithms

MOST_POPULAR = "most_popular"
USUAL_TOP_N = 10
RATING_COLUMNS = ["rmse", "mae", "coverage", "precision", "recall"]


def list_scores(run: Run, n: int, threshold: float | None) -> dict[str, Any]:
    """Coverage, and the other metrics for each user of `fold.relevant(threshold)`."""
    lists = run.lists(n, threshold)
    scores: dict[str, Any] = run.fold.relevant(threshold).scores(lists, n)
    coverage = np.count_nonzero(np.bincount(lists.indices)) / len(run.fold.train.items)
    return {name: scores.pop(name) for name in ("precision", "recall", "ndcg")} | {
        "coverage": coverage,
        **scores,
    }


def _rates(algo: Any) -> bool:
    return getattr(algo, "_estimates_ratings", not isinstance(algo, MostPopular))


@dataclass(frozen=True)
class Scoring:
    has_ratings: bool
    top_n: int | None
    top_threshold: float | None
    at_k: tuple[int, float, float] | None = None  # the arguments of `precision_recall_at_k`

    @classmethod
    def choose(
        cls,
        algos: Algorithms,
        has_ratings: bool,
        top_n: Any,
        top_threshold: Any,
        at_k: tuple[int, float, float] | None = None,
    ) -> Scoring:
        """Lists are scored unasked where nothing else can be."""
        checks.threshold("top_threshold", top_threshold)
        if top_n is not None:
            top_n = checks.whole_number("top_n", top_n, 1)
        elif not (has_ratings and all(map(_rates, algos.values()))):
            top_n = USUAL_TOP_N
        return cls(has_ratings, top_n, top_threshold if has_ratings else None, at_k)

    def entrants(self, algos: Algorithms) -> list[tuple[Any, Any]]:
        return [*algos.items(), *[(MOST_POPULAR, MostPopular())] * bool(self.top_n)]

    def of_fold(self, run: Run) -> dict[str, float]:
        row = dict.fromkeys(RATING_COLUMNS[: None if self.at_k else 3], math.nan)
        if rates := self.has_ratings and _rates(run.algo):
            misses = run.tested.held.values - run.estimated.est
            row |= {name: ERRORS[name](misses) for name in ("rmse", "mae")}
            row |= {"coverage": self._covered(run).mean()}
            row |= {name: values.mean() for name, values in self._at_k(run).items()}
        seconds = run.test_seconds
        top = list_scores(run, self.top_n, self.top_threshold) if self.top_n else {}
        seconds = run.fit_seconds + (seconds if rates else run.test_seconds)
        row["seconds"] = math.nan if isinstance(run.algo, MostPopular) else seconds
        return row | {f"top_{name}": float(np.mean(values)) for name, values in top.items()}

    def of_users(self, run: Run) -> dict[str, Any]:
        rates = self.has_ratings and _rates(run.algo)
        fold = run.tested if rates else run.fold
        held, inner = fold.held, fold.inner_users
        counts = np.where(inner < 0, 0, fold.train.user_counts[inner])
        columns = {"user": held.users.index, "train_ratings": counts}
        columns |= dict.fromkeys(RATING_COLUMNS, math.nan)
        if rates:
            misses = held.values - run.estimated.est
            each = {"rmse": misses**2, "mae": np.abs(misses), "coverage": self._covered(run)}
            means = {
                name: np.bincount(held.us, one) / held.user_counts for name, one in each.items()
            }
            columns |= means | {"rmse": np.sqrt(means["rmse"])} | self._at_k(run)
        if self.top_n:
            top = list_scores(run, self.top_n, self.top_threshold)
            del top["coverage"]
            for name, values in top.items():
                by_user = np.full(len(fold.train.users) + 1, np.nan)  # the last is for unknown ones
                by_user[run.fold.relevant(self.top_threshold).us] = values
                columns[f"top_{name}"] = by_user[inner]
        return columns

    def _covered(self, run: Run) -> np.ndarray:
        """For each estimate, whether enough neighbours counted."""
        est, actual_k, _ = run.estimated
        enough = max(1, getattr(run.algo, "min_k", 1))
        return np.full(len(est), np.nan) if actual_k is None else actual_k >= enough

    def _at_k(self, run: Run) -> dict[str, np.ndarray]:
        if self.at_k is None:
            return {}
        held = run.tested.held
        precision, recall = precision_and_recall(
            held.us, held.values, run.estimated.est, *self.at_k
        )
        return {"precision": precision, "recall": recall}


def run_copy(
    algo: Any, fold: Fold, variants: Sequence[Variant], score: Callable[[Run], Score]
) -> list[Score]:
    """Fit a quiet copy as the first variant, and score them all."""
    algo = copy.deepcopy(algo)
    for name, value in {"verbose": False, **variants[0]}.items():
        setattr(algo, name, value)
    return fit_and_run(algo, fold, variants, score)
