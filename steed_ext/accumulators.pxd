from libc.stdint cimport int32_t, int64_t

from steed_ext.intrinsics cimport int128
from steed_ext.memory cimport Buffer, Rows
from steed_ext.vector cimport Strings


cdef void* widen_cells(Buffer cells, Py_ssize_t size, Py_ssize_t width) except NULL
cdef int64_t add_digits(Strings decimals, int128 value) except -1 nogil  # Returns its index.


cdef inline const int32_t* groups_in(Rows groups) noexcept:
    return <int32_t*>NULL if groups is None else groups.at
