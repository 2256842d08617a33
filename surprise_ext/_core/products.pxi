# Scores that are a product of sparse rows, to which one of dense vectors may be added.

cdef enum:
    STRIP = 16  # columns of full rows that are summed together, in registers


@cython.final
cdef class Products:
    """The rows of left @ right, one at a time.

    The first `n_full` rows of `right` may be said to hold every column, in order. Their entries
    must then come first in each row of `left`. That part is multiplied at once, to the same bits.
    """

    cdef Rows left, right
    cdef double[::1] score      # 0 but for the open row
    cdef int[::1] touched
    cdef uint8_t[::1] is_touched
    cdef Py_ssize_t n_items
    cdef bint has_full_rows
    cdef double[:, ::1] of_full_rows  # their part of each row's scores
    cdef int64_t[::1] rest_start      # where each row's other entries of `left` start

    def __cinit__(self, Rows left not None, Rows right not None, Py_ssize_t n_full=0):
        if left.n_columns != right.n_rows:
            raise ValueError("The shapes of left and right do not match.")
        self.left, self.right, self.n_items = left, right, right.n_columns
        self.score = np.zeros(self.n_items + 1)
        self.touched = np.empty(self.n_items + 1, np.intc)
        self.is_touched = np.zeros(self.n_items, np.uint8)
        self.has_full_rows = n_full > 0 and self.n_items > 0
        if self.has_full_rows:
            if n_full > right.n_rows or right.start[n_full] != n_full * self.n_items:
                raise ValueError("The first rows of right do not hold every column.")
            self.multiply_full_rows(n_full)

    cdef multiply_full_rows(self, Py_ssize_t n_full):
        """A strip of the matrix stays in the cache while every row of `left` passes over it."""
        cdef Py_ssize_t n_users = self.left.n_rows, n_items = self.n_items
        cdef double[:, ::1] strip = np.zeros((n_full, STRIP))
        cdef double sums[STRIP]
        cdef const double* links
        cdef Py_ssize_t user, via, p, lane, width, first = 0
        cdef double weight
        self.of_full_rows = np.empty((n_users, n_items))
        self.rest_start = np.empty(n_users, np.int64)
        with nogil:
            for user in range(n_users):
                p = self.left.start[user]
                while p < self.left.start[user + 1] and self.left.column[p] < n_full:
                    p += 1
                self.rest_start[user] = p
            while first < n_items:
                width = min(<Py_ssize_t> STRIP, n_items - first)
                for via in range(n_full):
                    links = &self.right.value[via * n_items + first]
                    memcpy(&strip[via, 0], links, width * sizeof(double))
                for user in range(n_users):
                    for lane in range(STRIP):
                        sums[lane] = 0
                    for p in range(self.left.start[user], self.rest_start[user]):
                        weight, links = self.left.value[p], &strip[self.left.column[p], 0]
                        for lane in range(STRIP):
                            sums[lane] += weight * links[lane]
                    for lane in range(width):
                        self.of_full_rows[user, first + lane] = sums[lane]
                first += width

    cdef Py_ssize_t n_terms(self, Py_ssize_t user) noexcept nogil:
        cdef Py_ssize_t p, total = 0
        for p in range(self.left.start[user], self.left.start[user + 1]):
            total += length(self.right, self.left.column[p])
        return total

    cdef Py_ssize_t add_up(self, Py_ssize_t user) noexcept nogil:
        """Add up the row's scores, and return how many terms that took."""
        cdef double* score = &self.score[0]
        cdef const int[::1] column = self.right.column
        cdef const double[::1] value = self.right.value
        cdef Py_ssize_t p, q, via, work = 0, first = self.left.start[user]
        cdef double weight
        if self.has_full_rows:
            memcpy(score, &self.of_full_rows[user, 0], self.n_items * sizeof(double))
            first, work = self.rest_start[user], self.n_items
        for p in range(first, self.left.start[user + 1]):
            via, weight = self.left.column[p], self.left.value[p]
            work += length(self.right, via)
            for q in range(self.right.start[via], self.right.start[via + 1]):
                score[column[q]] += weight * value[q]
        return work

    cdef Py_ssize_t add_up_and_list(self, Py_ssize_t user) noexcept nogil:
        """`add_up` for a row of few terms. Leave its columns in `touched`, and return how many."""
        cdef double* score = &self.score[0]
        cdef int* touched = &self.touched[0]
        cdef uint8_t* is_touched = &self.is_touched[0]
        cdef const int[::1] column = self.right.column
        cdef const double[::1] value = self.right.value
        cdef Py_ssize_t p, q, via, count = 0, end = self.left.start[user + 1]
        cdef double weight
        cdef int item
        for p in range(self.left.start[user], end):
            via, weight = self.left.column[p], self.left.value[p]
            if p + 2 < end and length(self.right, self.left.column[p + 2]):
                q = self.right.start[self.left.column[p + 2]]
                prefetch_all(&column[q], 128)
                prefetch_all(&value[q], 256)
            for q in range(self.right.start[via], self.right.start[via + 1]):
                item = column[q]
                touched[count] = item
                count += not is_touched[item]
                is_touched[item] = True
                score[item] += weight * value[q]
        return count

    cdef void clear(self, Py_ssize_t user, Py_ssize_t work) noexcept nogil:
        cdef Py_ssize_t p, q, via
        if 8 * work >= self.n_items:
            memset(&self.score[0], 0, self.n_items * sizeof(double))
            return
        for p in range(self.left.start[user], self.left.start[user + 1]):
            via = self.left.column[p]
            for q in range(self.right.start[via], self.right.start[via + 1]):
                self.score[self.right.column[q]] = 0

    def at(self, Rows wanted not None):
        """The product's value for each entry of `wanted`."""
        if (wanted.n_rows, wanted.n_columns) != (self.left.n_rows, self.n_items):
            raise ValueError("The wanted entries must have the shape of the product.")
        cdef double[::1] values = np.empty(wanted.column.shape[0])
        cdef Py_ssize_t user, p, work
        with nogil:
            for user in range(wanted.n_rows):
                work = self.add_up(user)
                for p in range(wanted.start[user], wanted.start[user + 1]):
                    values[p] = self.score[wanted.column[p]]
                self.clear(user, work)
        return np.asarray(values)

    def best(self, Lists lists not None):
        """The largest positive entries of each row, best first."""
        lists.check_shape(self.left.n_rows, self.n_items)
        cdef Py_ssize_t user, p, n_touched, count
        with nogil:
            for user in range(self.left.n_rows):
                lists.open_row()
                if self.has_full_rows or self.n_terms(user) >= self.n_items:
                    self.add_up(user)
                    lists.take_best(&self.score[0], &lists.places[0], lists.list_open(NULL, 0), -1)
                    memset(&self.score[0], 0, self.n_items * sizeof(double))
                else:
                    n_touched = self.add_up_and_list(user)
                    count = lists.list_open(&self.touched[0], n_touched)
                    lists.take_best(&self.score[0], &lists.places[0], count, -1)
                    for p in range(n_touched):
                        self.score[self.touched[p]], self.is_touched[self.touched[p]] = 0, False
                lists.close_row()
        return lists.rows()

    def best_with_factors(
        self,
        Lists lists not None,
        const double[:, ::1] users not None,
        const float[:, ::1] items not None,
        const float[:, ::1] rough not None,
        const double[::1] errors not None,
        const double[::1] noise not None,
    ):
        """`best` of left @ right + users @ items.T.

        `rough` is that second product in float32, off by at most errors[user]. It only picks a
        shortlist, whose scores are then summed in a fixed order. So neither the size of the
        batch nor the BLAS library changes a result. A score that comes from the vectors alone,
        and is no more than noise[user], counts as 0.
        """
        cdef Py_ssize_t n_users = self.left.n_rows, rank = users.shape[1]
        lists.check_shape(n_users, self.n_items)
        if (
            (users.shape[0], rough.shape[0], errors.shape[0], noise.shape[0]) != (n_users,) * 4
            or (items.shape[0], rough.shape[1]) != (self.n_items,) * 2
            or items.shape[1] != rank
        ):
            raise ValueError("The shapes of the factors do not match.")
        cdef double[::1] guess = np.empty(self.n_items + 1)
        cdef double[::1] floor_of_group = np.zeros(lists.used.shape[0] if lists.cap else 0)
        cdef Py_ssize_t user, p, r, count, kept
        cdef int item
        cdef double floor, margin, total
        with nogil:
            for user in range(n_users):
                lists.open_row()
                self.add_up(user)
                count = lists.list_open(NULL, 0)
                memcpy(&self.touched[0], &lists.places[0], count * sizeof(int))
                for p in range(count):
                    item = self.touched[p]
                    guess[item] = self.score[item] + rough[user, item]

                # What an item must reach to enter the list, or to displace one of its group.
                lists.take_best(&guess[0], &self.touched[0], count, -1)
                floor = 0
                for p in range(lists.start[user], lists.end):
                    floor = 0 if lists.room else lists.value[p] * (1 - 1e-12)
                    if lists.is_capped(lists.column[p]):
                        floor_of_group[lists.groups[lists.column[p]]] = lists.value[p] * (1 - 1e-12)

                kept, margin = 0, 2 * errors[user]
                for p in range(count):
                    item = self.touched[p]
                    if guess[item] + margin > floor and not (
                        lists.is_capped(item)
                        and guess[item] + margin < floor_of_group[lists.groups[item]]
                    ):
                        total = 0
                        for r in range(rank):
                            total += users[user, r] * items[item, r]
                        if self.score[item] or total > noise[user]:
                            self.score[item] += total
                        self.touched[kept] = item
                        kept += 1
                lists.take_back()
                lists.take_best(&self.score[0], &self.touched[0], kept, -1)
                lists.close_row()
                memset(&self.score[0], 0, self.n_items * sizeof(double))
        return lists.rows()


