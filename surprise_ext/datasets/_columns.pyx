# cython: boundscheck=True
"""The loop over a csv reader's rows. In Python, it would cost more than the parsing."""

from cpython.exc cimport PyErr_CheckSignals

import numpy as np


cdef class Columns:
    """Collects some columns of a file, each as codes for its distinct fields.

    Timestamps hardly repeat, so the column at `time_place`, if it is not -1, is kept as it is.
    """

    cdef Py_ssize_t[::1] places
    cdef Py_ssize_t time_place, n_rows
    cdef list code_of                    # for each place, a dict of field: code
    cdef Py_ssize_t[:, ::1] table        # for each row read: its codes, then the lines before it
    cdef readonly list times
    cdef readonly Py_ssize_t lines_done  # tells where an error arose

    def __cinit__(self, places, Py_ssize_t time_place):
        self.places, self.time_place = np.array(places, np.intp), time_place
        self.code_of, self.times = [{} for _ in places], []
        self.table = np.empty((1024, len(places) + 1), np.intp)

    def read(self, reader, Py_ssize_t width, has_content):
        """A row that is not `width` long, or starts with a blank, counts if `has_content(row)`."""
        cdef list row
        cdef str first
        for row in reader:
            if self.lines_done % 4096 == 0:
                PyErr_CheckSignals()
            first = row[0] if len(row) == width else ""
            if (first and not first[0].isspace()) or has_content(row):
                self.add(row)
            self.lines_done = reader.line_num

    cdef add(self, list row):
        cdef Py_ssize_t column
        cdef dict known
        if self.n_rows == self.table.shape[0]:
            grown = np.empty((2 * self.n_rows, self.table.shape[1]), np.intp)
            grown[:self.n_rows] = self.table
            self.table = grown
        for column in range(len(self.places)):
            known, field = self.code_of[column], row[self.places[column]]
            code = known.get(field)
            if code is None:
                code = known[field] = len(known)
            self.table[self.n_rows, column] = code
        self.table[self.n_rows, len(self.places)] = self.lines_done
        self.n_rows += 1
        if self.time_place >= 0:
            self.times.append(row[self.time_place])

    def codes(self, Py_ssize_t column):
        return np.asarray(self.table)[:self.n_rows, column]

    def fields(self, Py_ssize_t column):
        return list(self.code_of[column])

    def lines_before(self):
        return self.codes(len(self.places))
