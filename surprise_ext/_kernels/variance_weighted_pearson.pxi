# The measure "variance_weighted_pearson". The weight L_y is larger for a y with fewer ratings.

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
cdef class VarianceWeightedPearson(Kernel):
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
