"""Sparse rows: the form in which every compiled loop takes its input."""

cimport cython
from libc.stdint cimport INT32_MAX, int64_t
from libc.string cimport memcpy

import numpy as np

cdef Py_ssize_t NUMPY_BUFFER = 8192


cdef frozen(array, dtype, bint copy):
    array = np.array(array, dtype, order="C") if copy else np.ascontiguousarray(array, dtype)
    view = array.view()
    view.flags.writeable = False
    return view


cdef check_range(indices, Py_ssize_t n):
    """Call this before narrowing to 32 bits, which could bring a bad index into range."""
    if not 0 <= n <= INT32_MAX or len(indices) and not 0 <= indices.min() <= indices.max() < n:
        raise ValueError(f"Every index must be in range({n}), and below 2^31.")


cdef checked(indices, Py_ssize_t n):
    indices = np.asarray(indices)
    check_range(indices, n)
    return np.ascontiguousarray(indices, np.intc)


cdef starts_of(const int[::1] row_of, Py_ssize_t n_rows):
    """Offsets counted two places on: start[r + 1] is r's write position, and ends as its end."""
    cdef int64_t[::1] start = np.zeros(n_rows + 2, np.int64)
    cdef Py_ssize_t p
    with nogil:
        for p in range(row_of.shape[0]):
            start[row_of[p] + 2] += 1
        for p in range(n_rows):
            start[p + 2] += start[p + 1]
    return np.asarray(start)


def counts_of(codes, Py_ssize_t n):
    """How often each code of range(n) stands. `np.bincount` would first copy them to 64 bits."""
    return np.diff(starts_of(checked(codes, n), n))[1:]


