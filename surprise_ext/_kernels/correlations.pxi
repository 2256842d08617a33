# Cosines and correlations over the co-rated ys.

cdef struct CosineSums:
    double freq
    double prods  # sum of ri * rj
    double sqi    # sum of ri^2
    double sqj    # sum of rj^2


cdef inline void add_to_cosine(CosineSums* s, double ri, double rj) noexcept nogil:
    s.freq += 1
    s.prods += ri * rj
    s.sqi += ri * ri
    s.sqj += rj * rj


cdef inline double cosine_of(CosineSums* s) noexcept nogil:
    return ratio(s.prods, sqrt(s.sqi * s.sqj))


cdef inline double clean_cosine_of(CosineSums* s, double noise) noexcept nogil:
    """The cosine within [-1, 1], and 0 if errors of `noise` in the values could explain it."""
    cdef double sim = cosine_of(s)
    if fabs(sim) < 1e-7 and (  # the first test spares nearly every pair the roots
        fabs(sim) <= ROUND_OFF * s.freq
        or fabs(s.prods) <= noise * sqrt(s.freq) * (sqrt(s.sqi) + sqrt(s.sqj))
    ):
        return 0
    return clamp(sim)


@cython.final
cdef class Cosine(Kernel):
    """prods / sqrt(sqi * sqj)

    `noise` is the round-off that centring may have left in a value. With `stock`, only the
    denominator is checked against it, so that every other result has Surprise's bits.
    """

    cdef double noise
    cdef bint stock

    def __cinit__(self, Rows xr, double noise=0, bint stock=False):
        self.noise, self.stock = noise, stock

    cdef inline Py_ssize_t size(self) noexcept nogil:
        return sizeof(CosineSums)

    cdef inline void add(self, void* sums, int y, double ri, double rj) noexcept nogil:
        add_to_cosine(<CosineSums*> sums, ri, rj)

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        cdef CosineSums* s = <CosineSums*> sums
        if not self.stock:
            return clean_cosine_of(s, self.noise)
        return cosine_of(s) if min(s.sqi, s.sqj) > freq * self.noise * self.noise else 0


cdef struct DotSums:
    double freq
    double prods  # sum of ri * rj


cdef inline void add_to_dot(DotSums* s, double ri, double rj) noexcept nogil:
    s.freq += 1
    s.prods += ri * rj


@cython.final
cdef class Dot(Kernel):
    """prods"""

    cdef inline Py_ssize_t size(self) noexcept nogil:
        return sizeof(DotSums)

    cdef inline void add(self, void* sums, int y, double ri, double rj) noexcept nogil:
        add_to_dot(<DotSums*> sums, ri, rj)

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        return (<DotSums*> sums).prods


@cython.final
cdef class WholeCosine(Kernel):
    """prods / (|i| |j|), with the norms taken over all of each x's ratings."""

    cdef const double[::1] squares

    def __cinit__(self, Rows xr):
        self.squares = xr.sums(xr.values ** 2)

    cdef inline Py_ssize_t size(self) noexcept nogil:
        return sizeof(DotSums)

    cdef inline void add(self, void* sums, int y, double ri, double rj) noexcept nogil:
        add_to_dot(<DotSums*> sums, ri, rj)

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        cdef CosineSums s
        s.freq, s.prods = freq, (<DotSums*> sums).prods
        s.sqi, s.sqj = self.squares[xi], self.squares[xj]
        return clean_cosine_of(&s, 0)


cdef struct PearsonSums:
    CosineSums raw
    double si  # sum of ri
    double sj  # sum of rj


@cython.final
cdef class Pearson(Kernel):
    """(n prods - si sj) / sqrt((n sqi - si^2) (n sqj - sj^2)), with n = freq"""

    cdef inline Py_ssize_t size(self) noexcept nogil:
        return sizeof(PearsonSums)

    cdef inline void add(self, void* sums, int y, double ri, double rj) noexcept nogil:
        cdef PearsonSums* s = <PearsonSums*> sums
        add_to_cosine(&s.raw, ri, rj)
        s.si += ri
        s.sj += rj

    cdef inline double finish(self, void* sums, double n, int xi, int xj) noexcept nogil:
        cdef PearsonSums* s = <PearsonSums*> sums
        cdef double spread_i = difference(n * s.raw.sqi, s.si * s.si, n)
        cdef double spread_j = difference(n * s.raw.sqj, s.sj * s.sj, n)
        return ratio(n * s.raw.prods - s.si * s.sj, sqrt(spread_i * spread_j))


cdef struct WeightedSums:
    double freq
    double w      # sum of L_y
    double si     # sum of ri
    double sj     # sum of rj
    double wi     # sum of L_y * ri
    double wj     # sum of L_y * rj
    double sqi    # sum of L_y * ri^2
    double sqj    # sum of L_y * rj^2
    double prods  # sum of L_y * ri * rj


@cython.final
cdef class WeightedPearson(Kernel):
    """sum L_y (ri - mi)(rj - mj) / sqrt(sum L_y (ri - mi)^2 * sum L_y (rj - mj)^2)

    mi and mj are unweighted means over the co-rated ys. They are known only after the first
    pass, so each of the three sums is multiplied out.
    """

    cdef const double[::1] weights

    def __cinit__(self, Rows xr, weights):
        self.weights = sized(weights, xr.n_columns)

    cdef inline Py_ssize_t size(self) noexcept nogil:
        return sizeof(WeightedSums)

    cdef inline void add(self, void* sums, int y, double ri, double rj) noexcept nogil:
        cdef WeightedSums* s = <WeightedSums*> sums
        cdef double w = self.weights[y]
        s.freq += 1
        s.w += w
        s.si += ri
        s.sj += rj
        s.wi += w * ri
        s.wj += w * rj
        s.sqi += w * ri * ri
        s.sqj += w * rj * rj
        s.prods += w * (ri * rj)

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        cdef WeightedSums* s = <WeightedSums*> sums
        cdef double mi = s.si / freq, mj = s.sj / freq
        cdef double squares_i = s.sqi + mi * mi * s.w, squares_j = s.sqj + mj * mj * s.w
        cdef double spread_i = difference(squares_i, 2 * mi * s.wi, freq)
        cdef double spread_j = difference(squares_j, 2 * mj * s.wj, freq)
        cdef double covariance = (s.prods + mi * mj * s.w) - (mi * s.wj + mj * s.wi)
        cdef double tolerance = ROUND_OFF * freq
        # Terms of either sign may have cancelled; the squares bound how large they were.
        if covariance * covariance <= tolerance * tolerance * (squares_i * squares_j):
            return 0
        return clamp(ratio(covariance, sqrt(spread_i * spread_j)))
