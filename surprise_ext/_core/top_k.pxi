# The k largest of many positive scores, in descending order, ties to the smaller tag.
#
# A heap mispredicts a branch at nearly every step. This is a bucket sort that stops at the
# k-th entry. Positive doubles order as their bits do, so a bucket is a subtraction and a shift.

cdef enum:
    MAX_BUCKETS = 512
    SHORT = 24  # a run up to this long is left to the insertion sort
    SAMPLE_RANK = 8
    BY_INDEX = -1

# Buckets divide the top four powers of two, and what is smaller shares the last one.
cdef int64_t WIDEST_SPAN = (<int64_t> 4 << 52) - 1

cdef union Score:
    double value
    int64_t bits

cdef struct Entry:
    Score score
    int64_t tag


@cython.final
cdef class TopK:
    """Room for one selection at a time: call `best_of`, then read `entries`."""

    cdef Entry* entries
    cdef Entry* spare

    def __cinit__(self, Py_ssize_t capacity):
        self.entries = <Entry*> malloc(2 * (capacity + 1) * sizeof(Entry))
        if self.entries == NULL:
            raise MemoryError
        self.spare = self.entries + capacity + 1

    def __dealloc__(self):
        free(self.entries)

    cdef inline Py_ssize_t select(self, Py_ssize_t count, Py_ssize_t k) noexcept nogil:
        """Put the best k of the first `count` entries in front; return how many there are."""
        k = max(0, min(k, count))
        sort_front(self.entries, self.spare, count, k, WIDEST_SPAN)
        return k

    cdef Py_ssize_t best_of(
        self, const double* row, const int* xs, Py_ssize_t count, Py_ssize_t k, int64_t first_tag
    ) noexcept nogil:
        """Select among the positive row[xs[p]]. Tags are first_tag + p or, BY_INDEX, xs[p]."""
        cdef Entry* entries = self.entries
        cdef int* passed = <int*> self.spare
        cdef double floor = self.guess_floor(row, xs, count, k)
        cdef Py_ssize_t p, kept
        while True:
            kept = 0
            for p in range(count):
                passed[kept] = <int> p
                kept += row[xs[p]] > floor
            if kept >= k or floor == 0:
                break
            floor = 0  # the guess was too high
        for p in range(kept):
            entries[p].score.value = row[xs[passed[p]]]
            entries[p].tag = xs[passed[p]] if first_tag == BY_INDEX else first_tag + passed[p]
        return self.select(kept, k)

    cdef double guess_floor(
        self, const double* row, const int* xs, Py_ssize_t count, Py_ssize_t k
    ) noexcept nogil:
        """A value that about 2k of the row[xs[p]] exceed, and very likely k, from a sample."""
        if k < 4 or count < 6 * k:
            return 0
        cdef double best[SAMPLE_RANK]  # descending
        cdef double value, larger
        cdef Py_ssize_t p = 0, rank, stride = k // 4
        memset(best, 0, sizeof(best))
        while p < count:
            value = row[xs[p]]
            for rank in range(SAMPLE_RANK):  # an insertion without branches
                larger = max(best[rank], value)
                value = min(best[rank], value)
                best[rank] = larger
            p += stride
        return best[SAMPLE_RANK - 1] * (1 - 1e-12)  # so that its ties pass too


cdef inline bint precedes(Entry a, Entry b) noexcept nogil:
    return (a.score.bits > b.score.bits) | ((a.score.bits == b.score.bits) & (a.tag < b.tag))


cdef inline void insertion_sort(Entry* entries, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t p, q
    cdef Entry entry
    for p in range(1, count):
        entry = entries[p]
        q = p
        while q and precedes(entry, entries[q - 1]):
            entries[q] = entries[q - 1]
            q -= 1
        entries[q] = entry


cdef void sort_front(
    Entry* entries, Entry* spare, Py_ssize_t count, Py_ssize_t k, int64_t widest_span
) noexcept nogil:
    """Leave the best k entries sorted at the front. Those behind them may be overwritten."""
    cdef int ends[MAX_BUCKETS + 1]
    cdef Py_ssize_t p, bucket, last, size, begin, kept = 0, fullest = 0
    cdef int64_t high = 0, low = INT64_MAX, span
    cdef int shift = 0

    if count <= SHORT:
        insertion_sort(entries, count)
        return

    for p in range(count):
        high = max(high, entries[p].score.bits)
        low = min(low, entries[p].score.bits)
    if high == low:
        sort_front_by_tag(entries, spare, count, k)
        return

    span = min(high - low, widest_span)
    while span >> shift >= min(4 * count, MAX_BUCKETS):
        shift += 1
    last = span >> shift
    memset(ends, 0, (last + 1) * sizeof(int))
    for p in range(count):
        ends[min((high - entries[p].score.bits) >> shift, last)] += 1

    # Turn counts into write positions, up to the bucket that holds the k-th entry.
    bucket = 0
    while kept < k:
        size = ends[bucket]
        ends[bucket] = <int> kept
        kept += size
        fullest = max(fullest, size)
        bucket += 1
    if bucket <= last:
        low = high - (<int64_t> bucket << shift) + 1

    size = 0
    for p in range(count):
        spare[size] = entries[p]
        size += entries[p].score.bits >= low
    for p in range(kept):
        size = min((high - spare[p].score.bits) >> shift, last)
        entries[ends[size]] = spare[p]
        ends[size] += 1

    if fullest <= SHORT:
        insertion_sort(entries, kept)
        return
    begin = 0
    for p in range(bucket):
        sort_front(entries + begin, spare, ends[p] - begin, min(k, ends[p]) - begin, INT64_MAX)
        begin = ends[p]


cdef void sort_front_by_tag(
    Entry* entries, Entry* spare, Py_ssize_t count, Py_ssize_t k
) noexcept nogil:
    """`sort_front` for entries that all have one score. Tags must differ."""
    cdef Score score = entries[0].score
    cdef Py_ssize_t p = 1
    while p < count and entries[p - 1].tag < entries[p].tag:
        p += 1
    if p == count:
        return
    for p in range(count):
        entries[p].score.bits = INT64_MAX - entries[p].tag
    sort_front(entries, spare, count, k, INT64_MAX)
    for p in range(k):
        entries[p].score = score
