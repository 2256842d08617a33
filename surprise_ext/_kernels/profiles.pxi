# Kernels that compare whole profiles, and so need no co-ratings.
#
# Each takes a dot product of a dense row of the smaller id with a sparse row of the larger. The
# fixed order makes it symmetric to the bit. Where the dense rows would be too large (continuous
# ratings), Ratio and CjacMd walk the two sorted sparse rows side by side instead.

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
cdef class Ratio(Kernel):
    """R * (1 - w + w J), where R is the mean of min(p, q) / max(p, q) over all of i's ratings p
    and all of j's ratings q.

    For one q, the sum over p is (sum of the p below q) / q + q * (sum of 1 / p over the rest).
    Both parts are running sums over i's sorted histogram, so no pair of ratings is ever visited.
    """

    cdef Rows histograms            # how often x gave each level
    cdef const double[::1] levels   # the distinct ratings, positive and ascending
    cdef double[::1] below, above   # the running sums; x's start at histograms.start[x] + x
    cdef double[:, ::1] table       # ratio_sum for each x and level
    cdef bint has_table
    cdef double weight

    def __cinit__(self, Rows xr, Rows histograms, levels, double overlap_weight):
        cdef Rows t = adopt(self, histograms)
        cdef Py_ssize_t x, p, level
        self.histograms, self.weight = t, overlap_weight
        self.levels = sized(levels, t.n_columns)
        self.below = np.zeros(t.column.shape[0] + t.n_rows)
        self.above = np.zeros(t.column.shape[0] + t.n_rows)
        for x in range(t.n_rows):
            for p in range(t.start[x], t.start[x + 1]):
                self.below[p + x + 1] = self.below[p + x] + t.value[p] * self.levels[t.column[p]]
            for p in reversed(range(t.start[x], t.start[x + 1])):
                self.above[p + x] = self.above[p + x + 1] + t.value[p] / self.levels[t.column[p]]

        self.has_table = worth_a_table(t.n_rows, t.n_columns)
        if self.has_table:
            self.table = np.empty((t.n_rows, t.n_columns))
            for x in range(t.n_rows):
                p = t.start[x]
                for level in range(t.n_columns):
                    self.table[x, level] = self.ratio_sum(x, level, &p)

    cdef inline double ratio_sum(self, int x, int level, Py_ssize_t* p) noexcept nogil:
        """The sum of min / max of this level with each of x's ratings. Calls for one x must come
        in ascending order of level; p keeps the place in x's histogram between them."""
        while p[0] < self.histograms.start[x + 1] and self.histograms.column[p[0]] < level:
            p[0] += 1
        cdef double q = self.levels[level]
        return self.below[p[0] + x] / q + q * self.above[p[0] + x]

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        cdef int a = min(xi, xj), b = max(xi, xj)
        cdef Py_ssize_t p = self.histograms.start[a], q
        cdef double total = 0
        if self.has_table:
            total = dot(&self.table[a, 0], self.histograms, b)
        else:
            for q in range(self.histograms.start[b], self.histograms.start[b + 1]):
                total += self.ratio_sum(a, self.histograms.column[q], &p) * self.histograms.value[q]
        cdef double overlap = 1 - self.weight + self.weight * jaccard_index(self, freq, xi, xj)
        return min(1.0, ratio(total, self.n[xi] * self.n[xj])) * overlap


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
