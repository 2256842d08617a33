"""Numbers for the distinct texts of a column, as its chunks come in.

Arrow's `dictionary_encode` does this for one array. It waits for memory on every row of a column
with many ids, which made it the larger half of reading a file.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

from surprise_ext._core.prefetch cimport prefetch

import secrets

import numpy as np

cdef enum:
    LONGEST_EXACT = 7  # bytes; a text up to this long is its own key
    AHEAD = 16         # rows for which the slot is asked for early

# No UTF-8 text has a byte of all ones, so these can fill up a short one.
cdef const char* ZEROS_THEN_ONES = b"\0\0\0\0\0\0\0\0\xff\xff\xff\xff\xff\xff\xff\xff"


@cython.final
cdef class TextCodes:
    """A hash table with open addressing. A slot holds a key, and 1 + a code or else 0."""

    cdef uint64_t[:, ::1] slots
    cdef int shift
    cdef uint64_t multiplier  # random, so that no file can be made to collide
    cdef uint8_t[::1] stored  # the distinct texts, one after the other
    cdef int64_t[::1] start   # of each in `stored`
    cdef int count

    def __cinit__(self):
        self.multiplier = secrets.randbits(64) | 1
        self.slots, self.shift = np.zeros((2, 2), np.uint64), 63
        self.stored, self.start = np.empty(1, np.uint8), np.zeros(2, np.int64)

    def encode(self, const int[::1] offsets not None, const uint8_t[::1] data not None):
        """Return the code of each text. They are laid out as in an Arrow array of strings."""
        cdef Py_ssize_t row, n = offsets.shape[0] - 1
        cdef bint rises = n >= 0 and offsets[0] >= 0 and offsets[n] <= data.shape[0]
        for row in range(n):
            rises &= offsets[row] <= offsets[row + 1]
        if not rises:
            raise ValueError("The offsets must rise, and lie within the data.")
        cdef const uint8_t* first = &data[0] if data.shape[0] else &self.stored[0]
        cdef uint64_t[::1] keys = np.zeros(n + AHEAD, np.uint64)
        cdef int[::1] codes = np.empty(n, np.intc)
        cdef const uint8_t* end = first + data.shape[0]
        for row in range(n):
            keys[row] = self.key_of(first + offsets[row], offsets[row + 1] - offsets[row], end)
        for row in range(n):
            prefetch(&self.slots[self.home_of(keys[row + AHEAD]), 0])
            codes[row] = self.code_of(
                keys[row], first + offsets[row], offsets[row + 1] - offsets[row]
            )
        return np.asarray(codes)

    def texts(self):
        """Return the distinct texts, by code."""
        cdef const char* first = <const char*> &self.stored[0]
        return [first[self.start[code]:self.start[code + 1]].decode() for code in range(self.count)]

    cdef inline uint64_t key_of(
        self, const uint8_t* text, Py_ssize_t length, const uint8_t* end
    ) noexcept:
        """A short text is its bytes, then ones. A long one is a hash, then a zero byte."""
        cdef uint64_t key = 0, filler
        cdef Py_ssize_t place
        if length <= LONGEST_EXACT and end - text >= 8:
            memcpy(&key, text, 8)  # one load, where a loop would guess each length wrong
        elif length <= LONGEST_EXACT:
            memcpy(&key, text, length)
        else:
            for place in range(length):
                key = ((key ^ key >> 32) + text[place]) * self.multiplier
        memcpy(&filler, ZEROS_THEN_ONES + 8 - min(length, LONGEST_EXACT), 8)
        return key | filler if length <= LONGEST_EXACT else key & ~filler

    cdef inline Py_ssize_t home_of(self, uint64_t key) noexcept:
        key *= self.multiplier
        return (key ^ key >> 32) * self.multiplier >> self.shift

    cdef inline int code_of(self, uint64_t key, const uint8_t* text, Py_ssize_t length) except -1:
        cdef Py_ssize_t slot = self.home_of(key)
        cdef int code
        while self.slots[slot, 1]:
            code = <int> self.slots[slot, 1] - 1
            if self.slots[slot, 0] == key and (
                length <= LONGEST_EXACT
                or self.start[code + 1] - self.start[code] == length
                and not memcmp(&self.stored[self.start[code]], text, length)
            ):
                return code
            slot = (slot + 1) & (self.slots.shape[0] - 1)
        return self.added(slot, key, text, length)

    cdef int added(
        self, Py_ssize_t slot, uint64_t key, const uint8_t* text, Py_ssize_t length
    ) except -1:
        cdef int64_t end = self.start[self.count] + length
        if end >= self.stored.shape[0]:
            self.stored = np.pad(self.stored, (0, end))
        memcpy(&self.stored[end - length], text, length)
        self.count += 1
        self.start[self.count] = end
        self.slots[slot, 0], self.slots[slot, 1] = key, self.count
        if 2 * <Py_ssize_t> self.count >= self.slots.shape[0]:
            self.grow()
        return self.count - 1

    cdef int grow(self) except -1:
        cdef uint64_t[:, ::1] old = self.slots
        cdef Py_ssize_t place, slot, size = 2 * old.shape[0]
        self.start = np.pad(self.start, (0, size // 2))
        self.slots = np.zeros((size, 2), np.uint64)
        self.shift -= 1
        for place in range(old.shape[0]):
            if old[place, 1]:
                slot = self.home_of(old[place, 0])
                while self.slots[slot, 1]:
                    slot = (slot + 1) & (size - 1)
                self.slots[slot, 0], self.slots[slot, 1] = old[place, 0], old[place, 1]
        return 0
