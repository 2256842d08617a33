# The measure "jaccard". It needs no sum but freq, which the loop counts, so it has no `add`.

@cython.final
cdef class Jaccard(Kernel):
    """freq / (n_i + n_j - freq)"""

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        return jaccard_index(self, freq, xi, xj)
