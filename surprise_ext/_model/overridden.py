"""Lists by rating for an algorithm whose estimates only `predict` can give."""

from typing import NoReturn

import numpy as np
from surprise import AlgoBase

from .._core.parallel import Workers
from .._core.rows import Rows
from .._data.ratings import Ratings
from .._scoring.scorers import EstimateScorer


def scorer_by_predict(
    algo: AlgoBase, ratings: Ratings, newcomer: Rows | None = None, skip_impossible: bool = True
) -> EstimateScorer:
    def refuse(what: str) -> NoReturn:
        raise ValueError(
            f"{type(algo).__name__} overrides estimate or predict, so it cannot {what}. Use "
            "score='sum', which does not depend on them."
        )

    if newcomer:
        refuse("estimate ratings for a user who is not in its trainset")
    least = max(1, getattr(algo, "min_k", 1))

    def estimate(user: object, item: object) -> float:
        *_, est, details = algo.predict(user, item, clip=False)
        is_weak = details.get("was_impossible") or details.get("actual_k", least) < least
        return np.nan if is_weak and skip_impossible else est

    def estimates(us: np.ndarray, its: np.ndarray, workers: Workers) -> np.ndarray:
        return np.fromiter(map(estimate, ratings.users.raw[us], ratings.items.raw[its]), float)

    return EstimateScorer(estimates, lambda *_: refuse("explain an estimate"))
