"""Column builders: where parsers put values, and the tree that grows with them."""

cimport cython
from libc.string cimport memcpy, memset

from steed_ext.kinds cimport KEY, NIL, OVERFLOW, is_repeated, is_text
from steed_ext.memory cimport allocate, append, extend, release, reserve
from steed_ext.text cimport encode_text, text_in
from steed_ext.tree cimport MAX_KEYS, MAX_PART_NODES


cdef enum:
    TELLING_COUNT = 32  # Fewer instances say little about how many are to come.


cdef void* reallocate(void* block, size_t used, size_t size) except NULL nogil:
    cdef void* larger = allocate(size)
    if block:
        memcpy(larger, block, used)
        release(block)
    return larger


cdef int widen(Column* column) except -1 nogil:
    # Just under a power of two, so that the allocator's blocks are nearly full.
    return widen_to(column, 2 * <size_t>column.capacity + (16 if column.capacity < 1500 else 0))


cdef int widen_to(Column* column, size_t capacity) except -1 nogil:
    if column.kind != NIL and column.kind != OBJECT:
        column.words = <int64_t*>reallocate(column.words, 8 * <size_t>column.count, 8 * capacity)
    if column.slots:
        column.slots = <uint32_t*>reallocate(column.slots, 4 * <size_t>column.count, 4 * capacity)
    column.capacity = capacity
    return 0


cdef int track_slots(Column* column) except -1 nogil:
    cdef uint32_t i
    if column.slots == NULL:
        column.slots = <uint32_t*>allocate(4 * <size_t>column.capacity)
    for i in range(column.count):
        column.slots[i] = i
    column.full = False
    return 0


cdef Field* new_field(Column* owner, int32_t name, uint8_t keep) except NULL nogil:
    cdef Field* field = <Field*>allocate(sizeof(Field))
    memset(field, 0, sizeof(Field))
    field.owner = owner
    field.name = name
    field.keep = keep
    return field


@cython.final
cdef class Builder:
    """`named` limits what is stored: it maps the keys to keep, in ASCII lower case, to KEEP_ALL
    or KEEP_NAMED. Any other key is stored once, as a null, so that the tree still shows it."""

    def __cinit__(self, dict named=None):
        self.names = Interner()
        if named is not None:
            self.named = Interner()
            for name, keep in named.items():
                key = encode_text(name)
                self.named.intern(keep, text_in(key))
        self.plant()

    def __dealloc__(self):
        self.uproot()
        release(self.columns.data)
        release(self.fields.data)
        release(self.folded.data)
        release(self.recent.data)

    @property
    def documents(self):
        return self.root.count

    @property
    def longest(self):
        """The most instances that any node has."""
        cdef Column* column
        cdef uint32_t most = 0
        for column in (<Column**>self.columns.data)[:self.columns.size // sizeof(Column*)]:
            most = max(most, column.count)
        return most

    def expect(self, double times):
        """Make room for this many times what it holds. Growing there by steps would touch about
        twice the memory."""
        cdef Column* column
        cdef size_t count
        times = max(times, 1)
        with nogil:
            for column in (<Column**>self.columns.data)[:self.columns.size // sizeof(Column*)]:
                if column.count < TELLING_COUNT:
                    continue
                count = <size_t>(column.count * times)
                if count > column.capacity:
                    widen_to(column, count + count // 8)
                if column.text.size * times > column.text.capacity:
                    reserve(&column.text, <size_t>(column.text.size * times * 1.125))

    def clear(self):
        """Start the next part. It keeps the tree and its buffers, unless keys filled the tree."""
        if self.overflowed:
            self.uproot()
            self.plant()
        else:
            self.roll_back(0)

    cdef int plant(self) except -1 nogil:
        self.names.clear(0)
        self.overflowed = False
        self.recent.size = 0
        memset(extend(&self.recent, 8 << RECENT_BITS), 0, 8 << RECENT_BITS)
        cdef uint8_t keep = KEEP_ALL if self.named is None else KEEP_NAMED
        self.root = self.add_column(NULL, -1, OBJECT, keep)
        return 0

    cdef void uproot(self) noexcept nogil:
        cdef Column* column
        cdef size_t i
        for i in range(self.columns.size // sizeof(Column*)):
            column = (<Column**>self.columns.data)[i]
            release(column.words)
            release(column.slots)
            release(column.text.data)
            release(column.inner)
            release(column)
        for i in range(self.fields.size // sizeof(Field*)):
            release((<Field**>self.fields.data)[i])
        self.columns.size = self.fields.size = 0

    cdef Column* add_column(
        self, Column* parent, int32_t name, uint8_t kind, uint8_t keep
    ) except NULL nogil:
        reserve(&self.columns, sizeof(Column*))
        cdef Column* column = <Column*>allocate(sizeof(Column))
        memset(column, 0, sizeof(Column))
        append(&self.columns, &column, sizeof(Column*))
        column.parent = parent
        column.name = name
        column.kind = kind
        column.keep = keep
        column.full = True
        if kind == OBJECT or is_repeated(kind):
            column.inner = new_field(column, -1, keep)
        if is_text(kind):
            reserve(&column.text, 0)
        return column

    cdef int keep_for(self, Text name) except -1 nogil:
        cdef Py_ssize_t i
        reserve(&self.folded, name.size)
        for i in range(name.size):
            self.folded.data[i] = name.data[i] | (c'A' <= name.data[i] <= c'Z') << 5
        name.data = self.folded.data
        if self.named.find(KEEP_ALL, name) >= 0:
            return KEEP_ALL
        return KEEP_NAMED if self.named.find(KEEP_NAMED, name) >= 0 else KEEP_NONE

    cdef int find_field(self, Column* parent, Text name, Field** found) except -1 nogil:
        """Find or make the field. Sets NULL if the key belongs in the overflow node."""
        cdef uint8_t keep
        cdef int32_t id = self.names.find(<int64_t>parent, name)
        if id >= 0:
            found[0] = (<Field**>self.fields.data)[id]
        elif parent.keys >= MAX_KEYS or self.columns.size >= MAX_PART_NODES * sizeof(Column*):
            found[0] = NULL
        else:
            reserve(&self.fields, sizeof(Field*))
            keep = KEEP_ALL if parent.keep == KEEP_ALL else self.keep_for(name)
            found[0] = new_field(parent, self.names.size, keep)
            append(&self.fields, found, sizeof(Field*))
            self.names.intern(<int64_t>parent, name)
            parent.keys += 1
        return 0

    cdef Column* overflow_of(self, Column* parent) except NULL nogil:
        if parent.extra == NULL:
            parent.extra = self.add_column(parent, -1, OVERFLOW, KEEP_ALL)
            parent.extra.extra = self.add_column(parent.extra, -1, KEY, KEEP_ALL)
            self.overflowed = True
        return parent.extra

    cdef void roll_back(self, uint32_t documents) noexcept nogil:
        """Drop all but the first `documents` documents. A node left empty is never stored."""
        cdef Column* column
        cdef uint32_t slots
        cdef int64_t end
        cdef size_t i
        self.root.count = documents
        for i in range(1, self.columns.size // sizeof(Column*)):
            column = (<Column**>self.columns.data)[i]
            slots = slots_in(column.parent)
            if column.full or slots == 0:
                column.count = min(column.count, slots)
                column.full = True
            else:
                while column.count and column.slots[column.count - 1] >= slots:
                    column.count -= 1
            if is_repeated(column.kind) or is_text(column.kind):
                end = column.words[column.count - 1] if column.count else 0
                if is_text(column.kind):
                    column.text.size = end
                else:
                    column.elements = end
