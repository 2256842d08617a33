"""Every measure, by its `sim_options` name. docs/measures.md has the formulas."""

from .._core import checks
from . import correlations, overlaps, sparse

MEASURES = {
    measure.name: measure
    for measure in [
        correlations.cosine,
        correlations.msd,
        correlations.pearson,
        correlations.pearson_baseline,
        sparse.ratio_sparse,
        correlations.adjusted_cosine,
        overlaps.jaccard,
        correlations.variance_weighted_pearson,
        overlaps.binary_cosine,
        overlaps.tmj,
        sparse.cjacmd,
        correlations.spearman,
        correlations.constrained_pearson,
        overlaps.dice,
        overlaps.jmsd,
        overlaps.pip,
        overlaps.nhsm,
        sparse.bcf,
        overlaps.log_likelihood,
        overlaps.rp3beta,
        overlaps.asymmetric_cosine,
        overlaps.tversky,
        overlaps.bm25,
    ]
}


def known_name(name: str) -> str:
    """The registry's spelling of a name. An unknown one is a NameError, as in Surprise."""
    if name.lower() not in MEASURES:
        raise NameError(
            f"Wrong sim name {checks.shown(name)}.{checks.did_you_mean(name, MEASURES)} "
            f"Allowed values are {', '.join(MEASURES)}."
        )
    return name.lower()
