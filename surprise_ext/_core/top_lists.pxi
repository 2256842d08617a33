# Top-n lists for a band of rows: the neighbour graph, and recommendations.

@cython.final
cdef class Lists:
    """Collects one selection after another into Rows."""

    cdef int64_t[::1] start
    cdef int[::1] column
    cdef double[::1] value
    cdef Py_ssize_t n_lists, n_columns, n

    def __cinit__(self, Py_ssize_t n_lists, Py_ssize_t n_columns, Py_ssize_t n):
        self.n_columns, self.n = n_columns, max(0, min(n, n_columns))
        self.start = np.zeros(n_lists + 1, np.int64)
        self.column = np.empty((n_lists, self.n), np.intc).ravel()
        self.value = np.empty((n_lists, self.n)).ravel()

    cdef void append(self, TopK top, Py_ssize_t found, int64_t left_out) noexcept nogil:
        cdef Py_ssize_t p, end = self.start[self.n_lists], full = end + self.n
        for p in range(found):
            if top.entries[p].tag != left_out and end < full:
                self.column[end] = <int> top.entries[p].tag
                self.value[end] = top.entries[p].score.value
                end += 1
        self.n_lists += 1
        self.start[self.n_lists] = end

    cdef Rows rows(self):
        cdef Py_ssize_t size = self.start[self.n_lists]
        column, value = np.asarray(self.column), np.asarray(self.value)
        return Rows(self.start, column[:size], value[:size], self.n_columns)


def nearest(Source source not None, xs, Py_ssize_t k, const uint8_t[::1] allowed=None):
    """For each of the xs, its k most similar others, best first. Only `allowed` ones count."""
    cdef const int64_t[::1] asking = np.ascontiguousarray(xs, np.int64)
    cdef bint filtered = allowed is not None
    if filtered and allowed.shape[0] != source.n_x:
        raise ValueError("There must be one flag for each x.")
    cdef Lists lists = Lists(asking.shape[0], source.n_x, k)
    cdef TopK top = TopK(source.n_x)
    cdef int[::1] passed = np.empty(source.n_x + 1 if filtered else 0, np.intc)
    cdef const int* others
    cdef const double* row
    cdef Py_ssize_t q, p, xi, count, kept
    with nogil:
        for q in range(asking.shape[0]):
            xi = asking[q]
            source.check_row(xi)
            count = source.reach(xi, &others)
            if filtered:
                kept = 0
                for p in range(count):
                    passed[kept] = others[p]
                    kept += allowed[others[p]] != 0
                others, count = &passed[0], kept
            row = source.read(xi, others, count)
            # One more than k, since xi may be among them.
            lists.append(top, top.best_of(row, others, count, lists.n + 1, BY_INDEX), xi)
    return lists.rows()


