cimport cython
from libc.stdint cimport int64_t


@cython.final
cdef class Rows:
    cdef readonly object indptr, indices, values
    cdef readonly Py_ssize_t n_rows, n_columns

    # The same three arrays, for compiled loops.
    cdef const int64_t[::1] start
    cdef const int[::1] column
    cdef const double[::1] value
