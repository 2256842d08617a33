"""Measures that compare whole profiles, and so can be positive without any co-rating."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from .._core import statistics
from .._core.memory import empty_matrix
from .._core.rows import Rows
from .._kernels import similarities as kernels
from .._kernels.similarities import Kernel
from .measure import measure, number
from .profiles import Profiles

sparse_measure = partial(measure, min_support=0, zero_below=0, weighs_overlap=True)


@sparse_measure(
    "Feng et al.; the overlap factor is our own",
    options={"overlap_weight": number(0.5, most=1)},
    weighs_overlap=lambda overlap_weight: overlap_weight > 0,
)
def ratio_sparse(p: Profiles, overlap_weight: float) -> Kernel:
    """Mean min/max ratio of all ratings; needs no overlap."""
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


@sparse_measure("Suryakant and Mahara 2016")
def cjacmd(p: Profiles) -> Kernel:
    """Cosine + Jaccard + likeness of histograms; needs no overlap."""
    codes, levels = p.coded()
    counts = statistics.histograms(p.xr, codes, len(levels))
    # Only the trainset's distinct ratings count, and a new user may bring others.
    is_known = np.bincount(codes[: len(p.known.values)], minlength=len(levels)) > 0
    counts = counts.where(is_known[counts.indices])
    renumbered = (np.cumsum(is_known) - 1)[counts.indices]
    return kernels.CjacMd(p.xr, Rows(counts.indptr, renumbered, counts.values, is_known.sum()))


@sparse_measure("Patra et al. 2015")
def bcf(p: Profiles) -> Kernel:
    """Jaccard + Bhattacharyya-weighted agreement; needs no overlap.

    F = Z S, with the standardised ratings Z and the roots S of each y's rating shares.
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
