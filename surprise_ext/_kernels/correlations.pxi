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
