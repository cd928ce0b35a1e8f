cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t

from steed_ext.memory cimport Buffer, Bytes, Rows


cpdef enum:
    PAGE_SIZE = 64 << 10
    SPARSE = 32  # A set with fewer than one position in this many is a list, not a bitmap.


# Cuts a part's byte stream into pages, and hands each to a Python callable.
@cython.final
cdef class PageWriter:
    cdef object write_page
    cdef Bytes pending
    cdef Bytes words  # Scratch for the packers.
    cdef Bytes plane
    cdef int64_t position  # In the stream.

    cdef int write(self, const void* data, size_t size) except -1 nogil
    cdef int flush(self) except -1 nogil
    cdef int emit(self, const uint8_t* data, size_t size) except -1 with gil


# A place in a chunk that is being read.
cdef struct Cursor:
    const uint8_t* at
    const uint8_t* end


cdef inline Cursor cursor_on(bytes data) noexcept:
    return Cursor(<const uint8_t*>data, <const uint8_t*>data + len(data))


cdef int corrupt(const char* what) except -1 with gil
cdef const uint8_t* take_bytes(Cursor* cursor, size_t size) except NULL nogil

# The reader must know how many integers there are.
cdef int pack_integers(PageWriter out, const int64_t* values, size_t size) except -1 nogil
cdef int unpack_integers(Cursor* cursor, int64_t* values, size_t size) except -1 nogil
cdef Buffer read_integers(Cursor* cursor, size_t size)

# A rising list of `size` positions below `limit`. All of them take no bytes, and read as None.
cdef int pack_positions(
    PageWriter out, const uint32_t* positions, size_t size, size_t limit
) except -1 nogil
cdef Rows read_positions(Cursor* cursor, size_t size, size_t limit)