@cython.final
cdef class Rows:
    """An immutable CSR matrix that keeps each row's order and its zeros.

    The constructor checks every offset and index, so loops over a Rows need not. It copies its
    arrays; `copy=False` is for arrays that nobody will write to again.
    """

    def __cinit__(self, indptr, indices, values, Py_ssize_t n_columns, bint copy=True):
        check_range(np.asarray(indices), n_columns)
        self.start = self.indptr = frozen(indptr, np.int64, copy)
        self.column = self.indices = frozen(indices, np.intc, copy)
        self.value = self.values = frozen(values, np.float64, copy)
        self.n_rows = len(self.indptr) - 1
        self.n_columns = n_columns

        cdef Py_ssize_t row, size = len(self.indices)
        cdef bint rises = self.n_rows >= 0 and self.start[0] == 0
        for row in range(self.n_rows):
            rises &= self.start[row] <= self.start[row + 1]
        if not rises or self.start[self.n_rows] != size or len(self.values) != size:
            raise ValueError("indptr must rise from 0 to the length of indices and values.")

    def __reduce__(self):
        return Rows, self.arguments()

    def arguments(self):
        """Plain values from which `Rows(*arguments)` builds the same matrix."""
        return self.indptr, self.indices, self.values, self.n_columns

    @property
    def counts(self):
        """The length of each row."""
        return self.indptr[1:] - self.indptr[:self.n_rows]

    def spread(self, per_row):
        """Repeat one value per row into one value per entry."""
        return np.repeat(per_row, self.counts)

    def owners(self):
        """The row of each entry."""
        return self.spread(np.arange(self.n_rows, dtype=np.intc))

    def places(self):
        """The place of each entry in its row, from 0."""
        return np.arange(len(self.indices)) - self.spread(self.indptr[:self.n_rows])

    def sums(self, per_entry):
        """Each row's sum, with the bits that `np.sum` gives for that row."""
        # reduceat starts from a row's first entry and np.sum from 0, so put a 0 in front.
        starts = self.indptr[:self.n_rows]
        sums = np.add.reduceat(np.insert(per_entry, starts, 0), starts + np.arange(self.n_rows))
        for row in np.flatnonzero(self.counts > NUMPY_BUFFER):  # before 2.3, it sums in pieces
            sums[row] = np.sum(per_entry[self.indptr[row]:self.indptr[row + 1]])
        return sums

    def sums_by_column(self, per_column):
        """For each row, the sum of per_column[c] over its columns c."""
        cdef const double[::1] term = np.ascontiguousarray(per_column, np.float64)
        if term.shape[0] != self.n_columns:
            raise ValueError("There must be one value for each column.")
        cdef double[::1] sums = np.empty(self.n_rows)
        cdef Py_ssize_t row, p
        cdef double total
        with nogil:
            for row in range(self.n_rows):
                total = 0
                for p in range(self.start[row], self.start[row + 1]):
                    total += term[self.column[p]]
                sums[row] = total
        return np.asarray(sums)

    def with_values(self, values):
        return Rows(self.indptr, self.indices, np.array(values, np.float64), self.n_columns, False)

    def with_width(self, n_columns):
        return Rows(self.indptr, self.indices, self.values, n_columns, False)

    def where(self, keep):
        """Only the entries at which the mask `keep` is true."""
        indptr = np.concatenate([[0], np.cumsum(keep)])[self.indptr]
        return Rows(indptr, self.indices[keep], self.values[keep], self.n_columns, False)

    def padded(self, Py_ssize_t n_rows, Py_ssize_t n_columns):
        """With further rows and columns, which are empty."""
        indptr = np.pad(self.indptr, (0, n_rows - self.n_rows), "edge")
        return Rows(indptr, self.indices, self.values, n_columns, False)

    def band(self, Py_ssize_t first, Py_ssize_t stop):
        """The rows in range(first, stop). They share their arrays with these."""
        indptr = self.indptr[first:stop + 1]
        entries = slice(indptr[0], indptr[len(indptr) - 1])
        return Rows(
            indptr - indptr[0], self.indices[entries], self.values[entries], self.n_columns, False
        )

    def summed(self):
        """Each row in ascending order, with the values of a repeated column added up."""
        cdef Rows rows = self.sorted()
        starts = rows.run_starts()
        if starts.all():
            return rows
        return rows.where(starts).with_values(np.add.reduceat(rows.values, np.flatnonzero(starts)))

    def take(self, rows):
        """The given rows, in the given order."""
        cdef const int[::1] source = checked(rows, self.n_rows)
        cdef Py_ssize_t row, first, count, n = source.shape[0]
        cdef int64_t[::1] start = np.zeros(n + 1, np.int64)
        for row in range(n):
            start[row + 1] = start[row] + self.start[source[row] + 1] - self.start[source[row]]
        cdef int[::1] column = np.empty(start[n], np.intc)
        cdef double[::1] value = np.empty(start[n])
        for row in range(n):
            first, count = self.start[source[row]], start[row + 1] - start[row]
            if count:
                memcpy(&column[start[row]], &self.column[first], count * sizeof(int))
                memcpy(&value[start[row]], &self.value[first], count * sizeof(double))
        return Rows(start, np.asarray(column), np.asarray(value), self.n_columns, False)

    def transpose(self):
        """The transpose. Its rows are ascending, and repeated entries keep their order."""
        if self.kept_transpose is not None:
            return self.kept_transpose
        cdef Py_ssize_t row, p, q, size = self.column.shape[0]
        cdef int64_t[::1] start = starts_of(self.column, self.n_columns)
        cdef int[::1] column = np.empty(size, np.intc)
        cdef double[::1] value = np.empty(size)
        with nogil:
            for row in range(self.n_rows):
                for p in range(self.start[row], self.start[row + 1]):
                    q = start[self.column[p] + 1]
                    start[self.column[p] + 1] = q + 1
                    column[q], value[q] = <int> row, self.value[p]
        indptr = start[:self.n_columns + 1]
        return Rows(indptr, np.asarray(column), np.asarray(value), self.n_rows, False)

    def keep_transpose(self, Rows transpose not None):
        """Let `transpose()` return this, which must be what it would build."""
        if (transpose.n_rows, transpose.n_columns) != (self.n_columns, self.n_rows) or (
            transpose.column.shape[0] != self.column.shape[0]
        ):
            raise ValueError("That is not the transpose.")
        self.kept_transpose = transpose

    def sorted(self):
        """Each row in ascending order of column."""
        cdef Py_ssize_t row, p
        cdef bint is_sorted = True
        for row in range(self.n_rows):
            for p in range(self.start[row] + 1, self.start[row + 1]):
                is_sorted &= self.column[p - 1] <= self.column[p]
        if is_sorted:
            return self
        if len(self.indices) * 8 > self.n_columns:
            return self.transpose().transpose()
        return self.reordered(np.lexsort((self.indices, self.owners())))

    def reordered(self, order):
        return Rows(self.indptr, self.indices[order], self.values[order], self.n_columns, False)

    def run_starts(self):
        """A mask of the entries whose index differs from the one before it in the row."""
        mask = np.ones(len(self.indices) + 1, bool)
        mask[1:len(self.indices)] = np.diff(self.indices) != 0
        mask[self.indptr] = True
        return mask[:len(self.indices)]

    def n_repeats(self):
        """How many entries have the column of an earlier one in their row."""
        cdef int[::1] last_row = np.full(self.n_columns, -1, np.intc)
        cdef Py_ssize_t row, p, count = 0
        with nogil:
            for row in range(self.n_rows):
                for p in range(self.start[row], self.start[row + 1]):
                    count += last_row[self.column[p]] == row
                    last_row[self.column[p]] = <int> row
        return count


