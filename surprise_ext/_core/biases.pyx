"""The inner loops of Surprise's two baseline methods, with its order of operations."""

from surprise_ext._core.rows cimport Rows

import numpy as np


def refit_biases(Rows rows not None, double mean, const double[::1] column_biases, double reg):
    """Half an ALS epoch: each row's bias, given the columns' biases."""
    if column_biases.shape[0] != rows.n_columns:
        raise ValueError("There must be one bias for each column.")
    cdef double[::1] biases = np.zeros(rows.n_rows)
    cdef Py_ssize_t row, p, count
    cdef double total
    with nogil:
        for row in range(rows.n_rows):
            total = 0
            for p in range(rows.start[row], rows.start[row + 1]):
                total += (rows.value[p] - mean) - column_biases[rows.column[p]]
            count = rows.start[row + 1] - rows.start[row]
            if count:
                biases[row] = total / (reg + count)
    return np.asarray(biases)


def sgd_epoch(
    Rows ur not None, double mean, double[::1] bu, double[::1] bi, double rate, double reg
):
    """One SGD epoch, in place."""
    if bu.shape[0] != ur.n_rows or bi.shape[0] != ur.n_columns:
        raise ValueError("There must be one bias for each user and each item.")
    cdef Py_ssize_t u, i, p
    cdef double error
    with nogil:
        for u in range(ur.n_rows):
            for p in range(ur.start[u], ur.start[u + 1]):
                i = ur.column[p]
                error = ur.value[p] - ((mean + bu[u]) + bi[i])
                bu[u] += rate * (error - reg * bu[u])
                bi[i] += rate * (error - reg * bi[i])
