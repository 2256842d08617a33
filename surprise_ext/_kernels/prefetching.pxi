# Hints that start loading the next y's ratings while the loop works on this y. No result changes.

from surprise_ext._core.prefetch cimport prefetch


cdef inline void prefetch_ratings(AnyKernel kernel, Py_ssize_t q) noexcept nogil:
    """Ask for the entries of yr from q on."""
    prefetch(&kernel.yr.column[0] + q)
    prefetch(&kernel.yr.column[0] + q + 16)
    if AnyKernel not in CountingKernel:
        prefetch(&kernel.yr.value[0] + q)
        prefetch(&kernel.yr.value[0] + q + 8)


cdef inline void prefetch_levels(Kernel kernel, Packing packing, Py_ssize_t q) noexcept nogil:
    """Ask for the packed entries of yr from q on."""
    prefetch(&kernel.yr.column[0] + q)
    prefetch(&kernel.yr.column[0] + q + 16)
    prefetch(&packing.level[0] + q)
