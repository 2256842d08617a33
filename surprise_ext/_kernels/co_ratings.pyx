"""The two ends of a formula's `pair.sum(term)`. NumPy evaluates the term between them."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from surprise_ext._core.rows cimport Rows, find, length

import numpy as np


@cython.final
cdef class CoRatings:
    """The co-ratings of the xs from `first` on with the others, and the sums of their pairs.

    `pairs` has a row of xjs for each of those xs. A side of 1 takes only the xjs above xi, -1
    only those below, and 0 all. A block of co-ratings is given as a range of xr's entries: each
    entry (xi, y) stands for `lengths[entry]` co-ratings, one for each xj that rated y too.
    """

    cdef Rows yr, pairs
    cdef readonly object xs, ys, lengths  # of each entry
    cdef readonly object sums             # of each pair
    cdef const int[::1] row_of
    cdef int64_t[::1] begin, count        # each entry's part of yr
    cdef double[::1] sum_of, total        # by pair, and by xj for the current row
    cdef Py_ssize_t row

    def __cinit__(
        self, Rows xr not None, Rows yr not None, Py_ssize_t first, Rows pairs not None, int side
    ):
        if yr.n_rows != xr.n_columns or yr.n_columns != pairs.n_columns:
            raise ValueError("The shapes of xr, yr and pairs do not match.")
        cdef Rows band = xr.take(np.arange(first, first + pairs.n_rows))
        cdef Py_ssize_t e, size = band.column.shape[0], own
        cdef int y
        self.yr, self.pairs, self.row = yr, pairs, -1
        self.row_of = band.owners()
        self.xs, self.ys = np.asarray(self.row_of) + first, band.indices
        self.begin, self.count = np.empty(size, np.int64), np.empty(size, np.int64)
        for e in range(size):
            y = band.column[e]
            self.begin[e], self.count[e] = yr.start[y], length(yr, y)
            own = find(yr, y, <int> (first + self.row_of[e])) if side else -1
            if own >= 0:
                self.begin[e] = own + 1 if side > 0 else yr.start[y]
                self.count[e] = (yr.start[y + 1] if side > 0 else own) - self.begin[e]
        self.lengths = np.array(self.count)
        self.sum_of = self.sums = np.zeros(pairs.column.shape[0])
        self.total = np.zeros(yr.n_columns)

    cdef Py_ssize_t size_of(self, Py_ssize_t first, Py_ssize_t stop) except -1:
        if not 0 <= first <= stop <= self.count.shape[0]:
            raise IndexError("The block must be a range of the entries.")
        cdef Py_ssize_t e, size = 0
        for e in range(first, stop):
            size += self.count[e]
        return size

    def of_entries(self, Py_ssize_t first, Py_ssize_t stop, const double[::1] per_entry not None):
        """The value that each co-rating of the block has among the entries of yr, such as rj."""
        if per_entry.shape[0] != self.yr.column.shape[0]:
            raise ValueError("There must be one value for each entry of yr.")
        cdef double[::1] out = np.empty(self.size_of(first, stop))
        cdef Py_ssize_t e, at = 0
        with nogil:
            for e in range(first, stop):
                if self.count[e]:
                    memcpy(&out[at], &per_entry[self.begin[e]], self.count[e] * sizeof(double))
                    at += self.count[e]
        return np.asarray(out)

    def of_others(self, Py_ssize_t first, Py_ssize_t stop, const double[::1] per_x not None):
        """per_x[xj], for each co-rating of the block."""
        if per_x.shape[0] != self.yr.n_columns:
            raise ValueError("There must be one value for each x.")
        cdef double[::1] out = np.empty(self.size_of(first, stop))
        cdef const int[::1] xs = self.yr.column
        cdef Py_ssize_t e, q, at = 0
        with nogil:
            for e in range(first, stop):
                for q in range(self.begin[e], self.begin[e] + self.count[e]):
                    out[at] = per_x[xs[q]]
                    at += 1
        return np.asarray(out)

    def add(
        self,
        Py_ssize_t first,
        Py_ssize_t stop,
        const double[::1] terms not None,
        Rows levels=None,
    ):
        """Add one term for each co-rating of the block to its pair's sum. Blocks come in order.

        `levels` has the index of each of yr's ratings among the distinct ones. With it, there
        is one term for each entry and distinct rj.
        """
        cdef bint tabulated = levels is not None
        cdef Py_ssize_t e, q, at = 0, size = self.size_of(first, stop)
        cdef Py_ssize_t n_levels = levels.n_columns if tabulated else 0
        if terms.shape[0] != ((stop - first) * n_levels if tabulated else size) or (
            tabulated and levels.column.shape[0] != self.yr.column.shape[0]
        ):
            raise ValueError("The terms do not match the block.")
        cdef const int[::1] xs = self.yr.column, level = levels.column if tabulated else xs
        cdef double[::1] total = self.total
        with nogil:
            for e in range(first, stop):
                self.move_to(self.row_of[e])
                if tabulated:
                    for q in range(self.begin[e], self.begin[e] + self.count[e]):
                        total[xs[q]] += terms[at + level[q]]
                    at += n_levels
                else:
                    for q in range(self.begin[e], self.begin[e] + self.count[e]):
                        total[xs[q]] += terms[at]
                        at += 1
            if stop == self.count.shape[0]:
                self.move_to(-1)

    cdef void move_to(self, Py_ssize_t row) noexcept nogil:
        """Keep the current row's totals, and start another's. Those of unlisted xjs are junk."""
        cdef Py_ssize_t p
        if row == self.row:
            return
        if self.row >= 0:
            for p in range(self.pairs.start[self.row], self.pairs.start[self.row + 1]):
                self.sum_of[p] = self.total[self.pairs.column[p]]
        if row >= 0:
            for p in range(self.pairs.start[row], self.pairs.start[row + 1]):
                self.total[self.pairs.column[p]] = 0
        self.row = row
