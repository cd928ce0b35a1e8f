cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from steed_ext.interner cimport Interner
from steed_ext.intrinsics cimport likely, unlikely
from steed_ext.kinds cimport OBJECT
from steed_ext.memory cimport Bytes, Text, append


cdef enum:
    SPELLING_SIZE = 48
    RECENT_BITS = 13

# How much of the value under a key is stored.
cpdef enum:
    KEEP_ALL, KEEP_NAMED, KEEP_NONE

# A place where values go: one name in an object node, or the elements of a repeated node.
cdef struct Field:
    uint64_t spelling_mask  # A bit for each byte of `spelling`; zero if it did not fit.
    uint8_t spelling[SPELLING_SIZE]  # The key as the input last wrote it, for a parser to match.
    Field* followers[2]  # The keys that came next before, most recent first.
    uint32_t spelling_size
    int32_t name  # ID in `Builder.names`; -1 for elements.
    uint8_t keep
    uint64_t seen_in  # A parser's notes on the key's last use, to catch a repeat.
    const uint8_t* seen_at
    const uint8_t* fixed_name  # Where a writer's schema keeps the name, once it has said.
    Column* owner
    Column* columns[OBJECT + 1]  # By kind; NULL until one is seen.

# One node's instances so far. A *slot* is an instance of an object parent, or an element of
# a repeated parent.
cdef struct Column:
    uint32_t count
    uint32_t capacity
    bint full  # Instance i is in slot i, and `slots` is not kept.
    uint32_t elements  # Repeated nodes: elements so far.
    int64_t* words  # The value; for text and repeated nodes, where the instance ends.
    uint32_t* slots
    Bytes text
    Field* inner  # Repeated nodes: the elements. Objects: what precedes the first key.
    Column* extra  # Objects: the overflow node. Overflow nodes: the keys.
    Column* parent
    int32_t name
    int32_t keys
    int32_t id  # In the finished part's tree.
    uint8_t kind
    uint8_t keep


# Collects the documents of one part. One thread uses it at a time.
@cython.final
cdef class Builder:
    cdef Column* root
    cdef Bytes columns  # Column*, parents first.
    cdef Bytes fields  # Field*, by name ID.
    cdef Interner names
    cdef bint overflowed
    cdef Interner named  # The keys to keep, in lower case, scoped by how much; None for all.
    cdef Bytes folded
    cdef Bytes recent  # Field*, or NULL: a cache that a writer may use as it likes.

    cdef int plant(self) except -1 nogil
    cdef void uproot(self) noexcept nogil
    cdef Column* add_column(
        self, Column* parent, int32_t name, uint8_t kind, uint8_t keep
    ) except NULL nogil
    cdef int keep_for(self, Text name) except -1 nogil
    cdef int find_field(self, Column* parent, Text name, Field** found) except -1 nogil
    cdef Column* overflow_of(self, Column* parent) except NULL nogil
    cdef void roll_back(self, uint32_t documents) noexcept nogil


cdef int widen(Column* column) except -1 nogil
cdef int track_slots(Column* column) except -1 nogil


cdef inline Column* column_of(Builder builder, Field* field, uint8_t kind) except NULL nogil:
    if unlikely(field.columns[kind] == NULL):
        field.columns[kind] = builder.add_column(field.owner, field.name, kind, field.keep)
    return field.columns[kind]


cdef inline int add_instance(Column* column, uint32_t slot) except -1 nogil:
    if unlikely(column.count == column.capacity):
        widen(column)
    if not column.full:
        column.slots[column.count] = slot
    elif not likely(slot == column.count):
        track_slots(column)
        column.slots[column.count] = slot
    column.count += 1
    return 0


cdef inline int add_word(Column* column, uint32_t slot, int64_t word) except -1 nogil:
    add_instance(column, slot)
    column.words[column.count - 1] = word
    return 0


cdef inline uint32_t slots_in(Column* parent) noexcept nogil:
    return parent.count if parent.kind == OBJECT else parent.elements


cdef inline Column* add_overflow_key(Builder builder, Column* parent, Text key) except NULL nogil:
    """Start an entry in the object's overflow node, and return that node."""
    cdef Column* overflow = builder.overflow_of(parent)
    append(&overflow.extra.text, key.data, key.size)
    add_word(overflow.extra, overflow.elements, overflow.extra.text.size)
    overflow.elements += 1
    return overflow
