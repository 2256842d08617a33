"""Surprise's four k-NN classes. Each adds only its statistics and its estimate formula."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import surprise

from ._core import statistics
from ._core.neighbors import Estimator
from ._core.rows import Rows
from ._core.statistics import new_biases
from ._data.feedback import AUTO
from ._model.fitted import FittedAttribute, KNNFit
from ._model.knn import KNN

__all__ = ["KNNBaseline", "KNNBasic", "KNNWithMeans", "KNNWithZScore"]


class KNNBasic(KNN, surprise.KNNBasic):
    """The mean of the neighbours' ratings, weighted by similarity.

        est = sum(sim * r) / sum(sim)

    The neighbours of a query are the k raters of y most similar to x, of which the positive ones
    count. x is the user and y the item or, if item-based, the other way round.

    Args:
        k: The most neighbours that an estimate uses.
        min_k: With fewer neighbours than this, none counts.
        sim_options: The measure's `name`, `user_based`, and more; see docs/measures.md.
        verbose: Print Surprise's lines and, on a terminal, progress bars.
        bsl_options: As in Surprise.
        n_threads: By default OMP_NUM_THREADS, or else every core. It changes no result.
        damping: Added to the sum of similarities, so that weak neighbours move the estimate
            only a little from the global mean. It is in the measure's units.
        threshold: In lists, a lower rating is a dislike and weighs nothing. "auto" is 3 on five
            stars; see docs/values.md. With None, a list is the plain sum of similarity x rating.

    `k`, `min_k`, `damping` and `threshold` need no new fit. A bad value is a ValueError from `fit`.

    >>> from surprise_ext import KNNBasic
    >>> algo = KNNBasic(sim_options={"name": "ratio_sparse"}, verbose=False).fit(ratings)
    >>> print(algo.predict("ann", "Jaws").est.round(2))
    3.15
    """

    _has_fallback_ = False

    def _estimator_(
        self, fit: KNNFit, yr: Rows, damping: float, new_users: Rows | None
    ) -> Estimator:
        return Estimator(yr, fit.user_based, fit.ratings.mean if damping else 0)


class KNNWithMeans(KNN, surprise.KNNWithMeans):
    """x's mean, plus the weighted mean of the neighbours' distances from their own means.

        est = mean_x + sum(sim * (r - its mean)) / (sum(sim) + damping)

    The arguments are those of `KNNBasic`; `damping` pulls towards x's mean.

    >>> from surprise_ext import KNNWithMeans
    >>> print(KNNWithMeans(verbose=False).fit(ratings).predict("ann", "Jaws").est.round(2))
    3.76
    """

    means = FittedAttribute()

    def _with_statistics_(self, draft: KNNFit) -> KNNFit:
        return draft.with_values(means=statistics.means(draft.ratings.xr(draft.user_based)))

    def _estimator_(
        self, fit: KNNFit, yr: Rows, damping: float, new_users: Rows | None
    ) -> Estimator:
        means = fit.get("means")
        if new_users and fit.user_based:
            means = np.append(means, statistics.means(new_users))
        return Estimator(yr, fit.user_based, 0, means)


class KNNWithZScore(KNN, surprise.KNNWithZScore):
    """As `KNNWithMeans`, with each distance measured in that neighbour's standard deviations.

        est = mean_x + sigma_x * sum(sim * (r - its mean) / its sigma) / (sum(sim) + damping)

    The arguments are those of `KNNBasic`; `damping` pulls towards x's mean.

    >>> from surprise_ext import KNNWithZScore
    >>> print(KNNWithZScore(verbose=False).fit(ratings).predict("ann", "Jaws").est.round(2))
    3.98
    """

    means, sigmas, overall_sigma = (FittedAttribute() for _ in range(3))

    def _with_statistics_(self, draft: KNNFit) -> KNNFit:
        ratings = draft.ratings
        overall = 0.0 if ratings.all_equal else float(np.std(ratings.ur.values))
        means, sigmas, flat = _z_scales(ratings.xr(draft.user_based), overall)
        return draft.with_values(overall_sigma=overall, means=means, sigmas=sigmas, flat=flat)

    def _estimator_(
        self, fit: KNNFit, yr: Rows, damping: float, new_users: Rows | None
    ) -> Estimator:
        means, sigmas, flat = fit.get("means"), fit.get("sigmas"), fit.values.get("flat")
        if flat is None:  # the means or sigmas were assigned
            flat = np.equal(sigmas, 0)
        if new_users and fit.user_based:
            own = _z_scales(new_users, fit.get("overall_sigma"))
            means, sigmas, flat = map(np.append, (means, sigmas, flat), own)
        return Estimator(yr, fit.user_based, 0, means, sigmas=sigmas, flat=flat)


def _z_scales(rows: Rows, overall_sigma: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Means, sigmas, and which rows have no spread and so take the overall sigma."""
    means = statistics.means(rows)
    sigmas = statistics.sds(rows, means)
    flat = sigmas <= statistics.ROUND_OFF * rows.counts * np.abs(means)
    return means, np.where(flat, overall_sigma, sigmas), flat.view(np.uint8)


class KNNBaseline(KNN, surprise.KNNBaseline):
    """The baseline, plus the weighted mean of the neighbours' distances from their baselines.

        est = baseline + sum(sim * (r - its baseline)) / (sum(sim) + damping)

    The arguments are those of `KNNBasic`, with `bsl_options` in fourth place as in Surprise;
    `damping` pulls towards the baseline.

    >>> from surprise_ext import KNNBaseline
    >>> options = {"name": "jmsd", "user_based": False}
    >>> algo = KNNBaseline(sim_options=options, damping=0.2, verbose=False).fit(ratings)
    >>> print(algo.predict("ann", "Jaws").est.round(2))
    4.03
    """

    bx, by = FittedAttribute(), FittedAttribute()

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
        threshold: float | str | None = AUTO,
        **kwargs: Any,
    ) -> None:
        kwargs |= {"bsl_options": bsl_options, "n_threads": n_threads, "damping": damping}
        super().__init__(k, min_k, sim_options, verbose, threshold=threshold, **kwargs)

    def _with_statistics_(self, draft: KNNFit) -> KNNFit:
        draft = self._with_baselines_(draft)
        bx, by = draft.switch(draft.get("bu"), draft.get("bi"))
        return draft.with_values(bx=bx, by=by)

    def _estimator_(
        self, fit: KNNFit, yr: Rows, damping: float, new_users: Rows | None
    ) -> Estimator:
        mean, values = fit.ratings.mean, fit.values
        # As in Surprise, a query's own baseline reads bu and bi, and a neighbour's bx and by.
        own_bx, own_by = fit.switch(fit.get("bu"), fit.get("bi"))
        bx, by = values.get("bx", own_bx), values.get("by", own_by)
        if new_users:
            bias = new_biases(new_users, mean, fit.get("bi"), fit.bsl_options)
            if fit.user_based:  # new users follow the known xs
                bx, own_bx = np.append(bx, bias), np.append(own_bx, bias)
            else:  # they are the only ys
                by = own_by = bias
        return Estimator(yr, fit.user_based, mean, bx, by, own_bx, own_by)

    def _unknown_estimates_(self, fit: KNNFit, users: Any, items: Any) -> Any:
        bu, bi = np.asarray(fit.get("bu")), np.asarray(fit.get("bi"))
        return (fit.ratings.mean + bu[users] * (users >= 0)) + bi[items] * (items >= 0)
