"""Measures of how well the co-ratings agree, however few they are."""

import numpy as np

from .._core import statistics
from .._core.rows import Rows
from .._kernels import similarities as kernels
from .._kernels.similarities import Kernel
from .measure import choice, flag, measure
from .profiles import Profiles

MEANS = {"means": choice("common", "all")}


def _centred_cosine(p: Profiles, centres: np.ndarray | float) -> Kernel:
    return kernels.Cosine(p.xr.with_values(p.xr.values - centres), p.noise)


@measure(
    "Surprise",
    options={"common_ratings_only": flag(True)},
    weighs_overlap=lambda common_ratings_only: not common_ratings_only,
)
def cosine(p: Profiles, common_ratings_only: bool) -> Kernel:
    """Cosine of the co-ratings."""
    return kernels.Cosine(p.xr, stock=True) if common_ratings_only else kernels.WholeCosine(p.xr)


@measure("Surprise")
def msd(p: Profiles) -> Kernel:
    """1 / (1 + the mean squared difference of the co-ratings)."""
    return kernels.Msd(p.xr)


@measure("Surprise", options=MEANS, centred=True)
def pearson(p: Profiles, means: str) -> Kernel:
    """Correlation of the co-ratings."""
    if means == "common":
        return kernels.Pearson(p.xr)
    return _centred_cosine(p, p.xr.spread(p.x_means))


@measure("Surprise", zero_below=2, shrinkage=100, needs_baselines=True, centred=True)
def pearson_baseline(p: Profiles) -> Kernel:
    """Shrunk cosine of the co-ratings, less their baselines."""
    assert p.baselines is not None
    mean, bx, by = p.baselines
    residuals = p.xr.values - ((mean + by[p.xr.indices]) + p.xr.spread(bx))
    noise = 4 * statistics.ROUND_OFF * (abs(mean) + np.abs(bx).max() + np.abs(by).max())
    return kernels.Cosine(p.xr.with_values(residuals), noise, stock=True)


@measure("Sarwar et al. 2001", centred=True)
def adjusted_cosine(p: Profiles) -> Kernel:
    """Cosine of the co-ratings, less the other side's means."""
    return _centred_cosine(p, p.y_means[p.xr.indices])


@measure("Shardanand and Maes 1995")
def constrained_pearson(p: Profiles) -> Kernel:
    """Cosine of the co-ratings, less the scale's midpoint."""
    return _centred_cosine(p, p.mid_and_width()[0])


@measure("Frequency-weighted Pearson", options=MEANS, centred=True)
def variance_weighted_pearson(p: Profiles, means: str) -> Kernel:
    """Correlation in which rarely rated ys weigh more."""
    weights = np.log(max(p.known.n_rows, 1) / p.y_counts)
    if means == "common":
        return kernels.WeightedPearson(p.xr, weights)
    roots = np.sqrt(weights)
    centred = p.xr.values - p.xr.spread(p.x_means)
    return kernels.Cosine(p.xr.with_values(centred * roots[p.xr.indices]), p.noise * roots.max())


@measure("Recommender Systems Handbook, ch. 4", centred=True)
def spearman(p: Profiles) -> Kernel:
    """Cosine of centred ranks."""
    codes, levels = p.coded()
    # Sort each row by rating, with the entries' places as the values that travel along.
    ordered = Rows(p.xr.indptr, codes, np.arange(len(codes)), len(levels)).sorted()
    firsts = np.flatnonzero(ordered.run_starts())
    ties = np.diff(firsts, append=len(codes))
    ranks = np.empty(len(codes))
    ranks[ordered.values.astype(np.intp)] = np.repeat(firsts + (ties - 1) / 2, ties)
    mean_ranks = p.xr.indptr[:-1] + (p.xr.counts - 1) / 2
    return kernels.Cosine(p.xr.with_values(ranks - p.xr.spread(mean_ranks)))
