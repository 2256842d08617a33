cdef class Source:
    cdef readonly Py_ssize_t first, stop  # the rows held are range(first, stop)
    cdef readonly Py_ssize_t n_x          # the length of a row
    cdef const int[::1] everyone          # 0, 1, ... n_x

    cdef const double* read(self, int xi, const int* xs, Py_ssize_t count) except NULL nogil
    cdef Py_ssize_t reach(self, int xi, const int** xs) except -1 nogil
    cdef int check_row(self, Py_ssize_t xi) except -1 nogil
