"""Surprise's Predictions: a batch of them from arrays, and a single one by the shortest way."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsDouble
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_SET_ITEM
from libc.stdint cimport uint8_t

from surprise_ext._core.prefetch cimport prefetch_tuples

import numpy as np
from surprise import Prediction


# Python makes an instance of a subclass of float or tuple in these same steps. Calling the class
# takes several times as long.
cdef extern from *:
    """
    static PyObject* allocate(PyObject* type, Py_ssize_t n_items) {
        return ((PyTypeObject*) type)->tp_alloc((PyTypeObject*) type, n_items);
    }
    static void set_float(PyObject* number, double value) {
        ((PyFloatObject*) number)->ob_fval = value;
    }
    """
    object allocate(object type, Py_ssize_t n_items)
    void set_float(object number, double value)
    object PyObject_GenericGetDict(object instance, void* context)  # instance.__dict__

cdef object FLOAT64 = np.float64
cdef object PREDICTION = Prediction
cdef dict POSSIBLE = {"was_impossible": False}

cdef enum:
    UNKNOWN = -1  # in place of an inner id
    UNUSUAL = -2


cdef inline new_estimate(double value, bint as_float64):
    if not as_float64:
        return value
    number = allocate(FLOAT64, 0)
    set_float(number, value)
    return number


cdef inline void put(object prediction, Py_ssize_t place, object value) noexcept:
    Py_INCREF(value)
    PyTuple_SET_ITEM(prediction, place, value)


cdef inline new_prediction(uid, iid, r_ui, est, details):
    prediction = allocate(PREDICTION, 5)
    put(prediction, 0, uid)
    put(prediction, 1, iid)
    put(prediction, 2, r_ui)
    put(prediction, 3, est)
    put(prediction, 4, details)
    return prediction


cdef inline double as_double(number) except? -1:
    return PyLong_AsDouble(number) if type(number) is int else number  # an int needs no float


cdef inline clipped(est, double value, lower, upper):
    """As in Surprise, an estimate whose value reaches a bound becomes that very object."""
    if not value < as_double(upper):
        return upper
    return lower if value <= as_double(lower) else est


def build_predictions(
    list queries not None,
    const double[::1] est not None,
    const int[::1] actual_k not None,
    rating_scale,
    bint has_neighbors,
    bint as_float64,
    predict_otherwise,
):
    """A clipped Prediction for each query. Those with a negative actual_k are left to
    `predict_otherwise(uid, iid, r_ui, actual_k)`."""
    cdef Py_ssize_t q = 0, n = est.shape[0]
    if len(queries) != n or actual_k.shape[0] != n:
        raise ValueError("There must be one estimate for each query.")
    lower, upper = rating_scale
    cdef list predictions = []
    cdef dict template = ({"actual_k": 0} if has_neighbors else {}) | POSSIBLE

    for uid, iid, r_ui in queries:
        if q == n:
            break
        prefetch_tuples(queries, q, False)
        if q % 65536 == 0:
            PyErr_CheckSignals()
        if actual_k[q] < 0:
            predictions.append(predict_otherwise(uid, iid, r_ui, actual_k[q]))
        else:
            details = template.copy()
            if has_neighbors:
                details["actual_k"] = actual_k[q]
            estimate = clipped(new_estimate(est[q], as_float64), est[q], lower, upper)
            predictions.append(new_prediction(uid, iid, r_ui, estimate, details))
        q += 1
    return predictions


cdef class Kernel:
    """What a Shortcut asks for its estimates."""

    cpdef double one(self, int u, int i) except? -1:
        """The estimate for an inner user id and an inner item id, of which -1 is unknown."""
        raise NotImplementedError


@cython.final
cdef class FittedIds:
    """The users or the items of a fit: which have ratings, and the types of their raw ids."""

    cdef const uint8_t[::1] is_rated
    cdef bint has_text, has_others

    def __cinit__(self, counts, bint has_text, bint has_others):
        self.is_rated = np.greater(counts, 0).astype(np.uint8)
        self.has_text, self.has_others = has_text, has_others

    cdef Py_ssize_t inner_id(self, inner_of, raw_id) except -3:
        """The inner id, or UNKNOWN. One that may be mistyped, or was added by hand, is UNUSUAL."""
        if type(inner_of) is not dict:
            return UNUSUAL
        found = (<dict> inner_of).get(raw_id)
        if found is None:
            may_be_mistyped = self.has_others if isinstance(raw_id, str) else self.has_text
            return UNUSUAL if may_be_mistyped else UNKNOWN
        if type(found) is not int:
            return UNUSUAL
        cdef Py_ssize_t inner = found
        return inner if 0 <= inner < self.is_rated.shape[0] and self.is_rated[inner] else UNUSUAL


@cython.final
cdef class Shortcut:
    """`predict` in one step, for a model whose `estimate` only asks a kernel.

    `estimate` is that method. Where an unknown id has no estimate, `unknown_reason` says so.
    Otherwise it is None.
    """

    cdef dict of_trainset  # its attributes, which a script may change at any time
    cdef object estimate, unknown_reason
    cdef Kernel kernel
    cdef FittedIds users, items
    cdef bint as_float64

    def __cinit__(
        self, trainset, FittedIds users not None, FittedIds items not None, estimate,
        Kernel kernel not None, unknown_reason, bint as_float64,
    ):
        for name in ("_raw2inner_id_users", "_raw2inner_id_items"):
            getattr(trainset, name)  # our own Trainset builds them on first use
        self.of_trainset, self.users, self.items = vars(trainset), users, items
        self.estimate, self.kernel = estimate, kernel
        self.unknown_reason, self.as_float64 = unknown_reason, as_float64

    cdef predict(self, model, uid, iid, r_ui, bint clip):
        """The Prediction, or None if anything is unusual and needs Surprise's longer way."""
        if type(model).estimate is not self.estimate:
            return None
        cdef Py_ssize_t u = self.users.inner_id(self.of_trainset["_raw2inner_id_users"], uid)
        cdef Py_ssize_t i = self.items.inner_id(self.of_trainset["_raw2inner_id_items"], iid)
        if u == UNUSUAL or i == UNUSUAL:
            return None

        cdef double value
        cdef bint is_known = u != UNKNOWN and i != UNKNOWN
        if is_known or self.unknown_reason is None:
            value = self.kernel.one(u, i)
            est = new_estimate(value, self.as_float64 or not is_known)
            details = POSSIBLE.copy()
        else:
            est = model.default_prediction()
            value = est if clip else 0
            details = {"was_impossible": True, "reason": self.unknown_reason}
        if clip:
            lower, upper = self.of_trainset["rating_scale"]
            est = clipped(est, value, lower, upper)
        return new_prediction(uid, iid, r_ui, est, details)


def predict(self, uid, iid, r_ui=None, clip=True, verbose=False):
    # This is a model's method. Its first call takes the long way, on which the shortcut is made.
    cdef dict own = PyObject_GenericGetDict(self, NULL)
    fit = own.get("_fitted_")
    if fit is not None and not verbose and "estimate" not in own:
        shortcut = (<dict?> fit.shortcuts).get(self.biased)
        if shortcut is not None:
            prediction = (<Shortcut?> shortcut).predict(self, uid, iid, r_ui, clip)
            if prediction is not None:
                return prediction
    return self._predict_the_long_way_(uid, iid, r_ui, clip, verbose)
