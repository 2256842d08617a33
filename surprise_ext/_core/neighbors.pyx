"""Everything that reads similarities: selection, estimates and top-n lists."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport INT64_MAX, int64_t, uint8_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from surprise_ext._core.prefetch cimport prefetch, prefetch_all
from surprise_ext._core.rows cimport Rows, length

import numpy as np

include "sources.pxi"
include "top_k.pxi"
include "estimates.pxi"
include "top_lists.pxi"
include "products.pxi"
include "features.pxi"
