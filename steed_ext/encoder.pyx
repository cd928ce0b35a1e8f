"""Turns a builder's columns into the pages, tree and directory of a part."""

cimport cython
from libc.math cimport INFINITY, NAN
from libc.stdint cimport (
    INT64_MAX, INT64_MIN, UINT64_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t,
)
from libc.string cimport memset

from steed_ext.builder cimport Builder, Column, slots_in
from steed_ext.chunk cimport COLUMNS, EXTREME_WORDS, ROWS, Chunk
from steed_ext.dictionary cimport Dictionary, entry_of
from steed_ext.float_packing cimport pack_floats
from steed_ext.interner cimport interned
from steed_ext.intrinsics cimport as_word, wide_void
from steed_ext.kinds cimport DECIMAL, FALSE, FLOAT, INTEGER, STRING, is_repeated, is_text
from steed_ext.levels cimport Depth, Run, add_run, define, define_all, pack_runs, repeat
from steed_ext.memory cimport (
    Buffer, Bytes, Text, append, new_buffer, release, reserve, zeroed_buffer,
)
from steed_ext.packing cimport PAGE_SIZE, PageWriter, pack_integers, pack_positions
from steed_ext.row_encoder cimport write_records
from steed_ext.text cimport text_prefix
from steed_ext.times cimport is_twitter_date
from steed_ext.transposing cimport to_planes
from steed_ext.tree cimport TWITTER_DATES, Tree, TreeNode, no_name, node_at


cdef enum:
    FREE_RUNS = 1 << 16
    RUNS_PER_VALUE = 4
    TRIAL_SIZE = 4 << 10  # Of a column's text, to learn whether it packs better as planes.
    WORTH_A_TRIAL = 8 * TRIAL_SIZE


def encode_part(Builder builder not None, write_page, int layout, int simple_arrays, compress=None):
    """Pass the part's pages to `write_page`, and return its tree and its directory.

    A node with more than `simple_arrays` arrays on its path takes Dremel's levels. If the pages
    will go through `compress`, it is used to try out forms of text.
    """
    cdef Encoder encoder = Encoder(builder, write_page, compress, simple_arrays)
    cdef Buffer levels = new_buffer(0)
    if layout & ROWS:
        encoder.write_rows()
    with nogil:
        if layout & COLUMNS:
            add_run(&levels.run, 0, 0, builder.root.count)
            encoder.write_children(0, &levels.run, Depth(0, 0))
        else:
            encoder.take_statistics()
        encoder.out.flush()
    return encoder.tree, bytes(encoder.chunks)


