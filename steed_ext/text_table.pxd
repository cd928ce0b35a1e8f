cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from steed_ext.hash_index cimport Index
from steed_ext.memory cimport Bytes, Rows
from steed_ext.vector cimport Vector


cdef struct Known:
    const uint8_t* data
    uint32_t size
    uint32_t hash


# Numbers distinct texts from 0: those of the rows whose tags are in `kinds`, which it does not
# tell apart. It copies none, and keeps the sources that hold them.
@cython.final
cdef class TextTable:
    cdef Py_ssize_t size
    cdef int32_t null_id  # Of all other rows, once one has been assigned; else -1.
    cdef Index index
    cdef Bytes index_memory
    cdef Bytes known  # One for each ID.
    cdef set sources

    cdef int expect(self, Py_ssize_t size) except -1 nogil
    cdef tuple assign(self, Vector values, uint32_t kinds)  # (IDs, the rows that brought new ones).
    cdef Rows find(self, Vector values, uint32_t kinds)  # Or -1. Safe on many threads.


# Sets the word of each such row to a hash that is the same in every process.
cdef int hash_texts(Vector values, uint32_t kinds, int64_t* words) except -1 nogil
