"""The two ends of a batch `test()`: raw ids in, `Prediction`s out."""

from cpython.exc cimport PyErr_CheckSignals

from surprise_ext._core.prefetch cimport prefetch_tuples

import numpy as np
from surprise import Prediction

cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void* item)


def read_queries(testset, dict users not None, dict items not None):
    """The testset as a list of (uid, iid, r_ui), and the inner ids; -1 for an unknown one."""
    cdef list given = testset if type(testset) is list else list(testset)
    cdef Py_ssize_t q = 0, n = len(given)
    cdef int[::1] us = np.full(n, -1, np.intc), its = np.full(n, -1, np.intc)
    cdef list queries = []
    for query in given:
        if q == n:
            break
        if q % 65536 == 0:
            PyErr_CheckSignals()
        prefetch_tuples(given, q, True)
        uid, iid, r_ui = query
        us[q], its[q] = users.get(uid, -1), items.get(iid, -1)
        queries.append(query if type(query) is tuple else (uid, iid, r_ui))
        q += 1
    return queries, np.asarray(us), np.asarray(its)


def build_predictions(
    list queries not None,
    const double[::1] est not None,
    const int[::1] actual_k not None,
    rating_scale,
    predict_otherwise,
):
    """A clipped Prediction for each query. Those with a negative actual_k are left to
    `predict_otherwise(uid, iid, r_ui, actual_k)`."""
    cdef Py_ssize_t q = 0, n = est.shape[0]
    if len(queries) != n or actual_k.shape[0] != n:
        raise ValueError("There must be one estimate for each query.")
    lower, upper = rating_scale
    cdef double low = lower, high = upper
    cdef list predictions = []
    cdef dict template = {"actual_k": 0, "was_impossible": False}
    new_tuple = tuple.__new__  # skips the named tuple's constructor, which is Python code

    for uid, iid, r_ui in queries:
        if q == n:
            break
        prefetch_tuples(queries, q, False)
        if q % 65536 == 0:
            PyErr_CheckSignals()
        if actual_k[q] < 0:
            predictions.append(predict_otherwise(uid, iid, r_ui, actual_k[q]))
        else:
            clipped = upper if not est[q] < high else lower if est[q] <= low else est[q]
            details = template.copy()
            details["actual_k"] = actual_k[q]
            prediction = new_tuple(Prediction, (uid, iid, r_ui, clipped, details))
            # The collector stops tracking plain tuples of ids and numbers, but not named ones.
            # Left tracked, these would cost more to scan than to make.
            PyObject_GC_UnTrack(<void*> prediction)
            predictions.append(prediction)
        q += 1
    return predictions
