# Kernels that compare whole profiles, and so need no co-ratings.
#
# Each takes a dot product of a dense row of the smaller id with a sparse row of the larger. The
# fixed order makes it symmetric to the bit. Where the dense rows would be too large (continuous
# ratings), RatioSparse and CjacMd walk the two sorted sparse rows side by side instead.

cdef inline bint worth_a_table(Py_ssize_t n_x, Py_ssize_t n_levels) noexcept:
    return n_levels <= 24 or n_x * n_levels <= 1 << 23  # 64 MB


cdef inline double dot(const double* dense, Rows sparse, int row) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t p
    for p in range(sparse.start[row], sparse.start[row + 1]):
        total += dense[sparse.column[p]] * sparse.value[p]
    return total


cdef Rows adopt(Kernel kernel, Rows rows):
    """Check that there is one sparse row for each x, and count its length into the cost."""
    if rows is None or rows.n_rows != kernel.xr.n_rows:
        raise ValueError("There must be one profile for each x.")
    kernel.finish_cost += rows.column.shape[0] // max(rows.n_rows, 1)
    return rows


@cython.final
cdef class CjacMd(Kernel):
    """cosine + J + 1 / (1 + max(0, D)), where D = |t_i - t_j|^2 / n_levels - 1 / n_i - 1 / n_j
    and t is a histogram of counts."""

    cdef Rows histograms
    cdef const double[::1] squares, inverse_n
    cdef const double[:, ::1] table
    cdef bint has_table

    def __cinit__(self, Rows xr, Rows histograms):
        cdef Rows t = adopt(self, histograms)
        self.histograms = t
        self.squares = t.sums(t.values ** 2)
        self.inverse_n = 1 / np.maximum(self.counts, 1)
        self.has_table = worth_a_table(t.n_rows, t.n_columns)
        if self.has_table:
            table = np.zeros((t.n_rows, t.n_columns))
            table[t.owners(), t.indices] = t.values
            self.table = table

    cdef inline Py_ssize_t size(self) noexcept nogil:
        return sizeof(CosineSums)

    cdef inline void add(self, void* sums, int y, double ri, double rj) noexcept nogil:
        add_to_cosine(<CosineSums*> sums, ri, rj)

    cdef inline double histogram_dot(self, int a, int b) noexcept nogil:
        """t_a . t_b, a sum of whole numbers and so the same in any order."""
        if self.has_table:
            return dot(&self.table[a, 0], self.histograms, b)
        cdef Py_ssize_t p = self.histograms.start[a], q = self.histograms.start[b]
        cdef int gap
        cdef double total = 0
        while p < self.histograms.start[a + 1] and q < self.histograms.start[b + 1]:
            gap = self.histograms.column[p] - self.histograms.column[q]
            if gap == 0:
                total += self.histograms.value[p] * self.histograms.value[q]
            p += gap <= 0
            q += gap >= 0
        return total

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        if self.n[xi] == 0 or self.n[xj] == 0:
            return 0
        cdef double distance = self.squares[xi] + self.squares[xj] - 2 * self.histogram_dot(xi, xj)
        cdef double divergence = (
            distance / self.histograms.n_columns - (self.inverse_n[xi] + self.inverse_n[xj])
        )
        cdef double positive = jaccard_index(self, freq, xi, xj) + 1 / (1 + max(0.0, divergence))
        return difference(positive, -clean_cosine_of(<CosineSums*> sums, 0), freq)


@cython.final
cdef class Bcf(Kernel):
    """J + F_i . F_j, given as dense[i] . sparse[j]"""

    cdef const double[:, ::1] dense
    cdef Rows sparse

    def __cinit__(self, Rows xr, dense, Rows sparse):
        self.sparse = adopt(self, sparse)
        self.dense = np.ascontiguousarray(dense).reshape(sparse.n_rows, sparse.n_columns)

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        cdef double local = dot(&self.dense[min(xi, xj), 0], self.sparse, max(xi, xj))
        cdef double sim = jaccard_index(self, freq, xi, xj) + local
        # The product stands for n_i * n_j terms of either sign, each about 1 in size.
        return sim if fabs(sim) > 2 * ROUND_OFF * (self.n[xi] * self.n[xj]) else 0
