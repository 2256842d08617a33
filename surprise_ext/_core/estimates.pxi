# The estimate formula of all four k-NN classes.

cdef struct Votes:
    double sum_sim
    double sum_ratings


@cython.final
cdef class Estimator:
    """est = offset + sigma_x * sum(sim * dev) / (sum(sim) + damping)

    A neighbour's dev is (r - centre) / sigma, and its centre is mean + bx[neighbour] + by[y].
    The offset is x's own centre. An array left out counts as zeros (sigmas: as ones), and
    adding 0 or scaling by 1 is exact, so each class gets the bits of Surprise's expression.
    An x marked in `flat` gave one rating throughout, so that its dev is 0.
    """

    cdef readonly Rows yr
    cdef double mean
    cdef const double[::1] bx, by, sigmas
    cdef const uint8_t[::1] flat
    cdef bint has_bx, has_by, has_sigmas, user_based
    cdef Py_ssize_t n_x

    def __cinit__(
        self,
        Rows yr not None,
        bint user_based,
        double mean=0,
        bx=None,
        by=None,
        sigmas=None,
        flat=None,
    ):
        self.yr, self.user_based, self.mean = yr, user_based, mean
        self.has_bx, self.has_by = bx is not None, by is not None
        self.has_sigmas = sigmas is not None
        # bx may be longer than yr is wide, by the entry of a new user.
        self.n_x = len(bx) if self.has_bx else INT64_MAX
        if self.has_bx:
            self.bx = vector(bx, max(self.n_x, yr.n_columns), np.float64)
        if self.has_by:
            self.by = vector(by, yr.n_rows, np.float64)
        if self.has_sigmas:
            self.sigmas = vector(sigmas, self.n_x, np.float64)
            self.flat = vector(flat, self.n_x, np.uint8)

    cdef inline double offset(self, int x, int y) noexcept nogil:
        cdef double bx = self.bx[x] if self.has_bx else 0, by = self.by[y] if self.has_by else 0
        # Surprise adds the user's bias first, whichever side x is.
        return (self.mean + bx) + by if self.user_based else (self.mean + by) + bx

    cdef inline double vote(self, int y, Entry neighbor) noexcept nogil:
        """sim * dev"""
        cdef int x = self.yr.column[neighbor.tag]
        cdef double bx = self.bx[x] if self.has_bx else 0, by = self.by[y] if self.has_by else 0
        cdef double centre = (self.mean + bx) + by
        cdef double vote = neighbor.score.value * (self.yr.value[neighbor.tag] - centre)
        if self.has_sigmas:
            return 0 if self.flat[x] else vote / self.sigmas[x]
        return vote

    cdef inline void count(self, Votes* votes, int y, Entry neighbor) noexcept nogil:
        votes.sum_sim += neighbor.score.value
        votes.sum_ratings += self.vote(y, neighbor)

    cdef inline double shift(self, int x, Votes votes, double damping) noexcept nogil:
        """How far the votes move the estimate from its offset."""
        cdef double shift = votes.sum_ratings / (votes.sum_sim + damping)
        return shift * self.sigmas[x] if self.has_sigmas else shift

    cdef inline double estimate(
        self, int x, int y, Votes votes, bint enough, double damping
    ) noexcept nogil:
        return self.offset(x, y) + (self.shift(x, votes, damping) if enough else 0)

    cdef Py_ssize_t n_candidates(self, Source source, Py_ssize_t x, Py_ssize_t y) except -1 nogil:
        """The length of yr[y], once the query is known to be safe to run."""
        source.check_row(x)
        if not (0 <= y < self.yr.n_rows and x < self.n_x and self.yr.n_columns <= source.n_x):
            with gil:
                raise IndexError(f"The inner ids ({x}, {y}) are out of range for this model.")
        return self.yr.start[y + 1] - self.yr.start[y]

    cdef Py_ssize_t find_neighbors(
        self, Source source, TopK top, int x, int y, Py_ssize_t k
    ) except -1 nogil:
        """Leave the neighbours in top.entries, tagged with their place in yr."""
        cdef Py_ssize_t start = self.yr.start[y], count = self.yr.start[y + 1] - start
        if count == 0:
            return 0
        cdef const int* xs = &self.yr.column[start]
        cdef Py_ssize_t p, found = top.best_of(source.read(x, xs, count), xs, count, k, start)
        for p in range(found):
            prefetch(&self.yr.value[top.entries[p].tag])
        return found

    def one(
        self,
        Source source not None,
        Py_ssize_t x,
        Py_ssize_t y,
        Py_ssize_t k,
        Py_ssize_t min_k,
        double damping,
    ):
        """(est, actual_k) of one query."""
        cdef TopK top = TopK.__new__(TopK, self.n_candidates(source, x, y))
        cdef Py_ssize_t p, actual_k = self.find_neighbors(source, top, x, y, k)
        cdef Votes votes = Votes(0, 0)
        for p in range(actual_k):
            self.count(&votes, y, top.entries[p])
        return self.estimate(x, y, votes, actual_k >= max(1, min_k), damping), actual_k

    def many(
        self,
        Source source not None,
        const int[::1] xs not None,
        const int[::1] ys not None,
        const int64_t[::1] ks not None,
        Py_ssize_t min_k,
        const double[::1] dampings not None,
    ):
        """est[query, k, damping] and actual_k[query, k]. The ks must be ascending.

        One selection serves every k, since the best k are a prefix of the best k + 1.
        """
        cdef Py_ssize_t n = xs.shape[0], n_ks = ks.shape[0], longest = 0
        cdef Py_ssize_t q, a, b, found, used
        if ys.shape[0] != n or n_ks == 0:
            raise ValueError("There must be one y for each x, and at least one k.")
        for q in range(n):
            longest = max(longest, self.n_candidates(source, xs[q], ys[q]))

        cdef double[:, :, ::1] est = np.empty((n, n_ks, dampings.shape[0]))
        cdef int[:, ::1] actual_k = np.empty((n, n_ks), np.intc)
        cdef TopK top = TopK(longest)
        cdef Votes votes
        with nogil:
            for q in range(n):
                found = self.find_neighbors(source, top, xs[q], ys[q], ks[n_ks - 1])
                votes.sum_sim = votes.sum_ratings = used = 0
                for a in range(n_ks):
                    while used < min(found, ks[a]):
                        self.count(&votes, ys[q], top.entries[used])
                        used += 1
                    actual_k[q, a] = <int> used
                    for b in range(dampings.shape[0]):
                        est[q, a, b] = self.estimate(
                            xs[q], ys[q], votes, used >= max(1, min_k), dampings[b]
                        )
        return np.asarray(est), np.asarray(actual_k)

    def terms(
        self, Source source not None, Py_ssize_t x, Py_ssize_t y, Py_ssize_t k, double damping
    ):
        """The offset, and each neighbour's (x, similarity, rating, share of the estimate)."""
        cdef TopK top = TopK(self.n_candidates(source, x, y))
        cdef Py_ssize_t p, actual_k = self.find_neighbors(source, top, x, y, k)
        cdef Votes votes = Votes(0, 0)
        cdef Entry entry
        for p in range(actual_k):
            self.count(&votes, y, top.entries[p])
        terms = []
        for p in range(actual_k):
            entry = top.entries[p]
            share = self.shift(x, Votes(votes.sum_sim, self.vote(y, entry)), damping)
            terms.append(
                (self.yr.column[entry.tag], entry.score.value, self.yr.value[entry.tag], share)
            )
        return self.offset(x, y), terms


cdef vector(values, Py_ssize_t length, dtype):
    array = np.ascontiguousarray(values, dtype)
    if len(array) != length:
        raise ValueError(
            f"The model's means, sigmas or biases have {len(array)} entries, but its trainset "
            f"needs {length}. Call fit again."
        )
    return array
