"""The built-in measures, each as a preparation for a kernel. docs/measures.md has the formulas."""

from __future__ import annotations

from functools import partial

import numpy as np

from .._core import statistics
from .._core.lazy import sparse
from .._core.memory import empty_matrix
from .._core.rows import Rows
from .._kernels import similarities as kernels
from .._kernels.similarities import Kernel
from .measure import Profiles, choice, flag, measure, number

# Measures of how well the co-ratings agree, however few they are.

MEANS = {"means": choice("common", "all")}


def _centred_cosine(profiles: Profiles, centres: np.ndarray | float) -> Kernel:
    return kernels.Cosine(profiles.xr.with_values(profiles.xr.values - centres), profiles.noise)


@measure(
    "Surprise",
    options={"common_ratings_only": flag(True)},
    weighs_overlap=lambda common_ratings_only: not common_ratings_only,
)
def cosine(profiles: Profiles, common_ratings_only: bool) -> Kernel:
    """Cosine of the co-ratings."""
    if common_ratings_only:
        return kernels.Cosine(profiles.xr, stock=True)
    return kernels.WholeCosine(profiles.xr)


@measure("Surprise")
def msd(profiles: Profiles) -> Kernel:
    """1 / (1 + the mean squared difference of the co-ratings)."""
    return kernels.Msd(profiles.xr)


@measure("Surprise", options=MEANS, centred=True)
def pearson(profiles: Profiles, means: str) -> Kernel:
    """Correlation of the co-ratings."""
    if means == "common":
        return kernels.Pearson(profiles.xr)
    return _centred_cosine(profiles, profiles.xr.spread(profiles.x_means))


@measure("Surprise", zero_below=2, shrinkage=100, needs_baselines=True, centred=True)
def pearson_baseline(profiles: Profiles) -> Kernel:
    """Shrunk cosine of the co-ratings, less their baselines."""
    assert profiles.baselines is not None
    mean, bx, by = profiles.baselines
    residuals = profiles.xr.values - ((mean + by[profiles.xr.indices]) + profiles.xr.spread(bx))
    noise = 4 * statistics.ROUND_OFF * (abs(mean) + np.abs(bx).max() + np.abs(by).max())
    return kernels.Cosine(profiles.xr.with_values(residuals), noise, stock=True)


@measure("Sarwar et al. 2001", centred=True)
def adjusted_cosine(profiles: Profiles) -> Kernel:
    """Cosine of the co-ratings, less the other side's means."""
    return kernels.AdjustedCosine(profiles.xr, profiles.y_means, profiles.noise)


@measure("Shardanand and Maes 1995")
def constrained_pearson(profiles: Profiles) -> Kernel:
    """Cosine of the co-ratings, less the scale's midpoint."""
    return _centred_cosine(profiles, profiles.mid_and_width()[0])


@measure("Frequency-weighted Pearson", options=MEANS, centred=True)
def variance_weighted_pearson(profiles: Profiles, means: str) -> Kernel:
    """Correlation in which rarely rated ys weigh more."""
    weights = np.log(max(profiles.known.n_rows, 1) / profiles.y_counts)
    if means == "common":
        return kernels.VarianceWeightedPearson(profiles.xr, weights)
    roots = np.sqrt(weights)
    centred = profiles.xr.values - profiles.xr.spread(profiles.x_means)
    return kernels.Cosine(
        profiles.xr.with_values(centred * roots[profiles.xr.indices]), profiles.noise * roots.max()
    )


@measure("Recommender Systems Handbook, ch. 4", centred=True)
def spearman(profiles: Profiles) -> Kernel:
    """Cosine of centred ranks."""
    codes, levels = profiles.coded()
    # Sort each row by rating, with the entries' places as the values that travel along.
    ordered = Rows(profiles.xr.indptr, codes, np.arange(len(codes)), len(levels)).sorted()
    firsts = np.flatnonzero(ordered.run_starts())
    ties = np.diff(firsts, append=len(codes))
    ranks = np.empty(len(codes))
    ranks[ordered.values.astype(np.intp)] = np.repeat(firsts + (ties - 1) / 2, ties)
    mean_ranks = profiles.xr.indptr[:-1] + (profiles.xr.counts - 1) / 2
    return kernels.Cosine(profiles.xr.with_values(ranks - profiles.xr.spread(mean_ranks)))


