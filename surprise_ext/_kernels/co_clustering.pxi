# Co-clustering (George and Merugu 2005).

def co_cluster_sums(Rows ur not None, cltr_u, cltr_i, Py_ssize_t n_cltr_u, Py_ssize_t n_cltr_i):
    """The sum of the ratings in each co-cluster, and their number."""
    cdef const Py_ssize_t[::1] of_user = shaped(within(cltr_u, 0, n_cltr_u), (ur.n_rows,), np.intp)
    cdef const Py_ssize_t[::1] of_item = shaped(
        within(cltr_i, 0, n_cltr_i), (ur.n_columns,), np.intp
    )
    cdef double[:, ::1] sums = np.zeros((n_cltr_u, n_cltr_i))
    cdef int64_t[:, ::1] counts = np.zeros((n_cltr_u, n_cltr_i), np.int64)
    cdef Py_ssize_t u, p
    with nogil:
        for u in range(ur.n_rows):
            for p in range(ur.start[u], ur.start[u + 1]):
                sums[of_user[u], of_item[ur.column[p]]] += ur.value[p]
                counts[of_user[u], of_item[ur.column[p]]] += 1
    return np.asarray(sums), np.asarray(counts)


@cython.final
cdef class Clusters(Estimates):
    """The co-cluster's mean + (u's mean - its cluster's) + (i's mean - its cluster's)"""

    cdef double mean
    cdef const Py_ssize_t[::1] cltr_u, cltr_i
    cdef const double[::1] user_mean, item_mean, avg_cltr_u, avg_cltr_i
    cdef const double[:, ::1] avg_cocltr

    def __cinit__(
        self, Rows ur not None, double mean, cltr_u, cltr_i, user_mean, item_mean,
        avg_cltr_u, avg_cltr_i, avg_cocltr,
    ):
        self.mean, self.n_users, self.n_items = mean, ur.n_rows, ur.n_columns
        self.user_mean = shaped(user_mean, (self.n_users,))
        self.item_mean = shaped(item_mean, (self.n_items,))
        self.avg_cltr_u = shaped(avg_cltr_u, (len(avg_cltr_u),))
        self.avg_cltr_i = shaped(avg_cltr_i, (len(avg_cltr_i),))
        self.avg_cocltr = shaped(avg_cocltr, (len(avg_cltr_u), len(avg_cltr_i)))
        # These are indices, so they are copied: a later edit could not be checked.
        self.cltr_u = shaped(within(cltr_u, 0, len(avg_cltr_u)), (self.n_users,), np.intp).copy()
        self.cltr_i = shaped(within(cltr_i, 0, len(avg_cltr_i)), (self.n_items,), np.intp).copy()

    cdef inline double within_clusters(
        self, Py_ssize_t u, Py_ssize_t i, Py_ssize_t of_u, Py_ssize_t of_i
    ) noexcept nogil:
        return (
            self.avg_cocltr[of_u, of_i] + self.user_mean[u] - self.avg_cltr_u[of_u]
            + self.item_mean[i] - self.avg_cltr_i[of_i]
        )

    cdef double estimate(self, int u, int i, const double* user) noexcept nogil:
        if u < 0 or i < 0:
            return self.mean
        return self.within_clusters(u, i, self.cltr_u[u], self.cltr_i[i])

    def best_clusters(self, Rows rows not None, bint of_users, Py_ssize_t first, Py_ssize_t stop):
        """For a band of users (or items), the cluster in which each has the least squared error."""
        check_band(rows, first, stop)
        shape = (self.n_users, self.n_items) if of_users else (self.n_items, self.n_users)
        if (rows.n_rows, rows.n_columns) != shape:
            raise ValueError(f"The rows must have the shape {shape}.")
        cdef Py_ssize_t x, p, y, cluster, n = self.avg_cocltr.shape[0 if of_users else 1]
        cdef double[:, ::1] errors = np.zeros((stop - first, n))
        cdef double miss, error
        with nogil:
            for x in range(first, stop):
                for cluster in range(n):
                    error = 0
                    for p in range(rows.start[x], rows.start[x + 1]):
                        y = rows.column[p]
                        if of_users:
                            miss = self.within_clusters(x, y, cluster, self.cltr_i[y])
                        else:
                            miss = self.within_clusters(y, x, self.cltr_u[y], cluster)
                        miss = rows.value[p] - miss
                        error += miss * miss
                    errors[x - first, cluster] = error
        return np.argmin(errors, axis=1)
