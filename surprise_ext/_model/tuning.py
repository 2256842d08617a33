"""The search behind KNNAuto. It sees only the trainset, as arrays."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from .._core.baselines import fit_biases, parse_bsl_options
from .._core.neighbors import Estimator
from .._core.parallel import Workers, progress_bar
from .._core.ratings import LARGEST_RATING, Ratings
from .._measures.options import parse_sim_options
from .._measures.profiles import Profiles
from .._measures.storage import OnDemandSimilarities
from .batch import estimate_all

# Nothing here depends on the rating scale: the measures are bounded by 1, and damping,
# shrinkage and regularisation all count ratings or similarities.
SHRINKAGE_OF = {"pearson_baseline": 100, "adjusted_cosine": 100, "jmsd": 0}
SHRINKAGES = [6, 25, 100, 400, 1600]
REGS = [0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128]
KS = [10, 20, 40, 80, 160]
DAMPINGS = [0, 0.01, 0.03, 0.1, 0.2, 0.4, 0.8, 1.6, 3, 6, 12, 25, 100]

FOLDS = 10  # each holds out a tenth; as many are used as it takes to reach ENOUGH_HELD_OUT
ENOUGH_HELD_OUT = 20_000
MOST_HELD_OUT = 50_000
FEWEST_RATINGS = 200  # with fewer, a search would fit noise


@dataclass(frozen=True)
class Setting:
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


class Fold:
    """Some ratings held out, and the rest. Inner ids stay, so a row may be empty."""

    def __init__(self, ratings: Ratings, held_out: np.ndarray) -> None:
        ur = ratings.ur
        keep = np.ones(len(ur.values), bool)
        keep[held_out] = False
        rest = ur.where(keep)
        self.ratings = Ratings(rest, rest.transpose(), ratings.scale)
        self.us, self.its, self.truth = ur.owners()[~keep], ur.indices[~keep], ur.values[~keep]

    def _biases(self, setting: Setting) -> tuple[np.ndarray, np.ndarray]:
        return fit_biases(self.ratings, parse_bsl_options(setting.bsl_options))

    def baseline_error(self, setting: Setting) -> float:
        bu, bi = self._biases(setting)
        est = np.clip(self.ratings.mean + bu[self.us] + bi[self.its], *self.ratings.scale)
        return float(np.sum((est - self.truth) ** 2))

    def errors(self, setting: Setting, workers: Workers) -> np.ndarray:
        """The sum of squared errors, by k and damping."""
        ratings, user_based = self.ratings, setting.user_based
        order = slice(None, None, 1 if user_based else -1)
        (bx, by), (xs, ys) = self._biases(setting)[order], (self.us, self.its)[order]
        xr = ratings.sorted_xr(user_based)
        profiles = Profiles(xr, xr, ratings.scale, (ratings.mean, bx, by))
        storage = OnDemandSimilarities(profiles, parse_sim_options(setting.sim_options))
        estimator = Estimator(ratings.yr(user_based), user_based, ratings.mean, bx, by)
        est, _ = estimate_all(storage, estimator, xs, ys, workers, KS, 1, DAMPINGS)
        misses = np.clip(est, *ratings.scale, out=est)
        misses -= self.truth[:, None, None]
        return np.einsum("qkd,qkd->kd", misses, misses)


def search(
    ratings: Ratings, rng: np.random.RandomState, workers: Workers
) -> tuple[dict[str, Any], pd.DataFrame]:
    """The best arguments for KNNBaseline, and every trial, best first."""
    if ratings.all_equal:  # every model is then exact
        return Setting("jaccard", shrinkage=0).params(), _table({})
    if len(ratings.ur.values) < FEWEST_RATINGS:
        return Setting().params(), _table({})

    folds = list(_folds(ratings, rng))
    n_held_out = sum(len(fold.truth) for fold in folds)
    trials: dict[Setting, np.ndarray] = {}
    quiet = replace(workers, verbose=False)

    @cache
    def baseline_error(setting: Setting) -> float:
        return sum(fold.baseline_error(setting) for fold in folds)

    def rmse(setting: Setting) -> float:
        if setting not in trials:
            errors = np.sum([fold.errors(setting, quiet) for fold in folds], axis=0)
            trials[setting] = np.sqrt(errors / n_held_out)
        return float(trials[setting].min())

    regs = {"reg_u": REGS, "reg_i": REGS}
    unbounded = max(map(abs, ratings.scale)) > LARGEST_RATING  # jmsd needs the scale's width
    starts = [
        ("jaccard" if name == "jmsd" and unbounded else name, user_based, shrinkage)
        for name, shrinkage in SHRINKAGE_OF.items()
        for user_based in (False, True)
    ]
    with progress_bar("Searching", len(starts) + 1, workers.verbose) as bar:
        # Baselines alone are cheap to score, and give the neighbours a good start.
        base = _descend(_descend(Setting(), regs, baseline_error), regs, baseline_error)
        for start in starts:
            rmse(Setting(*start, base.reg_u, base.reg_i))
            bar.update()
        best = min(trials, key=rmse)
        best = _descend(best, ({"shrinkage": SHRINKAGES} if best.shrinkage else {}) | regs, rmse)

    a, b = divmod(int(trials[best].argmin()), len(DAMPINGS))
    return best.params(KS[a], DAMPINGS[b]), _table(trials)


def _folds(ratings: Ratings, rng: np.random.RandomState) -> Iterator[Fold]:
    n_held_out = 0
    for part in np.array_split(rng.permutation(len(ratings.ur.values)), FOLDS):
        if n_held_out < ENOUGH_HELD_OUT:
            yield Fold(ratings, part[:MOST_HELD_OUT])
            n_held_out += len(part)


def _descend(setting: Setting, axes: dict[str, Any], error: Callable[[Setting], float]) -> Setting:
    """Along each axis in turn, step to the next value for as long as that lowers the error."""
    for field, values in axes.items():
        place = values.index(getattr(setting, field))
        for direction in (values[place + 1 :], values[:place][::-1]):
            before = setting
            for value in direction:
                step = replace(setting, **{field: value})
                if error(step) >= error(setting):
                    break
                setting = step
            if setting != before:
                break
    return setting


def _table(trials: dict[Setting, np.ndarray]) -> pd.DataFrame:
    rows = [
        (*vars(setting).values(), KS[a], DAMPINGS[b], rmse)
        for setting, grid in trials.items()
        for (a, b), rmse in np.ndenumerate(grid)
    ]
    columns = ["measure", "user_based", "shrinkage", "reg_u", "reg_i", "k", "damping", "rmse"]
    return pd.DataFrame(rows, columns=columns).sort_values("rmse", kind="stable", ignore_index=True)
