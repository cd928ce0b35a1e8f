from libc.stdint cimport int64_t, uint16_t, uint32_t

from steed_ext.memory cimport Buffer, Bytes, Rows, extend
from steed_ext.packing cimport Cursor, PageWriter


# Consecutive entries of a Dremel column that have the same levels.
cdef struct Run:
    uint16_t repetition
    uint16_t definition
    uint32_t length

# Where a node stands on its path.
cdef struct Depth:
    int repetition  # Repeated nodes above it.
    int definition  # The level at which its slot exists, whether or not it is there.

# From the levels of a node's slots, those of its instances. NULL `slots` means the first `count`.
cdef int define(
    Bytes* runs, Depth depth, const uint32_t* slots, uint32_t count, Bytes* out
) except -1 nogil

# The same in place, for a node that is in every slot.
cdef void define_all(Bytes* runs, Depth depth) noexcept nogil

# From the levels of a repeated node's instances, those of its elements.
cdef int repeat(Bytes* runs, Depth depth, const int64_t* ends, Bytes* out) except -1 nogil

cdef int pack_runs(PageWriter out, Bytes* runs) except -1 nogil
cdef Buffer read_runs(Cursor* cursor, size_t most)

# The way back, from the levels of any leaf at or below the node.
cdef Rows positions_in(Buffer runs, Depth depth, Py_ssize_t count, Py_ssize_t slots)
cdef Rows offsets_in(Buffer runs, Depth depth, Py_ssize_t count, Py_ssize_t elements)


cdef inline int add_run(
    Bytes* runs, int repetition, int definition, uint32_t length
) except -1 nogil:
    cdef Run* last
    if length == 0:
        return 0
    if runs.size:
        last = <Run*>(runs.data + runs.size) - 1
        if last.repetition == repetition and last.definition == definition:
            last.length += length
            return 0
    (<Run*>extend(runs, sizeof(Run)))[0] = Run(repetition, definition, length)
    return 0
