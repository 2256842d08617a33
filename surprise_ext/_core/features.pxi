# The cosine of sparse features, and the few others among which an x's nearest must be.

@cython.final
cdef class FeatureSource(Source):
    """Row i holds (f_i . f_j) * boosts[j]. Each f has length 1 or 0, and ascending features.

    With k, `reach` lists only enough xs to hold the k + 1 largest. Those are the holders of i's
    rare features, and a few more: the xs that have the same common features form a class, and
    within one, the order by i's common features alone is the same for every i. So a feature that
    most xs share costs the number of classes, and not the number of xs.
    """

    cdef Rows features
    cdef const double[::1] boosts
    cdef Py_ssize_t k
    cdef Rows holders   # by rare feature, its xs
    cdef Rows classes   # by common feature, its (class, weight of the feature)
    cdef Rows members   # by class, its (x, boost / length of the unscaled f), descending
    cdef double[::1] own, sim, shared, best_of_class
    cdef int[::1] listed, met
    cdef uint8_t[::1] is_listed
    cdef TopK top

    def __init__(
        self,
        Rows features not None,
        boosts,
        Py_ssize_t k=0,
        Rows holders=None,
        Rows classes=None,
        Rows members=None,
    ):
        cdef Py_ssize_t n_x = features.n_rows
        self.features, self.k = features, max(0, min(k, n_x))
        self.boosts = np.ascontiguousarray(boosts, np.float64).reshape(n_x)
        self.own, self.sim = np.zeros(features.n_columns + 1), np.zeros(n_x + 1)
        if self.k:
            if (
                holders is None or classes is None or members is None
                or (holders.n_rows, classes.n_rows) != (features.n_columns,) * 2
                or (holders.n_columns, members.n_columns) != (n_x,) * 2
                or classes.n_columns != members.n_rows
                or not members.counts.all()
            ):
                raise ValueError("The holders, classes and members do not match the features.")
            self.holders, self.classes, self.members = holders, classes, members
            self.shared, self.best_of_class = np.zeros((2, members.n_rows + 1))
            self.listed = np.empty(n_x + 1, np.intc)
            self.met, self.top = np.empty(members.n_rows + 1, np.intc), TopK(members.n_rows)
            self.is_listed = np.zeros(max(n_x, members.n_rows), np.uint8)
        Source.__init__(self, 0, n_x, n_x)

    cdef const double* read(self, int xi, const int* xs, Py_ssize_t count) except NULL nogil:
        cdef Py_ssize_t p, q
        cdef double total
        for p in range(self.features.start[xi], self.features.start[xi + 1]):
            self.own[self.features.column[p]] = self.features.value[p]
        for p in range(count):
            total = 0
            for q in range(self.features.start[xs[p]], self.features.start[xs[p] + 1]):
                total += self.own[self.features.column[q]] * self.features.value[q]
            self.sim[xs[p]] = min(total, 1.0) * self.boosts[xs[p]]
        for p in range(self.features.start[xi], self.features.start[xi + 1]):
            self.own[self.features.column[p]] = 0
        self.sim[xi] = 1
        return &self.sim[0]

    cdef Py_ssize_t reach(self, int xi, const int** xs) except -1 nogil:
        if not self.k:
            return Source.reach(self, xi, xs)
        cdef Py_ssize_t p, q, count = 0, found = self.best_classes(xi)
        cdef double floor = self.top.entries[found - 1].score.value if found > self.k else 0
        cdef int feature, group
        for p in range(found):
            group = <int> self.top.entries[p].tag
            for q in range(
                self.members.start[group],
                min(self.members.start[group] + self.k + 1, self.members.start[group + 1]),
            ):
                if self.top.entries[p].score.value * self.members.value[q] < (
                    floor * self.members.value[self.members.start[group]]
                ):
                    break
                count = self.note(self.members.column[q], count)
        for p in range(self.features.start[xi], self.features.start[xi + 1]):
            feature = self.features.column[p]
            for q in range(self.holders.start[feature], self.holders.start[feature + 1]):
                count = self.note(self.holders.column[q], count)
        for p in range(count):
            self.is_listed[self.listed[p]] = False
        xs[0] = &self.listed[0]
        return count

    cdef inline Py_ssize_t note(self, int x, Py_ssize_t count) noexcept nogil:
        self.listed[count] = x
        count += not self.is_listed[x]
        self.is_listed[x] = True
        return count

    cdef Py_ssize_t best_classes(self, int xi) noexcept nogil:
        """Leave in `top` the k + 1 classes whose first member scores most by common features."""
        cdef Py_ssize_t p, q, count = 0
        cdef int feature, group
        for p in range(self.features.start[xi], self.features.start[xi + 1]):
            feature = self.features.column[p]
            for q in range(self.classes.start[feature], self.classes.start[feature + 1]):
                group = self.met[count] = self.classes.column[q]
                count += not self.is_listed[group]
                self.is_listed[group] = True
                self.shared[group] += self.features.value[p] * self.classes.value[q]
        for p in range(count):
            group = self.met[p]
            q = self.members.start[group]
            self.best_of_class[group] = self.shared[group] * self.members.value[q]
            self.shared[group], self.is_listed[group] = 0, False
        return self.top.best_of(&self.best_of_class[0], &self.met[0], count, self.k + 1, BY_INDEX)
