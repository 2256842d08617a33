"""The inner loops of biases: Surprise's two methods in its order of operations, and in time."""

from libc.math cimport exp, fabs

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


def sums_near_in_time(Rows times not None, residuals, rows, moments, double tau):
    """For each query, the sums of w * residual and of w over one row, where w = exp(-gap / tau).

    `times` has each rating's time as its value. A query is a row, or -1 for none, and a moment.
    """
    cdef Py_ssize_t q, p, n = len(rows)
    cdef const double[::1] residual = np.ascontiguousarray(residuals, np.float64)
    cdef const double[::1] moment = np.ascontiguousarray(moments, np.float64).reshape(n)
    cdef const int[::1] row = np.ascontiguousarray(rows, np.intc)
    if residual.shape[0] != times.value.shape[0] or np.max(rows, initial=-1) >= times.n_rows:
        raise ValueError("There must be one residual for each time, and a row for each query.")
    cdef double[::1] weighted = np.zeros(n), total = np.zeros(n)
    cdef double steps, weight, rate = 1 / tau
    with nogil:
        for q in range(n):
            if row[q] < 0:
                continue
            for p in range(times.start[row[q]], times.start[row[q] + 1]):
                steps = fabs(times.value[p] - moment[q]) * rate
                if steps < 40:  # beyond, w is under 1e-17
                    weight = exp(-steps) if steps else 1
                    weighted[q] += weight * residual[p]
                    total[q] += weight
    return np.asarray(weighted), np.asarray(total)
