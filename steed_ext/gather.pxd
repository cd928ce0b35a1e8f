cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from steed_ext.kinds cimport is_reference
from steed_ext.memory cimport Buffer
from steed_ext.vector cimport Vector, index_in, reference, source_in


# One input of a kernel that copies rows from several vectors into one.
cdef struct Cells:
    const uint8_t* tags
    const int64_t* words
    const int32_t* moved  # The new place of each source; NULL if none has moved.
    Py_ssize_t stride


# Pools the sources of several vectors, which it keeps alive.
@cython.final
cdef class Gatherer:
    cdef Cells* cells
    cdef uint32_t kinds
    cdef tuple sources
    cdef Buffer table
    cdef list held


cdef inline void copy_cell(
    Vector out, Py_ssize_t to, const Cells* cells, Py_ssize_t row
) noexcept nogil:
    cdef uint8_t tag = cells.tags[row]
    cdef int64_t word = cells.words[row]
    if cells.moved != NULL and is_reference(tag):
        word = reference(cells.moved[source_in(word)], index_in(word))
    out.tags[to] = tag
    out.words[to] = word


cpdef list sources_in_use(Vector vector, uint8_t tag)
cpdef Vector pick(Vector references, uint8_t tag, list vectors, uint8_t otherwise)
cpdef Vector concat(list vectors)
cpdef Vector choose(Vector condition, Vector if_true, Vector otherwise)
