# What every kernel shares. A kernel is a final subclass of Kernel with these inline hooks:
#
#   size()                      the size of its sums for one pair
#   add(sums, y, ri, rj)        adds one co-rating
#   finish(sums, freq, xi, xj)  returns the similarity
#
# The sums are a struct that starts with `double freq`, the number of co-ratings; as a double it
# shares one vector addition with the next field. A kernel that needs nothing but freq has only
# `finish`, and the loop counts for it in an int. Unless the kernel clears `symmetric`, (xi, xj)
# and (xj, xi) must give the same bits, or ties would fall differently in the two storages. An
# inherited hook would be an indirect call.

cdef double ROUND_OFF = 4 * DBL_EPSILON


cdef class Kernel:
    """Holds the ratings, which the measure may have centred, ranked or weighted, both ways."""

    cdef Rows xr, yr
    cdef const int[::1] place_in_yr      # of each entry of xr, within its y's row
    cdef const double[::1] n             # ratings of each x
    cdef readonly object counts
    cdef readonly object co_ratings      # of each x, with everyone
    cdef readonly bint symmetric
    # Roughly what each hook costs, in steps of a plain loop. Bands are sized by these.
    cdef readonly double add_cost, finish_cost
    cdef object packing  # a Packing or None, once `knows_packing`
    cdef bint knows_packing

    def __cinit__(self, Rows xr not None, *args, **kwargs):
        self.xr, self.yr, self.symmetric = xr, xr.transpose(), True
        self.add_cost, self.finish_cost = 1, 3
        if xr.n_repeats():
            raise ValueError("A kernel takes one rating for each pair (x, y).")
        self.n = self.counts = xr.counts.astype(np.float64)
        self.co_ratings = xr.sums_by_column(self.yr.counts)

        cdef int[::1] place = np.empty(xr.column.shape[0], np.intc)
        cdef int[::1] met = np.zeros(xr.n_columns, np.intc)
        cdef Py_ssize_t p
        for p in range(place.shape[0]):
            place[p] = met[xr.column[p]]
            met[xr.column[p]] += 1
        self.place_in_yr = place


cdef inline Py_ssize_t first_in_yr(Kernel kernel, Py_ssize_t p, bint upper) noexcept nogil:
    """Where the ratings of entry p's y start in yr or, if `upper`, those of the later xs."""
    return kernel.yr.start[kernel.xr.column[p]] + (kernel.place_in_yr[p] + 1 if upper else 0)


cdef inline double ratio(double numerator, double denominator) noexcept nogil:
    return numerator / denominator if denominator else 0


cdef inline double difference(double a, double b, double freq) noexcept nogil:
    """a - b, or 0 if that is no more than the round-off in sums of freq terms."""
    return a - b if fabs(a - b) > ROUND_OFF * freq * max(fabs(a), fabs(b)) else 0


cdef inline double clamp(double sim) noexcept nogil:
    return max(-1.0, min(1.0, sim))


cdef inline double jaccard_index(Kernel kernel, double freq, int xi, int xj) noexcept nogil:
    return ratio(freq, kernel.n[xi] + kernel.n[xj] - freq)


cdef sized(values, Py_ssize_t length):
    """The values as a float64 vector that a loop can index up to `length`."""
    return np.ascontiguousarray(values, np.float64).reshape(length)
