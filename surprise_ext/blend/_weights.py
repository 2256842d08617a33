"""KNNBlend's weights: a ridge regression that picks its own penalty."""

from itertools import product
from typing import Any

import numpy as np

from .._core.parallel import Workers, one_blas_thread
from .._judging.fold import Fold
from .._neighbors.scorers import Histories
from ._estimates import Background, term_columns
from ._parts import Part

PENALTIES = [30, 100, 300, 1e3, 3e3, 1e4, 3e4, 1e5]
GATE_FACTORS = [1, 4, 16, 100]  # gates are many and matter less, so they may be penalised more
COST_OF_FREEDOM = 1.4  # plain generalised cross-validation tends to fit too closely


def ridge_weights(columns: np.ndarray, is_gate: np.ndarray, target: np.ndarray) -> np.ndarray:
    """A weight for each column, the last of which is the constant. `columns` is overwritten."""
    x, n = columns[:, :-1], len(target)
    means, spreads = x.mean(axis=0), x.std(axis=0)
    spreads[spreads <= 1e-9 * np.abs(means)] = np.inf  # a constant column gets no weight
    x -= means
    x /= spreads
    y = target - target.mean()
    with one_blas_thread:
        gram, moments, total = x.T @ x, x.T @ y, y @ y

        def solved(penalty: float, factor: float) -> tuple[float, np.ndarray]:
            inverse = np.linalg.inv(gram + np.diag(penalty * np.where(is_gate[:-1], factor, 1)))
            weights, freedom = inverse @ moments, 1 + np.sum(inverse * gram)
            error = total - 2 * weights @ moments + weights @ gram @ weights
            return error / max(n - COST_OF_FREEDOM * freedom, 1) ** 2, weights

        trials = (solved(*one) for one in product(PENALTIES, GATE_FACTORS))
        weights = min(trials, key=lambda trial: trial[0])[1] / spreads
    return np.append(weights, target.mean() - np.sum(weights * means))


def held_out_terms(
    fold: Fold, parts: list[Part], bsl_options: dict[str, Any], workers: Workers
) -> tuple[list[Any], np.ndarray, np.ndarray, np.ndarray]:
    """Return the terms' labels, their values and which are gates; and what the baseline misses
    by."""
    fold = Fold(fold.train.renumbered(), fold.held.renumbered())
    background, (users, items) = Background.of(fold.train, bsl_options), fold.queries
    fitted = (part.fitted(fold.train, workers.n_threads) for part in parts)  # one at a time
    columns = term_columns(background, fitted, Histories(fold.train, users), items, workers)
    labels, values, is_gate = zip(*columns, strict=True)
    misses = fold.held.values - background.baseline(users, items)
    return list(labels), np.column_stack(values), np.array(is_gate), misses
