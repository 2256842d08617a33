"""Measures in which a larger overlap counts for more. These are the ones that rank well."""

from functools import partial

import numpy as np

from .._kernels import similarities as kernels
from .._kernels.similarities import Kernel
from .measure import measure, number
from .profiles import Profiles

overlap_measure = partial(measure, weighs_overlap=True)


@overlap_measure("Jaccard 1901")
def jaccard(p: Profiles) -> Kernel:
    """Rated by both / rated by either."""
    return kernels.Jaccard(p.xr)


@overlap_measure("Ochiai 1957")
def binary_cosine(p: Profiles) -> Kernel:
    """Cosine of who rated what."""
    return kernels.BinaryCosine(p.xr)


@overlap_measure("Dice 1945")
def dice(p: Profiles) -> Kernel:
    """Rated by both / the mean profile length."""
    return kernels.Dice(p.xr)


@overlap_measure("Apache Mahout", zero_below=0)
def log_likelihood(p: Profiles) -> Kernel:
    """How far the overlap is from chance, by Dunning's G2."""
    return kernels.LogLikelihood(p.xr)


@overlap_measure("Aiolli 2013", options={"alpha": number(0.5, most=1)})
def asymmetric_cosine(p: Profiles, alpha: float) -> Kernel:
    """Cosine of who rated what, with more weight on one side's length."""
    return kernels.AsymmetricCosine(p.xr, alpha)


@overlap_measure("Tversky 1977", options={"alpha": number(1, 1e6), "beta": number(1, 1e6)})
def tversky(p: Profiles, alpha: float, beta: float) -> Kernel:
    """Jaccard with a weight for what only either side rated."""
    return kernels.Tversky(p.xr, alpha, beta)


@overlap_measure(
    "Paudel et al. 2016; Cooper et al. 2014",
    options={"alpha": number(0.7, most=10), "beta": number(0.2, most=10)},
)
def rp3beta(p: Profiles, alpha: float, beta: float) -> Kernel:
    """Chance of a random walk from j to i, less for a popular i."""
    n = p.xr.counts.astype(np.float64)
    return kernels.WeightedCount(p.xr, p.y_counts**-alpha, n**beta, n**alpha)


@overlap_measure(
    "Robertson and Zaragoza 2009", options={"k1": number(1.2, 1e6), "b": number(0.75, most=1)}
)
def bm25(p: Profiles, k1: float, b: float) -> Kernel:
    """Dot product of the BM25-weighted ratings.

    BM25 is made for counts. A negative rating saturates by its size, and keeps its sign.
    """
    sizes = np.abs(p.xr.values)
    lengths = p.xr.sums(sizes)
    mean_length = lengths[: p.known.n_rows].mean() or 1
    saturation = k1 * p.xr.spread(1 - b + b * lengths / mean_length) + sizes
    rarity = np.log(p.known.n_rows) - np.log1p(p.y_counts)
    weighted = p.xr.values * (k1 + 1) / np.where(sizes, saturation, 1) * rarity[p.xr.indices]
    return kernels.Dot(p.xr.with_values(weighted))


@overlap_measure("Sun et al. 2017")
def tmj(p: Profiles) -> Kernel:
    """Triangle similarity times Jaccard."""
    return kernels.Tmj(p.xr)


@overlap_measure("Bobadilla et al. 2010")
def jmsd(p: Profiles) -> Kernel:
    """Jaccard times (1 - the scaled mean squared difference)."""
    return kernels.Jmsd(p.xr, p.mid_and_width()[1])


@overlap_measure("Ahn 2008")
def pip(p: Profiles) -> Kernel:
    """Sum of proximity x impact x popularity."""
    codes, levels = p.coded()
    return kernels.Pip(p.xr.with_values(codes), levels, p.y_means, *p.mid_and_width())


@overlap_measure("Liu et al. 2014")
def nhsm(p: Profiles) -> Kernel:
    """Sigmoid form of pip, times overlap and likeness of habits."""
    codes, levels = p.coded()
    xr = p.xr.with_values(codes)
    return kernels.Nhsm(xr, levels, p.y_means, *p.mid_and_width(), p.x_means, p.x_sds)
