cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from steed_ext.intrinsics cimport unlikely


cdef enum:
    PADDING = 64  # Every block may be read and written this far past its end.

cdef void* allocate(size_t size) except NULL nogil
cdef void release(void* block) noexcept nogil  # Takes NULL too.
cdef size_t capacity_of(void* block) noexcept nogil


# A growing run of bytes. All zeros is an empty one; its owner releases `data`.
cdef struct Bytes:
    uint8_t* data
    size_t size
    size_t capacity

# Borrowed bytes.
cdef struct Text:
    const uint8_t* data
    Py_ssize_t size

cdef int grow(Bytes* run, size_t extra) except -1 nogil


cdef inline int reserve(Bytes* run, size_t extra) except -1 nogil:
    if unlikely(run.size + extra >= run.capacity):
        grow(run, extra)
    return 0


cdef inline uint8_t* extend(Bytes* run, size_t extra) except NULL nogil:
    """Add `extra` unset bytes, and return where they start."""
    reserve(run, extra)
    run.size += extra
    return run.data + run.size - extra


cdef inline int append(Bytes* run, const void* data, size_t size) except -1 nogil:
    if size:
        memcpy(extend(run, size), data, size)
    return 0


cdef inline int append_byte(Bytes* run, uint8_t value) except -1 nogil:
    extend(run, 1)[0] = value
    return 0


cdef inline int append_word(Bytes* run, int64_t value) except -1 nogil:
    return append(run, &value, 8)


@cython.final
cdef class Buffer:
    cdef Bytes run


# Row numbers, offsets or group IDs. In a list of rows, -1 stands for no row.
@cython.final
cdef class Rows:
    cdef int32_t* at
    cdef readonly Py_ssize_t size

cdef Buffer new_buffer(size_t size)
cdef Buffer zeroed_buffer(size_t size)
cdef Rows new_rows(Py_ssize_t size)
cdef Rows filled_rows(Py_ssize_t size, int32_t value)
cdef int check_row_count(Py_ssize_t size) except -1
