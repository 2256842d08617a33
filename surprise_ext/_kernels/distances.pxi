# Kernels built on the squared differences of co-ratings.

cdef struct MsdSums:
    double freq
    double sq_diff  # sum of (ri - rj)^2


cdef inline void add_to_msd(MsdSums* s, double ri, double rj) noexcept nogil:
    s.freq += 1
    s.sq_diff += (ri - rj) * (ri - rj)


@cython.final
cdef class Msd(Kernel):
    """1 / (sq_diff / freq + 1)"""

    cdef inline Py_ssize_t size(self) noexcept nogil:
        return sizeof(MsdSums)

    cdef inline void add(self, void* sums, int y, double ri, double rj) noexcept nogil:
        add_to_msd(<MsdSums*> sums, ri, rj)

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        return 1 / ((<MsdSums*> sums).sq_diff / freq + 1)


@cython.final
cdef class Jmsd(Kernel):
    """J * (1 - sq_diff / freq / width^2)"""

    cdef double width

    def __cinit__(self, Rows xr, double width):
        self.width = width

    cdef inline Py_ssize_t size(self) noexcept nogil:
        return sizeof(MsdSums)

    cdef inline void add(self, void* sums, int y, double ri, double rj) noexcept nogil:
        add_to_msd(<MsdSums*> sums, ri, rj)

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        cdef double worst = freq * self.width * self.width
        cdef double closeness = ratio(difference(worst, (<MsdSums*> sums).sq_diff, freq), worst)
        return jaccard_index(self, freq, xi, xj) * closeness


cdef struct TriangleSums:
    MsdSums msd
    double sqi  # sum of ri^2
    double sqj  # sum of rj^2


@cython.final
cdef class Tmj(Kernel):
    """J * (1 - sqrt(sq_diff) / (sqrt(sqi) + sqrt(sqj)))"""

    cdef inline Py_ssize_t size(self) noexcept nogil:
        return sizeof(TriangleSums)

    cdef inline void add(self, void* sums, int y, double ri, double rj) noexcept nogil:
        cdef TriangleSums* s = <TriangleSums*> sums
        add_to_msd(&s.msd, ri, rj)
        s.sqi += ri * ri
        s.sqj += rj * rj

    cdef inline double finish(self, void* sums, double freq, int xi, int xj) noexcept nogil:
        cdef TriangleSums* s = <TriangleSums*> sums
        cdef double sides = sqrt(s.sqi) + sqrt(s.sqj)
        cdef double triangle = ratio(difference(sides, sqrt(s.msd.sq_diff), freq), sides)
        return jaccard_index(self, freq, xi, xj) * triangle
