"""Estimates and neighbours for many xs, in bands."""

from collections.abc import Sequence
from typing import Any

import joblib
import numpy as np

from .._core.neighbors import Estimator, MatrixSource, nearest
from .._core.parallel import Workers, run_jobs, split
from .._core.rows import Rows, stack
from .._measures.storage import OnDemandSimilarities, Storage, from_plain

QUERY_COST = 30  # of a query that has no candidates
TASKS_PER_JOB = 4


def estimate_all(
    storage: Storage,
    estimator: Estimator,
    xs: np.ndarray,
    ys: np.ndarray,
    workers: Workers,
    ks: Sequence[int],
    min_k: int,
    dampings: Sequence[float],
) -> tuple[np.ndarray, np.ndarray]:
    """est[query, k, damping] and actual_k[query, k], for ascending ks."""
    order = np.argsort(xs)  # an x's queries share its row, and its stay in the cache
    xs, ys = xs[order].astype(np.intc), ys[order].astype(np.intc)
    costs = QUERY_COST + estimator.yr.counts[ys] * storage._finish_cost
    opens_row = np.diff(xs, prepend=-1) != 0
    costs[opens_row] += storage._opening_costs()[xs[opens_row]]

    est = np.empty((len(xs), len(ks), len(dampings)))
    actual_k = np.empty((len(xs), len(ks)), np.intc)
    settings = np.array(ks, np.int64), min_k, np.array(dampings, np.float64)

    def work(first: int, stop: int) -> None:
        band = slice(first, stop)
        results = storage._read(estimator.many, xs[band], ys[band], *settings)
        est[order[band]], actual_k[order[band]] = results

    workers.run(work, costs, "Estimates")
    return est, actual_k


def nearest_rows(storage: Storage, first: int, stop: int, k: int, workers: Workers) -> Rows:
    """The k most similar others of each x in range(first, stop), best first."""
    costs = storage._row_costs()[first:stop] + min(k, storage.shape[0])
    return stack(
        workers.run(
            lambda a, b: storage._read(nearest, first + a, first + b, k), costs, "Neighbours"
        )
    )


def nearest_rows_in_jobs(storage: Storage, k: int, n_jobs: int, verbose: bool) -> Rows:
    """`nearest_rows` of every x, as joblib tasks. A task carries arrays and nothing else: the
    ratings if similarities are on demand, or its own rows of a dense matrix."""
    bands = split(storage._row_costs(), TASKS_PER_JOB * joblib.effective_n_jobs(n_jobs))
    if isinstance(storage, OnDemandSimilarities):
        plain = storage._to_plain()
        tasks = (joblib.delayed(_nearest_on_demand)(plain, *band, k) for band in bands)
    else:
        tasks = (joblib.delayed(_nearest_dense)(storage._rows(a, b), a, k) for a, b in bands)
    return stack(run_jobs(tasks, len(bands), n_jobs, "Neighbours", verbose))


def _nearest_on_demand(plain: dict[str, Any], first: int, stop: int, k: int) -> Rows:
    return nearest_rows(from_plain(plain), first, stop, k, Workers())


def _nearest_dense(rows: np.ndarray, first: int, k: int) -> Rows:
    return nearest(MatrixSource(rows, first), first, first + len(rows), k)