def grouped(rows, columns, values, Py_ssize_t n_rows, Py_ssize_t n_columns):
    """Rows from one (row, column, value) for each entry. Each row keeps their order."""
    cdef const int[::1] row_of = checked(rows, n_rows), column_of = checked(columns, n_columns)
    cdef const double[::1] value_of = np.ascontiguousarray(values, np.float64)
    cdef Py_ssize_t size = row_of.shape[0], p, q
    if column_of.shape[0] != size or value_of.shape[0] != size:
        raise ValueError("There must be as many rows and columns as values.")
    cdef int64_t[::1] start = starts_of(row_of, n_rows)
    cdef int[::1] column = np.empty(size, np.intc)
    cdef double[::1] value = np.empty(size)
    with nogil:
        for p in range(size):
            q = start[row_of[p] + 1]
            start[row_of[p] + 1] = q + 1
            column[q], value[q] = column_of[p], value_of[p]
    return Rows(start[:n_rows + 1], np.asarray(column), np.asarray(value), n_columns, False)


def renumbered(codes, Py_ssize_t n):
    """Codes from range(n), numbered again in order of appearance; and each new code's old one."""
    cdef const int[::1] old = checked(codes, n)
    cdef int[::1] new = np.empty(old.shape[0], np.intc)
    cdef int[::1] new_of = np.full(n, -1, np.intc), old_of = np.empty(n, np.intc)
    cdef Py_ssize_t p
    cdef int count = 0
    with nogil:
        for p in range(old.shape[0]):
            if new_of[old[p]] < 0:
                new_of[old[p]], old_of[count] = count, old[p]
                count += 1
            new[p] = new_of[old[p]]
    return np.asarray(new), np.asarray(old_of)[:count]


def pair_numbers(rows, columns, Py_ssize_t n_rows, Py_ssize_t n_columns):
    """Number the distinct (row, column) pairs in order of appearance.

    Returns each entry's number, and the place of each pair's first entry; or None if no pair
    stands twice.
    """
    cdef const int[::1] row_of = checked(rows, n_rows)
    cdef const int[::1] column_of = checked(columns, n_columns).reshape(row_of.shape[0])
    cdef Py_ssize_t size = row_of.shape[0], row, p, q, earlier, n_repeats = 0
    if size >= INT32_MAX:
        raise ValueError(f"There are {size:,} entries, and the limit is {INT32_MAX - 1:,}.")
    cdef int64_t[::1] start = starts_of(row_of, n_rows)
    cdef int[::1] by_row = np.empty(size, np.intc)
    cdef int[::1] met_at = np.zeros(n_columns, np.intc)  # 1 + a place in by_row
    cdef int[::1] number = np.zeros(size, np.intc)  # at first, 1 + the place of the first entry
    with nogil:
        for p in range(size):
            by_row[start[row_of[p] + 1]] = <int> p
            start[row_of[p] + 1] += 1
        for row in range(n_rows):
            for q in range(start[row], start[row + 1]):
                earlier = met_at[column_of[by_row[q]]] - 1
                if earlier >= start[row]:
                    number[by_row[q]] = by_row[earlier] + 1
                    n_repeats += 1
                else:
                    met_at[column_of[by_row[q]]] = <int> q + 1
    if not n_repeats:
        return None
    cdef int[::1] firsts = np.empty(size - n_repeats, np.intc)
    cdef int count = 0
    with nogil:
        for p in range(size):
            if number[p]:
                number[p] = number[number[p] - 1]
            else:
                number[p], firsts[count] = count, <int> p
                count += 1
    return np.asarray(number), np.asarray(firsts)


