# The steps on vectors of factors, in which the factor models spend their time.
#
# Where the system can choose at run time, each is also compiled for wider vector instructions.
# The order of all additions is written out here, so every version gives the same bits.

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
    #define WIDE __attribute__((target_clones("avx512f", "avx2", "default"))) static
    #else
    #define WIDE static
    #endif
    #define ONLY CYTHON_RESTRICT

    WIDE double dot(const double* a, const double* b, Py_ssize_t n) {
        double sums[8] = {0}, rest = 0;  /* eight chains of additions run side by side */
        Py_ssize_t f, lane;
        for (f = 0; f + 8 <= n; f += 8)
            for (lane = 0; lane < 8; lane++) sums[lane] += a[f + lane] * b[f + lane];
        for (; f < n; f++) rest += a[f] * b[f];
        for (lane = 0; lane < 4; lane++) sums[lane] += sums[lane + 4];
        return ((sums[0] + sums[2]) + (sums[1] + sums[3])) + rest;
    }

    typedef struct { double rate, reg; } Step;

    WIDE void descend(
        double* ONLY p, double* ONLY q, Py_ssize_t n, double error, Step of_p, Step of_q
    ) {
        for (Py_ssize_t f = 0; f < n; f++) {
            double pf = p[f], qf = q[f];
            p[f] += of_p.rate * (error * qf - of_p.reg * pf);
            q[f] += of_q.rate * (error * pf - of_q.reg * qf);
        }
    }

    WIDE void descend_with_implicit(
        double* ONLY p, double* ONLY z, double* ONLY both, double* ONLY q, Py_ssize_t n,
        double error, Step of_p, Step of_z, Step of_q
    ) {
        for (Py_ssize_t f = 0; f < n; f++) {
            double qf = q[f];
            q[f] += of_q.rate * (error * both[f] - of_q.reg * qf);
            p[f] += of_p.rate * (error * qf - of_p.reg * p[f]);
            z[f] += of_z.rate * (error * qf - of_z.reg * z[f]);
            both[f] = p[f] + z[f];
        }
    }

    WIDE void add_twice(
        double* ONLY sums, const double* ONLY vector, Py_ssize_t n, double first, double second
    ) {
        for (Py_ssize_t f = 0; f < n; f++) sums[f] += vector[f] * first;
        for (Py_ssize_t f = 0; f < n; f++) sums[n + f] += vector[f] * second;
    }
    """
    ctypedef struct Step:
        double rate
        double reg

    double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil
    # One step of gradient descent on p and q, for the error of an estimate that holds p . q.
    void descend(double* p, double* q, Py_ssize_t n, double error, Step, Step) noexcept nogil
    # The same for (p + z) . q. `both` holds p + z.
    void descend_with_implicit(
        double* p, double* z, double* both, double* q, Py_ssize_t n, double error, Step, Step, Step
    ) noexcept nogil
    # Add first * vector to the n first sums, and second * vector to the n others.
    void add_twice(
        double* sums, const double* vector, Py_ssize_t n, double first, double second
    ) noexcept nogil


cdef inline double dot_in_order(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    """`dot` in Surprise's order of additions, for a fit that would amplify another last digit."""
    cdef double total = 0
    cdef Py_ssize_t f
    for f in range(n):
        total += a[f] * b[f]
    return total
