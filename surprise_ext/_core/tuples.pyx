"""Between Python objects and arrays: raw ids, and Surprise's tuples."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsLongAndOverflow
from cpython.number cimport PyNumber_Index

from surprise_ext._core.prefetch cimport prefetch_first_tuples, prefetch_tuples

import numpy as np

from surprise_ext._core.rows import Rows


cdef inline int code_for(value, dict code_of) except -1:
    code = code_of.get(value)
    if code is None:
        code = code_of[value] = len(code_of)
    return code


def encode(list values not None, dict code_of not None):
    """Each value's code in `code_of`, to which new values are added in order of appearance."""
    cdef Py_ssize_t p = 0, n = len(values)
    cdef int[::1] codes = np.zeros(n, np.intc)
    for value in values:
        if p == n:
            break
        codes[p] = code_for(value, code_of)
        p += 1
    return np.asarray(codes)


def look_up_ids(list raw_ids not None, dict inner_of not None):
    """Each raw id's inner id; -1 for an unknown one."""
    cdef Py_ssize_t p = 0, n = len(raw_ids)
    cdef int[::1] inner = np.full(n, -1, np.intc)
    for raw_id in raw_ids:
        if p == n:
            break
        inner[p] = inner_of.get(raw_id, -1)
        p += 1
    return np.asarray(inner)


def types_in(list values not None):
    """The set of the values' types."""
    kinds, last = set(), None
    for value in values:
        if type(value) is not last:
            last = type(value)
            kinds.add(last)
    return kinds


def read_raw_ratings(raw_ratings, dict users not None, dict items not None):
    """The columns of (user, item, rating, timestamp) tuples. Ids are encoded as by `encode`."""
    cdef list given = raw_ratings if type(raw_ratings) is list else list(raw_ratings)
    cdef Py_ssize_t p = 0, n = len(given)
    cdef int[::1] user_codes = np.zeros(n, np.intc), item_codes = np.zeros(n, np.intc)
    cdef double[::1] values = np.zeros(n)
    cdef list stamps = [None] * n
    cdef bint has_stamps = False
    for user, item, rating, stamp in given:
        if p == n:
            break
        if p % 65536 == 0:
            PyErr_CheckSignals()
        prefetch_tuples(given, p, True)
        user_codes[p], item_codes[p] = code_for(user, users), code_for(item, items)
        values[p] = rating
        if stamp is not None:
            stamps[p], has_stamps = stamp, True
        p += 1
    columns = np.asarray(user_codes), np.asarray(item_codes), np.asarray(values)
    return *columns, stamps if has_stamps else None


def flatten(lists, Py_ssize_t n_columns):
    """Turn lists of (index, rating) pairs, as in a Trainset's `ur` and `ir`, into Rows."""
    cdef list rows = [row if type(row) is list else list(row) for row in lists]
    indptr = np.cumsum([0, *map(len, rows)])
    cdef Py_ssize_t size = indptr[len(rows)], p = 0, first
    cdef list pairs
    cdef int[::1] column = np.empty(size, np.intc)
    cdef double[::1] value = np.empty(size)

    for pairs in rows:
        PyErr_CheckSignals()
        prefetch_first_tuples(pairs)
        first = p
        for index, rating in pairs:
            prefetch_tuples(pairs, p - first, False)
            if type(index) is not int:
                index = PyNumber_Index(index)
            if p == size:
                raise RuntimeError("The ratings changed while they were being read.")
            column[p] = checked_index(index, n_columns)
            value[p] = rating
            p += 1
    return Rows(indptr, np.asarray(column)[:p], np.asarray(value)[:p], n_columns, False)


cdef inline int checked_index(index, Py_ssize_t n) except -1:
    cdef int overflow
    cdef long result = PyLong_AsLongAndOverflow(index, &overflow)  # -1 on overflow
    if not 0 <= result < n:
        raise ValueError(f"Inner id {index} is out of range: ids must run from 0 to {n - 1}.")
    return <int> result


def read_queries(testset, dict users not None, dict items not None):
    """The testset as a list of (uid, iid, r_ui), and the inner ids; -1 for an unknown one."""
    cdef list given = testset if type(testset) is list else list(testset)
    cdef Py_ssize_t q = 0, n = len(given)
    cdef int[::1] user_codes = np.full(n, -1, np.intc), item_codes = np.full(n, -1, np.intc)
    cdef list queries = []
    for query in given:
        if q == n:
            break
        if q % 65536 == 0:
            PyErr_CheckSignals()
        prefetch_tuples(given, q, True)
        uid, iid, r_ui = query
        user_codes[q], item_codes[q] = users.get(uid, -1), items.get(iid, -1)
        queries.append(query if type(query) is tuple else (uid, iid, r_ui))
        q += 1
    return queries, np.asarray(user_codes), np.asarray(item_codes)
