"""Turns a builder's columns into the pages, tree and directory of a part."""

cimport cython
from libc.math cimport INFINITY, isnan
from libc.stdint cimport INT64_MAX, INT64_MIN, UINT64_MAX, int32_t, int64_t, uint32_t, uint64_t

from steed_ext.builder cimport Builder, Column, slots_in
from steed_ext.chunk cimport COLUMNS, ROWS, Chunk
from steed_ext.interner cimport Interner, interned
from steed_ext.intrinsics cimport as_double, as_word
from steed_ext.kinds cimport DECIMAL, FALSE, FLOAT, INTEGER, STRING, is_repeated, is_text
from steed_ext.levels cimport Depth, Run, add_run, define, pack_runs, repeat
from steed_ext.memory cimport (
    Buffer, Bytes, Text, append, new_buffer, release, reserve, zeroed_buffer,
)
from steed_ext.packing cimport PageWriter, pack_integers, pack_positions
from steed_ext.row_encoder cimport write_records
from steed_ext.text cimport text_prefix
from steed_ext.times cimport is_twitter_date
from steed_ext.tree cimport TWITTER_DATES, Tree, TreeNode, no_name, node_at


cdef enum:
    FREE_RUNS = 1 << 16
    RUNS_PER_VALUE = 4


def encode_part(Builder builder not None, write_page, int layout, int simple_arrays):
    """Pass the part's pages to `write_page`, and return its tree and its directory.

    A node with more than `simple_arrays` arrays on its path takes Dremel's levels.
    """
    cdef Encoder encoder = Encoder(builder, write_page, simple_arrays)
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
    cdef Tree tree
    cdef Buffer columns  # Column*, by node ID.
    cdef Buffer chunks
    cdef Buffer needs_levels  # By node ID: it, or a node below it, is general.
    cdef Buffer scratch
    cdef Interner dictionary
    cdef int simple_arrays
    # Every general leaf repeats its ancestors' levels, so many sparse ones could take far more room
    # than their values. Once this is spent, the rest of the part has reduced levels.
    cdef int64_t runs_left

    def __cinit__(self, Builder builder, write_page, int simple_arrays):
        self.out = PageWriter(write_page)
        self.tree = Tree()
        self.columns = new_buffer(0)
        self.scratch = new_buffer(0)
        self.dictionary = Interner()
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
            define(levels, depth, slots, column.count, instances)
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
            pack_integers(self.out, column.words, column.count)
            find_extremes(column, chunk)
        chunk.values_size = (
            self.out.position - chunk.start - chunk.structure_size - chunk.text_size
        )

        if not is_repeated(column.kind):
            return self.write_children(id, instances, Depth(depth.repetition, depth.definition + 1))
        chunk.entries = column.elements
        if has_levels:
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
        cdef int64_t start = 0
        cdef int32_t code, known
        cdef uint32_t i
        cdef Text text
        reserve(&self.scratch.run, 8 * <size_t>column.count)
        cdef int64_t* words = <int64_t*>self.scratch.run.data
        self.dictionary.clear(min(column.count, <uint32_t>(1 << 17)))
        for i in range(column.count):
            known = self.dictionary.size
            code = self.dictionary.intern(
                0, Text(column.text.data + start, column.words[i] - start)
            )
            # Zero is "the next new value", so a column that seldom repeats costs almost nothing.
            words[i] = 0 if code == known else code + 1
            start = column.words[i]
        pack_integers(self.out, words, column.count)

        start_text_statistics(node, chunk)
        for code in range(self.dictionary.size):
            text = interned(self.dictionary, code)
            words[code] = text.size
            note_text(node, chunk, text)
        pack_integers(self.out, words, self.dictionary.size)
        self.out.write(self.dictionary.text.data, self.dictionary.text.size)
        chunk.entries = self.dictionary.size
        chunk.text_size = self.dictionary.text.size
        return 0


cdef inline void start_text_statistics(TreeNode* node, Chunk* chunk) noexcept nogil:
    node.traits = TWITTER_DATES if node.kind == STRING else 0
    chunk.low = UINT64_MAX
    chunk.high = 0


cdef inline void note_text(TreeNode* node, Chunk* chunk, Text text) noexcept nogil:
    chunk.low = min(<uint64_t>chunk.low, text_prefix(text))
    chunk.high = max(<uint64_t>chunk.high, text_prefix(text))
    if node.traits and not is_twitter_date(text):
        node.traits = 0


cdef void find_extremes(Column* column, Chunk* chunk) noexcept nogil:
    cdef int64_t word, low = INT64_MAX, high = INT64_MIN
    cdef double value, least = INFINITY, most = -INFINITY
    if column.kind == FLOAT:
        for word in column.words[:column.count]:
            value = as_double(word)
            least = min(least, value)
            if isnan(value) or value > most:  # NaN sorts last, so it stays the maximum.
                most = value
        low = as_word(least)
        high = as_word(most)
    else:
        for word in column.words[:column.count]:
            low = min(low, word)
            high = max(high, word)
    chunk.low = low
    chunk.high = high
