cdef class Kernel:
    cpdef double one(self, int u, int i) except? -1
