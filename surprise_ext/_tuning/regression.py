"""KNNBlend's weights: a ridge regression that picks its own penalty."""

from itertools import product

import numpy as np

from .._core.switches import one_blas_thread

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
