"""Turns a builder's columns into binary records. docs/format.md has the bytes."""

cimport cython
from libc.stdint cimport INT32_MAX, UINT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove

from steed_ext.intrinsics cimport leading_zeros, prefetch
from steed_ext.kinds cimport ARRAY, FLOAT, NIL, OBJECT, is_text
from steed_ext.memory cimport Bytes, extend, new_buffer, release
from steed_ext.packing cimport PAGE_SIZE
from steed_ext.record cimport WIDE_IDS
from steed_ext.tree cimport node_at

from steed_ext.errors import LimitError


# Where the walk stands in one column. A node's children lie side by side.
cdef struct Reader:
    uint32_t slot  # Of the next instance; UINT32_MAX after the last.
    uint32_t instance
    uint32_t count
    uint32_t id
    const uint32_t* slots
    const int64_t* words
    const uint8_t* text
    int64_t start  # Of the next instance's text or elements.
    Reader* children
    int32_t child_count
    uint8_t kind

cdef struct Member:
    uint32_t id
    uint32_t end


@cython.final
cdef class RecordWriter:
    cdef Bytes out
    cdef Bytes members  # Of the open containers.
    cdef Buffer memory
    cdef Reader* readers
    cdef bint wide_ids

    def __dealloc__(self):
        release(self.out.data)
        release(self.members.data)

    cdef int start(self, Tree tree, Column** columns) except -1:
        cdef int32_t i, child, placed = 1
        cdef Reader* reader
        self.wide_ids = tree.ids.size > 0xFFFF
        self.memory = new_buffer(tree.ids.size * sizeof(Reader))
        self.readers = <Reader*>self.memory.run.data
        self.readers[0] = reader_on(columns[0])
        for i in range(tree.ids.size):
            reader = self.readers + i
            reader.children = self.readers + placed
            child = node_at(tree, reader.id).first_child
            while child >= 0:
                self.readers[placed] = reader_on(columns[child])
                reader.child_count += 1
                placed += 1
                child = node_at(tree, child).next_sibling
        return 0

    cdef inline int put(self, Reader* reader, size_t base) except -1 nogil:
        """Write the column's next instance as a member of the container that starts at `base`."""
        cdef uint32_t instance = reader.instance
        cdef int64_t word
        cdef uint64_t folded
        cdef size_t size
        reader.instance += 1
        if reader.instance == reader.count:
            reader.slot = UINT32_MAX
        else:
            reader.slot = reader.slots[reader.instance] if reader.slots else reader.instance
        if reader.kind == OBJECT:
            self.put_members(reader, instance, instance + 1)
        elif reader.kind != NIL:
            word = reader.words[instance]
            prefetch(reader.words + instance + 16)
            if is_text(reader.kind):
                size = word - reader.start
                prefetch(reader.text + word + 64)
                prefetch(reader.text + word + 128)
                if size <= 32:  # A fixed size copies faster, and the blocks are padded.
                    memcpy(extend(&self.out, size), reader.text + reader.start, 32)
                else:
                    memcpy(extend(&self.out, size), reader.text + reader.start, size)
                reader.start = word
            elif reader.kind >= ARRAY:
                self.put_members(reader, reader.start, word)
                reader.start = word
            else:
                # An integer's sign goes to its lowest bit, and its high zero bytes are dropped.
                folded = word if reader.kind == FLOAT else <uint64_t>word << 1 ^ word >> 63
                size = 8 - leading_zeros(folded | 1) // 8 - (folded == 0)
                memcpy(extend(&self.out, size), &folded, 8)
        cdef Member* member = <Member*>extend(&self.members, sizeof(Member))
        member[0] = Member(reader.id, self.out.size - base)
        return 0

    cdef int put_members(self, Reader* parent, uint32_t first, uint32_t stop) except -1 nogil:
        """Write the container whose members are in these slots of `parent`."""
        cdef size_t base = self.out.size, mark = self.members.size
        cdef Reader* children = parent.children
        cdef uint32_t slot
        cdef int32_t i
        for slot in range(first, stop):
            # An overflow node's first child is its keys, so each key comes before its value.
            for i in range(parent.child_count):
                if children[i].slot == slot:
                    self.put(children + i, base)
        self.put_trailer(self.out.size - base, mark)
        self.members.size = mark
        return 0

    cdef inline int put_trailer(self, size_t size, size_t mark) except -1 nogil:
        cdef const Member* members = <Member*>(self.members.data + mark)
        cdef uint32_t i, count = (self.members.size - mark) // sizeof(Member)
        cdef size_t largest = max(size, <size_t>count)
        cdef int shift = (largest > 0xFF) + (largest > 0xFFFF)
        cdef size_t id_size = 4 if self.wide_ids else 2, end_size = 1 << shift
        cdef uint8_t* p = extend(&self.out, count * (id_size + end_size) + end_size + 1)
        for i in range(count):  # Each write runs over into the next one's place.
            memcpy(p + i * id_size, &members[i].id, 4)
        p += count * id_size
        for i in range(count):
            memcpy(p + i * end_size, &members[i].end, 4)
        p += count * end_size
        memcpy(p, &count, 4)
        p[end_size] = shift | WIDE_IDS * self.wide_ids
        return 0


cdef Reader reader_on(Column* column) noexcept:
    cdef const uint32_t* slots = <uint32_t*>NULL if column.full else column.slots
    return Reader(
        slots[0] if slots else 0,
        0,
        column.count,
        column.id,
        slots,
        column.words,
        column.text.data,
        0,
        NULL,
        0,
        column.kind,
    )


cdef Buffer write_records(PageWriter out, Tree tree, Column** columns):
    cdef RecordWriter writer = RecordWriter()
    cdef uint32_t i, documents = columns[0].count
    cdef Buffer sizes = new_buffer(8 * <size_t>documents)
    cdef Bytes* pending = &writer.out
    cdef size_t before, whole
    writer.start(tree, columns)
    with nogil:
        for i in range(documents):
            before = pending.size
            writer.put_members(writer.readers, i, i + 1)
            (<int64_t*>sizes.run.data)[i] = pending.size - before
            if out.position + pending.size >= <size_t>INT32_MAX:
                with gil:
                    raise LimitError("a document takes more than 2 GiB in the row layout")
            whole = pending.size - pending.size % <size_t>PAGE_SIZE
            if whole:
                out.write(pending.data, whole)
                pending.size -= whole
                memmove(pending.data, pending.data + whole, pending.size)
        out.write(pending.data, pending.size)
        out.flush()
    return sizes