def weighted_sums(Rows weights not None, const float[:, ::1] vectors not None):
    """weights @ vectors, added up in float64 and in the order of each row."""
    if weights.n_columns != vectors.shape[0]:
        raise ValueError("There must be a vector for each column of the weights.")
    cdef double[:, ::1] sums = np.zeros((weights.n_rows, vectors.shape[1]))
    cdef Py_ssize_t row, p, r, rank = vectors.shape[1]
    cdef double weight
    cdef double* total
    cdef const float* vector
    with nogil:
        for row in range(weights.n_rows if rank else 0):
            total = &sums[row, 0]
            for p in range(weights.start[row], weights.start[row + 1]):
                weight, vector = weights.value[p], &vectors[weights.column[p], 0]
                for r in range(rank):
                    total[r] += weight * vector[r]
    return np.asarray(sums)


def partial_dots(
    const float[:, ::1] users not None,
    const float[:, ::1] items not None,
    Rows wanted not None,
    ranks,
):
    """users[u, :rank] . items[j, :rank], by ascending rank and by each entry (u, j) of `wanted`."""
    cdef const int64_t[::1] stops = np.minimum(np.asarray(ranks, np.int64), users.shape[1])
    if (wanted.n_rows, wanted.n_columns, users.shape[1]) != (
        users.shape[0], items.shape[0], items.shape[1]
    ):
        raise ValueError("The shapes of the vectors do not match the wanted entries.")
    cdef float[:, ::1] dots = np.zeros((stops.shape[0], wanted.column.shape[0]), np.float32)
    cdef Py_ssize_t user, p, step, r, lane
    cdef float lanes[16]  # separate sums, which compilers turn into vector additions
    cdef const float* a
    cdef const float* b
    cdef float total
    with nogil:
        for user in range(wanted.n_rows if users.shape[1] else 0):
            a = &users[user, 0]
            for p in range(wanted.start[user], wanted.start[user + 1]):
                b, r, total = &items[wanted.column[p], 0], 0, 0
                for step in range(stops.shape[0]):
                    memset(lanes, 0, sizeof(lanes))
                    while r + 16 <= stops[step]:
                        for lane in range(16):
                            lanes[lane] += a[r + lane] * b[r + lane]
                        r += 16
                    while r < stops[step]:
                        total += a[r] * b[r]
                        r += 1
                    for lane in range(16):
                        total += lanes[lane]
                    dots[step, p] = total
    return np.asarray(dots)
