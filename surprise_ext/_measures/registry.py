"""Every measure, by its `sim_options` name. docs/measures.md has the formulas."""

from collections.abc import Callable
from dataclasses import dataclass

from .. import similarities as kernels
from .._core import checks
from . import prepare


@dataclass(frozen=True)
class Measure:
    kernel: Callable[..., kernels.Kernel]  # takes Profiles, and `options` as keywords
    summary: str
    source: str
    options: tuple[str, ...] = ()
    min_support: int = 1  # the default
    zero_below: int = 1  # the measure is 0 with fewer co-ratings, whatever min_support says
    shrinkage: float = 0  # the default
    needs_baselines: bool = False
    weighs_overlap: bool = False  # a larger overlap counts for more, as ranking needs
    centred: bool = False  # 0 for every pair if all ratings are equal


MEASURES = {
    "cosine": Measure(
        prepare.cosine,
        "Cosine of the co-ratings",
        "Surprise",
        options=("common_ratings_only",),
    ),
    "msd": Measure(
        lambda p: kernels.Msd(p.xr),
        "1 / (1 + the mean squared difference of the co-ratings)",
        "Surprise",
    ),
    "pearson": Measure(
        prepare.pearson,
        "Correlation of the co-ratings",
        "Surprise",
        options=("means",),
        centred=True,
    ),
    "pearson_baseline": Measure(
        prepare.pearson_baseline,
        "Shrunk cosine of the co-ratings, less their baselines",
        "Surprise",
        zero_below=2,
        shrinkage=100,
        needs_baselines=True,
        centred=True,
    ),
    "ratio_sparse": Measure(
        prepare.ratio_sparse,
        "Mean min/max ratio of all ratings; needs no overlap",
        "Feng et al.; the overlap factor is our reconstruction",
        options=("overlap_weight",),
        min_support=0,
        zero_below=0,
        weighs_overlap=True,
    ),
    "adjusted_cosine": Measure(
        prepare.adjusted_cosine,
        "Cosine of the co-ratings, less the other side's means",
        "The item-similarity article, Eq. 5",
        centred=True,
    ),
    "jaccard": Measure(
        lambda p: kernels.Jaccard(p.xr),
        "Rated by both / rated by either",
        "The item-similarity article, Eq. 1",
        weighs_overlap=True,
    ),
    "variance_weighted_pearson": Measure(
        prepare.variance_weighted_pearson,
        "Correlation in which rarely rated ys weigh more",
        "The item-similarity article, Eqs. 9 and 10",
        options=("means",),
        centred=True,
    ),
    "binary_cosine": Measure(
        lambda p: kernels.BinaryCosine(p.xr),
        "Cosine of who rated what",
        "The item-similarity article, Eq. 2, corrected",
        weighs_overlap=True,
    ),
    "tmj": Measure(
        lambda p: kernels.Tmj(p.xr),
        "Triangle similarity times Jaccard",
        "Sun et al. 2017",
        weighs_overlap=True,
    ),
    "cjacmd": Measure(
        prepare.cjacmd,
        "Cosine + Jaccard + likeness of histograms; needs no overlap",
        "Suryakant and Mahara 2016",
        min_support=0,
        zero_below=0,
        weighs_overlap=True,
    ),
    "spearman": Measure(
        prepare.spearman,
        "Cosine of centred ranks",
        "Recommender Systems Handbook, ch. 4",
        centred=True,
    ),
    "constrained_pearson": Measure(
        prepare.constrained_pearson,
        "Cosine of the co-ratings, less the scale's midpoint",
        "Shardanand and Maes 1995",
    ),
    "dice": Measure(
        lambda p: kernels.Dice(p.xr),
        "Rated by both / the mean profile length",
        "The Dice coefficient",
        weighs_overlap=True,
    ),
    "jmsd": Measure(
        prepare.jmsd,
        "Jaccard times (1 - the scaled mean squared difference)",
        "Bobadilla et al. 2010",
        weighs_overlap=True,
    ),
    "pip": Measure(
        prepare.pip,
        "Sum of proximity x impact x popularity",
        "Ahn 2008",
        weighs_overlap=True,
    ),
    "nhsm": Measure(
        prepare.nhsm,
        "Sigmoid form of pip, times overlap and likeness of habits",
        "Liu et al. 2014",
        weighs_overlap=True,
    ),
    "bcf": Measure(
        prepare.bcf,
        "Jaccard + Bhattacharyya-weighted agreement; needs no overlap",
        "Patra et al. 2015",
        min_support=0,
        zero_below=0,
        weighs_overlap=True,
    ),
    "log_likelihood": Measure(
        lambda p: kernels.LogLikelihood(p.xr),
        "How far the overlap is from chance, by Dunning's G2",
        "Apache Mahout",
        zero_below=0,
        weighs_overlap=True,
    ),
}


def known_name(name: str) -> str:
    """The registry's spelling of a name. An unknown one is a NameError, as in Surprise."""
    if name.lower() not in MEASURES:
        raise NameError(
            f"Wrong sim name {name!r}.{checks.did_you_mean(name, MEASURES)} "
            f"Allowed values are {', '.join(MEASURES)}."
        )
    return name.lower()
