# Small whole or half ratings, summed as packed 16-bit integers.
#
# Every sum of such ratings, their products and their squares is exact in a double, whatever the
# order. So it can be taken in integers, four to a word, and keep its bits. What a co-rating adds
# is looked up in a table that the kernel's own `add` fills, so no formula is written twice.

from libc.stdint cimport uint8_t, uint16_t, uint64_t

cdef enum:
    LANES = 4           # sums in a word
    LANE_MOST = 65535
    HIGHEST_RATING = 10
    MOST_SUMS = 8

cdef union Word:
    uint64_t whole
    uint16_t lane[LANES]


cdef inline Py_ssize_t words_for(Py_ssize_t size) noexcept nogil:
    """The words that hold sums of this many bytes."""
    return (size // <Py_ssize_t> sizeof(double) + LANES - 1) // LANES


@cython.final
cdef class Packing:
    """The kernel's ratings as levels, and the packed step for each pair of levels."""

    cdef const uint8_t[::1] level  # twice the rating, for each entry of yr
    cdef uint64_t[:, :, ::1] steps
    cdef double unit               # what 1 in a lane stands for
    cdef Py_ssize_t most_ys        # that can be added before a lane might overflow


cdef Packing packing_for(PackingKernel kernel):
    """None unless every rating is a multiple of 0.5, from 0 to HIGHEST_RATING."""
    cdef const double[::1] ratings = kernel.yr.value
    cdef uint8_t[::1] level = np.empty(ratings.shape[0], np.uint8)
    cdef Py_ssize_t q, a, b, n_levels = 1
    cdef uint8_t halves = 0
    for q in range(ratings.shape[0]):
        if not 0 <= ratings[q] <= HIGHEST_RATING or <int> (2 * ratings[q]) != 2 * ratings[q]:
            return None
        level[q] = <uint8_t> (2 * ratings[q])
        halves |= level[q] & 1
        n_levels = max(n_levels, level[q] + 1)

    cdef double[:, :, ::1] added = np.zeros((n_levels, n_levels, LANES * words_for(kernel.size())))
    for a in range(n_levels):
        for b in range(n_levels):
            kernel.add(&added[a, b, 0], 0, a / 2.0, b / 2.0)

    cdef Packing packing = Packing()
    packing.level, packing.unit = level, 0.25 if halves else 1
    steps = (np.asarray(added) / packing.unit).astype(np.uint16)
    packing.steps, packing.most_ys = steps.view(np.uint64), LANE_MOST // int(steps.max())
    return packing


cdef inline void add_step(uint64_t* words, const uint64_t* step, Py_ssize_t n) noexcept nogil:
    # Both are read before either is written, so that compilers make one vector addition.
    cdef uint64_t first = words[0] + step[0], second
    if n == 2:
        second = words[1] + step[1]
        words[1] = second
    words[0] = first


cdef inline void unpack(
    const uint64_t* words, double unit, double* sums, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t field
    for field in range(size // <Py_ssize_t> sizeof(double)):
        sums[field] = unit * (<const Word*> words)[field // LANES].lane[field % LANES]


cdef void packed_first_pass(PackingKernel kernel, PairLoop loop, int xi, bint upper) noexcept nogil:
    """`first_pass` on words. A long row is flushed to the wide sums before a lane can overflow."""
    cdef Py_ssize_t begin = kernel.xr.start[xi], end = kernel.xr.start[xi + 1], stop
    loop.is_packed = end - begin <= loop.packing.most_ys
    while begin < end:
        stop = min(end, begin + loop.packing.most_ys)
        add_packed(kernel, loop, begin, stop, upper)
        if not loop.is_packed:
            loop.flush(begin, stop)
        begin = stop


cdef inline void add_packed(
    PackingKernel kernel, PairLoop loop, Py_ssize_t begin, Py_ssize_t end, bint upper
) noexcept nogil:
    """Add the co-ratings of the entries of xr from begin to end."""
    cdef const int[::1] xs = kernel.yr.column
    cdef uint64_t[::1] words = loop.words
    cdef const uint8_t* levels = &loop.packing.level[0]
    cdef const uint64_t* steps
    cdef Py_ssize_t p, q, n_words = words_for(kernel.size())
    cdef int y

    for p in range(begin, end):
        y, steps = kernel.xr.column[p], &loop.packing.steps[<int> (2 * kernel.xr.value[p]), 0, 0]
        if p + 1 < end:
            prefetch_levels(kernel, loop.packing, first_in_yr(kernel, p + 1, upper))
        for q in range(first_in_yr(kernel, p, upper), kernel.yr.start[y + 1]):
            add_step(&words[xs[q] * n_words], steps + levels[q] * n_words, n_words)
