"""Sparse rows: the form in which every compiled loop takes its input."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsLongAndOverflow
from cpython.number cimport PyNumber_Index
from libc.stdint cimport int64_t

from surprise_ext._core.prefetch cimport prefetch_first_tuples, prefetch_tuples

import numpy as np


cdef read_only(array, dtype):
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@cython.final
cdef class Rows:
    """An immutable CSR matrix that keeps each row's order and its zeros.

    The constructor checks every offset and index, so loops over a Rows need not.
    """

    def __cinit__(self, indptr, indices, values, Py_ssize_t n_columns):
        self.start = self.indptr = read_only(indptr, np.int64)
        self.column = self.indices = read_only(indices, np.intc)
        self.value = self.values = read_only(values, np.float64)
        self.n_rows = len(self.indptr) - 1
        self.n_columns = n_columns

        size = len(self.indices)
        if (
            self.n_rows < 0
            or self.start[0] != 0
            or self.start[self.n_rows] != size
            or len(self.values) != size
            or (self.counts < 0).any()
        ):
            raise ValueError("indptr must rise from 0 to the length of indices and values.")
        if n_columns < 0 or size and not 0 <= self.indices.min() <= self.indices.max() < n_columns:
            raise ValueError(f"Every index must be in range({n_columns}).")

    def __reduce__(self):
        return Rows, self.arguments()

    def arguments(self):
        """Plain values from which `Rows(*arguments)` builds the same matrix."""
        return self.indptr, self.indices, self.values, self.n_columns

    @property
    def counts(self):
        """The length of each row."""
        return self.indptr[1:] - self.indptr[:self.n_rows]

    def spread(self, per_row):
        """Repeat one value per row into one value per entry."""
        return np.repeat(per_row, self.counts)

    def owners(self):
        """The row of each entry."""
        return self.spread(np.arange(self.n_rows, dtype=np.intc))

    def sums(self, per_entry):
        """Each row's sum, with the bits that `np.sum` gives for that row."""
        # reduceat starts from a row's first entry and np.sum from 0, so put a 0 in front.
        starts = self.indptr[:self.n_rows]
        return np.add.reduceat(np.insert(per_entry, starts, 0), starts + np.arange(self.n_rows))

    def with_values(self, values):
        return Rows(self.indptr, self.indices, values, self.n_columns)

    def where(self, keep):
        """Only the entries at which the mask `keep` is true."""
        indptr = np.concatenate([[0], np.cumsum(keep)])[self.indptr]
        return Rows(indptr, self.indices[keep], self.values[keep], self.n_columns)

    def take(self, rows):
        """The given rows, in the given order."""
        starts = self.indptr[rows]
        counts = self.indptr[1:][rows] - starts
        indptr = np.concatenate([[0], np.cumsum(counts)])
        entries = np.arange(counts.sum()) + np.repeat(starts - indptr[:len(starts)], counts)
        return Rows(indptr, self.indices[entries], self.values[entries], self.n_columns)

    def transpose(self):
        """The transpose. Its rows are ascending, and repeated entries keep their order."""
        return self.transpose_with_places()[0]

    def transpose_with_places(self):
        """The transpose, and where each of our entries stands in it."""
        cdef Py_ssize_t size = self.column.shape[0], row, p, q
        cdef int64_t[::1] start = np.zeros(self.n_columns + 2, np.int64)
        cdef int64_t[::1] place = np.empty(size, np.int64)
        cdef int[::1] column = np.empty(size, np.intc)
        cdef double[::1] value = np.empty(size)

        with nogil:
            # Counted two places on, start[c + 1] is c's write position, and ends as its end.
            for p in range(size):
                start[self.column[p] + 2] += 1
            for row in range(self.n_columns):
                start[row + 2] += start[row + 1]
            for row in range(self.n_rows):
                for p in range(self.start[row], self.start[row + 1]):
                    q = place[p] = start[self.column[p] + 1]
                    start[self.column[p] + 1] = q + 1
                    column[q] = <int> row
                    value[q] = self.value[p]
        return Rows(start[:self.n_columns + 1], column, value, self.n_rows), np.asarray(place)

    def run_starts(self):
        """A mask of the entries whose index differs from the one before it in the row."""
        mask = np.ones(len(self.indices) + 1, bool)
        mask[1:len(self.indices)] = np.diff(self.indices) != 0
        mask[self.indptr] = True
        return mask[:len(self.indices)]


def stack(parts):
    """The rows of several Rows of one width, one after the other."""
    return Rows(
        np.cumsum(np.concatenate([[0], *(part.counts for part in parts)])),
        np.concatenate([part.indices for part in parts]),
        np.concatenate([part.values for part in parts]),
        parts[0].n_columns,
    )


def flatten(lists, Py_ssize_t n_columns):
    """Turn lists of (index, rating) pairs, as in a Trainset's `ur` and `ir`, into Rows."""
    cdef list rows = [row if type(row) is list else list(row) for row in lists]
    indptr = np.cumsum([0, *map(len, rows)])
    cdef Py_ssize_t size = indptr[len(rows)], p = 0, first
    cdef list pairs
    cdef int[::1] column = np.empty(size, np.intc)
    cdef double[::1] value = np.empty(size)

    for pairs in rows:
        PyErr_CheckSignals()
        prefetch_first_tuples(pairs)
        first = p
        for index, rating in pairs:
            prefetch_tuples(pairs, p - first, False)
            if type(index) is not int:
                index = PyNumber_Index(index)
            if p == size:
                raise RuntimeError("The ratings changed while they were being read.")
            column[p] = checked_index(index, n_columns)
            value[p] = rating
            p += 1
    return Rows(indptr, column[:p], value[:p], n_columns)


cdef inline int checked_index(index, Py_ssize_t n) except -1:
    cdef int overflow
    cdef long result = PyLong_AsLongAndOverflow(index, &overflow)  # -1 on overflow
    if not 0 <= result < n:
        raise ValueError(f"Inner id {index} is out of range: ids must run from 0 to {n - 1}.")
    return <int> result
