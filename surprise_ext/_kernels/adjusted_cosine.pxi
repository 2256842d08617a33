# The measure "adjusted_cosine".

@cython.final
cdef class AdjustedCosine(Kernel):
    """sum (ri - m_y)(rj - m_y) / sqrt(sum (ri - m_y)^2 * sum (rj - m_y)^2)

    m_y is the mean of y's ratings. It is subtracted from every rating once, so the sums are those
    of a cosine. `noise` is the round-off that this may leave in a value.
    """

    cdef double noise

    def __cinit__(self, Rows xr, y_means, double noise):
        means = sized(y_means, xr.n_columns)
        self.xr = xr.with_values(xr.values - means[xr.indices])
        self.yr = self.yr.with_values(self.yr.values - self.yr.spread(means))
        self.noise = noise

    cdef inline Py_ssize_t size(self) noexcept nogil:
        return sizeof(CosineSums)

    cdef inline void add(self, void* sums, int y, double ri, double rj) noexcept nogil:
        add_to_cosine(<CosineSums*> sums, ri, rj)

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        return clean_cosine_of(<CosineSums*> sums, self.noise)
