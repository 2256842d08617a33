cimport cython
from libc.stdint cimport int64_t


@cython.final
cdef class Rows:
    cdef readonly object indptr, indices, values
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef object kept_transpose

    # The same three arrays, for compiled loops.
    cdef const int64_t[::1] start
    cdef const int[::1] column
    cdef const double[::1] value


cdef inline Py_ssize_t length(Rows rows, Py_ssize_t row) noexcept nogil:
    return rows.start[row + 1] - rows.start[row]


cdef inline int64_t find(Rows rows, Py_ssize_t row, int column) noexcept nogil:
    """The place of a column in an ascending row, or -1."""
    cdef int64_t p = rows.start[row], count = length(rows, row), half
    if count == 0:
        return -1
    while count > 1:
        half = count >> 1
        p += half * (rows.column[p + half] <= column)
        count -= half
    return p if rows.column[p] == column else -1
