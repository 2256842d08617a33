# Slope One (Lemire and Maclachlan 2005).

def fill_slopes(
    Rows ir not None, Rows ur not None, Py_ssize_t[:, ::1] freq not None,
    double[:, ::1] dev not None, Py_ssize_t first, Py_ssize_t stop,
):
    """For a band of items i: how many users also rated j, and their mean of r_ui - r_uj."""
    cdef Py_ssize_t i, j, p, q, u, n = ir.n_rows
    cdef double rating
    check_band(ir, first, stop)
    if (ur.n_columns, ur.n_rows) != (n, ir.n_columns):
        raise ValueError("ir must be the transpose of ur.")
    shaped(freq, (n, n), np.intp)
    shaped(dev, (n, n))
    cdef double[:, ::1] sums = np.zeros((n, 2))  # the count and the differences, side by side
    with nogil:
        for i in range(first, stop):
            for p in range(ir.start[i], ir.start[i + 1]):
                u, rating = ir.column[p], ir.value[p]
                for q in range(ur.start[u], ur.start[u + 1]):
                    j = ur.column[q]
                    sums[j, 0] += 1
                    sums[j, 1] += rating - ur.value[q]
            for j in range(n):  # a pair without a user in common has NaN
                freq[i, j], dev[i, j] = <Py_ssize_t> sums[j, 0], sums[j, 1] / sums[j, 0]
                sums[j, 0] = sums[j, 1] = 0
            dev[i, i] = 0


@cython.final
cdef class Slopes(Estimates):
    """u's mean + the mean of dev(i, j) over u's items j that share a user with i"""

    cdef Rows ur
    cdef const double[::1] user_mean
    cdef const Py_ssize_t[:, ::1] freq
    cdef const double[:, ::1] dev

    def __cinit__(self, Rows ur not None, user_mean, freq, dev):
        self.ur, self.n_users, self.n_items = ur, ur.n_rows, ur.n_columns
        self.user_mean = shaped(user_mean, (self.n_users,))
        self.freq = shaped(freq, (self.n_items, self.n_items), np.intp)
        self.dev = shaped(dev, (self.n_items, self.n_items))

    cdef double estimate(self, int u, int i, const double* user) noexcept nogil:
        cdef Py_ssize_t p, count = 0
        cdef double total = 0
        if u < 0 or i < 0:
            return 0
        for p in range(self.ur.start[u], self.ur.start[u + 1]):
            if self.freq[i, self.ur.column[p]] > 0:
                total += self.dev[i, self.ur.column[p]]
                count += 1
        return self.user_mean[u] + total / count if count else self.user_mean[u]
