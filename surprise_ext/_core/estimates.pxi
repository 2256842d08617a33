# The estimate formula of all four k-NN classes.

cdef struct Votes:
    double sum_sim
    double sum_ratings


@cython.final
cdef class Estimator:
    """est = offset + sigma_x * sum(sim * dev) / (sum(sim) + damping)

    A neighbour's dev is (r - centre) / sigma, and its centre is mean + bx[neighbour] + by[y].
    The offset is x's own centre, from `own_bx` and `own_by` if those are given: Surprise reads
    bu and bi there, and bx and by for the neighbours.

    An array left out counts as zeros (sigmas: as ones), and adding 0 or scaling by 1 is exact,
    so each class gets the bits of Surprise's expression. An x marked in `flat` gave one rating
    throughout, so that its dev is 0.
    """

    cdef readonly Rows yr
    cdef double mean
    cdef const double[::1] bx, by, own_bx, own_by, sigmas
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
        own_bx=None,
        own_by=None,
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
            self.own_bx = self.bx if own_bx is None else vector(own_bx, self.n_x, np.float64)
        if self.has_by:
            self.by = vector(by, yr.n_rows, np.float64)
            self.own_by = self.by if own_by is None else vector(own_by, yr.n_rows, np.float64)
        if self.has_sigmas:
            self.sigmas = vector(sigmas, self.n_x, np.float64)
            self.flat = vector(flat, self.n_x, np.uint8)

    cdef inline double offset(self, int x, int y) noexcept nogil:
        cdef double bx = self.own_bx[x] if self.has_bx else 0
        cdef double by = self.own_by[y] if self.has_by else 0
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

    cdef inline Votes count(
        self, Votes votes, int y, const Entry* neighbors, Py_ssize_t n
    ) noexcept nogil:
        """The votes, with those of n more neighbours."""
        cdef Py_ssize_t p
        for p in range(n):
            votes.sum_sim += neighbors[p].score.value
            votes.sum_ratings += self.vote(y, neighbors[p])
        return votes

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
        return length(self.yr, y)

    cdef TopK room_for(self, Source source, const int[::1] xs, const int[::1] ys):
        cdef Py_ssize_t q, longest = 0
        if ys.shape[0] != xs.shape[0]:
            raise ValueError("There must be one y for each x.")
        for q in range(xs.shape[0]):
            longest = max(longest, self.n_candidates(source, xs[q], ys[q]))
        return TopK(longest)

    cdef Py_ssize_t find_neighbors(
        self, Source source, TopK top, int x, int y, Py_ssize_t k
    ) except -1 nogil:
        """Leave the neighbours in top.entries, tagged with their place in yr."""
        cdef Py_ssize_t start = self.yr.start[y], count = length(self.yr, y)
        if count == 0:
            return 0
        cdef const int* xs = &self.yr.column[start]
        cdef Py_ssize_t p, found = top.best_of(source.read(x, xs, count), xs, count, k, start)
        for p in range(found):
            prefetch(&self.yr.value[top.entries[p].tag])
        return found

    cdef inline void prefetch_candidates(self, int y) noexcept nogil:
        cdef Py_ssize_t count = min(length(self.yr, y), 512)
        if count:
            prefetch_all(&self.yr.column[self.yr.start[y]], count * sizeof(int))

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
        cdef Py_ssize_t actual_k = self.find_neighbors(source, top, x, y, k)
        cdef Votes votes = self.count(Votes(0, 0), y, top.entries, actual_k)
        return self.estimate(x, y, votes, actual_k >= max(1, min_k), damping), actual_k

    def many(
        self,
        Source source not None,
        const int[::1] xs not None,
        const int[::1] ys not None,
        const int64_t[::1] ks not None,
        const int64_t[::1] min_ks not None,
        const double[::1] dampings not None,
    ):
        """est, actual_k and the sum of similarities, each by query and setting.

        A setting is one place in ks, min_ks and dampings. The ks must be ascending: then one
        selection serves them all, since the best k are a prefix of the best k + 1.
        """
        cdef Py_ssize_t n = xs.shape[0], n_settings = ks.shape[0], q, s, found, used, more
        if n_settings == 0 or min_ks.shape[0] != n_settings or dampings.shape[0] != n_settings:
            raise ValueError("There must be one min_k and one damping for each k.")
        cdef TopK top = self.room_for(source, xs, ys)
        cdef double[:, ::1] est = np.empty((n, n_settings)), sum_sim = np.empty((n, n_settings))
        cdef int[:, ::1] actual_k = np.empty((n, n_settings), np.intc)
        cdef Votes votes
        with nogil:
            for q in range(n):
                found = self.find_neighbors(source, top, xs[q], ys[q], ks[n_settings - 1])
                if q + 1 < n:
                    self.prefetch_candidates(ys[q + 1])
                votes.sum_sim = votes.sum_ratings = used = 0
                for s in range(n_settings):
                    more = max(0, min(found, ks[s]) - used)
                    votes = self.count(votes, ys[q], top.entries + used, more)
                    used += more
                    actual_k[q, s], sum_sim[q, s] = <int> used, votes.sum_sim
                    est[q, s] = self.estimate(
                        xs[q], ys[q], votes, used >= max(1, min_ks[s]), dampings[s]
                    )
        return np.asarray(est), np.asarray(actual_k), np.asarray(sum_sim)

    def terms(
        self,
        Source source not None,
        const int[::1] xs not None,
        const int[::1] ys not None,
        Py_ssize_t k,
        double damping,
    ):
        """Each query's offset and number of neighbours; then each neighbour's place in yr,
        similarity and share of the estimate."""
        cdef TopK top = self.room_for(source, xs, ys)
        cdef Py_ssize_t n = xs.shape[0], size = 0, q, p
        for q in range(n):
            size += max(0, min(k, length(self.yr, ys[q])))
        cdef double[::1] offsets = np.empty(n), sims = np.empty(size), shares = np.empty(size)
        cdef int64_t[::1] counts = np.empty(n, np.int64), places = np.empty(size, np.int64)
        cdef Votes votes
        size = 0
        with nogil:
            for q in range(n):
                offsets[q] = self.offset(xs[q], ys[q])
                counts[q] = self.find_neighbors(source, top, xs[q], ys[q], k)
                votes.sum_sim = votes.sum_ratings = 0
                votes = self.count(votes, ys[q], top.entries, counts[q])
                for p in range(counts[q]):
                    votes.sum_ratings = self.vote(ys[q], top.entries[p])
                    places[size], sims[size] = top.entries[p].tag, top.entries[p].score.value
                    shares[size] = self.shift(xs[q], votes, damping)
                    size += 1
        per_neighbor = np.asarray(places)[:size], np.asarray(sims)[:size], np.asarray(shares)[:size]
        return np.asarray(offsets), np.asarray(counts), *per_neighbor


cdef vector(values, Py_ssize_t length, dtype):
    array = np.ascontiguousarray(values, dtype)
    if len(array) < length:  # further entries are those of ids that were added by hand
        raise ValueError(
            f"The model's means, sigmas or biases have {len(array)} entries, but its trainset "
            f"needs {length}. Call fit again."
        )
    return array
