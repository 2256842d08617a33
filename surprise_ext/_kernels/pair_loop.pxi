# PairLoop owns one thread's row of sums, and runs the two passes on it.

from libc.string cimport memset

from surprise_ext._core.neighbors cimport Source
from surprise_ext._core.prefetch cimport prefetch_all
from surprise_ext._core.rows cimport length

ctypedef void (*FirstPass)(Kernel, PairLoop, int, bint) noexcept nogil
ctypedef void (*SecondPass)(Kernel, PairLoop, int, const int*, Py_ssize_t, double*) noexcept nogil


cdef void add_row(AnyKernel kernel, PairLoop loop, int xi, bint upper) noexcept nogil:
    """The first pass, with packed sums where the ratings allow it."""
    if AnyKernel in PackingKernel:
        if loop.packing is not None:
            packed_first_pass(kernel, loop, xi, upper)
            return
    first_pass(kernel, loop, xi, upper)


def _bind(AnyKernel kernel, PairLoop loop not None):
    """Give the loop the two passes that were compiled for this kernel's class."""
    cdef void (*add)(AnyKernel, PairLoop, int, bint) noexcept nogil
    cdef void (*finish)(AnyKernel, PairLoop, int, const int*, Py_ssize_t, double*) noexcept nogil
    add = add_row
    finish = second_pass
    loop.kernel, loop.add, loop.finish = kernel, <FirstPass> add, <SecondPass> finish
    if AnyKernel in CountingKernel:
        loop.size, loop.only_counts = sizeof(int), True
    else:
        loop.size = kernel.size()
    if AnyKernel in PackingKernel:
        if not kernel.knows_packing:
            kernel.packing, kernel.knows_packing = packing_for(kernel), True
    loop.packing = kernel.packing


cdef enum:
    TILE = 32  # rows that are mirrored together


