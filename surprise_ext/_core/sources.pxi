# Where rows of similarities come from. One more kind of Source is the PairLoop of _kernels.

cdef class Source:
    """Rows of similarities, for one thread at a time."""

    def __init__(self, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t n_x):
        self.everyone = np.arange(n_x + 1, dtype=np.intc)
        self.first, self.stop, self.n_x = first, stop, n_x

    cdef const double* read(self, int xi, const int* xs, Py_ssize_t count) except NULL nogil:
        """Row xi. It is right at least at the given xs, until the next call."""
        with gil:
            raise NotImplementedError

    cdef Py_ssize_t reach(self, int xi, const int** xs) except -1 nogil:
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

    def entries(self, Py_ssize_t first, Rows pairs not None):
        """The value of each entry of `pairs`, whose top row is that of x = first."""
        cdef double[::1] values = np.empty(pairs.column.shape[0])
        cdef const double* row
        cdef Py_ssize_t r, p
        if pairs.n_columns != self.n_x:
            raise ValueError(f"The pairs must be {self.n_x} wide.")
        with nogil:
            for r in range(pairs.n_rows):
                self.check_row(first + r)
                if length(pairs, r):
                    row = self.read(first + r, &pairs.column[pairs.start[r]], length(pairs, r))
                    for p in range(pairs.start[r], pairs.start[r + 1]):
                        values[p] = row[pairs.column[p]]
        return np.asarray(values)

    def at_least(self, Py_ssize_t first, Py_ssize_t stop, double least, int side):
        """The entries of these rows that reach `least`, without the diagonal. A side of 1 keeps
        only those to the right of it, -1 those to the left, and 0 both."""
        cdef int64_t[::1] start = np.zeros(stop - first + 1, np.int64)
        cdef int[::1] column = np.empty(1, np.intc)
        cdef double[::1] value = np.empty(1)
        cdef const int* xs
        cdef const double* row
        cdef Py_ssize_t xi, p, count, gap, size = 0
        with nogil:
            for xi in range(first, stop):
                self.check_row(xi)
                count = self.reach(xi, &xs)
                row = self.read(xi, xs, count)
                if size + count >= column.shape[0]:
                    with gil:
                        column = grown(column, size, 4 * (size + count))
                        value = grown(value, size, 4 * (size + count))
                for p in range(count):
                    gap = xs[p] - xi
                    column[size], value[size] = xs[p], row[xs[p]]
                    size += (row[xs[p]] >= least) & (gap != 0) & (gap * side >= 0)
                start[xi - first + 1] = size
        return Rows(start, np.asarray(column)[:size], np.asarray(value)[:size], self.n_x, False)


cdef grown(values, Py_ssize_t used, Py_ssize_t size):
    old = np.asarray(values)
    new = np.empty(size, old.dtype)
    new[:used] = old[:used]
    return new


@cython.final
cdef class MatrixSource(Source):
    """Reads a C-ordered float64 matrix in place. Its top row is that of x = first."""

    cdef const double[:, ::1] sim
    cdef int xi  # the row that was read last

    def __init__(self, const double[:, ::1] sim not None, Py_ssize_t first=0):
        self.sim, self.xi = sim, -1
        Source.__init__(self, first, first + sim.shape[0], sim.shape[1])

    cdef const double* read(self, int xi, const int* xs, Py_ssize_t count) except NULL nogil:
        cdef const double* row = &self.sim[xi - self.first, 0]
        if xi != self.xi and self.n_x < 32 * count < 32 * self.n_x:
            # The xs will jump all over this row, and memory is much quicker in order.
            prefetch_all(row, self.n_x * sizeof(double))
            self.xi = xi
        return row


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


@cython.final
cdef class BlockSource(Source):
    """Reads sparse rows. `get_block(x)` gives (first, Rows): some rows from first on, with x's."""

    cdef object get_block
    cdef Rows block
    cdef Py_ssize_t block_first, block_stop
    cdef double[::1] dense    # 0 but for the entries of the open row
    cdef int xi               # the open row, or -1
    cdef int64_t begin, end   # its entries in the block

    def __init__(self, get_block, Py_ssize_t n_x):
        self.get_block, self.dense, self.xi = get_block, np.zeros(n_x + 1), -1
        Source.__init__(self, 0, n_x, n_x)

    cdef int open_row(self, int xi) except -1 nogil:
        cdef int64_t p
        if xi == self.xi:
            return 0
        for p in range(self.begin, self.end):
            self.dense[self.block.column[p]] = 0
        self.xi, self.begin, self.end = -1, 0, 0
        if not self.block_first <= xi < self.block_stop:
            with gil:
                self.fetch(xi)
        self.xi, self.begin = xi, self.block.start[xi - self.block_first]
        self.end = self.block.start[xi - self.block_first + 1]
        for p in range(self.begin, self.end):
            self.dense[self.block.column[p]] = self.block.value[p]
        return 0

    cdef fetch(self, int xi):
        first, block = self.get_block(xi)
        if not first <= xi < first + block.n_rows or block.n_columns != self.n_x:
            raise ValueError(f"The block must hold row {xi}, and be {self.n_x} wide.")
        if block.n_repeats():
            raise ValueError("A row must hold each column once at most.")
        self.block, self.block_first, self.block_stop = block, first, first + block.n_rows

    cdef const double* read(self, int xi, const int* xs, Py_ssize_t count) except NULL nogil:
        self.open_row(xi)
        return &self.dense[0]

    cdef Py_ssize_t reach(self, int xi, const int** xs) except -1 nogil:
        self.open_row(xi)
        xs[0] = &self.block.column[self.begin] if self.end > self.begin else &self.everyone[0]
        return self.end - self.begin


@cython.final
cdef class WeightedSource(Source):
    """Reads another source times some weights. Only entries with a weight are reached."""

    cdef Source values, weights
    cdef double[::1] products

    def __init__(self, Source values not None, Source weights not None):
        if (values.first, values.stop, values.n_x) != (weights.first, weights.stop, weights.n_x):
            raise ValueError("Both sources must have the same rows and columns.")
        self.values, self.weights, self.products = values, weights, np.zeros(values.n_x + 1)
        Source.__init__(self, values.first, values.stop, values.n_x)

    cdef const double* read(self, int xi, const int* xs, Py_ssize_t count) except NULL nogil:
        cdef const double* values = self.values.read(xi, xs, count)
        cdef const double* weights = self.weights.read(xi, xs, count)
        cdef Py_ssize_t p
        for p in range(count):
            self.products[xs[p]] = values[xs[p]] * weights[xs[p]]
        return &self.products[0]

    cdef Py_ssize_t reach(self, int xi, const int** xs) except -1 nogil:
        return self.weights.reach(xi, xs)
