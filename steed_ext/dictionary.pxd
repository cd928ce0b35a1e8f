cimport cython
from libc.stdint cimport int64_t, uint32_t

from steed_ext.builder cimport Column
from steed_ext.memory cimport Bytes, Text


# The distinct values of one text column at a time, in order of first use.
@cython.final
cdef class Dictionary:
    cdef uint32_t size
    cdef Text text  # All of them, end to end. It may be the column's own.
    cdef Bytes starts  # int64 offsets in `text`, one more than `size`.
    cdef Bytes slots
    cdef Bytes copied

    # Sets a code for each instance: 0 for a value's first use, and else its place from 1.
    cdef int encode(self, const Column* column, int64_t* codes) except -1 nogil


cdef inline Text entry_of(Dictionary dictionary, uint32_t id) noexcept nogil:
    cdef const int64_t* starts = <int64_t*>dictionary.starts.data
    return Text(dictionary.text.data + starts[id], starts[id + 1] - starts[id])
