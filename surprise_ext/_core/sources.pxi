# Where rows of similarities come from. The third kind of Source is similarities.PairLoop.

cdef class Source:
    """Rows of similarities, for one thread at a time."""

    def __init__(self, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t n_x):
        self.everyone = np.arange(n_x + 1, dtype=np.intc)
        self.first, self.stop, self.n_x = first, stop, n_x

    cdef const double* read(self, int xi, const int* xs, Py_ssize_t count) except NULL nogil:
        """Row xi. It is right at least at the given xs, until the next call."""
        with gil:
            raise NotImplementedError

    cdef Py_ssize_t reach(self, int xi, const int** xs) noexcept nogil:
        """Point xs at a list that holds every x with a non-zero in row xi; return its length."""
        xs[0] = &self.everyone[0]
        return self.n_x

    cdef int check_row(self, Py_ssize_t xi) except -1 nogil:
        if not self.first <= xi < self.stop:
            with gil:
                raise IndexError(f"Inner id {xi} is not in range({self.first}, {self.stop}).")
        return 0

    def row(self, Py_ssize_t xi):
        self.check_row(xi)
        cdef double[::1] copy = np.empty(self.n_x)
        memcpy(&copy[0], self.read(xi, &self.everyone[0], self.n_x), self.n_x * sizeof(double))
        return np.asarray(copy)

    def entry(self, Py_ssize_t xi, Py_ssize_t xj):
        self.check_row(xi)
        if not 0 <= xj < self.n_x:
            raise IndexError(f"Inner id {xj} is not in range({self.n_x}).")
        return self.read(xi, &self.everyone[xj], 1)[xj]


@cython.final
cdef class MatrixSource(Source):
    """Reads a C-ordered float64 matrix in place. Its top row is that of x = first."""

    cdef const double[:, ::1] sim

    def __init__(self, const double[:, ::1] sim not None, Py_ssize_t first=0):
        self.sim = sim
        Source.__init__(self, first, first + sim.shape[0], sim.shape[1])

    cdef const double* read(self, int xi, const int* xs, Py_ssize_t count) except NULL nogil:
        return &self.sim[xi - self.first, 0]


@cython.final
cdef class CallbackSource(Source):
    """Asks a Python function for each row, for matrices of any other type or layout."""

    cdef object get_row
    cdef const double[::1] current

    def __init__(self, get_row, Py_ssize_t n_x):
        self.get_row = get_row
        Source.__init__(self, 0, n_x, n_x)

    cdef const double* read(self, int xi, const int* xs, Py_ssize_t count) except NULL nogil:
        with gil:
            self.current = np.ascontiguousarray(self.get_row(xi), np.float64).reshape(self.n_x)
        return &self.current[0]
