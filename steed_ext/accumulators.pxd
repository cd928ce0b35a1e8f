from libc.stdint cimport int32_t

from steed_ext.memory cimport Buffer, Rows


cdef void* widen_cells(Buffer cells, Py_ssize_t size, Py_ssize_t width) except NULL


cdef inline const int32_t* groups_in(Rows groups) noexcept:
    return <int32_t*>NULL if groups is None else groups.at
