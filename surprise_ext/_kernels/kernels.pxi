# Every kernel, and the families for which the pair loop is compiled.

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport exp, fabs, sqrt
from libc.stdint cimport int64_t

from surprise_ext._core.rows cimport Rows

import numpy as np

include "base.pxi"
include "counts.pxi"
include "correlations.pxi"
include "distances.pxi"
include "profiles.pxi"
include "heuristics.pxi"

include "ratio_sparse.pxi"
include "adjusted_cosine.pxi"
include "jaccard.pxi"
include "variance_weighted_pearson.pxi"

# The two passes are compiled once for each kernel, with its hooks inlined.
ctypedef fused CountingKernel:
    AsymmetricCosine
    Bcf
    BinaryCosine
    Count
    Dice
    Jaccard
    LogLikelihood
    One
    RatioSparse
    Tversky

# Their `add` ignores y, and adds only 1, ratings, and products of two ratings or differences.
ctypedef fused PackingKernel:
    CjacMd
    Cosine
    Jmsd
    Msd
    Pearson
    Tmj
    WholeCosine

ctypedef fused AnyKernel:
    CountingKernel
    PackingKernel
    AdjustedCosine
    Dot
    Nhsm
    Pip
    VarianceWeightedPearson
    WeightedCount
