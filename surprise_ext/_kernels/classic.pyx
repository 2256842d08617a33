"""The loops of the algorithms that have no neighbours: their fits, and their estimates."""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int64_t

from surprise_ext._core.predictions cimport Kernel
from surprise_ext._core.prefetch cimport prefetch_all
from surprise_ext._core.rows cimport Rows, length

import numpy as np


cdef shaped(values, shape, dtype=np.float64):
    """The values as an array that a loop can index. If they are one already, it is not copied."""
    array = np.ascontiguousarray(values, dtype)
    if array.shape != shape:
        raise ValueError(
            f"One of the model's arrays has the shape {array.shape}, and the trainset needs "
            f"{shape}. Assign arrays that are indexed by its inner ids, or fit again."
        )
    return array


cdef within(codes, Py_ssize_t least, Py_ssize_t n):
    codes = np.asarray(codes)
    if codes.size and not least <= codes.min() <= codes.max() < n:
        raise ValueError(f"Every index must be in range({least}, {n}).")
    return codes


cdef check_band(Rows rows, Py_ssize_t first, Py_ssize_t stop):
    if not 0 <= first <= stop <= rows.n_rows:
        raise ValueError(f"The band must lie in range({rows.n_rows}).")


cdef class Estimates(Kernel):
    """A fitted model's estimate for a user and an item. An inner id of -1 is unknown."""

    cdef Py_ssize_t n_users, n_items
    cdef Py_ssize_t room  # the numbers that `open_user` needs

    cdef void open_user(self, int u, double* user) noexcept nogil:
        """Work out what all of one user's estimates share."""

    cdef double estimate(self, int u, int i, const double* user) noexcept nogil:
        return 0

    cpdef double one(self, int u, int i) except? -1:
        if not (-1 <= u < self.n_users and -1 <= i < self.n_items):
            raise IndexError(f"The inner ids {u} and {i} are out of range.")
        cdef double[::1] user
        if not self.room:
            return self.estimate(u, i, NULL)
        user = np.empty(self.room)
        self.open_user(u, &user[0])
        return self.estimate(u, i, &user[0])

    def many(self, users, items):
        """The estimate of each pair. It is quickest if each user's pairs stand together."""
        cdef const int[::1] us = shaped(within(users, -1, self.n_users), (len(users),), np.intc)
        cdef const int[::1] its = shaped(within(items, -1, self.n_items), (len(users),), np.intc)
        cdef double[::1] est = np.empty(us.shape[0]), user = np.empty(self.room + 1)
        cdef Py_ssize_t q
        with nogil:
            for q in range(us.shape[0]):
                if q == 0 or us[q] != us[q - 1]:
                    self.open_user(us[q], &user[0])
                est[q] = self.estimate(us[q], its[q], &user[0])
        return np.asarray(est)

    def rows(self, users):
        """The estimates of these users for every item."""
        cdef const int[::1] us = shaped(within(users, -1, self.n_users), (len(users),), np.intc)
        cdef double[:, ::1] est = np.empty((us.shape[0], self.n_items))
        cdef double[::1] user = np.empty(self.room + 1)
        cdef Py_ssize_t row
        cdef int i
        with nogil:
            for row in range(us.shape[0]):
                self.open_user(us[row], &user[0])
                for i in range(self.n_items):
                    est[row, i] = self.estimate(us[row], i, &user[0])
        return np.asarray(est)


include "vectors.pxi"
include "factors.pxi"
include "slope_one.pxi"
include "co_clustering.pxi"