# Measures in which a larger overlap counts for more. These are the ones that rank well.

overlap_measure = partial(measure, weighs_overlap=True)


@overlap_measure("Jaccard 1901")
def jaccard(profiles: Profiles) -> Kernel:
    """Rated by both / rated by either."""
    return kernels.Jaccard(profiles.xr)


@overlap_measure("Ochiai 1957")
def binary_cosine(profiles: Profiles) -> Kernel:
    """Cosine of who rated what."""
    return kernels.BinaryCosine(profiles.xr)


@overlap_measure("Dice 1945")
def dice(profiles: Profiles) -> Kernel:
    """Rated by both / the mean profile length."""
    return kernels.Dice(profiles.xr)


@overlap_measure("Apache Mahout", zero_below=0)
def log_likelihood(profiles: Profiles) -> Kernel:
    """How far the overlap is from chance, by Dunning's G2."""
    return kernels.LogLikelihood(profiles.xr)


@overlap_measure("Aiolli 2013", options={"alpha": number(0.5, most=1)})
def asymmetric_cosine(profiles: Profiles, alpha: float) -> Kernel:
    """Cosine of who rated what, with more weight on one side's length."""
    return kernels.AsymmetricCosine(profiles.xr, alpha)


@overlap_measure("Tversky 1977", options={"alpha": number(1, 1e6), "beta": number(1, 1e6)})
def tversky(profiles: Profiles, alpha: float, beta: float) -> Kernel:
    """Jaccard with a weight for what only either side rated."""
    return kernels.Tversky(profiles.xr, alpha, beta)


@overlap_measure(
    "Paudel et al. 2016; Cooper et al. 2014",
    options={"alpha": number(0.7, most=10), "beta": number(0.2, most=10)},
)
def rp3beta(profiles: Profiles, alpha: float, beta: float) -> Kernel:
    """Chance of a random walk from j to i, less for a popular i."""
    n = profiles.xr.counts.astype(np.float64)
    return kernels.WeightedCount(profiles.xr, profiles.y_counts**-alpha, n**beta, n**alpha)


@overlap_measure(
    "Robertson and Zaragoza 2009", options={"k1": number(1.2, 1e6), "b": number(0.75, most=1)}
)
def bm25(profiles: Profiles, k1: float, b: float) -> Kernel:
    """Dot product of the BM25-weighted ratings.

    BM25 is made for counts. A negative rating saturates by its size, and keeps its sign.
    """
    sizes = np.abs(profiles.xr.values)
    lengths = profiles.xr.sums(sizes)
    mean_length = lengths[: profiles.known.n_rows].mean() or 1
    saturation = k1 * profiles.xr.spread(1 - b + b * lengths / mean_length) + sizes
    rarity = np.log(profiles.known.n_rows) - np.log1p(profiles.y_counts)
    weighted = (
        profiles.xr.values * (k1 + 1) / np.where(sizes, saturation, 1) * rarity[profiles.xr.indices]
    )
    return kernels.Dot(profiles.xr.with_values(weighted))


@overlap_measure("Sun et al. 2017")
def tmj(profiles: Profiles) -> Kernel:
    """Triangle similarity times Jaccard."""
    return kernels.Tmj(profiles.xr)


@overlap_measure("Bobadilla et al. 2010")
def jmsd(profiles: Profiles) -> Kernel:
    """Jaccard times (1 - the scaled mean squared difference)."""
    return kernels.Jmsd(profiles.xr, profiles.mid_and_width()[1])


@overlap_measure("Ahn 2008")
def pip(profiles: Profiles) -> Kernel:
    """Sum of proximity x impact x popularity."""
    codes, levels = profiles.coded()
    return kernels.Pip(
        profiles.xr.with_values(codes), levels, profiles.y_means, *profiles.mid_and_width()
    )


@overlap_measure("Liu et al. 2014")
def nhsm(profiles: Profiles) -> Kernel:
    """Sigmoid form of pip, times overlap and likeness of habits."""
    codes, levels = profiles.coded()
    xr = profiles.xr.with_values(codes)
    return kernels.Nhsm(
        xr, levels, profiles.y_means, *profiles.mid_and_width(), profiles.x_means, profiles.x_sds
    )


