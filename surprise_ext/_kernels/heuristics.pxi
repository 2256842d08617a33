# Kernels that add up an elaborate term of (a, b, y's mean) for each co-rating.

cdef struct Scale:
    double mid
    double width

ctypedef double (*Term)(double a, double b, double y_mean, Scale scale) noexcept nogil


cdef double pip_term(double a, double b, double y_mean, Scale scale) noexcept nogil:
    cdef bint disagree = min(a, b) < scale.mid < max(a, b)
    cdef double closeness = 2 * scale.width + 1 - fabs(a - b) * (2 if disagree else 1)
    cdef double impact = (fabs(a - scale.mid) + 1) * (fabs(b - scale.mid) + 1)
    cdef double lean = (a + b) / 2 - y_mean
    cdef double popularity = 1 + lean * lean if min(a, b) > y_mean or max(a, b) < y_mean else 1
    return closeness * closeness * (1 / impact if disagree else impact) * popularity


cdef inline double sigmoid(double z) noexcept nogil:
    return 1 / (1 + exp(-z))


cdef double pss_term(double a, double b, double y_mean, Scale scale) noexcept nogil:
    cdef double proximity = sigmoid(-fabs(a - b))
    cdef double significance = sigmoid(fabs(a - scale.mid) * fabs(b - scale.mid))
    cdef double singularity = sigmoid(-fabs((a + b) / 2 - y_mean))
    return proximity * significance * singularity


cdef class TermKernel(Kernel):
    """Its ratings are indices into `levels`. With few levels, each term is computed only once."""

    cdef const double[::1] levels, y_means
    cdef Scale scale
    cdef Term term
    cdef double[:, :, ::1] table  # by y and the two levels
    cdef bint has_table

    def __cinit__(self, Rows xr, levels, y_means, double mid, double width, *args):
        self.levels = levels
        self.y_means = sized(y_means, xr.n_columns)
        self.scale = Scale(mid, width)
        if not np.all((xr.values >= 0) & (xr.values < len(levels))):
            raise ValueError("The ratings must be indices into the levels.")

    cdef void use(self, Term term):
        cdef Py_ssize_t y, a, b, n_y = self.xr.n_columns, n_levels = self.levels.shape[0]
        self.term = term
        self.has_table = <double> n_y * n_levels * n_levels <= min(1 << 23, self.co_ratings.sum())
        self.add_cost = 1 if self.has_table else 20
        if self.has_table:
            self.table = np.empty((n_y, n_levels, n_levels))
            for y in range(n_y):
                for a in range(n_levels):
                    for b in range(n_levels):
                        self.table[y, a, b] = term(
                            self.levels[a], self.levels[b], self.y_means[y], self.scale
                        )


cdef inline void add_term(TermKernel kernel, TermSums* s, int y, int a, int b) noexcept nogil:
    s.freq += 1
    if kernel.has_table:
        s.total += kernel.table[y, a, b]
    else:
        s.total += kernel.term(kernel.levels[a], kernel.levels[b], kernel.y_means[y], kernel.scale)


@cython.final
cdef class Pip(TermKernel):
    """The sum of proximity * impact * popularity"""

    def __cinit__(self, *args):
        self.use(pip_term)

    cdef inline Py_ssize_t size(self) noexcept nogil:
        return sizeof(TermSums)

    cdef inline void add(self, void* sums, int y, double ri, double rj) noexcept nogil:
        add_term(self, <TermSums*> sums, y, <int> ri, <int> rj)

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        return (<TermSums*> sums).total


@cython.final
cdef class Nhsm(TermKernel):
    """PSS * freq / (n_i n_j) * (1 - sigmoid(|mean_i - mean_j| |sd_i - sd_j|))"""

    cdef const double[::1] means, sds

    def __cinit__(self, Rows xr, levels, y_means, mid, width, means, sds):
        self.means, self.sds = sized(means, xr.n_rows), sized(sds, xr.n_rows)
        self.use(pss_term)

    cdef inline Py_ssize_t size(self) noexcept nogil:
        return sizeof(TermSums)

    cdef inline void add(self, void* sums, int y, double ri, double rj) noexcept nogil:
        add_term(self, <TermSums*> sums, y, <int> ri, <int> rj)

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        cdef double gap = fabs(self.means[xi] - self.means[xj]) * fabs(self.sds[xi] - self.sds[xj])
        return (<TermSums*> sums).total * freq / (self.n[xi] * self.n[xj]) * sigmoid(-gap)