@cython.final
cdef class Encoder:
    cdef PageWriter out
    cdef object compress
    cdef Tree tree
    cdef Buffer columns  # Column*, by node ID.
    cdef Buffer chunks
    cdef Buffer needs_levels  # By node ID: it, or a node below it, is general.
    cdef Buffer scratch
    cdef Dictionary dictionary
    cdef int simple_arrays
    # Every general leaf repeats its ancestors' levels, so many sparse ones could take far more room
    # than their values. Once this is spent, the rest of the part has reduced levels.
    cdef int64_t runs_left

    def __cinit__(self, Builder builder, write_page, compress, int simple_arrays):
        self.compress = compress
        self.out = PageWriter(write_page)
        self.tree = Tree()
        self.columns = new_buffer(0)
        self.scratch = new_buffer(0)
        self.dictionary = Dictionary()
        self.simple_arrays = simple_arrays
        self.runs_left = FREE_RUNS if simple_arrays > 0 else INT64_MAX // 2

        cdef Column* column
        for column in (<Column**>builder.columns.data)[:builder.columns.size // sizeof(Column*)]:
            if column.parent == NULL:
                column.id = 0
            elif column.count:
                column.id = self.tree.add(
                    column.parent.id,
                    column.kind,
                    interned(builder.names, column.name) if column.name >= 0 else no_name(),
                )
            else:
                continue
            node_at(self.tree, column.id).count = column.count
            self.runs_left += RUNS_PER_VALUE * <int64_t>column.count
            append(&self.columns.run, &column, sizeof(Column*))

        cdef int32_t id, size = self.tree.ids.size
        self.chunks = zeroed_buffer(size * sizeof(Chunk))
        self.needs_levels = zeroed_buffer(size)
        for id in range(size - 1, 0, -1):
            if self.needs_levels.run.data[id] or node_at(self.tree, id).arrays > simple_arrays:
                self.needs_levels.run.data[id] = True
                self.needs_levels.run.data[node_at(self.tree, id).parent] = True

    cdef int write_rows(self) except -1:
        cdef Column** columns = <Column**>self.columns.run.data
        cdef Chunk* root = <Chunk*>self.chunks.run.data
        cdef Buffer sizes = write_records(self.out, self.tree, columns)
        root.entries = columns[0].count
        root.start = root.text_size = self.out.position
        pack_integers(self.out, <int64_t*>sizes.run.data, root.entries)
        root.values_size = self.out.position - root.start
        return 0

    cdef void take_statistics(self) noexcept nogil:
        """Fill in the directory of a part that has no columns."""
        cdef int32_t id
        cdef int64_t start, end
        cdef Column* column
        cdef Chunk* chunk
        cdef TreeNode* node
        for id in range(1, self.tree.ids.size):
            column = (<Column**>self.columns.run.data)[id]
            chunk = <Chunk*>self.chunks.run.data + id
            node = node_at(self.tree, id)
            chunk.entries = column.elements
            if is_text(column.kind):
                chunk.text_size = column.text.size
                start_text_statistics(node, chunk)
                start = 0
                for end in column.words[:column.count]:
                    note_text(node, chunk, Text(column.text.data + start, end - start))
                    start = end
            elif INTEGER <= column.kind < DECIMAL:
                find_extremes(column, chunk)

    cdef int write_children(self, int32_t parent, Bytes* levels, Depth depth) except -1 nogil:
        cdef int32_t id = node_at(self.tree, parent).first_child
        cdef Bytes instances = Bytes(NULL, 0, 0)
        cdef Bytes elements = Bytes(NULL, 0, 0)
        try:
            while id >= 0:
                instances.size = elements.size = 0
                self.write_node(id, levels, depth, &instances, &elements)
                id = node_at(self.tree, id).next_sibling
        finally:
            release(instances.data)
            release(elements.data)
        return 0

    cdef int write_node(
        self, int32_t id, Bytes* levels, Depth depth, Bytes* instances, Bytes* elements
    ) except -1 nogil:
        """Write a node and all below it. `levels` are those of its slots, if it needs them."""
        cdef Column* column = (<Column**>self.columns.run.data)[id]
        cdef TreeNode* node = node_at(self.tree, id)
        cdef Chunk* chunk = <Chunk*>self.chunks.run.data + id
        cdef uint32_t* slots = <uint32_t*>NULL if column.full else column.slots
        cdef bint carries_parent = (
            (<Chunk*>self.chunks.run.data)[node.parent].general
            and node_at(self.tree, node.parent).first_child == id
        )
        cdef bint has_levels = carries_parent or (
            self.needs_levels.run.data[id] and self.runs_left > 0
        )
        if has_levels:
            if column.count < slots_in(column.parent):
                define(levels, depth, slots, column.count, instances)
            else:
                if node.next_sibling < 0:  # No other node needs them.
                    instances = levels
                else:
                    append(instances, levels.data, levels.size)
                define_all(instances, depth)
            self.runs_left -= instances.size // sizeof(Run)

        chunk.start = self.out.position
        chunk.general = has_levels and node.arrays > self.simple_arrays
        if not chunk.general:
            self.write_reduced_levels(column)
        elif node.first_child < 0:
            pack_runs(self.out, instances)
        chunk.structure_size = self.out.position - chunk.start

        if is_text(column.kind):
            self.write_text(column, node, chunk)
        elif FALSE <= column.kind < DECIMAL:
            if column.kind == FLOAT:
                pack_floats(self.out, column.words, column.count, &self.scratch.run)
            else:
                pack_integers(self.out, column.words, column.count)
            find_extremes(column, chunk)
        chunk.values_size = (
            self.out.position - chunk.start - chunk.structure_size - chunk.text_size
        )

        if not is_repeated(column.kind):
            return self.write_children(id, instances, Depth(depth.repetition, depth.definition + 1))
        chunk.entries = column.elements
        if has_levels:
            reserve(elements, instances.size + 2 * sizeof(Run) * column.count)
            repeat(instances, depth, column.words, elements)
        return self.write_children(id, elements, Depth(depth.repetition + 1, depth.definition + 2))

    cdef int write_reduced_levels(self, Column* column) except -1 nogil:
        """The slots that hold the node; for an array, also which instances have elements
        and which elements start one."""
        cdef uint32_t i
        cdef int64_t filled = 0, start = 0
        reserve(&self.scratch.run, 8 * <size_t>column.count)
        cdef uint32_t* positions = <uint32_t*>self.scratch.run.data
        cdef uint32_t* starts = positions + column.count
        if column.count < slots_in(column.parent):
            if column.full:
                for i in range(column.count):
                    positions[i] = i
            pack_positions(
                self.out,
                positions if column.full else column.slots,
                column.count,
                slots_in(column.parent),
            )
        if is_repeated(column.kind):
            for i in range(column.count):
                positions[filled] = i
                starts[filled] = start
                filled += column.words[i] > start
                start = column.words[i]
            self.out.write(&filled, 8)
            pack_positions(self.out, positions, filled, column.count)
            pack_positions(self.out, starts, filled, column.elements)
        return 0

    cdef int write_text(self, Column* column, TreeNode* node, Chunk* chunk) except -1 nogil:
        """Codes, then the lengths and the bytes of the distinct values."""
        cdef uint32_t code
        cdef Text text
        reserve(&self.scratch.run, 8 * <size_t>column.count)
        cdef int64_t* words = <int64_t*>self.scratch.run.data
        self.dictionary.encode(column, words)
        pack_integers(self.out, words, column.count)

        start_text_statistics(node, chunk)
        for code in range(self.dictionary.size):
            text = entry_of(self.dictionary, code)
            words[code] = text.size
            note_text(node, chunk, text)
        pack_integers(self.out, words, self.dictionary.size)
        chunk.entries = self.dictionary.size
        chunk.text_size = self.dictionary.text.size
        text = self.dictionary.text
        if text.size < WORTH_A_TRIAL or self.compress is None:
            return self.out.write(text.data, text.size)
        return self.write_long_text(text, usual_width(words, self.dictionary.size))

    cdef int write_long_text(self, Text text, uint8_t width) except -1 nogil:
        cdef size_t size
        reserve(&self.scratch.run, PAGE_SIZE)
        if not (width and self.is_smaller_as_planes(text, width)):
            return self.out.write(text.data, text.size)
        self.out.write(&width, 1)
        while text.size:
            size = min(text.size, <Py_ssize_t>PAGE_SIZE)
            to_planes(text.data, size, width, self.scratch.run.data)
            self.out.write(self.scratch.run.data, size)
            text = Text(text.data + size, text.size - size)
        return 0

    cdef bint is_smaller_as_planes(self, Text text, size_t width) except -1 with gil:
        cdef const uint8_t* middle = text.data + text.size // 2
        to_planes(middle, TRIAL_SIZE, width, self.scratch.run.data)
        cdef bytes planes = self.scratch.run.data[:TRIAL_SIZE], plain = middle[:TRIAL_SIZE]
        # Clearly so: it takes time to undo, and a whole page has more repeats for zstd to find.
        return len(self.compress(planes)) < 0.99 * len(self.compress(plain))


cdef uint8_t usual_width(const int64_t* sizes, size_t count) noexcept nogil:
    """The size of nearly all of the values, if that suits planes; else 0."""
    cdef int64_t size, width = sizes[count // 2]
    cdef size_t others = 0
    for size in sizes[:count]:
        others += size != width
    return width if 8 <= width <= 255 and 16 * others < count else 0


cdef inline void start_text_statistics(TreeNode* node, Chunk* chunk) noexcept nogil:
    node.traits = TWITTER_DATES if node.kind == STRING else 0
    memset(chunk.low, 0xFF, sizeof(chunk.low))
    memset(chunk.high, 0, sizeof(chunk.high))


cdef inline uint64_t word_in(Text text, Py_ssize_t i) noexcept nogil:
    return text_prefix(Text(text.data + 8 * i, max(text.size - 8 * i, 0)))


cdef inline void widen_extreme(int64_t* words, uint64_t flip, Text text) noexcept nogil:
    """The greatest, or with all bits flipped the least."""
    cdef Py_ssize_t i, j
    for i in range(EXTREME_WORDS):
        if word_in(text, i) ^ flip < <uint64_t>words[i] ^ flip:
            return
        if word_in(text, i) != <uint64_t>words[i]:
            for j in range(i, EXTREME_WORDS):
                words[j] = word_in(text, j)
            return


cdef inline void note_text(TreeNode* node, Chunk* chunk, Text text) noexcept nogil:
    widen_extreme(chunk.low, UINT64_MAX, text)
    widen_extreme(chunk.high, 0, text)
    if node.traits and not is_twitter_date(text):
        node.traits = 0


cdef inline int64_t in_order(int64_t word) noexcept nogil:
    """Between a float's bits and an integer that sorts as the float does; either way."""
    return word ^ (word >> 63 & INT64_MAX)


cdef wide_void find_extremes(Column* column, Chunk* chunk) noexcept nogil:
    cdef int64_t word, low = INT64_MAX, high = INT64_MIN
    if column.kind == FLOAT:
        low = as_word(INFINITY)
        for word in column.words[:column.count]:
            word = as_word(NAN) if word & INT64_MAX > as_word(INFINITY) else in_order(word)
            low = min(low, word)
            high = max(high, word)
        low, high = in_order(low), in_order(high)
    else:
        for word in column.words[:column.count]:
            low = min(low, word)
            high = max(high, word)
    chunk.low[0] = low
    chunk.high[0] = high
