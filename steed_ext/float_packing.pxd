from libc.stdint cimport int64_t

from steed_ext.memory cimport Bytes
from steed_ext.packing cimport Cursor, PageWriter


# `words` are the floats' bits. The reader must know how many there are, which is at least one.
cdef int pack_floats(
    PageWriter out, const int64_t* words, size_t size, Bytes* scratch
) except -1 nogil
cdef int unpack_floats(Cursor* cursor, int64_t* words, size_t size) except -1
