"""The pair loop, in the shape of the one in Surprise's `similarities.pyx`.

Surprise makes two passes. The first adds up the co-ratings of each pair (xi, xj), and the second
turns each pair's sums into a similarity:

    for y, y_ratings in yr.items():
        for xi, ri in y_ratings:
            for xj, rj in y_ratings:
                freq[xi, xj] += 1
                prods[xi, xj] += ri * rj            # here: kernel.add

    for xi in range(n_x):
        for xj in range(xi + 1, n_x):
            sim[xi, xj] = prods[xi, xj] / ...       # here: kernel.finish

We make the same two passes for one xi at a time. The sums are then one row, which stays in cache
and belongs to one thread, where Surprise holds several n_x by n_x arrays. A pair still meets its
ys in ascending order, so the sums have Surprise's bits.

A kernel supplies `add` and `finish`. The four headline measures have a file each:
ratio_sparse.pxi, adjusted_cosine.pxi, jaccard.pxi and variance_weighted_pearson.pxi.
"""

from libc.stdint cimport uint8_t

include "kernels.pxi"
include "packing.pxi"
include "prefetching.pxi"


cdef void first_pass(AnyKernel kernel, PairLoop loop, int xi, bint upper) noexcept nogil:
    """Add up the co-ratings of xi with every xj or, if `upper`, with every xj > xi."""
    cdef const int[::1] xs = kernel.yr.column
    cdef const double[::1] ratings = kernel.yr.value
    cdef uint8_t[::1] sums = loop.sums
    cdef Py_ssize_t p, q, end = kernel.xr.start[xi + 1]
    cdef int y, xj
    cdef double ri

    for p in range(kernel.xr.start[xi], end):                       # for y, ri in xr[xi]
        y, ri = kernel.xr.column[p], kernel.xr.value[p]
        if p + 1 < end:
            prefetch_ratings(kernel, first_in_yr(kernel, p + 1, upper))
        for q in range(first_in_yr(kernel, p, upper), kernel.yr.start[y + 1]):
            xj = xs[q]                                              # for xj, rj in yr[y]
            if AnyKernel in CountingKernel:
                (<int*> &sums[xj * sizeof(int)])[0] += 1
            else:
                kernel.add(&sums[xj * kernel.size()], y, ri, ratings[q])


cdef void second_pass(
    AnyKernel kernel, PairLoop loop, int xi, const int* xs, Py_ssize_t count, double* sim
) noexcept nogil:
    """sim[xj] for each of the given xs."""
    cdef double min_support = loop.min_support
    cdef double shrinkage = loop.shrinkage, significance = loop.significance
    cdef bint is_packed = loop.is_packed
    cdef double unit = loop.packing.unit if is_packed else 0
    cdef double unpacked[MOST_SUMS]
    cdef double freq, value
    cdef void* sums
    cdef Py_ssize_t p
    cdef int xj

    for p in range(count):
        xj = xs[p]
        sums = &loop.sums[xj * loop.size]
        if AnyKernel in PackingKernel:
            if is_packed:
                unpack(&loop.words[xj * words_for(kernel.size())], unit, unpacked, kernel.size())
                sums = unpacked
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


include "pair_loop.pxi"