# Measures that compare whole profiles, and so can be positive without any co-rating.

sparse_measure = partial(measure, min_support=0, zero_below=0, weighs_overlap=True)


@sparse_measure(
    "Feng et al.; the overlap factor is our own", options={"overlap_weight": number(0.5, most=1)}
)
def ratio_sparse(profiles: Profiles, overlap_weight: float) -> Kernel:
    """Mean min/max ratio of all ratings; needs no overlap."""
    codes, levels = profiles.coded()
    low = profiles.known.values.min(initial=profiles.scale[0])
    if low == -np.inf:
        raise ValueError(
            f"ratio_sparse needs a finite lowest rating, but the scale is {profiles.scale}."
        )
    shifted = (levels - low) + 1 if low <= 0 else levels
    if (shifted <= 0).any():
        raise ValueError(
            f"ratio_sparse cannot use the rating {levels[0]:g}, which lies below the fitted "
            f"scale {profiles.scale}. Give ratings on that scale."
        )
    histograms = statistics.histograms(profiles.xr, codes, len(levels))
    return kernels.RatioSparse(profiles.xr, histograms, shifted, overlap_weight)


@sparse_measure("Suryakant and Mahara 2016")
def cjacmd(profiles: Profiles) -> Kernel:
    """Cosine + Jaccard + likeness of histograms; needs no overlap."""
    codes, levels = profiles.coded()
    counts = statistics.histograms(profiles.xr, codes, len(levels))
    # Only the trainset's distinct ratings count, and a new user may bring others.
    is_known = np.bincount(codes[: len(profiles.known.values)], minlength=len(levels)) > 0
    counts = counts.where(is_known[counts.indices])
    renumbered = (np.cumsum(is_known) - 1)[counts.indices]
    return kernels.CjacMd(
        profiles.xr, Rows(counts.indptr, renumbered, counts.values, is_known.sum())
    )


@sparse_measure("Patra et al. 2015")
def bcf(profiles: Profiles) -> Kernel:
    """Jaccard + Bhattacharyya-weighted agreement; needs no overlap.

    F = Z S, with the standardised ratings Z and the roots S of each y's rating shares.
    F_i . F_j is also (F S')_i . Z_j, which is the narrower form for continuous ratings.
    """
    xr, n_y = profiles.xr, profiles.xr.n_columns
    z = (xr.values - xr.spread(profiles.x_means)) / xr.spread(
        np.where(profiles.x_sds > 0, profiles.x_sds, 1)
    )
    codes, levels = profiles.coded()
    counted = (
        np.ones(len(profiles.known.values)),
        (profiles.known.indices, codes[: len(profiles.known.values)]),
    )
    s = sparse.csr_array(counted, shape=(n_y, len(levels)))
    s.data = np.sqrt(s.data / np.repeat(profiles.y_counts, np.diff(s.indptr)))

    by_level = len(levels) <= n_y
    dense = empty_matrix(
        xr.n_rows, min(len(levels), n_y), "bcf's table", "Round the ratings to fewer values."
    )
    z_matrix = sparse.csr_array((z, xr.indices, xr.indptr), shape=(xr.n_rows, n_y), copy=True)
    product = z_matrix @ (s if by_level else s @ s.T)
    product.toarray(out=dense)
    if not by_level:
        return kernels.Bcf(xr, dense, xr.with_values(z))
    return kernels.Bcf(xr, dense, Rows(product.indptr, product.indices, product.data, len(levels)))


# Every measure, by its `sim_options` name.
MEASURES = {
    measure.name: measure
    for measure in [
        cosine,
        msd,
        pearson,
        pearson_baseline,
        ratio_sparse,
        adjusted_cosine,
        jaccard,
        variance_weighted_pearson,
        binary_cosine,
        tmj,
        cjacmd,
        spearman,
        constrained_pearson,
        dice,
        jmsd,
        pip,
        nhsm,
        bcf,
        log_likelihood,
        rp3beta,
        asymmetric_cosine,
        tversky,
        bm25,
    ]
}
