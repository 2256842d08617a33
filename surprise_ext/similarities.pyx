"""Similarity measures in the form of `surprise.similarities`.

Every measure but `pearson_baseline` is a function here, under its `sim_options` name:
`jaccard(n_x, yr, min_support)` returns the n_x by n_x matrix. Those functions are this
module's public part. The classes are the pair loop and its kernels, for the package's use.

The loop makes Surprise's two passes, first adding up each pair's co-ratings and then turning
the sums into a similarity. It makes them for one xi at a time, so that the sums are one row
that stays in cache and belongs to one thread, where Surprise holds several n_x by n_x arrays.
A pair still meets its ys in ascending order, so the sums have Surprise's bits.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport exp, fabs, sqrt
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from surprise_ext._core.neighbors cimport Source
from surprise_ext._core.prefetch cimport prefetch
from surprise_ext._core.rows cimport Rows

import numpy as np

include "_kernels/base.pxi"
include "_kernels/counts.pxi"
include "_kernels/correlations.pxi"
include "_kernels/distances.pxi"
include "_kernels/profiles.pxi"
include "_kernels/heuristics.pxi"

# The two passes are compiled once for each kernel, with its hooks inlined.
ctypedef fused CountingKernel:
    Bcf
    BinaryCosine
    Dice
    Jaccard
    LogLikelihood
    One
    Ratio

ctypedef fused SummingKernel:
    CjacMd
    Cosine
    Jmsd
    Msd
    Nhsm
    Pearson
    Pip
    Tmj
    WeightedPearson
    WholeCosine

ctypedef fused AnyKernel:
    CountingKernel
    SummingKernel


cdef void add_co_ratings(AnyKernel kernel, PairLoop loop, int xi, bint upper) noexcept nogil:
    """First pass: the sums of xi with every xj or, if `upper`, with every xj > xi."""
    cdef const int[::1] xs = kernel.yr.column
    cdef const double[::1] ratings = kernel.yr.value
    cdef uint8_t[::1] sums = loop.sums
    cdef Py_ssize_t p, q, first
    cdef int y, xj
    cdef double ri, rj

    for p in range(kernel.xr.start[xi], kernel.xr.start[xi + 1]):  # for y, ri in xr[xi]
        y, ri = kernel.xr.column[p], kernel.xr.value[p]
        prefetch_next_y(kernel, p, upper)
        first = kernel.place_in_yr[p] + 1 if upper else kernel.yr.start[y]
        for q in range(first, kernel.yr.start[y + 1]):             # for xj, rj in yr[y]
            xj, rj = xs[q], ratings[q]
            if AnyKernel in CountingKernel:
                (<int*> &sums[xj * sizeof(int)])[0] += 1
            else:
                kernel.add(&sums[xj * kernel.size()], y, ri, rj)


cdef inline void prefetch_next_y(Kernel kernel, Py_ssize_t p, bint upper) noexcept nogil:
    cdef Py_ssize_t q
    if p + 1 < kernel.xr.column.shape[0]:
        q = kernel.place_in_yr[p + 1] if upper else kernel.yr.start[kernel.xr.column[p + 1]]
        prefetch(&kernel.yr.column[q])
        prefetch(&kernel.yr.column[q] + 16)
        prefetch(&kernel.yr.value[q])
        prefetch(&kernel.yr.value[q] + 8)


cdef void finish_pairs(
    AnyKernel kernel, PairLoop loop, int xi, const int* xs, Py_ssize_t count, double* sim
) noexcept nogil:
    """Second pass: sim[xj] for each of the given xs."""
    cdef double min_support = loop.min_support
    cdef double shrinkage = loop.shrinkage, significance = loop.significance
    cdef double freq, value
    cdef void* sums
    cdef Py_ssize_t p
    cdef int xj

    for p in range(count):
        xj = xs[p]
        sums = &loop.sums[xj * loop.size]
        freq = (<int*> sums)[0] if AnyKernel in CountingKernel else (<double*> sums)[0]
        if xj == xi:
            value = 1
        elif freq < min_support:
            value = 0
        else:
            value = kernel.finish(sums, freq, xi, xj)
            if shrinkage:
                value *= (freq - 1) / (freq - 1 + shrinkage)
            if significance:
                value *= min(freq, significance) / significance
        sim[xj] = value


ctypedef void (*AddPass)(Kernel, PairLoop, int, bint) noexcept nogil
ctypedef void (*FinishPass)(Kernel, PairLoop, int, const int*, Py_ssize_t, double*) noexcept nogil


def _bind(AnyKernel kernel, PairLoop loop not None):
    """Give the loop the two passes that were compiled for this kernel's class."""
    cdef void (*add)(AnyKernel, PairLoop, int, bint) noexcept nogil
    cdef void (*finish)(AnyKernel, PairLoop, int, const int*, Py_ssize_t, double*) noexcept nogil
    add = add_co_ratings
    finish = finish_pairs
    loop.kernel, loop.add, loop.finish = kernel, <AddPass> add, <FinishPass> finish
    if AnyKernel in CountingKernel:
        loop.size = sizeof(int)
    else:
        loop.size = kernel.size()


cdef enum:
    TILE = 32  # rows that are mirrored together


