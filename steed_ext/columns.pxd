cimport cython
from libc.stdint cimport int32_t, int64_t

from steed_ext.chunk cimport Chunk
from steed_ext.memory cimport Rows
from steed_ext.tree cimport Tree
from steed_ext.vector cimport Strings, Vector


# Where a node's instances are: the one form of structure in memory.
@cython.final
cdef class Structure:
    cdef Rows positions  # The slot of each instance; None if every slot has one.
    cdef Rows offsets  # Repeated nodes: where each instance's elements start.
    cdef Py_ssize_t slots


@cython.final
cdef class Columns:
    cdef readonly Tree tree
    cdef readonly int64_t held  # Bytes decoded and kept, for the cache's accounts.
    cdef bytes directory
    cdef const Chunk* chunks
    cdef object read
    cdef object damaged
    cdef readonly int layout

    cdef Py_ssize_t slots_under(self, int32_t parent) noexcept
    cdef Structure structure(self, int32_t node)
    cdef Vector scalars(self, int32_t node)
    cdef Strings records(self)
