# Hints that start loading memory early. They change no result, and never fault.

from cpython.object cimport PyObject


cdef extern from *:
    """
    #if defined(__GNUC__) || defined(__clang__)
    #define surprise_ext_prefetch(address) __builtin_prefetch(address)
    #else
    #define surprise_ext_prefetch(address) ((void) 0)
    #endif
    """
    void prefetch "surprise_ext_prefetch"(const void* address) noexcept nogil

    bint PyTuple_CheckExact(PyObject* item) noexcept
    Py_ssize_t PyTuple_GET_SIZE(PyObject* item) noexcept
    PyObject* PyTuple_GET_ITEM(PyObject* item, Py_ssize_t field) noexcept
    PyObject* PyList_GET_ITEM(list items, Py_ssize_t place) noexcept


cdef inline void prefetch_all(const void* address, Py_ssize_t n_bytes) noexcept nogil:
    cdef Py_ssize_t offset
    for offset in range(0, n_bytes, 64):
        prefetch(<const char*> address + offset)


cdef inline void prefetch_tuples(list items, Py_ssize_t place, bint with_text) noexcept:
    """For a walk over a list of tuples that is now at `place`.

    A trainset's tuples and numbers lie all over the heap, so the walk would mostly wait for
    memory. Ask for a tuple well ahead, and for the fields of one that has had time to arrive.
    `with_text` also asks for the characters of a short str, which follow its header.
    """
    cdef PyObject* item
    cdef Py_ssize_t field
    if place + 24 < len(items):
        item = PyList_GET_ITEM(items, place + 24)
        prefetch(item)
        prefetch(<char*> item + 40)
    if 0 <= place + 12 < len(items):
        item = PyList_GET_ITEM(items, place + 12)
        if PyTuple_CheckExact(item):
            for field in range(min(PyTuple_GET_SIZE(item), 3)):
                prefetch(PyTuple_GET_ITEM(item, field))
                if with_text:
                    prefetch(<char*> PyTuple_GET_ITEM(item, field) + 48)


cdef inline void prefetch_first_tuples(list items) noexcept:
    cdef Py_ssize_t place
    for place in range(-24, 0):
        prefetch_tuples(items, place, False)