@cython.final
cdef class PairLoop(Source):
    """One thread's row of sums. It fills a dense matrix, or computes rows on demand."""

    cdef Kernel kernel
    cdef AddPass add
    cdef FinishPass finish
    cdef double min_support, shrinkage, significance

    cdef uint8_t[::1] sums     # `size` bytes for each xj
    cdef Py_ssize_t size
    cdef int xi                # whose sums these are, or -1
    cdef const int* touched    # the xjs whose sums may be non-zero
    cdef Py_ssize_t n_touched
    cdef int[::1] listed
    cdef uint8_t[::1] is_listed
    cdef double[::1] sim       # row xi, as far as it was asked for
    cdef Py_ssize_t n_asked

    def __init__(
        self, Kernel kernel not None, double min_support, double shrinkage, double significance
    ):
        cdef Py_ssize_t n_x = len(kernel.counts)
        _bind(kernel, self)
        self.shrinkage, self.significance = shrinkage, significance
        # Either factor is 0 below a certain overlap, so those pairs need no finishing.
        self.min_support = max(min_support, 2 if shrinkage else 1 if significance else 0)
        self.sums = np.zeros(n_x * self.size, np.uint8)
        self.listed = np.empty(n_x + 1, np.intc)
        self.is_listed = np.zeros(n_x, np.uint8)
        self.sim = np.empty(n_x)
        self.xi, self.n_touched = -1, 0
        Source.__init__(self, 0, n_x, n_x)

    def fill(self, double[:, ::1] sim not None, Py_ssize_t first, Py_ssize_t stop):
        """Write sim[xi, xj] and sim[xj, xi] for each xi in range(first, stop) and xj >= xi."""
        cdef Py_ssize_t n_x = self.n_x, xi, xj, top = first, bottom
        if sim.shape[0] != n_x or sim.shape[1] != n_x or not 0 <= first <= stop <= n_x:
            raise ValueError(f"The matrix must be {n_x} by {n_x}, and hold the band.")
        with nogil:
            self.close_row()
            while top < stop:
                bottom = min(top + TILE, stop)
                for xi in range(top, bottom):
                    self.add(self.kernel, self, xi, True)
                    self.finish(self.kernel, self, xi, &self.everyone[xi], n_x - xi, &sim[xi, 0])
                    memset(&self.sums[xi * self.size], 0, (n_x - xi) * self.size)
                for xj in range(top + 1, n_x):
                    for xi in range(top, min(bottom, xj)):
                        sim[xj, xi] = sim[xi, xj]
                top = bottom

    cdef const double* read(self, int xi, const int* xs, Py_ssize_t count) except NULL nogil:
        self.open_row(xi)
        if self.n_asked < self.n_x:
            self.n_asked += count
            if self.n_asked >= self.n_x:
                # By now the whole row would have been cheaper. It serves every later query.
                xs, count = &self.everyone[0], self.n_x
            self.finish(self.kernel, self, xi, xs, count, &self.sim[0])
        return &self.sim[0]

    cdef Py_ssize_t reach(self, int xi, const int** xs) noexcept nogil:
        if self.min_support <= 0:
            return Source.reach(self, xi, xs)
        self.open_row(xi)
        xs[0] = self.touched
        return self.n_touched

    cdef void open_row(self, int xi) noexcept nogil:
        if xi != self.xi:
            self.close_row()
            self.add(self.kernel, self, xi, False)
            self.list_touched(xi)
            self.xi, self.n_asked = xi, 0

    cdef void list_touched(self, int xi) noexcept nogil:
        """Note whom xi shares a y with, so that a row costs its co-ratings and not n_x."""
        cdef const int[::1] xs = self.kernel.yr.column
        cdef int[::1] listed = self.listed
        cdef uint8_t[::1] is_listed = self.is_listed
        cdef Py_ssize_t p, q, count = 0
        cdef int y
        if 2 * self.kernel.n_co_ratings[xi] >= self.n_x:
            self.touched, self.n_touched = &self.everyone[0], self.n_x
            return
        for p in range(self.kernel.xr.start[xi], self.kernel.xr.start[xi + 1]):
            y = self.kernel.xr.column[p]
            for q in range(self.kernel.yr.start[y], self.kernel.yr.start[y + 1]):
                listed[count] = xs[q]
                count += not is_listed[xs[q]]
                is_listed[xs[q]] = True
        for p in range(count):
            is_listed[listed[p]] = False
        self.touched, self.n_touched = &listed[0], count

    cdef void close_row(self) noexcept nogil:
        cdef Py_ssize_t p
        if self.n_touched and self.n_touched == self.n_x:
            memset(&self.sums[0], 0, self.n_x * self.size)
        else:
            for p in range(self.n_touched):
                memset(&self.sums[self.touched[p] * self.size], 0, self.size)
        self.xi, self.n_touched = -1, 0


# The public functions come from the registry, so that a new measure needs no line here. The
# registry imports the kernels above, which is why it is imported late.

def __getattr__(name):
    if name == "__all__":
        return __dir__()
    if not name.startswith("_"):
        from surprise_ext._measures.functions import FUNCTIONS
        if name in FUNCTIONS:
            return FUNCTIONS[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__():
    from surprise_ext._measures.functions import FUNCTIONS
    return list(FUNCTIONS)
