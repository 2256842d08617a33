"""Surprise's four k-NN classes. Each adds only its statistics and its estimate formula."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import surprise

from ._core import statistics
from ._core.neighbors import Estimator
from ._core.rows import Rows
from ._model.newcomer import Newcomer
from ._model.recommending import Recommending

__all__ = ["KNNBaseline", "KNNBasic", "KNNWithMeans", "KNNWithZScore"]


class KNNBasic(Recommending, surprise.KNNBasic):
    """The mean of the neighbours' ratings, weighted by similarity.

    Args:
        k: The most neighbours that an estimate uses.
        min_k: With fewer neighbours than this, none counts.
        sim_options: The measure's `name`, `user_based`, and more; see docs/measures.md.
        verbose: Print Surprise's lines and, on a terminal, progress bars.
        bsl_options: As in Surprise.
        n_threads: By default OMP_NUM_THREADS, or else every core.
        damping: Added to the sum of similarities, so that weak neighbours move the estimate
            only a little from the global mean.
    """

    _has_fallback = False

    def _estimator(self, yr: Rows, damping: float, newcomer: Newcomer | None = None) -> Estimator:
        return Estimator(yr, self._user_based, self._view.ratings.mean if damping else 0)


class KNNWithMeans(Recommending, surprise.KNNWithMeans):
    """x's mean, plus the weighted mean of the neighbours' distances from their own means.

    The arguments are those of `KNNBasic`; `damping` pulls towards x's mean.
    """

    def _fit_statistics(self) -> None:
        self.means = statistics.means(self._view.ratings.xr(self._user_based))

    def _estimator(self, yr: Rows, damping: float, newcomer: Newcomer | None = None) -> Estimator:
        means = self.means
        if newcomer and self._user_based:
            means = np.append(means, statistics.means(newcomer.row))
        return Estimator(yr, self._user_based, 0, means)


class KNNWithZScore(Recommending, surprise.KNNWithZScore):
    """As `KNNWithMeans`, with each distance measured in that neighbour's standard deviations.

    The arguments are those of `KNNBasic`; `damping` pulls towards x's mean.
    """

    _flat: np.ndarray | None = None

    def _fit_statistics(self) -> None:
        ratings = self._view.ratings
        self.overall_sigma = 0.0 if ratings.all_equal else np.std(ratings.ur.values)
        self.means, self.sigmas, self._flat = self._z_scales(ratings.xr(self._user_based))

    def _z_scales(self, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Means, sigmas, and which rows have no spread and so take the overall sigma."""
        means = statistics.means(rows)
        sigmas = statistics.sds(rows, means)
        flat = sigmas <= statistics.ROUND_OFF * rows.counts * np.abs(means)
        return means, np.where(flat, self.overall_sigma, sigmas), flat.view(np.uint8)

    def _estimator(self, yr: Rows, damping: float, newcomer: Newcomer | None = None) -> Estimator:
        means, sigmas, flat = self.means, self.sigmas, self._flat
        if flat is None:  # a subclass's own fit set the sigmas
            flat = np.equal(sigmas, 0)
        if newcomer and self._user_based:
            means, sigmas, flat = map(
                np.append, (means, sigmas, flat), self._z_scales(newcomer.row)
            )
        return Estimator(yr, self._user_based, 0, means, None, sigmas, flat)


class KNNBaseline(Recommending, surprise.KNNBaseline):
    """The baseline, plus the weighted mean of the neighbours' distances from their baselines.

    The arguments are those of `KNNBasic`, with `bsl_options` in fourth place as in Surprise;
    `damping` pulls towards the baseline.
    """

    def __init__(
        self,
        k: int = 40,
        min_k: int = 1,
        sim_options: Mapping[str, Any] | None = None,
        bsl_options: Mapping[str, Any] | None = None,
        verbose: bool = True,
        *,
        n_threads: int | None = None,
        damping: float = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            k,
            min_k,
            sim_options,
            verbose,
            bsl_options=bsl_options,
            n_threads=n_threads,
            damping=damping,
            **kwargs,
        )

    def _fit_statistics(self) -> None:
        self.bu, self.bi = self.compute_baselines()
        self.bx, self.by = self.switch(self.bu, self.bi)

    def _estimator(self, yr: Rows, damping: float, newcomer: Newcomer | None = None) -> Estimator:
        mean, bu = self._view.ratings.mean, self.bu
        if newcomer:
            bias = newcomer.bias(mean, self.bi, self.bsl_options)
            bu = np.append(bu if self._user_based else [], bias)
        return Estimator(yr, self._user_based, mean, *self.switch(bu, self.bi))

    def _estimate_unknown(self, u: Any, i: Any) -> float:
        bu = self.bu[u] if self.trainset.knows_user(u) else 0
        bi = self.bi[i] if self.trainset.knows_item(i) else 0
        return (self._view.ratings.mean + bu) + bi
