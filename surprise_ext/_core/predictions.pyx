"""The two ends of a batch `test()`: raw ids in, `Prediction`s out."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.sequence cimport PySequence_GetItem

import numpy as np
from surprise import Prediction


def inner_ids(list queries not None, Py_ssize_t field, inner_id_of):
    """The inner id of each query[field], or -1 where there is none."""
    cdef int[::1] ids = np.full(len(queries), -1, np.intc)
    cdef Py_ssize_t q
    cdef dict table = inner_id_of if type(inner_id_of) is dict else dict(inner_id_of)
    for q in range(ids.shape[0]):
        ids[q] = table.get(PySequence_GetItem(PySequence_GetItem(queries, q), field), -1)
    return np.asarray(ids)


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
    new_tuple = tuple.__new__  # skips the named tuple's constructor, which is Python code

    for uid, iid, r_ui in queries[:]:
        if q % 65536 == 0:
            PyErr_CheckSignals()
        if actual_k[q] < 0:
            predictions.append(predict_otherwise(uid, iid, r_ui, actual_k[q]))
        else:
            clipped = upper if not est[q] < high else lower if est[q] <= low else est[q]
            details = {"actual_k": actual_k[q], "was_impossible": False}
            predictions.append(new_tuple(Prediction, (uid, iid, r_ui, clipped, details)))
        q += 1
    return predictions
