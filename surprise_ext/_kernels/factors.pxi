# SVD, SVD++ and NMF. An epoch visits the ratings user by user, in the order given.

cdef inline double* row_of(double[:, ::1] matrix, Py_ssize_t row) noexcept nogil:
    return &matrix[row, 0] if matrix.shape[1] else NULL


cdef inline void step_bias(double* bias, double error, Step step) noexcept nogil:
    bias[0] += step.rate * (error - step.reg * bias[0])


@cython.final
cdef class Factors(Estimates):
    """mean + b_u + b_i + q_i . (p_u + z_u), where z_u = (sum of y_j over u's items) / sqrt(n_u)

    Without `yj`, z_u is 0. The terms of an unknown id are left out. A fit changes the arrays in
    place.
    """

    cdef Rows ur
    cdef double mean
    cdef double[::1] bu, bi
    cdef double[:, ::1] pu, qi, yj
    cdef Py_ssize_t n

    def __cinit__(self, Rows ur not None, double mean, bu, bi, pu, qi, yj=None):
        self.ur, self.mean, self.n = ur, mean, np.shape(qi)[1] if np.ndim(qi) == 2 else 0
        self.n_users, self.n_items = ur.n_rows, ur.n_columns
        self.bu, self.bi = writable(bu, (self.n_users,)), writable(bi, (self.n_items,))
        self.pu = writable(pu, (self.n_users, self.n))
        self.qi = writable(qi, (self.n_items, self.n))
        if yj is not None:
            self.yj, self.room = writable(yj, (self.n_items, self.n)), self.n

    cdef void implicit_vector(self, Py_ssize_t u, double* z) noexcept nogil:
        cdef Py_ssize_t p, f
        cdef const double* y
        for f in range(self.n):
            z[f] = 0
        for p in range(self.ur.start[u], self.ur.start[u + 1]):
            y = row_of(self.yj, self.ur.column[p])
            for f in range(self.n):
                z[f] += y[f]
        for f in range(self.n):
            z[f] /= sqrt(max(1, length(self.ur, u)))

    cdef void open_user(self, int u, double* user) noexcept nogil:
        cdef Py_ssize_t f
        if self.room and u >= 0:
            self.implicit_vector(u, user)
            for f in range(self.n):
                user[f] += self.pu[u, f]

    cdef double estimate(self, int u, int i, const double* user) noexcept nogil:
        cdef double est = self.mean
        if u >= 0:
            est += self.bu[u]
        if i >= 0:
            est += self.bi[i]
        if u >= 0 and i >= 0:
            est += dot(row_of(self.qi, i), user if self.room else row_of(self.pu, u), self.n)
        return est

    def svd_epoch(
        self, Py_ssize_t first, Py_ssize_t stop, bint biased,
        Step of_bu, Step of_bi, Step of_pu, Step of_qi,
    ):
        """Gradient descent on the ratings of a band of users (Koren et al. 2009)."""
        check_band(self.ur, first, stop)
        cdef Py_ssize_t u, p, i, last = self.ur.column.shape[0] - 1
        cdef double error
        with nogil:
            for u in range(first, stop):
                for p in range(self.ur.start[u], self.ur.start[u + 1]):
                    i = self.ur.column[p]
                    prefetch_all(row_of(self.qi, self.ur.column[min(p + 2, last)]), 8 * self.n)
                    error = self.ur.value[p] - (
                        self.mean + self.bu[u] + self.bi[i]
                        + dot(row_of(self.qi, i), row_of(self.pu, u), self.n)
                    )
                    if biased:
                        step_bias(&self.bu[u], error, of_bu)
                        step_bias(&self.bi[i], error, of_bi)
                    descend(row_of(self.pu, u), row_of(self.qi, i), self.n, error, of_pu, of_qi)

    def svdpp_epoch(
        self, Py_ssize_t first, Py_ssize_t stop,
        Step of_bu, Step of_bi, Step of_pu, Step of_qi, Step of_yj,
    ):
        """The same with implicit ratings (Koren 2008).

        Each step changes all of the user's y_j alike: y <- c y + rate * error * q_i / sqrt(n_u),
        with c = 1 - rate * reg. That is one plain step on z_u. So only z_u is kept up while the
        user lasts, and the y_j follow once at the end.
        """
        check_band(self.ur, first, stop)
        if self.n and not self.room:
            raise ValueError("SVD++ needs yj.")
        cdef double[:, ::1] work = np.empty((3, self.n + 1))
        cdef double* z = &work[0, 0]
        cdef double* z_before = &work[1, 0]
        cdef double* both = &work[2, 0]
        cdef double* y
        cdef Py_ssize_t u, p, i, f
        cdef double error, decay
        with nogil:
            for u in range(first, stop):
                if self.n:
                    self.implicit_vector(u, z)
                for f in range(self.n):
                    z_before[f], both[f] = z[f], self.pu[u, f] + z[f]
                decay = 1
                for p in range(self.ur.start[u], self.ur.start[u + 1]):
                    i = self.ur.column[p]
                    error = self.ur.value[p] - (
                        self.mean + self.bu[u] + self.bi[i] + dot(row_of(self.qi, i), both, self.n)
                    )
                    step_bias(&self.bu[u], error, of_bu)
                    step_bias(&self.bi[i], error, of_bi)
                    descend_with_implicit(
                        row_of(self.pu, u), z, both, row_of(self.qi, i), self.n, error,
                        of_pu, of_yj, of_qi,
                    )
                    decay *= 1 - of_yj.rate * of_yj.reg
                for f in range(self.n):  # what every y_j has gained
                    z[f] = (z[f] - decay * z_before[f]) / sqrt(max(1, length(self.ur, u)))
                for p in range(self.ur.start[u], self.ur.start[u + 1] if self.n else 0):
                    y = row_of(self.yj, self.ur.column[p])
                    for f in range(self.n):
                        y[f] = decay * y[f] + z[f]

    def nmf_sums(
        self, Py_ssize_t first, Py_ssize_t stop, bint biased, Step of_bu, Step of_bi,
        double[:, ::1] of_users not None, double[:, ::1] of_items not None,
    ):
        """Add a band of users to the two sums of NMF's update (Luo et al. 2014).

        A user's row gets the sum of q_i * rating, and then that of q_i * estimate. An item's row
        gets the same of p_u. The biases, if any, are stepped on the way.
        """
        check_band(self.ur, first, stop)
        shaped(of_users, (self.n_users, 2 * self.n))
        shaped(of_items, (self.n_items, 2 * self.n))
        cdef Py_ssize_t u, p, i
        cdef double est, rating
        with nogil:
            for u in range(first, stop):
                for p in range(self.ur.start[u], self.ur.start[u + 1]):
                    i, rating = self.ur.column[p], self.ur.value[p]
                    est = self.mean + self.bu[u] + self.bi[i] + dot_in_order(
                        row_of(self.qi, i), row_of(self.pu, u), self.n
                    )
                    if biased:
                        step_bias(&self.bu[u], rating - est, of_bu)
                        step_bias(&self.bi[i], rating - est, of_bi)
                    add_twice(row_of(of_users, u), row_of(self.qi, i), self.n, rating, est)
                    add_twice(row_of(of_items, i), row_of(self.pu, u), self.n, rating, est)


cdef writable(values, shape):
    array = shaped(values, shape)
    return array if array.flags.writeable else array.copy()
