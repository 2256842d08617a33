"""The small ridge regressions of KNNRidge: one for each item, on its neighbours."""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from surprise_ext._core.rows cimport Rows, find, length

import numpy as np

ctypedef void (*Posv)(char*, int*, int*, double*, int*, double*, int*, int*) noexcept nogil


cdef Posv cholesky_solver() except NULL:
    """SciPy's dposv. Looked up at run time, so that building needs no SciPy."""
    from scipy.linalg import cython_lapack
    capsule = cython_lapack.__pyx_capi__["dposv"]
    if not PyCapsule_GetName(capsule).startswith(b"void (char *, int *, int *,"):
        raise ImportError("This SciPy's LAPACK has 64-bit integers. Install a standard build.")
    return <Posv> PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


@cython.final
cdef class Regressions:
    """Solves (G_NN + diag(penalties_N)) w = G_Nj, for one thread at a time.

    G[a, b] is the sum of weights[u] over the users who have both a and b, times their two values
    if `with_values`. Among the most popular items it is read from `table`, at slots[a] and
    slots[b]. A rarer item has slot -1, and its entries are added up from the lists of its users.
    `user_bits` has a row for each of the first slots, with a bit for each user who has the item.
    """

    cdef Rows users_of
    cdef const double[::1] weights
    cdef const double[:, ::1] table
    cdef const int[::1] slots
    cdef const uint8_t[:, ::1] user_bits
    cdef bint with_values
    cdef Posv posv

    # For each user, a linked list of the rare neighbours that they have.
    cdef int[::1] head, touched, link, member
    cdef double[::1] member_value, gram

    def __cinit__(
        self,
        Rows users_of not None,
        const double[::1] weights not None,
        const double[:, ::1] table not None,
        const int[::1] slots not None,
        const uint8_t[:, ::1] user_bits not None,
        bint with_values,
    ):
        if (
            weights.shape[0] != users_of.n_columns
            or slots.shape[0] != users_of.n_rows
            or 8 * user_bits.shape[1] < users_of.n_columns
            or (with_values and user_bits.shape[0])
            or np.max(slots, initial=-1) >= min(table.shape[0], table.shape[1])
        ):
            raise ValueError("The shapes of users_of, weights and the tables do not match.")
        self.users_of, self.weights, self.table, self.slots = users_of, weights, table, slots
        self.head = np.full(users_of.n_columns, -1, np.intc)
        self.touched = np.empty(users_of.n_columns, np.intc)
        self.user_bits, self.with_values, self.posv = user_bits, with_values, cholesky_solver()

    def solve(self, Rows neighbors not None, const double[::1] diagonal not None):
        """The weights, for rows of (neighbour i, G_ij). `diagonal` is that of G plus the
        penalties. A row whose system is singular gets NaN."""
        cdef Py_ssize_t n_items = self.users_of.n_rows, row, p
        if neighbors.n_columns != n_items or diagonal.shape[0] != n_items:
            raise ValueError("There must be one column and one diagonal entry for each item.")
        rare_counts = np.where(np.asarray(self.slots) < 0, self.users_of.counts, 0)
        n_links = int(neighbors.sums_by_column(rare_counts).max(initial=0))
        self.link, self.member = np.empty(n_links, np.intc), np.empty(n_links, np.intc)
        self.member_value = np.empty(n_links if self.with_values else 0)
        self.gram = np.empty(int(neighbors.counts.max(initial=0)) ** 2)

        cdef double[::1] solution = np.array(neighbors.values)
        cdef int n, failed, one = 1
        cdef const int* items
        with nogil:
            for row in range(neighbors.n_rows):
                n = <int> length(neighbors, row)
                if n == 0:
                    continue
                items = &neighbors.column[neighbors.start[row]]
                self.gather(items, n)
                for p in range(n):
                    self.gram[p * n + p] = diagonal[items[p]]
                # LAPACK reads by columns, so its lower triangle is our upper one.
                self.posv(
                    b"L", &n, &one, &self.gram[0], &n, &solution[neighbors.start[row]], &n, &failed
                )
                if failed:
                    with gil:
                        solution[neighbors.start[row]] = np.nan
        return np.asarray(solution)

    cdef void gather(self, const int* items, Py_ssize_t n) noexcept nogil:
        """G among these items, above the diagonal of `gram`."""
        cdef const int64_t[::1] start = self.users_of.start
        cdef const int[::1] users = self.users_of.column
        cdef Py_ssize_t a, b, p, entry, n_touched = 0
        cdef int u, n_links = 0
        cdef const uint8_t* bits
        memset(&self.gram[0], 0, n * n * sizeof(double))

        for a in range(n):  # rare with rare
            if self.slots[items[a]] < 0:
                for p in range(start[items[a]], start[items[a] + 1]):
                    u = users[p]
                    if self.head[u] < 0:
                        self.touched[n_touched] = u
                        n_touched += 1
                    self.meet(u, p, a, n)
                    if self.with_values:
                        self.member_value[n_links] = self.users_of.value[p]
                    self.link[n_links], self.member[n_links] = self.head[u], <int> a
                    self.head[u] = n_links
                    n_links += 1

        for a in range(n):
            if self.slots[items[a]] < 0:
                continue
            # Popular with rare. An item that everybody has must not cost everybody each time.
            if self.slots[items[a]] < self.user_bits.shape[0]:
                bits = &self.user_bits[self.slots[items[a]], 0]
                for p in range(n_touched):
                    u = self.touched[p]
                    if bits[u >> 3] >> (u & 7) & 1:
                        self.meet(u, 0, a, n)
            elif length(self.users_of, items[a]) > 8 * n_touched:
                for p in range(n_touched):
                    entry = find(self.users_of, items[a], self.touched[p])
                    if entry >= 0:
                        self.meet(self.touched[p], entry, a, n)
            else:
                for p in range(start[items[a]], start[items[a] + 1]):
                    self.meet(users[p], p, a, n)

        for a in range(n):
            for b in range(a + 1, n):
                if self.slots[items[a]] >= 0 and self.slots[items[b]] >= 0:
                    self.gram[a * n + b] = self.table[self.slots[items[a]], self.slots[items[b]]]
                else:
                    self.gram[a * n + b] += self.gram[b * n + a]

        for p in range(n_touched):
            self.head[self.touched[p]] = -1

    cdef inline void meet(self, int u, Py_ssize_t entry, Py_ssize_t a, Py_ssize_t n) noexcept nogil:
        """User u has neighbour a, at this entry: add to a's pairs with their listed neighbours."""
        cdef int link = self.head[u]
        cdef double term
        while link >= 0:
            term = self.weights[u]
            if self.with_values:
                term *= self.users_of.value[entry] * self.member_value[link]
            self.gram[a * n + self.member[link]] += term
            link = self.link[link]
