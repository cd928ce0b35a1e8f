cimport cython
from libc.stdint cimport uint8_t, uint32_t

from steed_ext.builder cimport Builder, Column, Field
from steed_ext.kinds cimport MAX_DEPTH
from steed_ext.vector cimport Writer


# A container that is being filled.
cdef struct Open:
    Column* column
    uint32_t slot  # Its own, in its parent.
    bint overflows


# Adds objects, whose keys must be distinct, to a builder. After a failure, roll the builder back
# and set `depth` to zero.
@cython.final
cdef class BuilderWriter(Writer):
    cdef Builder builder
    cdef Open[MAX_DEPTH + 1] stack
    cdef int depth
    cdef Field* field  # Where the next value goes, once `place` or `key` has said.
    cdef uint32_t slot

    cdef inline Column* place(self, uint8_t kind) except NULL nogil
