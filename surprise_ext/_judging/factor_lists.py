"""Lists from Surprise's SVD, NMF and BaselineOnly, by matrix products and not by `predict`."""

from __future__ import annotations

from typing import Any

import numpy as np
import surprise

from .._core.parallel import Workers, one_blas_thread, steps, thread_count
from .._core.rows import Rows, stack
from .._data.ratings import Ratings
from .._neighbors.scorers import Request

SCORES_IN_A_BAND = 2**20


def has_factor_lists(algo: Any, train: Ratings) -> bool:
    """Return whether the algorithm's estimates are sure to be those of `factor_lists`."""
    estimates = [cls.estimate for cls in (surprise.SVD, surprise.NMF, surprise.BaselineOnly)]
    return (
        getattr(type(algo), "estimate", None) in estimates
        and type(algo).predict is surprise.AlgoBase.predict
        and vars(algo).keys().isdisjoint(["estimate", "predict"])
        and algo.trainset._raw2inner_id_users == train.users.inner_of
        and algo.trainset._raw2inner_id_items == train.items.inner_of
        and bool(train.item_counts.all())
    )


def factor_lists(algo: Any, request: Request) -> Rows:
    """Return the lists by mean + bu + bi + pu . qi, or by as much of that as the algorithm has."""
    has_factors = type(algo).estimate is not surprise.BaselineOnly.estimate
    has_biases = not has_factors or algo.biased
    mean, n_items = algo.trainset.global_mean, request.filters.n_columns

    def work(first: int, stop: int) -> Rows:
        users = request.histories.users[first:stop]
        scores = np.asarray(algo.pu)[users] @ np.asarray(algo.qi).T if has_factors else 0
        if has_biases:
            scores = (mean + np.asarray(algo.bu)[users, None]) + np.asarray(algo.bi) + scores
        return request.lists(first, stop).best_of_matrix(np.ascontiguousarray(scores, np.float64))

    bands = steps(len(request), max(1, SCORES_IN_A_BAND // n_items))
    with one_blas_thread:
        return stack(Workers(thread_count(None)).run_bands(work, bands, "Recommendations"))