@cython.final
cdef class PairLoop(Source):
    """One thread's row of sums. It fills a dense matrix, or computes rows on demand."""

    cdef Kernel kernel
    cdef FirstPass add
    cdef SecondPass finish
    cdef double min_support, shrinkage, significance

    cdef uint8_t[::1] sums     # `size` bytes for each xj
    cdef Py_ssize_t size
    cdef bint only_counts      # then the sums of an xj are one int
    cdef Packing packing       # or None
    cdef uint64_t[::1] words   # the packed sums of each xj
    cdef bint is_packed        # whether this row's sums are in `words`, and not in `sums`

    cdef const double[::1] n_co_ratings  # of each x
    cdef int xi                # whose sums these are, or -1
    cdef const int* touched    # the xjs whose sums may be non-zero
    cdef Py_ssize_t n_touched
    cdef int[::1] listed
    cdef uint8_t[::1] is_listed
    cdef double[::1] sim       # row xi, as far as it was asked for
    cdef Py_ssize_t n_asked

    def __init__(
        self, Kernel kernel not None, double min_support, double shrinkage, double significance
    ):
        cdef Py_ssize_t n_x = len(kernel.counts)
        _bind(kernel, self)
        self.shrinkage, self.significance = shrinkage, significance
        # Either factor is 0 below a certain overlap, so those pairs need no finishing.
        self.min_support = max(min_support, 2 if shrinkage else 1 if significance else 0)
        self.sums = np.zeros(n_x * self.size, np.uint8)
        self.words = np.zeros(0 if self.packing is None else n_x * words_for(self.size), np.uint64)
        self.listed = np.empty(n_x + 1, np.intc)
        self.is_listed = np.zeros(n_x, np.uint8)
        self.sim = np.empty(n_x)
        self.n_co_ratings = sized(kernel.co_ratings, n_x)
        self.xi, self.n_touched = -1, 0
        Source.__init__(self, 0, n_x, n_x)

    def fill(self, double[:, ::1] sim not None, Py_ssize_t first, Py_ssize_t stop):
        """Write the rows in range(first, stop). For a symmetric kernel, write only their part
        from the diagonal on, and its mirror image."""
        cdef Py_ssize_t n_x = self.n_x, xi, xj, top = first, bottom
        cdef bint upper = self.kernel.symmetric
        if sim.shape[0] != n_x or sim.shape[1] != n_x or not 0 <= first <= stop <= n_x:
            raise ValueError(f"The matrix must be {n_x} by {n_x}, and hold the band.")
        with nogil:
            self.close_row()
            while top < stop:
                bottom = min(top + TILE, stop)
                for xi in range(top, bottom):
                    xj = xi if upper else 0
                    self.add(self.kernel, self, xi, upper)
                    self.finish(self.kernel, self, xi, &self.everyone[xj], n_x - xj, &sim[xi, 0])
                    self.clear(xj, n_x - xj)
                for xj in range(top + 1 if upper else n_x, n_x):
                    prefetch_all(&sim[min(xj + 8, n_x - 1), top], (bottom - top) * sizeof(double))
                    for xi in range(top, min(bottom, xj)):
                        sim[xj, xi] = sim[xi, xj]
                top = bottom

    cdef const double* read(self, int xi, const int* xs, Py_ssize_t count) except NULL nogil:
        self.open_row(xi)
        if self.n_asked < self.n_x:
            self.n_asked += count
            if self.n_asked >= self.n_x:
                # By now the whole row would have been cheaper. It serves every later query.
                xs, count = &self.everyone[0], self.n_x
            self.finish(self.kernel, self, xi, xs, count, &self.sim[0])
        return &self.sim[0]

    cdef Py_ssize_t reach(self, int xi, const int** xs) except -1 nogil:
        if self.min_support <= 0:
            return Source.reach(self, xi, xs)
        self.open_row(xi)
        xs[0] = self.touched
        return self.n_touched

    cdef void open_row(self, int xi) noexcept nogil:
        if xi != self.xi:
            self.close_row()
            if self.only_counts and 0 < self.n_co_ratings[xi] < self.n_x:
                self.count_and_list(xi)
            else:
                self.add(self.kernel, self, xi, False)
                self.list_touched(self.kernel.xr.start[xi], self.kernel.xr.start[xi + 1])
            self.xi, self.n_asked = xi, 0

    cdef void count_and_list(self, int xi) noexcept nogil:
        """The first pass and `list_touched` in one, for a sparse row of counts."""
        cdef const int* ys = &self.kernel.xr.column[0]
        cdef const int* xs = &self.kernel.yr.column[0]
        cdef const int64_t* start_of_y = &self.kernel.yr.start[0]
        cdef int* freq = <int*> &self.sums[0]
        cdef int* listed = &self.listed[0]
        cdef Py_ssize_t p, q, count = 0, end = self.kernel.xr.start[xi + 1]
        cdef int xj
        for p in range(self.kernel.xr.start[xi], end):
            if p + 2 < end:
                prefetch_all(xs + start_of_y[ys[p + 2]], 128)
            for q in range(start_of_y[ys[p]], start_of_y[ys[p] + 1]):
                xj = xs[q]
                listed[count] = xj
                count += freq[xj] == 0
                freq[xj] += 1
        self.touched, self.n_touched = listed, count

    cdef void list_touched(self, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
        """Note who rated the ys of these entries of xr, so that a row costs its co-ratings and
        not n_x."""
        cdef const int[::1] xs = self.kernel.yr.column
        cdef int[::1] listed = self.listed
        cdef uint8_t[::1] is_listed = self.is_listed
        cdef Py_ssize_t p, q, count = 0, n_co_ratings = 0
        cdef int y
        for p in range(begin, end):
            n_co_ratings += length(self.kernel.yr, self.kernel.xr.column[p])
        if 2 * n_co_ratings >= self.n_x:
            self.touched, self.n_touched = &self.everyone[0], self.n_x
            return
        for p in range(begin, end):
            y = self.kernel.xr.column[p]
            for q in range(self.kernel.yr.start[y], self.kernel.yr.start[y + 1]):
                listed[count] = xs[q]
                count += not is_listed[xs[q]]
                is_listed[xs[q]] = True
        for p in range(count):
            is_listed[listed[p]] = False
        self.touched, self.n_touched = &listed[0], count

    cdef void flush(self, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
        """Move what these entries of xr added to the packed sums into the wide ones."""
        cdef Py_ssize_t p, field, n_words = words_for(self.size)
        cdef double unpacked[MOST_SUMS]
        cdef int xj
        self.list_touched(begin, end)
        for p in range(self.n_touched):
            xj = self.touched[p]
            unpack(&self.words[xj * n_words], self.packing.unit, unpacked, self.size)
            for field in range(self.size // <Py_ssize_t> sizeof(double)):
                (<double*> &self.sums[xj * self.size])[field] += unpacked[field]
            self.words[xj * n_words] = self.words[xj * n_words + n_words - 1] = 0
        self.n_touched = 0

    cdef inline void clear(self, Py_ssize_t xj, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t n_words = words_for(self.size)
        if self.is_packed:
            memset(&self.words[xj * n_words], 0, count * n_words * sizeof(uint64_t))
        else:
            memset(&self.sums[xj * self.size], 0, count * self.size)

    cdef void close_row(self) noexcept nogil:
        cdef Py_ssize_t p
        if self.n_touched and self.n_touched == self.n_x:
            self.clear(0, self.n_x)
        elif self.only_counts:
            for p in range(self.n_touched):
                (<int*> &self.sums[0])[self.touched[p]] = 0
        else:
            for p in range(self.n_touched):
                self.clear(self.touched[p], 1)
        self.xi, self.n_touched = -1, 0
