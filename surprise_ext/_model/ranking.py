"""The two scores of a top-n list. Both give Rows of (item, score), best first."""

from dataclasses import replace

import numpy as np

from .._core.neighbors import Estimator, best_products
from .._core.parallel import Workers, progress_bar
from .._core.rows import Rows, stack
from .._measures.storage import Storage
from .batch import estimate_all
from .fitting import Fitting

QUERIES_AT_ONCE = 2**19


def best_by_sum(
    left: Rows, right: Rows, rated: Rows, allowed: np.ndarray, n: int, workers: Workers
) -> Rows:
    """Scores are left @ right: neighbours times ratings, or ratings times neighbours."""

    def work(first: int, stop: int) -> Rows:
        band = np.arange(first, stop)
        return best_products(left.take(band), right, rated.take(band), allowed.view(np.uint8), n)

    costs = 2 * left.sums(right.counts[left.indices]) + min(n, len(allowed))
    return stack(workers.run(work, costs, "Recommendations"))


def best_by_estimate(
    model: Fitting,
    storage: Storage,
    estimator: Estimator,
    us: np.ndarray,
    rated: Rows,
    allowed: np.ndarray,
    n: int,
) -> Rows:
    """Estimates every allowed, unrated item, for a few users at a time."""
    k, min_k, damping = model._settings()
    step = max(1, QUERIES_AT_ONCE // len(allowed))
    workers, many_steps = model._workers(), len(us) > step
    quiet = replace(workers, verbose=False) if many_steps else workers

    def work(band: np.ndarray) -> Rows:
        wanted, theirs = np.tile(allowed, (len(band), 1)), rated.take(band)
        wanted[theirs.owners(), theirs.indices] = False
        places, items = np.nonzero(wanted)
        xs, ys = model.switch(us[band][places], items)
        est, actual_k = estimate_all(storage, estimator, xs, ys, quiet, [k], min_k, [damping])

        scores = np.full(wanted.shape, -np.inf)
        scores[wanted] = np.where(actual_k[:, 0] >= max(1, min_k), est[:, 0, 0], -np.inf)
        best = np.argsort(-scores, axis=1, kind="stable")[:, :n]
        values = np.take_along_axis(scores, best, axis=1).ravel()
        lists = Rows(np.arange(len(band) + 1) * best.shape[1], best.ravel(), values, len(allowed))
        return lists.where(values > -np.inf)

    parts = []
    with progress_bar("Recommendations", len(us), workers.verbose and many_steps) as bar:
        for band in np.split(np.arange(len(us)), range(step, len(us), step)):
            parts.append(work(band))
            bar.update(len(band))
    return stack(parts)
