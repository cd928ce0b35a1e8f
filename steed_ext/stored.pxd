cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from steed_ext.columns cimport Columns, Structure
from steed_ext.intrinsics cimport count_bits
from steed_ext.memory cimport Rows, Text
from steed_ext.tree cimport Tree
from steed_ext.vector cimport Container, Source, Vector, Writer


# Which of 64 slots hold a node, and how many instances come before them.
cdef struct Presence:
    uint64_t bits
    uint64_t before

# A child node, as the assembler reads it.
cdef struct Branch:
    uint32_t first  # The slots from the first that holds it...
    uint32_t span  # ...to the last, so that a rare key takes little room and is soon passed over.
    const Presence* presence  # Over those; NULL if all of them hold it.
    PyObject* values  # A Vector of scalars, or for a container a Stored.
    const int64_t* words  # That vector's...
    PyObject* strings  # ...and for text, its source.
    Text name
    uint8_t kind
    bint keyed  # Under an overflow node: only for entries whose key is `name`.


cdef inline Py_ssize_t instance_at(const Branch* branch, uint32_t slot) noexcept nogil:
    slot -= branch.first
    if slot >= branch.span:
        return -1
    if branch.presence == NULL:
        return slot
    cdef const Presence* block = branch.presence + (slot >> 6)
    cdef uint64_t bit = <uint64_t>1 << (slot & 63)
    return block.before + count_bits(block.bits & (bit - 1)) if block.bits & bit else -1


@cython.final
cdef class Stored(Source):
    # In the root of a part that has both layouts: gives the source of the same documents as rows.
    cdef public object records
    cdef Columns columns
    cdef int32_t node
    cdef Tree outline
    cdef int32_t outline_node
    cdef dict wanted
    cdef Structure structure
    cdef dict children  # Node ID to Stored.
    cdef dict fields  # Run of keys to Vector.
    cdef dict known_runs  # Run of keys to what `runs` gives.
    cdef Container members

    cdef uint8_t ready  # The branches are set up.
    cdef Branch* branches
    cdef Py_ssize_t branch_count
    # If most keys are in few objects: the branches that each has, and where each one's list starts.
    cdef Rows visits
    cdef Rows visit_starts
    cdef Vector keys  # Overflow nodes only.
    cdef list held  # What the branches point into.

    cdef Vector read_field(self, tuple names)
    cdef Stored child(self, int32_t id)
    cdef Stored open_child(self, int32_t id, dict wanted)
    cdef tuple column(self, int32_t id)
    cdef Vector spread(self, list columns)
    cdef int emit_elements(self, uint32_t index, Writer out) except -1 nogil
    cdef int prepare(self) except -1 with gil
    cdef list plan_branches(self)
    cdef int32_t rank_of(self, int32_t id) noexcept
