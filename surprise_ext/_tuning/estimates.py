"""The search behind KNNAuto: the damped KNNBaseline with the least held-out RMSE."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .._core.neighbors import Estimator
from .._core.parallel import Workers
from .._core.progress import progress_bar
from .._data.cleaning import LARGEST_RATING
from .._data.ratings import Ratings
from .._measures.options import parse_sim_options
from .._scoring.predictor import Predictor, Setting
from .._weights.neighbors import Neighbors
from .holdout import FEWEST_RATINGS, HoldOut, affordable_sides, descend, random_hold_outs

# Nothing here depends on the rating scale: the measures are bounded by 1, and damping,
# shrinkage and regularisation all count ratings or similarities.
SHRINKAGE_OF = {"pearson_baseline": 100, "adjusted_cosine": 100, "jmsd": 0}
SHRINKAGES = [6, 25, 100, 400, 1600]
REGS = dict.fromkeys(["reg_u", "reg_i"], (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128))
SETTINGS = [
    Setting(k, 1, damping)
    for k in (10, 20, 40, 80, 160)
    for damping in (0, 0.01, 0.03, 0.1, 0.2, 0.4, 0.8, 1.6, 3, 6, 12, 25, 100)
]
COLUMNS = ["measure", "user_based", "shrinkage", "reg_u", "reg_i", "k", "damping", "rmse"]


@dataclass(frozen=True)
class Similarity:
    """What a similarity depends on. One such serves every k and damping."""

    name: str = "pearson_baseline"
    user_based: bool = False
    shrinkage: float = 100
    reg_u: float = 4
    reg_i: float = 4

    @property
    def sim_options(self) -> dict[str, Any]:
        return {"name": self.name, "user_based": self.user_based, "shrinkage": self.shrinkage}

    @property
    def bsl_options(self) -> dict[str, Any]:
        return {"method": "als", "reg_u": self.reg_u, "reg_i": self.reg_i}

    def params(self, k: int = 40, damping: float = 0.4) -> dict[str, Any]:
        """The arguments of KNNBaseline."""
        options = {"sim_options": self.sim_options, "bsl_options": self.bsl_options}
        return {"k": k, "damping": damping, **options}


def usable_name(name: str, ratings: Ratings) -> str:
    """jmsd needs the width of the scale."""
    return "jaccard" if name == "jmsd" and max(map(abs, ratings.scale)) > LARGEST_RATING else name


def best_baselines(folds: Sequence[HoldOut]) -> Similarity:
    """The regularisation under which the baselines alone do best."""

    @cache
    def error(similarity: Similarity) -> float:
        total = 0.0
        for rest, held in folds:
            bu, bi = rest.biases(similarity.bsl_options)
            est = np.clip(rest.mean + bu[held.us] + bi[held.its], *rest.scale)
            total += float(np.sum((est - held.values) ** 2))
        return total

    return descend(descend(Similarity(), REGS, error), REGS, error)


def _squared_errors(fold: HoldOut, similarity: Similarity, workers: Workers) -> np.ndarray:
    """Their sum, for each of SETTINGS."""
    (rest, held), user_based = fold, similarity.user_based
    bx, by = rest.biases(similarity.bsl_options)[:: 1 if user_based else -1]
    options = parse_sim_options(similarity.sim_options)
    storage = Neighbors(rest, user_based, options, (rest.mean, bx, by)).row_storage()
    estimator = Estimator(rest.yr(user_based), user_based, rest.mean, bx, by)
    est = (
        Predictor(storage, estimator, user_based)
        .estimates(held.us, held.its, SETTINGS, workers)
        .est
    )
    misses = np.clip(est, *rest.scale, out=est)
    misses -= held.values[:, None]
    return np.einsum("qs,qs->s", misses, misses)


def search(
    ratings: Ratings, rng: np.random.RandomState, workers: Workers
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The best arguments for KNNBaseline, and every trial by column, best first."""
    if ratings.all_equal:  # every model is then exact
        return Similarity("jaccard", shrinkage=0).params(), _table({})
    if len(ratings) < FEWEST_RATINGS:
        return Similarity().params(), _table({})

    folds = list(random_hold_outs(ratings, rng))
    n_held_out = sum(len(fold.held) for fold in folds)
    trials: dict[Similarity, np.ndarray] = {}

    def rmse(similarity: Similarity) -> float:
        if similarity not in trials:
            errors = [_squared_errors(fold, similarity, workers.quiet) for fold in folds]
            trials[similarity] = np.sqrt(np.sum(errors, axis=0) / n_held_out)
        return float(trials[similarity].min())

    sides = affordable_sides(ratings, "KNNAuto")
    starts = [
        (usable_name(name, ratings), user_based, shrinkage)
        for name, shrinkage in SHRINKAGE_OF.items()
        for user_based in sides
    ]
    with progress_bar("Searching", len(starts) + 1, workers.verbose) as advance:
        base = best_baselines(folds)  # cheap to score, and a good start for the neighbours
        for start in starts:
            rmse(Similarity(*start, base.reg_u, base.reg_i))
            advance()
        best = min(trials, key=rmse)
        best = descend(best, ({"shrinkage": SHRINKAGES} if best.shrinkage else {}) | REGS, rmse)

    k, _, damping = SETTINGS[trials[best].argmin()]
    return best.params(k, damping), _table(trials)


def _table(trials: dict[Similarity, np.ndarray]) -> dict[str, np.ndarray]:
    rows = [
        (*vars(similarity).values(), k, damping, rmse)
        for similarity, errors in trials.items()
        for (k, _, damping), rmse in zip(SETTINGS, errors, strict=True)
    ]
    rows.sort(key=lambda row: row[-1])
    return {name: np.array([row[at] for row in rows]) for at, name in enumerate(COLUMNS)}
