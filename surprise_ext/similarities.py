"""Every measure as a function in the form of Surprise's: ratings in, an n_x by n_x matrix out.

`yr` maps each y to its (x, rating) pairs, as a Trainset's `ur` or `ir` does. Pairs with fewer than
`min_support` co-ratings get 0, and `rating_scale` defaults to the ratings' range. Each function
also takes the keywords `shrinkage` and `significance`. It returns a float64 array, and raises a
ValueError for an x outside range(n_x), a rating that is not finite, or a bad option.
docs/measures.md has the formulas.

The examples use these ratings:

>>> yr = {0: [(0, 5), (1, 4)], 1: [(0, 3), (1, 1), (2, 4)], 2: [(0, 4), (1, 5)], 3: [(1, 2)]}
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ._core import checks
from ._core.parallel import Workers, thread_count
from ._core.tuples import flatten
from ._data.entries import check_values
from ._data.merging import merged_rows, warn_of_repeats
from ._measures.built_in import MEASURES
from ._measures.measure import Baselines, Profiles
from ._measures.options import parse_sim_options
from ._measures.rows import built_in_rows, empty_dense

__all__ = sorted(MEASURES)

Yr = Mapping[Any, Iterable[tuple[int, float]]]


def cosine(
    n_x: int,
    yr: Yr,
    min_support: int,
    rating_scale: Any = None,
    common_ratings_only: bool = True,
    **shared: float,
) -> np.ndarray:
    """Cosine of the co-ratings or, without `common_ratings_only`, of the whole profiles.

    >>> print(cosine(3, yr, 1)[0].round(3))
    [1.    0.938 1.   ]
    """
    own: Any = {"common_ratings_only": common_ratings_only}
    return _matrix("cosine", n_x, yr, min_support, rating_scale, shared, **own)


def msd(
    n_x: int, yr: Yr, min_support: int, rating_scale: Any = None, **shared: float
) -> np.ndarray:
    """1 / (1 + the mean squared difference of the co-ratings).

    >>> print(msd(3, yr, 1)[0].round(3))
    [1.    0.333 0.5  ]
    """
    return _matrix("msd", n_x, yr, min_support, rating_scale, shared)


def pearson(
    n_x: int,
    yr: Yr,
    min_support: int,
    rating_scale: Any = None,
    means: str = "common",
    **shared: float,
) -> np.ndarray:
    """Correlation of the co-ratings, about their means or those of "all" ratings.

    >>> print(pearson(3, yr, 1)[0].round(3))
    [1.    0.721 0.   ]
    """
    return _matrix("pearson", n_x, yr, min_support, rating_scale, shared, means=means)


def pearson_baseline(
    n_x: int,
    yr: Yr,
    min_support: int,
    global_mean: float,
    x_biases: Any,
    y_biases: Any,
    shrinkage: float = 100,
    **shared: float,
) -> np.ndarray:
    """Shrunk cosine of the co-ratings, less their baselines. The keys of `yr` index `y_biases`.

    >>> print(pearson_baseline(3, yr, 1, 3.5, [0.5, 0, 0], [1, -1, 1, 0])[0].round(3))
    [ 1.    -0.006  0.   ]
    """
    shared, baselines = {"shrinkage": shrinkage, **shared}, (global_mean, x_biases, y_biases)
    return _matrix("pearson_baseline", n_x, yr, min_support, None, shared, baselines)


def ratio_sparse(
    n_x: int,
    yr: Yr,
    min_support: int,
    rating_scale: Any = None,
    overlap_weight: float = 0.5,
    **shared: float,
) -> np.ndarray:
    """Mean min/max ratio of all pairs of ratings; needs no overlap (after Feng et al.).

    >>> print(ratio_sparse(3, yr, 0)[0].round(3))
    [1.    0.532 0.567]
    """
    return _matrix(
        "ratio_sparse", n_x, yr, min_support, rating_scale, shared, overlap_weight=overlap_weight
    )


def adjusted_cosine(
    n_x: int, yr: Yr, min_support: int, rating_scale: Any = None, **shared: float
) -> np.ndarray:
    """Cosine of the co-ratings, less each y's mean (Sarwar et al. 2001).

    >>> print(adjusted_cosine(3, yr, 1)[0].round(3))
    [ 1.    -0.746  1.   ]
    """
    return _matrix("adjusted_cosine", n_x, yr, min_support, rating_scale, shared)


def jaccard(
    n_x: int, yr: Yr, min_support: int, rating_scale: Any = None, **shared: float
) -> np.ndarray:
    """Rated by both / rated by either (Jaccard 1901).

    >>> print(jaccard(3, yr, 1)[0].round(3))
    [1.    0.75  0.333]
    """
    return _matrix("jaccard", n_x, yr, min_support, rating_scale, shared)


def variance_weighted_pearson(
    n_x: int,
    yr: Yr,
    min_support: int,
    rating_scale: Any = None,
    means: str = "common",
    **shared: float,
) -> np.ndarray:
    """Correlation in which each y weighs ln(n_x / its number of ratings).

    >>> print(variance_weighted_pearson(3, yr, 1)[0].round(3))
    [1.    0.371 0.   ]
    """
    return _matrix(
        "variance_weighted_pearson", n_x, yr, min_support, rating_scale, shared, means=means
    )


def binary_cosine(
    n_x: int, yr: Yr, min_support: int, rating_scale: Any = None, **shared: float
) -> np.ndarray:
    """c / sqrt(n_i n_j), with c co-ratings and profiles of lengths n (Ochiai 1957).

    >>> print(binary_cosine(3, yr, 1)[0].round(3))
    [1.    0.866 0.577]
    """
    return _matrix("binary_cosine", n_x, yr, min_support, rating_scale, shared)


def tmj(
    n_x: int, yr: Yr, min_support: int, rating_scale: Any = None, **shared: float
) -> np.ndarray:
    """Triangle similarity times Jaccard (Sun et al. 2017).

    >>> print(tmj(3, yr, 1)[0].round(3))
    [1.    0.614 0.286]
    """
    return _matrix("tmj", n_x, yr, min_support, rating_scale, shared)


def cjacmd(
    n_x: int, yr: Yr, min_support: int, rating_scale: Any = None, **shared: float
) -> np.ndarray:
    """Cosine + Jaccard + likeness of histograms (Suryakant and Mahara 2016).

    >>> print(cjacmd(3, yr, 0)[0].round(3))
    [1.    2.672 2.333]
    """
    return _matrix("cjacmd", n_x, yr, min_support, rating_scale, shared)


def spearman(
    n_x: int, yr: Yr, min_support: int, rating_scale: Any = None, **shared: float
) -> np.ndarray:
    """Cosine of the co-ratings' ranks within their profiles, centred.

    >>> print(spearman(3, yr, 1)[0].round(3))
    [1.    0.649 0.   ]
    """
    return _matrix("spearman", n_x, yr, min_support, rating_scale, shared)


def constrained_pearson(
    n_x: int, yr: Yr, min_support: int, rating_scale: Any = None, **shared: float
) -> np.ndarray:
    """Cosine of the co-ratings, less the scale's midpoint (Shardanand and Maes 1995).

    >>> print(constrained_pearson(3, yr, 1)[0].round(3))
    [1.    0.596 0.   ]
    """
    return _matrix("constrained_pearson", n_x, yr, min_support, rating_scale, shared)


def dice(
    n_x: int, yr: Yr, min_support: int, rating_scale: Any = None, **shared: float
) -> np.ndarray:
    """2 c / (n_i + n_j) (Dice 1945).

    >>> print(dice(3, yr, 1)[0].round(3))
    [1.    0.857 0.5  ]
    """
    return _matrix("dice", n_x, yr, min_support, rating_scale, shared)


def jmsd(
    n_x: int, yr: Yr, min_support: int, rating_scale: Any = None, **shared: float
) -> np.ndarray:
    """Jaccard times (1 - the scaled mean squared difference) (Bobadilla et al. 2010).

    >>> print(jmsd(3, yr, 1)[0].round(3))
    [1.    0.656 0.312]
    """
    return _matrix("jmsd", n_x, yr, min_support, rating_scale, shared)


def pip(
    n_x: int, yr: Yr, min_support: int, rating_scale: Any = None, **shared: float
) -> np.ndarray:
    """Sum of proximity x impact x popularity (Ahn 2008).

    >>> print(pip(3, yr, 1)[0].round(3))
    [  1.    915.    216.889]
    """
    return _matrix("pip", n_x, yr, min_support, rating_scale, shared)


def nhsm(
    n_x: int, yr: Yr, min_support: int, rating_scale: Any = None, **shared: float
) -> np.ndarray:
    """Sigmoid form of pip, times overlap and likeness of habits (Liu et al. 2014).

    >>> print(nhsm(3, yr, 1)[0].round(3))
    [1.    0.02  0.007]
    """
    return _matrix("nhsm", n_x, yr, min_support, rating_scale, shared)


def bcf(
    n_x: int, yr: Yr, min_support: int, rating_scale: Any = None, **shared: float
) -> np.ndarray:
    """Jaccard + Bhattacharyya-weighted agreement; needs no overlap (Patra et al. 2015).

    >>> print(bcf(3, yr, 0)[0].round(3))
    [1.    3.042 0.333]
    """
    return _matrix("bcf", n_x, yr, min_support, rating_scale, shared)


def log_likelihood(
    n_x: int, yr: Yr, min_support: int, rating_scale: Any = None, **shared: float
) -> np.ndarray:
    """1 - 1 / (1 + G2), with Dunning's G2 of the overlap, as in Apache Mahout.

    >>> print(log_likelihood(3, yr, 1)[0].round(3))
    [1.    0.    0.405]
    """
    return _matrix("log_likelihood", n_x, yr, min_support, rating_scale, shared)


def rp3beta(
    n_x: int,
    yr: Yr,
    min_support: int,
    rating_scale: Any = None,
    alpha: float = 0.7,
    beta: float = 0.2,
    **shared: float,
) -> np.ndarray:
    """Sum of n_y^-alpha over the co-rated ys / (n_j^alpha n_i^beta) (Paudel et al. 2016).

    >>> print(rp3beta(3, yr, 1)[0].round(3))
    [1.    0.515 0.372]
    """
    return _matrix("rp3beta", n_x, yr, min_support, rating_scale, shared, alpha=alpha, beta=beta)


def asymmetric_cosine(
    n_x: int,
    yr: Yr,
    min_support: int,
    rating_scale: Any = None,
    alpha: float = 0.5,
    **shared: float,
) -> np.ndarray:
    """c / (n_i^alpha n_j^(1 - alpha)) (Aiolli 2013).

    >>> print(asymmetric_cosine(3, yr, 1)[0].round(3))
    [1.    0.866 0.577]
    """
    return _matrix("asymmetric_cosine", n_x, yr, min_support, rating_scale, shared, alpha=alpha)


def tversky(
    n_x: int,
    yr: Yr,
    min_support: int,
    rating_scale: Any = None,
    alpha: float = 1,
    beta: float = 1,
    **shared: float,
) -> np.ndarray:
    """c / (c + alpha (n_i - c) + beta (n_j - c)) (Tversky 1977).

    >>> print(tversky(3, yr, 1)[0].round(3))
    [1.    0.75  0.333]
    """
    return _matrix("tversky", n_x, yr, min_support, rating_scale, shared, alpha=alpha, beta=beta)


def bm25(
    n_x: int,
    yr: Yr,
    min_support: int,
    rating_scale: Any = None,
    k1: float = 1.2,
    b: float = 0.75,
    **shared: float,
) -> np.ndarray:
    """Dot product of the BM25-weighted ratings (Robertson and Zaragoza 2009).

    >>> print(bm25(3, yr, 1)[0].round(3))
    [1.   0.11 0.23]
    """
    return _matrix("bm25", n_x, yr, min_support, rating_scale, shared, k1=k1, b=b)


def _matrix(
    name: str,
    n_x: int,
    yr: Yr,
    min_support: int,
    rating_scale: Any,
    shared: Mapping[str, float],
    baselines: tuple[float, Any, Any] | None = None,
    **own: Any,
) -> np.ndarray:
    """Return a measure's whole matrix. `own` are the options that only this measure takes."""
    if unknown := shared.keys() - {"shrinkage", "significance"}:
        raise TypeError(f"{name}() got an unexpected keyword argument {min(unknown)!r}")
    options = parse_sim_options({"name": name, "min_support": min_support, **shared, **own})
    matrix = empty_dense(checks.whole_number("n_x", n_x, 0))
    if not isinstance(yr, Mapping):
        raise TypeError(f"yr is a {type(yr).__name__}. Give a dict of y: [(x, rating), ...].")
    lists = {y: listed for y, pairs in yr.items() if (listed := list(pairs))}
    ys, rows = list(lists), flatten(lists.values(), len(matrix))
    check_values(
        rows.values, lambda entry: f"x={rows.indices[entry]} for y={ys[rows.owners()[entry]]!r}"
    )
    if n_repeats := rows.n_repeats():
        warn_of_repeats(n_repeats)
        rows = merged_rows(rows)
    if not ys:
        return np.eye(len(matrix))

    if rating_scale is None:
        rating_scale = rows.values.min(), rows.values.max()
    xr, scale = rows.transpose(), checks.scale("rating_scale", rating_scale)
    if baselines is not None:
        baselines = _checked(baselines, len(matrix), ys)
    profiles = Profiles(xr, xr, scale, baselines)
    return built_in_rows(profiles, options)._fill(matrix, Workers(thread_count(None)))


def _checked(baselines: tuple[float, Any, Any], n_x: int, ys: list[Any]) -> Baselines:
    """Return the global mean and the biases of the xs and of these ys."""

    def of(name: str, biases: Any, ids: Any) -> np.ndarray:
        biases, ids = np.asarray(biases, np.float64), np.asarray(ids)
        has_all = (
            ids.dtype.kind in "iu" and biases.ndim == 1 and 0 <= min(ids) <= max(ids) < len(biases)
        )
        if not (has_all and np.isfinite(biases[ids]).all()):
            raise ValueError(
                f"{name}={checks.shown(biases)} is not valid: give one finite number for each "
                "inner id."
            )
        return biases[ids]

    mean = checks.number("global_mean", baselines[0], -np.inf)
    return mean, of("x_biases", baselines[1], range(n_x)), of("y_biases", baselines[2], ys)
