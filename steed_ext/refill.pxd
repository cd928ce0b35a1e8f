cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from steed_ext.builder cimport RECENT_BITS, Builder, Column, Field, add_word, column_of
from steed_ext.kinds cimport MAX_DEPTH, OBJECT
from steed_ext.memory cimport Text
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
    cdef Field* field  # Where the next value goes, once `next_column` or `key` has said.
    cdef uint32_t slot


cdef inline Column* next_column(BuilderWriter writer, uint8_t kind) except NULL nogil:
    cdef Column* parent = writer.stack[writer.depth].column
    if parent.kind != OBJECT:
        writer.field = parent.inner
        writer.slot = parent.elements
        parent.elements += 1
    return column_of(writer.builder, writer.field, kind)


cdef inline int put_word(BuilderWriter writer, uint8_t kind, int64_t word) except -1 nogil:
    cdef Column* column = next_column(writer, kind)
    return add_word(column, writer.slot, word)


cdef inline Field** guess_for(Builder builder, Column* parent, Text name) noexcept nogil:
    """A caller's names mostly stay where they are, so the address is a good first guess."""
    cdef uint64_t hash = (<uint64_t>name.data + <uint64_t>parent) * 0x9E3779B97F4A7C15ULL
    return <Field**>builder.recent.data + (hash >> (64 - <int>RECENT_BITS))


cdef inline int put_fixed_key(BuilderWriter writer, Text name) except -1 nogil:
    """`key`, for a name that has its address to itself for as long as the builder is filled."""
    cdef Column* parent = writer.stack[writer.depth].column
    cdef Field** guess = guess_for(writer.builder, parent, name)
    if guess[0] and guess[0].fixed_name == name.data and guess[0].owner == parent:
        writer.field = guess[0]
        writer.slot = parent.count - 1
        return 0
    (<Writer>writer).key(name)
    if guess[0]:
        guess[0].fixed_name = name.data
    return 0
