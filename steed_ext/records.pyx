"""The binary records of a part, as sources. A path is reached by jumps, one record at a time, and
only in the rows that ask for it. Nothing is kept but the unpacked pages."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libcpp.algorithm cimport sort

from steed_ext.columns cimport Columns
from steed_ext.interner cimport Interner
from steed_ext.intrinsics cimport load32, load64, prefetch, unlikely
from steed_ext.kinds cimport (
    ARRAY, BYTES, DECIMAL, FALSE, FLOAT, MAX_DEPTH, MISSING, NIL, OBJECT, OVERFLOW, is_text,
)
from steed_ext.memory cimport (
    Buffer, Bytes, Rows, Text, extend, new_buffer, new_rows, release,
)
from steed_ext.record cimport WIDE_IDS, Trailer, end_at, id_at, mask_for
from steed_ext.text cimport encode_text, same_text, text_in
from steed_ext.tree cimport Tree, name_of, node_at
from steed_ext.vector cimport (
    Container, Source, Strings, Vector, Writer, new_vector, push, read_string, reference,
    whole_vector,
)


cdef enum:
    AHEAD = 8  # Rows between a prefetch and the read that needs it.
    ALL = -1  # As a wish: the whole value.
    NOTHING = -2

cdef struct Node:
    Text name
    int32_t name_id  # Alike for all nodes of the part with this name; -1 if it has none.
    int32_t rank  # Its key's place in output.
    uint8_t kind

# A member's bytes.
cdef struct Value:
    const uint8_t* data
    uint32_t size
    uint8_t kind

# A key that assembly is limited to. The wishes for one object lie side by side.
cdef struct Wish:
    Text name
    int32_t below  # The first wish for its value, or ALL.
    bint is_last


@cython.final
cdef class RecordSet:
    """What the two sources of a part share."""

    cdef Strings records
    cdef const uint8_t* stream
    cdef Tree tree
    cdef Interner names
    cdef Buffer node_memory, wish_memory
    cdef Node* nodes
    cdef uint32_t node_count
    cdef list held
    cdef object damaged

    def __cinit__(self, Columns columns, Tree outline):
        cdef Tree tree = columns.tree
        cdef Rows twins = new_rows(tree.ids.size)
        cdef int32_t id, parent, twin, rank
        cdef uint8_t kind
        cdef Text name
        cdef bint is_named
        self.damaged = columns.damaged
        self.records = columns.records()
        self.stream = self.records.data.data
        self.tree = tree
        self.names = Interner()
        self.node_count = tree.ids.size
        self.node_memory = new_buffer(self.node_count * sizeof(Node))
        self.nodes = <Node*>self.node_memory.run.data
        self.wish_memory = new_buffer(0)
        self.held = []
        twins.at[0] = 0
        self.nodes[0] = Node(name_of(tree, 0), -1, 0, OBJECT)
        for id in range(1, tree.ids.size):
            name = name_of(tree, id)
            parent = node_at(tree, id).parent
            kind = node_at(tree, id).kind
            is_named = node_at(tree, parent).kind == OBJECT and kind != OVERFLOW
            twin = twins.at[parent]  # In the table's tree.
            twins.at[id] = outline.find(twin, kind, name) if twin >= 0 else -1
            rank = outline.rank_of(twin, kind, name)
            self.nodes[id] = Node(name, self.names.intern(0, name) if is_named else -1, rank, kind)

    cdef int32_t wish_for(self, dict wanted) except -3:
        if wanted is None:
            return ALL
        cdef Wish wish
        cdef Py_ssize_t i
        cdef int32_t first = self.wish_memory.run.size // sizeof(Wish)
        # An object that nothing is wanted of still needs one wish, which no key matches.
        keys = [(encode_text(name), below) for name, below in wanted.items()] or [(b"\xff", None)]
        self.held.append(keys)
        extend(&self.wish_memory.run, len(keys) * sizeof(Wish))
        for i, (key, below) in enumerate(keys):
            wish = Wish(text_in(key), self.wish_for(below), i == len(keys) - 1)
            (<Wish*>self.wish_memory.run.data)[first + i] = wish
        return first

    cdef int corrupt(self, const char* what) except -1 with gil:
        raise self.damaged(what.decode("ascii"))

    cdef inline int open(self, Value container, Trailer* out) except -1 nogil:
        """It must lie within its bytes, or containers could share members without end."""
        cdef const uint8_t* end = container.data + container.size
        cdef uint8_t widths = (end - 1)[0]
        out.end_shift = min(widths & 3, 2)
        out.id_shift = 2 if widths & WIDE_IDS else 1
        out.end_mask = mask_for(out.end_shift)
        out.id_mask = mask_for(out.id_shift)
        end -= 1 + (1 << out.end_shift)
        out.count = load32(end) & out.end_mask
        out.ends = end - (<size_t>out.count << out.end_shift)
        out.values = out.ids = out.ends - (<size_t>out.count << out.id_shift)
        if out.ids >= container.data and out.count:
            out.values -= end_at(out, out.count - 1)
        if unlikely(out.values < container.data):
            self.corrupt("a record is cut short")
        return 0

    cdef inline int member(self, const Trailer* trailer, uint32_t i, Value* out) except -1 nogil:
        cdef uint32_t start = end_at(trailer, i - 1) if i else 0
        cdef uint32_t end = end_at(trailer, i), id = id_at(trailer, i)
        if unlikely(start > end or trailer.values + end > trailer.ids or id >= self.node_count):
            self.corrupt("a record's offsets are out of order")
        out[0] = Value(trailer.values + start, end - start, self.nodes[id].kind)
        return 0

    cdef inline const Node* node(self, const Trailer* trailer, uint32_t i) noexcept nogil:
        return self.nodes + min(id_at(trailer, i), self.node_count - 1)

    cdef inline int find(
        self, Value* value, Text name, int32_t name_id, uint32_t* guess
    ) except -1 nogil:
        """Replace an object with its member of this name, which is likely to be member `guess`."""
        cdef Trailer trailer
        cdef uint32_t i
        self.open(value[0], &trailer)
        if guess[0] < trailer.count and self.node(&trailer, guess[0]).name_id == name_id:
            return self.member(&trailer, guess[0], value)
        value.kind = MISSING
        for i in range(trailer.count):
            if self.node(&trailer, i).name_id == name_id:
                guess[0] = i
                return self.member(&trailer, i, value)
            if unlikely(self.node(&trailer, i).kind == OVERFLOW):
                self.find_in_overflow(&trailer, i, name, value)
        return 0

    cdef int find_in_overflow(
        self, const Trailer* owner, uint32_t place, Text name, Value* out
    ) except -1 nogil:
        cdef Trailer entries
        cdef Value key
        cdef uint32_t i
        self.member(owner, place, &key)
        self.open(key, &entries)
        for i in range(entries.count // 2):
            self.member(&entries, 2 * i, &key)
            if same_text(Text(key.data, key.size), name):
                return self.member(&entries, 2 * i + 1, out)
        return 0

    cdef int32_t wish_under(self, int32_t wish, Text name) noexcept nogil:
        cdef const Wish* choice = <Wish*>self.wish_memory.run.data + wish
        while not same_text(choice.name, name):
            if choice.is_last:
                return NOTHING
            choice += 1
        return choice.below

    cdef inline int emit_member(
        self, Text name, Value value, int32_t wish, int depth, Writer out
    ) except -1 nogil:
        if wish != ALL:
            wish = self.wish_under(wish, name)
            if wish == NOTHING or (wish != ALL and value.kind < ARRAY):
                return 0
        out.key(name)
        return self.emit(value, wish, depth, out)

    cdef int emit(self, Value value, int32_t wish, int depth, Writer out) except -1 nogil:
        cdef Trailer trailer
        cdef Value item
        cdef uint32_t i
        if DECIMAL <= value.kind <= BYTES:
            return out.text(value.kind, Text(value.data, value.size))
        if value.kind < ARRAY:
            return out.scalar(tag_of(value), word_of(value))
        if unlikely(value.kind > OBJECT or depth > MAX_DEPTH):
            self.corrupt("a record does not fit the tree")
        self.open(value, &trailer)
        out.begin(value.kind)
        if value.kind == OBJECT:
            self.emit_object(&trailer, wish, depth + 1, out)
        else:
            for i in range(trailer.count):
                self.member(&trailer, i, &item)
                if wish == ALL or item.kind >= ARRAY:
                    self.emit(item, wish, depth + 1, out)
        return out.end(value.kind)

    cdef int emit_overflow(self, Value value, int32_t wish, int depth, Writer out) except -1 nogil:
        cdef Trailer trailer
        cdef Value item, key
        cdef uint32_t i
        self.open(value, &trailer)
        for i in range(trailer.count // 2):
            self.member(&trailer, 2 * i, &key)
            self.member(&trailer, 2 * i + 1, &item)
            self.emit_member(Text(key.data, key.size), item, wish, depth, out)
        return 0

    cdef int emit_object(
        self, const Trailer* trailer, int32_t wish, int depth, Writer out
    ) except -1 nogil:
        """Members lie in the order of the part's tree, and leave in that of the table's."""
        cdef uint64_t[64] few
        cdef uint64_t* order = few
        cdef Bytes many = Bytes(NULL, 0, 0)
        cdef bint in_order = True
        cdef uint32_t i, place
        cdef Value item
        try:
            if trailer.count > 64:
                order = <uint64_t*>extend(&many, 8 * <size_t>trailer.count)
            for i in range(trailer.count):
                order[i] = <uint64_t>self.node(trailer, i).rank << 32 | i
                in_order &= i == 0 or order[i - 1] < order[i]
            if not in_order:
                sort(order, order + trailer.count)
            for i in range(trailer.count):
                place = <uint32_t>order[i]
                self.member(trailer, place, &item)
                if item.kind == OVERFLOW:
                    self.emit_overflow(item, wish, depth, out)
                else:
                    self.emit_member(self.node(trailer, place).name, item, wish, depth, out)
        finally:
            release(many.data)
        return 0


cdef inline uint8_t tag_of(Value value) noexcept nogil:
    return value.kind + (value.kind == FALSE and value.size != 0)


cdef inline int64_t word_of(Value value) noexcept nogil:
    cdef uint64_t bits = load64(value.data)
    if value.size < 8:
        bits &= (<uint64_t>1 << 8 * value.size) - 1
    return bits if value.kind == FLOAT else bits >> 1 ^ -(bits & 1)


@cython.final
cdef class Records(Source):
    """A part's documents, by number; or, as `inner`, the containers in them, by where they end.

    `outline` and `wanted` are as for `Stored`.
    """

    cdef RecordSet part
    cdef Records inner  # None in the inner source itself.
    cdef int32_t wish

    def __init__(self, Columns columns not None, Tree outline not None, dict wanted=None):
        self.part = RecordSet(columns, outline)
        self.wish = self.part.wish_for(wanted)
        self.inner = Records.__new__(Records)
        self.inner.part = self.part
        self.inner.wish = ALL
        self.by_row = self.inner.by_row = True

    def references(self):
        return whole_vector(self, OBJECT, self.part.records.size)

    cdef inline int locate(self, uint8_t kind, uint32_t index, Value* out) except -1 nogil:
        cdef Text record
        if self.inner is None:
            out[0] = Value(self.part.stream, index, kind)  # Only its end is known.
        else:
            read_string(self.part.records, index, &record)
            out[0] = Value(record.data, record.size, kind)
        return 0

    cdef int emit(self, uint8_t tag, uint32_t index, Writer out) except -1 nogil:
        cdef Value value
        self.locate(tag, index, &value)
        return self.part.emit(value, self.wish, 0, out)

    cdef Vector new_values(self):
        return new_vector(0, 0, (Strings(), self if self.inner is None else self.inner))

    cdef inline int add_value(self, Vector out, Value value) except -1 nogil:
        if unlikely(value.kind > OBJECT):
            self.part.corrupt("a record does not fit the tree")
        if is_text(value.kind):
            return push(
                out, value.kind, (<Strings>out.source_at[0]).add(Text(value.data, value.size))
            )
        if value.kind >= ARRAY:
            return push(out, value.kind, reference(1, value.data + value.size - self.part.stream))
        return push(out, tag_of(value), word_of(value) if value.kind > NIL else 0)

    def field_of(self, Rows rows not None, tuple names not None):
        """The value under a run of keys, in each of the objects at `rows`."""
        cdef RecordSet part = self.part
        cdef Py_ssize_t i, size = rows.size
        cdef Buffer memory = new_buffer((size + <int>AHEAD) * sizeof(Value))
        cdef Value* values = <Value*>memory.run.data
        cdef Vector out = self.new_values()
        cdef const uint8_t* end
        cdef uint32_t guess
        cdef int32_t name_id
        cdef Text name
        with nogil:
            for i in range(size):
                self.locate(OBJECT, rows.at[i], values + i)
            for i in range(size, size + <int>AHEAD):
                values[i] = Value(part.stream, 0, MISSING)
        # A step at a time over all the rows, so that their cache misses overlap.
        for step in names:
            key = encode_text(step)
            name = text_in(key)
            name_id = part.names.find(0, name)
            name_id = name_id if name_id >= 0 else <int32_t>NOTHING
            guess = 0
            with nogil:
                for i in range(size):
                    end = values[i + <int>AHEAD].data + values[i + <int>AHEAD].size
                    prefetch(end - 1)
                    prefetch(end - 65)
                    prefetch(end - 129)
                    if values[i].kind == OBJECT:
                        part.find(values + i, name, name_id, &guess)
                    else:
                        values[i].kind = MISSING
        with nogil:
            out.make_room(size)
            for i in range(size):
                prefetch(values[i + <int>AHEAD].data)
                self.add_value(out, values[i])
        return out

    def container_of(self, Rows rows not None):
        """The elements of the arrays at `rows`."""
        cdef Rows offsets = new_rows(rows.size + 1)
        cdef Vector out = self.new_values()
        cdef Trailer trailer
        cdef Value value
        cdef Py_ssize_t i
        cdef uint32_t j
        with nogil:
            offsets.at[0] = 0
            for i in range(rows.size):
                prefetch(self.part.stream + rows.at[min(i + <int>AHEAD, rows.size - 1)] - 1)
                self.part.open(Value(self.part.stream, rows.at[i], ARRAY), &trailer)
                for j in range(trailer.count):
                    self.part.member(&trailer, j, &value)
                    self.add_value(out, value)
                offsets.at[i + 1] = out.size
        return Container(offsets, out)