@cython.final
cdef class Products:
    """The n largest positive entries in each row of left @ right, best first.

    Only allowed columns count, and none that stands in the same row of `barred`.
    """

    cdef Rows left, right, barred
    cdef uint8_t[::1] is_open  # allowed, and not barred in the current row
    cdef const uint8_t[::1] allowed
    cdef Lists lists
    cdef TopK top
    cdef double[::1] score
    cdef int[::1] touched
    cdef uint8_t[::1] is_touched
    cdef Py_ssize_t n_items

    def __cinit__(
        self,
        Rows left not None,
        Rows right not None,
        Rows barred not None,
        const uint8_t[::1] allowed not None,
        Py_ssize_t n,
    ):
        self.n_items = right.n_columns
        if (
            left.n_columns != right.n_rows
            or (barred.n_rows, barred.n_columns) != (left.n_rows, self.n_items)
            or allowed.shape[0] != self.n_items
        ):
            raise ValueError("The shapes of left, right, barred and allowed do not match.")
        self.left, self.right, self.barred, self.allowed = left, right, barred, allowed
        self.is_open = np.array(allowed)
        self.lists, self.top = Lists(left.n_rows, self.n_items, n), TopK(self.n_items)
        self.score = np.zeros(self.n_items + 1)
        self.touched = np.empty(self.n_items + 1, np.intc)
        self.is_touched = np.zeros(self.n_items, np.uint8)

    cdef Py_ssize_t open_row(self, Py_ssize_t user, bint whole) noexcept nogil:
        """Add up the row's scores, and list the open columns that may have one."""
        cdef double* score = &self.score[0]
        cdef int* touched = &self.touched[0]
        cdef const int[::1] column = self.right.column
        cdef const double[::1] value = self.right.value
        cdef Py_ssize_t p, q, via, work = 0, count = 0, kept = 0
        cdef double weight
        for p in range(self.left.start[user], self.left.start[user + 1]):
            via, weight = self.left.column[p], self.left.value[p]
            work += length(self.right, via)
            for q in range(self.right.start[via], self.right.start[via + 1]):
                score[column[q]] += weight * value[q]

        if whole or 2 * work >= self.n_items:
            count = self.n_items
            for p in range(count):
                touched[p] = <int> p
        else:
            for p in range(self.left.start[user], self.left.start[user + 1]):
                via = self.left.column[p]
                for q in range(self.right.start[via], self.right.start[via + 1]):
                    touched[count] = column[q]
                    count += not self.is_touched[column[q]]
                    self.is_touched[column[q]] = True
            for p in range(count):
                self.is_touched[touched[p]] = False

        for p in range(self.barred.start[user], self.barred.start[user + 1]):
            self.is_open[self.barred.column[p]] = False
        for p in range(count):
            if self.is_open[touched[p]]:
                touched[kept] = touched[p]
                kept += 1
            else:
                score[touched[p]] = 0
        for p in range(self.barred.start[user], self.barred.start[user + 1]):
            self.is_open[self.barred.column[p]] = self.allowed[self.barred.column[p]]
        return kept

    cdef inline Py_ssize_t select(self, Py_ssize_t count) noexcept nogil:
        return self.top.best_of(&self.score[0], &self.touched[0], count, self.lists.n, BY_INDEX)

    def best(self):
        cdef Py_ssize_t user, p, count
        self.lists.n_lists = 0
        with nogil:
            for user in range(self.left.n_rows):
                count = self.open_row(user, False)
                self.lists.append(self.top, self.select(count), -1)
                for p in range(count):
                    self.score[self.touched[p]] = 0
        return self.lists.rows()

    def best_with_factors(
        self,
        const double[:, ::1] users not None,
        const float[:, ::1] items not None,
        const float[:, ::1] rough not None,
        const double[::1] errors not None,
    ):
        """`best` of left @ right + users @ items.T.

        `rough` is that second product in float32, off by at most errors[user]. It only picks a
        shortlist, whose scores are then summed in a fixed order. So neither the size of the
        batch nor the BLAS library changes a result.
        """
        cdef Py_ssize_t n_users = self.left.n_rows, rank = users.shape[1]
        if (
            (users.shape[0], rough.shape[0], errors.shape[0]) != (n_users,) * 3
            or (items.shape[0], rough.shape[1]) != (self.n_items,) * 2
            or items.shape[1] != rank
        ):
            raise ValueError("The shapes of the factors do not match.")
        cdef double[::1] guess = np.empty(self.n_items + 1)
        cdef Py_ssize_t user, p, r, count, kept, n = self.lists.n
        cdef int item
        cdef double floor, total
        self.lists.n_lists = 0
        with nogil:
            for user in range(n_users):
                count = self.open_row(user, True)
                for p in range(count):
                    item = self.touched[p]
                    guess[item] = self.score[item] + rough[user, item]
                kept = self.top.best_of(&guess[0], &self.touched[0], count, n, BY_INDEX)
                floor = self.top.entries[n - 1].score.value if 0 < kept == n else 0
                floor -= 2 * errors[user] + 1e-12 * floor

                kept = 0
                for p in range(count):
                    item = self.touched[p]
                    if guess[item] > floor:
                        total = 0
                        for r in range(rank):
                            total += users[user, r] * items[item, r]
                        self.score[item] += total
                        self.touched[kept] = item
                        kept += 1
                self.lists.append(self.top, self.select(kept), -1)
                memset(&self.score[0], 0, self.n_items * sizeof(double))
        return self.lists.rows()
