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
        return Rows(
            self.start, np.array(self.column[:size]), np.array(self.value[:size]), self.n_columns
        )


def nearest(Source source not None, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t k):
    """For each x in range(first, stop), its k most similar others, best first."""
    cdef Lists lists = Lists(stop - first, source.n_x, k)
    cdef TopK top = TopK(source.n_x)
    cdef const int* xs
    cdef const double* row
    cdef Py_ssize_t xi, count, found
    with nogil:
        for xi in range(first, stop):
            source.check_row(xi)
            count = source.reach(xi, &xs)
            row = source.read(xi, xs, count)
            # One more than k, since xi may be among them.
            found = top.best_of(row, xs, count, lists.n + 1, BY_INDEX)
            lists.append(top, found, xi)
    return lists.rows()


def best_products(
    Rows left not None,
    Rows right not None,
    Rows rated not None,
    const uint8_t[::1] allowed not None,
    Py_ssize_t n,
):
    """The n largest positive entries in each row of left @ right, best first.

    Only allowed columns count, and none that stands in the same row of `rated`.
    """
    cdef Py_ssize_t n_items = right.n_columns
    if (
        left.n_columns != right.n_rows
        or (rated.n_rows, rated.n_columns) != (left.n_rows, n_items)
        or allowed.shape[0] != n_items
    ):
        raise ValueError("The shapes of left, right, rated and allowed do not match.")

    cdef Lists lists = Lists(left.n_rows, n_items, n)
    cdef TopK top = TopK(n_items)
    cdef double[::1] score = np.zeros(n_items)
    cdef uint8_t[::1] seen = np.zeros(n_items, np.uint8)
    cdef int[::1] touched = np.empty(n_items + 1, np.intc)
    cdef Py_ssize_t user, p, q, count, kept
    cdef int item
    cdef double weight
    with nogil:
        for user in range(left.n_rows):
            count = 0
            for p in range(left.start[user], left.start[user + 1]):
                weight = left.value[p]
                for q in range(right.start[left.column[p]], right.start[left.column[p] + 1]):
                    item = right.column[q]
                    score[item] += weight * right.value[q]
                    touched[count] = item
                    count += not seen[item]
                    seen[item] = True
            for p in range(rated.start[user], rated.start[user + 1]):
                score[rated.column[p]] = 0
            kept = 0
            for p in range(count):
                item = touched[p]
                if allowed[item]:
                    kept = offer(top.entries, kept, score[item], item)
                score[item] = 0
                seen[item] = False
            lists.append(top, top.select(kept, lists.n), -1)
    return lists.rows()
