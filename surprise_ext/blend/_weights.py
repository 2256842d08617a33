"""KNNBlend's weights: a ridge regression that picks its own penalty."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .._core.parallel import Workers, one_blas_thread
from .._judging.fold import Fold
from .._neighbors.scorers import Histories
from ._estimates import Background, term_columns
from ._parts import Part
from ._times import NearInTime, seconds_of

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

        trials = (solved(*penalties) for penalties in product(PENALTIES, GATE_FACTORS))
        weights = min(trials, key=lambda trial: trial[0])[1] / spreads
    return np.append(weights, target.mean() - np.sum(weights * means))


class HeldOut(NamedTuple):
    """One fold's examples."""

    labels: list[Any]
    values: np.ndarray  # a row for each held-out rating, and a column for each term
    is_gate: np.ndarray
    misses: np.ndarray  # of the baseline
    time_columns: Callable[[np.ndarray], list[np.ndarray]] | None  # given the estimates' shifts

    @classmethod
    def of(
        cls,
        fold: Fold,
        parts: list[Part],
        bsl_options: dict[str, Any],
        with_times: bool,
        workers: Workers,
    ) -> HeldOut:
        """Fit the parts to a fold's training part, and return their terms for its held-out
        ratings."""
        fold = Fold(fold.train.renumbered(), fold.held.renumbered())
        background, (users, items) = Background.of(fold.train, bsl_options), fold.queries
        fitted = (part.fitted(fold.train, workers.n_threads) for part in parts)  # one at a time
        columns = term_columns(background, fitted, Histories(fold.train, users), items, workers)
        labels, values, is_gate = zip(*columns, strict=True)
        misses, time_columns = fold.held.values - background.baseline(users, items), None
        if with_times:
            time_columns = partial(
                NearInTime(fold.train, background.baseline).columns, users, seconds_of(fold.held)
            )
        return cls(list(labels), np.column_stack(values), np.array(is_gate), misses, time_columns)


def learned_weights(folds: list[HeldOut]) -> tuple[np.ndarray, np.ndarray]:
    """Return the terms' weights; and those of the terms in time, fitted to what is left over."""
    misses = np.concatenate([fold.misses for fold in folds])
    weights = ridge_weights(np.vstack([fold.values for fold in folds]), folds[0].is_gate, misses)
    blocks, shifts = [], []
    for fold in folds:
        if fold.time_columns:
            shifts.append(np.einsum("qt,t->q", fold.values, weights))
            blocks.append(np.column_stack(fold.time_columns(shifts[-1])))
    if not blocks:
        return weights, np.empty(0)
    columns = np.vstack(blocks)
    has_time = columns[:, -1] > 0
    if not has_time.any():
        return weights, np.zeros(columns.shape[1])
    left_over = (misses - np.concatenate(shifts))[has_time]
    return weights, ridge_weights(columns[has_time], np.zeros(columns.shape[1], bool), left_over)
