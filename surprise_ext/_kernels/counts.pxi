# Kernels that look only at who rated what.

@cython.final
cdef class Dice(Kernel):
    """2 freq / (n_i + n_j)"""

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        return ratio(2 * freq, self.n[xi] + self.n[xj])


@cython.final
cdef class BinaryCosine(Kernel):
    """freq / sqrt(n_i n_j)"""

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        return ratio(freq, sqrt(self.n[xi] * self.n[xj]))


@cython.final
cdef class LogLikelihood(Kernel):
    """1 - 1 / (1 + G2), for the two by two table of who rated a y and who did not."""

    cdef const double[::1] x_log_x  # for every count up to n_y

    def __cinit__(self, Rows xr):
        counts = np.arange(xr.n_columns + 1)
        self.x_log_x = counts * np.log(np.maximum(counts, 1))

    cdef inline double split(self, int64_t a, int64_t b) noexcept nogil:
        return self.x_log_x[a] + self.x_log_x[b]

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        cdef int64_t n_i = <int64_t> self.n[xi], n_j = <int64_t> self.n[xj]
        cdef int64_t both = <int64_t> freq, n_y = self.xr.n_columns
        if both * n_y == n_i * n_j:  # independent: G2 is 0, which the logarithms would miss
            return 0
        cdef double cells = (
            self.split(both, n_y - n_i - n_j + both) + self.split(n_i - both, n_j - both)
        )
        cdef double margins = self.split(n_i, n_y - n_i) + self.split(n_j, n_y - n_j)
        cdef double g2 = max(0.0, 2 * (cells - margins + self.x_log_x[n_y]))
        return g2 / (1 + g2)


@cython.final
cdef class One(Kernel):
    """1. What the loop makes of it is the factor of min_support, shrinkage and significance."""

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        return 1


@cython.final
cdef class Count(Kernel):
    """freq"""

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        return freq


@cython.final
cdef class AsymmetricCosine(Kernel):
    """freq / (n_i^alpha n_j^(1 - alpha))"""

    cdef const double[::1] as_i, as_j

    def __cinit__(self, Rows xr, double alpha):
        self.as_i, self.as_j = self.counts ** alpha, self.counts ** (1 - alpha)
        self.symmetric = alpha == 0.5

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        return ratio(freq, self.as_i[xi] * self.as_j[xj])


@cython.final
cdef class Tversky(Kernel):
    """freq / (freq + alpha (n_i - freq) + beta (n_j - freq))"""

    cdef double alpha, beta

    def __cinit__(self, Rows xr, double alpha, double beta):
        self.alpha, self.beta, self.symmetric = alpha, beta, alpha == beta

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        cdef double apart = self.alpha * (self.n[xi] - freq) + self.beta * (self.n[xj] - freq)
        return ratio(freq, freq + apart)


cdef struct TermSums:
    double freq
    double total


@cython.final
cdef class WeightedCount(Kernel):
    """(sum of weights[y]) / (as_i[xi] as_j[xj])"""

    cdef const double[::1] weights, as_i, as_j

    def __cinit__(self, Rows xr, weights, as_i, as_j):
        self.weights = sized(weights, xr.n_columns)
        self.as_i, self.as_j = sized(as_i, xr.n_rows), sized(as_j, xr.n_rows)
        self.symmetric = np.array_equal(as_i, as_j)

    cdef inline Py_ssize_t size(self) noexcept nogil:
        return sizeof(TermSums)

    cdef inline void add(self, void* sums, int y, double ri, double rj) noexcept nogil:
        cdef TermSums* s = <TermSums*> sums
        cdef double weight = self.weights[y]
        s.freq += 1
        s.total += weight

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        return ratio((<TermSums*> sums).total, self.as_i[xi] * self.as_j[xj])
