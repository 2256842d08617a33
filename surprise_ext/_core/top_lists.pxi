# Top-n lists for a band of rows, and the filters that every list obeys.

cdef int64_t LARGEST_BITS = 0x7FEFFFFFFFFFFFFF  # of the largest finite double


@cython.final
cdef class Lists:
    """Room for one list in each of some rows, and what may stand in them. Use it once.

    Only `allowed` columns count; of those, only the ones in a row of `only`, and none in a row
    of `barred`. A row of `listed` is the start of that list: it takes up room, counts towards
    the cap, and is not returned. At most `cap` entries share a group; a group of -1 is none.
    """

    cdef Py_ssize_t n_lists, n_columns, n
    cdef const uint8_t[::1] allowed
    cdef Rows only, barred, listed
    cdef const int[::1] groups
    cdef int cap                # 0 without groups
    cdef bint has_filters

    cdef int64_t[::1] start     # the result
    cdef int[::1] column
    cdef double[::1] value

    cdef Py_ssize_t row, end, room  # the open row, where its next entry goes, and how many more fit
    cdef uint8_t[::1] is_open       # by column, for the open row
    cdef int[::1] used              # by group, for the open row
    cdef int[::1] places            # the columns to choose from
    cdef TopK top

    def __cinit__(
        self,
        Py_ssize_t n_lists,
        Py_ssize_t n_columns,
        Py_ssize_t n,
        allowed=None,
        Rows only=None,
        Rows barred=None,
        Rows listed=None,
        groups=None,
        Py_ssize_t cap=0,
    ):
        cdef Rows rows
        for rows in (only, barred, listed):
            if rows is not None and (rows.n_rows, rows.n_columns) != (n_lists, n_columns):
                raise ValueError("A filter must have a row for each list, and all columns.")
        self.n_lists, self.n_columns, self.n = n_lists, n_columns, max(0, min(n, n_columns))
        self.only, self.barred, self.listed = only, barred, listed
        self.has_filters = any([given is not None for given in (allowed, only, barred, listed)])
        flags = np.ones(n_columns, bool) if allowed is None else np.asarray(allowed, bool)
        self.allowed = flags = np.ascontiguousarray(flags).reshape(n_columns).view(np.uint8)
        self.is_open = np.array(flags) if only is None else np.zeros(n_columns, np.uint8)
        if groups is not None:
            self.groups = groups = np.ascontiguousarray(groups, np.intc).reshape(n_columns)
            self.used = np.zeros(int(groups.max(initial=0)) + 1, np.intc)
            self.cap = max(1, min(cap, self.n))
        self.start = np.zeros(n_lists + 1, np.int64)
        self.column, self.value = np.empty(n_lists * self.n, np.intc), np.empty(n_lists * self.n)
        self.places, self.top = np.empty(n_columns + 1, np.intc), TopK(n_columns)

    # The filters.

    cdef void open_row(self) noexcept nogil:
        cdef Py_ssize_t p
        self.room = self.n
        if self.only is not None:
            for p in range(self.only.start[self.row], self.only.start[self.row + 1]):
                self.is_open[self.only.column[p]] = self.allowed[self.only.column[p]]
        self.bar(self.barred, True)
        self.bar(self.listed, True)
        if self.listed is not None:
            self.room = max(0, self.n - length(self.listed, self.row))
            for p in range(self.listed.start[self.row], self.listed.start[self.row + 1]):
                self.count_in(self.listed.column[p], 1)

    cdef void close_row(self) noexcept nogil:
        cdef Py_ssize_t p
        for p in range(self.start[self.row], self.end):
            self.count_in(self.column[p], -1)
        if self.listed is not None:
            for p in range(self.listed.start[self.row], self.listed.start[self.row + 1]):
                self.count_in(self.listed.column[p], -1)
        if self.only is None:
            self.bar(self.barred, False)
            self.bar(self.listed, False)
        self.bar(self.only, True)
        self.row += 1
        self.start[self.row] = self.end

    cdef inline void bar(self, Rows rows, bint is_barred) noexcept nogil:
        cdef Py_ssize_t p
        if rows is not None:
            for p in range(rows.start[self.row], rows.start[self.row + 1]):
                self.is_open[rows.column[p]] = 0 if is_barred else self.allowed[rows.column[p]]

    cdef inline void count_in(self, int column, int step) noexcept nogil:
        if self.cap and self.groups[column] >= 0:
            self.used[self.groups[column]] += step

    cdef inline bint is_capped(self, int column) noexcept nogil:
        return self.cap and self.groups[column] >= 0 and self.used[self.groups[column]] >= self.cap

    cdef Py_ssize_t list_open(self, const int* columns, Py_ssize_t count) noexcept nogil:
        """Leave the open ones of these columns, or of all, in `places`. Return how many."""
        cdef Py_ssize_t p, kept = 0
        cdef int* places = &self.places[0]
        cdef const uint8_t* is_open = &self.is_open[0]
        if columns == NULL:
            for p in range(self.n_columns):
                places[kept] = <int> p
                kept += is_open[p]
        else:
            for p in range(count):
                places[kept] = columns[p]
                kept += is_open[columns[p]]
        return kept

    # The choice.

    cdef inline void take(self, int column, double value) noexcept nogil:
        if self.room and not self.is_capped(column):
            self.column[self.end], self.value[self.end] = column, value
            self.count_in(column, 1)
            self.end += 1
            self.room -= 1

    cdef void take_best(
        self, const double* score, const int* columns, Py_ssize_t count, int left_out
    ) noexcept nogil:
        """Add the best positive scores that keep the cap. Under a cap, `places` is overwritten."""
        cdef Py_ssize_t p, wanted, found, kept
        cdef Entry last
        cdef int column
        while self.room:
            wanted = (3 * self.room if self.cap else self.room) + (left_out >= 0)
            found = self.top.best_of(score, columns, count, wanted, BY_INDEX)
            for p in range(found):
                if self.top.entries[p].tag != left_out:
                    self.take(<int> self.top.entries[p].tag, self.top.entries[p].score.value)
            if found < wanted or not self.room:
                return
            # Go on among those that rank lower, and whose group has room.
            last, kept = self.top.entries[found - 1], 0
            for p in range(count):
                column = columns[p]
                if 0 < score[column] <= last.score.value and not self.is_capped(column):
                    self.places[kept] = column
                    kept += score[column] < last.score.value or column > last.tag
            columns, count = &self.places[0], kept

    cdef void take_any(
        self, const double* score, const int* columns, Py_ssize_t count, double* spare
    ) noexcept nogil:
        """`take_best` of the open columns, for scores of any sign. Only NaN is left out."""
        cdef Py_ssize_t p, first, n_open = self.list_open(columns, count)
        cdef Score flipped
        self.take_best(score, &self.places[0], n_open, -1)
        if not self.room:
            return
        n_open, first = self.list_open(columns, count), self.end
        for p in range(n_open):  # the others, as positive numbers in the same order
            flipped.value = fabs(score[self.places[p]])
            flipped.bits = max(1, LARGEST_BITS - flipped.bits)
            spare[self.places[p]] = flipped.value if score[self.places[p]] <= 0 else 0
        self.take_best(spare, &self.places[0], n_open, -1)
        for p in range(first, self.end):
            self.value[p] = score[self.column[p]]

    cdef void take_back(self) noexcept nogil:
        """Empty the open list again."""
        while self.end > self.start[self.row]:
            self.end -= 1
            self.room += 1
            self.count_in(self.column[self.end], -1)

    cdef check_shape(self, Py_ssize_t n_rows, Py_ssize_t n_columns):
        if self.row or (n_rows, n_columns) != (self.n_lists, self.n_columns):
            raise ValueError("The scores do not have the shape of the lists, or those are used up.")

    cdef Rows rows(self):
        column, value = np.asarray(self.column), np.asarray(self.value)
        return Rows(self.start, column[:self.end], value[:self.end], self.n_columns)

    # Where the scores come from. Each method returns the lists, best first.

    def nearest(self, Source source not None, xs, Source support=None, double min_support=0):
        """Each x's most similar others, of those that reach `min_support` in `support`."""
        cdef const int64_t[::1] asking = np.ascontiguousarray(xs, np.int64)
        self.check_shape(asking.shape[0], source.n_x)
        self.check_shape(asking.shape[0], source.n_x if support is None else support.n_x)
        cdef const int* others
        cdef const double* row
        cdef Py_ssize_t q, p, xi, count, kept
        with nogil:
            for q in range(asking.shape[0]):
                xi = asking[q]
                source.check_row(xi)
                self.open_row()
                count = source.reach(xi, &others)
                if self.has_filters:
                    count, others = self.list_open(others, count), &self.places[0]
                if support is not None:
                    support.check_row(xi)
                    row, kept = support.read(xi, others, count), 0
                    for p in range(count):
                        self.places[kept] = others[p]
                        kept += row[others[p]] >= min_support
                    others, count = &self.places[0], kept
                self.take_best(source.read(xi, others, count), others, count, xi)
                self.close_row()
        return self.rows()

    def in_order(self, order):
        """The first columns of a ranking of distinct columns. Their scores are 0."""
        cdef const int[::1] ranking = np.ascontiguousarray(order, np.intc)
        self.check_shape(self.n_lists, self.n_columns)
        cdef Py_ssize_t _, p
        with nogil:
            for _ in range(self.n_lists):
                self.open_row()
                if self.only is None or length(self.only, self.row):
                    for p in range(ranking.shape[0]):
                        if 0 <= ranking[p] < self.n_columns and self.is_open[ranking[p]]:
                            self.take(ranking[p], 0)
                            if not self.room:
                                break
                self.close_row()
        return self.rows()

    def candidates(self):
        """No lists, but each row's open columns, for a score that is too dear to give for all."""
        self.check_shape(self.n_lists, self.n_columns)
        cdef Py_ssize_t _, count
        parts = [np.empty(0, np.intc)]
        for _ in range(self.n_lists):
            self.open_row()
            if self.only is None:
                count = self.list_open(NULL, 0)
            else:
                count = length(self.only, self.row)
                if count:
                    count = self.list_open(&self.only.column[self.only.start[self.row]], count)
            parts.append(np.array(self.places[:count]))
            self.close_row()
        columns, self.row = np.concatenate(parts), 0
        indptr = np.cumsum([len(part) for part in parts])
        return Rows(indptr, columns, np.zeros(len(columns)), self.n_columns, False)

    def best_entries(self, Rows scores not None, bint only_positive=False):
        """The best entries of each row of scores."""
        self.check_shape(scores.n_rows, scores.n_columns)
        if scores.n_repeats():
            raise ValueError("A row must hold each column once at most.")
        cdef double[::1] score = np.empty(self.n_columns + 1), spare = np.empty(self.n_columns + 1)
        cdef Py_ssize_t row, p, count
        cdef const int* columns
        with nogil:
            for row in range(self.n_lists):
                self.open_row()
                count = length(scores, row)
                if count:
                    columns = &scores.column[scores.start[row]]
                    for p in range(scores.start[row], scores.start[row + 1]):
                        score[scores.column[p]] = scores.value[p]
                    if only_positive:
                        count = self.list_open(columns, count)
                        self.take_best(&score[0], &self.places[0], count, -1)
                    else:
                        self.take_any(&score[0], columns, count, &spare[0])
                self.close_row()
        return self.rows()

    def best_of_matrix(self, const double[:, ::1] scores not None):
        """The best entries of each row of a dense matrix."""
        self.check_shape(scores.shape[0], scores.shape[1])
        cdef double[::1] spare = np.empty(self.n_columns + 1)
        cdef Py_ssize_t row
        with nogil:
            for row in range(self.n_lists):
                self.open_row()
                self.take_any(&scores[row, 0], NULL, 0, &spare[0])
                self.close_row()
        return self.rows()
