"""From ratings to a kernel: centre, rank or weight them in NumPy, then pick the sums to take."""

import numpy as np
from scipy.sparse import csr_array

from .. import similarities as kernels
from .._core import statistics
from .._core.memory import empty_matrix
from .._core.rows import Rows
from ..similarities import Kernel
from .profiles import Profiles


def _centred_cosine(p: Profiles, centres: np.ndarray | float) -> Kernel:
    return kernels.Cosine(p.xr.with_values(p.xr.values - centres), p.noise)


def cosine(p: Profiles, common_ratings_only: bool) -> Kernel:
    return kernels.Cosine(p.xr, stock=True) if common_ratings_only else kernels.WholeCosine(p.xr)


def pearson(p: Profiles, means: str) -> Kernel:
    if means == "common":
        return kernels.Pearson(p.xr)
    return _centred_cosine(p, p.xr.spread(p.x_means))


def pearson_baseline(p: Profiles) -> Kernel:
    assert p.baselines is not None
    mean, bx, by = p.baselines
    residuals = p.xr.values - ((mean + by[p.xr.indices]) + p.xr.spread(bx))
    noise = 4 * statistics.ROUND_OFF * (abs(mean) + np.abs(bx).max() + np.abs(by).max())
    return kernels.Cosine(p.xr.with_values(residuals), noise, stock=True)


def adjusted_cosine(p: Profiles) -> Kernel:
    return _centred_cosine(p, p.y_means[p.xr.indices])


def constrained_pearson(p: Profiles) -> Kernel:
    return _centred_cosine(p, p.mid_and_width()[0])


def variance_weighted_pearson(p: Profiles, means: str) -> Kernel:
    weights = np.log(max(p.known.n_rows, 1) / p.y_counts)
    if means == "common":
        return kernels.WeightedPearson(p.xr, weights)
    roots = np.sqrt(weights)
    centred = p.xr.values - p.xr.spread(p.x_means)
    return kernels.Cosine(p.xr.with_values(centred * roots[p.xr.indices]), p.noise * roots.max())


def spearman(p: Profiles) -> Kernel:
    codes, levels = p.coded()
    places = np.arange(len(codes))
    # Sort each row by rating, with the entries' places as the values that travel along.
    ordered = Rows(p.xr.indptr, codes, places, len(levels)).transpose().transpose()
    firsts = np.flatnonzero(ordered.run_starts())
    ties = np.diff(firsts, append=len(codes))
    ranks = np.empty(len(codes))
    ranks[ordered.values.astype(np.intp)] = np.repeat(firsts + (ties - 1) / 2, ties)
    mean_ranks = p.xr.indptr[:-1] + (p.xr.counts - 1) / 2
    return kernels.Cosine(p.xr.with_values(ranks - p.xr.spread(mean_ranks)))


def ratio_sparse(p: Profiles, overlap_weight: float) -> Kernel:
    codes, levels = p.coded()
    low = p.known.values.min(initial=p.scale[0])
    if low == -np.inf:
        raise ValueError(f"ratio_sparse needs a finite lowest rating, but the scale is {p.scale}.")
    shifted = (levels - low) + 1 if low <= 0 else levels
    if (shifted <= 0).any():
        raise ValueError(
            f"ratio_sparse cannot use the rating {levels[0]:g}, which lies below the fitted "
            f"scale {p.scale}. Give ratings on that scale."
        )
    histograms = statistics.histograms(p.xr, codes, len(levels))
    return kernels.Ratio(p.xr, histograms, shifted, overlap_weight)


def cjacmd(p: Profiles) -> Kernel:
    codes, levels = p.coded()
    counts = statistics.histograms(p.xr, codes, len(levels))
    # Only the trainset's distinct ratings count, and a new user may bring others.
    is_known = np.bincount(codes[: len(p.known.values)], minlength=len(levels)) > 0
    counts = counts.where(is_known[counts.indices])
    renumbered = (np.cumsum(is_known) - 1)[counts.indices]
    return kernels.CjacMd(p.xr, Rows(counts.indptr, renumbered, counts.values, is_known.sum()))


def jmsd(p: Profiles) -> Kernel:
    return kernels.Jmsd(p.xr, p.mid_and_width()[1])


def pip(p: Profiles) -> Kernel:
    codes, levels = p.coded()
    return kernels.Pip(p.xr.with_values(codes), levels, p.y_means, *p.mid_and_width())


def nhsm(p: Profiles) -> Kernel:
    codes, levels = p.coded()
    xr = p.xr.with_values(codes)
    return kernels.Nhsm(xr, levels, p.y_means, *p.mid_and_width(), p.x_means, p.x_sds)


def bcf(p: Profiles) -> Kernel:
    """F = Z S, with the standardised ratings Z and the roots S of each y's rating shares.

    F_i . F_j is also (F S')_i . Z_j, which is the narrower form for continuous ratings.
    """
    xr, n_y = p.xr, p.xr.n_columns
    z = (xr.values - xr.spread(p.x_means)) / xr.spread(np.where(p.x_sds > 0, p.x_sds, 1))
    codes, levels = p.coded()
    counted = (np.ones(len(p.known.values)), (p.known.indices, codes[: len(p.known.values)]))
    s = csr_array(counted, shape=(n_y, len(levels)))
    s.data = np.sqrt(s.data / np.repeat(p.y_counts, np.diff(s.indptr)))

    by_level = len(levels) <= n_y
    dense = empty_matrix(
        xr.n_rows, min(len(levels), n_y), "bcf's table", "Round the ratings to fewer values."
    )
    z_matrix = csr_array((z, xr.indices, xr.indptr), shape=(xr.n_rows, n_y), copy=True)
    product = z_matrix @ (s if by_level else s @ s.T)
    product.toarray(out=dense)
    if not by_level:
        return kernels.Bcf(xr, dense, xr.with_values(z))
    return kernels.Bcf(xr, dense, Rows(product.indptr, product.indices, product.data, len(levels)))
