# The measure "ratio_sparse". It compares whole profiles, so a pair needs no co-rating.

@cython.final
cdef class RatioSparse(Kernel):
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