def stack(parts):
    """The rows of several Rows of one width, one after the other."""
    if len(parts) == 1:
        return parts[0]
    return Rows(
        np.cumsum(np.concatenate([[0], *(part.counts for part in parts)])),
        np.concatenate([part.indices for part in parts]),
        np.concatenate([part.values for part in parts]),
        parts[0].n_columns,
        False,
    )


def look_up(Rows table not None, rows, columns):
    """The place of each (row, column) in a table whose rows are ascending; -1 if it has none."""
    cdef const int[::1] row = checked(rows, table.n_rows)
    cdef const int[::1] column = checked(columns, INT32_MAX).reshape(row.shape[0])
    cdef int64_t[::1] places = np.empty(row.shape[0], np.int64)
    cdef Py_ssize_t q
    with nogil:
        for q in range(row.shape[0]):
            places[q] = find(table, row[q], column[q])
    return np.asarray(places)


def overlaps(Rows table not None, firsts, seconds):
    """How many columns each pair of rows shares, in a table whose rows are ascending."""
    cdef const int[::1] first = checked(firsts, table.n_rows)
    cdef const int[::1] second = checked(seconds, table.n_rows).reshape(first.shape[0])
    cdef int64_t[::1] counts = np.zeros(first.shape[0], np.int64)
    cdef Py_ssize_t q, p
    cdef int short_row, long_row
    with nogil:
        for q in range(first.shape[0]):
            short_row, long_row = first[q], second[q]
            if length(table, short_row) > length(table, long_row):
                short_row, long_row = long_row, short_row
            for p in range(table.start[short_row], table.start[short_row + 1]):
                counts[q] += find(table, long_row, table.column[p]) >= 0
    return np.asarray(counts)


def span_several_groups(Rows table not None, firsts, seconds, groups):
    """Whether the columns that each pair of rows shares lie in more than one group."""
    cdef const int[::1] first = checked(firsts, table.n_rows)
    cdef const int[::1] second = checked(seconds, table.n_rows).reshape(first.shape[0])
    cdef const int64_t[::1] group = np.ascontiguousarray(groups, np.int64).reshape(table.n_columns)
    cdef int[::1] are_several = np.zeros(first.shape[0], np.intc)
    cdef Py_ssize_t q, p
    cdef int column, first_shared
    with nogil:
        for q in range(first.shape[0]):
            first_shared = -1
            for p in range(table.start[first[q]], table.start[first[q] + 1]):
                column = table.column[p]
                if find(table, second[q], column) < 0:
                    continue
                if first_shared < 0:
                    first_shared = column
                elif group[column] != group[first_shared]:
                    are_several[q] = True
                    break
    return np.asarray(are_several) > 0


def joined_rows(*parts):
    """Rows that hold the entries of the same row of each part, one part after the other."""
    rows = np.concatenate([part.owners() for part in parts])
    columns = np.concatenate([part.indices for part in parts])
    values = np.concatenate([part.values for part in parts])
    return grouped(rows, columns, values, parts[0].n_rows, parts[0].n_columns)


def placed(Rows rows not None, places, Py_ssize_t n_rows):
    """n_rows rows, which are empty but for `rows` at these ascending places."""
    if len(places) == n_rows:
        return rows
    return grouped(rows.spread(places), rows.indices, rows.values, n_rows, rows.n_columns)
