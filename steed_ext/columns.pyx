"""Decodes the chunks of a part, one node at a time."""

cimport cython
from libc.stdint cimport INT32_MAX, uint8_t, uint64_t

from steed_ext.chunk cimport COLUMNS, EXTREME_WORDS, ROWS
from steed_ext.float_packing cimport unpack_floats
from steed_ext.intrinsics cimport as_double, load64
from steed_ext.kinds cimport (
    ARRAY, BOOLEANS, FALSE, FLOAT, INTEGER, KEY, MAX_DEPTH, NIL, OBJECT, OVERFLOW, STRING,
    is_repeated, is_text, is_time,
)
from steed_ext.levels cimport Depth, offsets_in, positions_in, read_runs
from steed_ext.memory cimport Buffer, Text, extend, filled_rows, new_rows
from steed_ext.packing cimport (
    Cursor, corrupt, cursor_on, read_positions, take_bytes, unpack_integers,
)
from steed_ext.text cimport decode_text
from steed_ext.transposing cimport from_planes
from steed_ext.tree cimport TreeNode, name_of, no_name, node_at
from steed_ext.vector cimport filled_vector

from steed_ext.errors import CorruptDataError


@cython.final
cdef class Structure:
    pass


@cython.final
cdef class Columns:
    """`read(start, size)` returns bytes of the part's stream, unpacked and checked.

    `damaged(cause)` makes the error, which names the part, for what is found wrong later.
    """

    def __cinit__(
        self, Tree tree not None, bytes directory not None, int layout, int64_t size, read, damaged
    ):
        self.tree = tree
        self.directory = directory
        self.chunks = <const Chunk*><const char*>directory
        self.layout = layout
        self.read = read
        self.damaged = damaged
        self.held = 3 * len(directory)  # The tree takes about twice as much again.
        if <size_t>len(directory) != tree.ids.size * sizeof(Chunk):
            corrupt("the directory does not match the tree")
        check_tree(tree)
        check_directory(self, size)

    cdef Py_ssize_t slots_under(self, int32_t parent) noexcept:
        cdef TreeNode* node = node_at(self.tree, parent)
        return node.count if node.kind == OBJECT else self.chunks[parent].entries

    cdef Structure structure(self, int32_t id):
        try:
            return read_structure(self, id)
        except CorruptDataError as error:
            raise self.damaged(str(error)) from None

    cdef Vector scalars(self, int32_t id):
        """The values of a node that is no container, one row for each instance."""
        try:
            return read_scalars(self, id)
        except CorruptDataError as error:
            raise self.damaged(str(error)) from None

    cdef Strings records(self):
        cdef bytes data = self.read(self.chunks.start, self.chunks.values_size)
        cdef Cursor cursor = cursor_on(data)
        self.held += self.chunks.text_size + 8 * self.chunks.entries
        try:
            return read_strings(&cursor, self.chunks, 0, self.read)
        except CorruptDataError as error:
            raise self.damaged(str(error)) from None

    def packing(self, Py_ssize_t id):
        """(bits, whether they are differences) of a column's packed values."""
        self.tree.check(id)
        cdef int64_t start = self.chunks[id].start + self.chunks[id].structure_size
        return tuple(self.read(start + (node_at(self.tree, id).kind == FLOAT), 2))

    def chunk(self, Py_ssize_t id):
        """A node's entry in the directory, as a dict."""
        self.tree.check(id)
        return self.chunks[id]

    def extremes(self, Py_ssize_t id):
        """The least and greatest value of a node of numbers; of strings, their first bytes;
        of times, their words."""
        self.tree.check(id)
        cdef const Chunk* chunk = self.chunks + id
        cdef uint8_t kind = node_at(self.tree, id).kind
        if kind == INTEGER or is_time(kind):
            return chunk.low[0], chunk.high[0]
        if kind == FLOAT:
            return as_double(chunk.low[0]), as_double(chunk.high[0])
        if kind == STRING:
            return start_in(chunk.low), start_in(chunk.high)
        return None


cdef bytes start_in(const int64_t* words):
    return b"".join([int(<uint64_t>words[i]).to_bytes(8) for i in range(EXTREME_WORDS)])


cdef bint is_utf8(Text text) except -1:
    try:
        decode_text(text)
    except UnicodeDecodeError:
        return False
    return True


cdef int check_tree(Tree tree) except -1:
    """Assembly recurses down the tree, and takes each overflow node to have keys."""
    cdef Rows depths = filled_rows(tree.ids.size, 0)
    cdef TreeNode* node
    cdef int32_t id
    for id in range(1, tree.ids.size):
        node = node_at(tree, id)
        depths.at[id] = depths.at[node.parent] + (node.kind == ARRAY or node.kind == OBJECT)
        if depths.at[id] > MAX_DEPTH:
            corrupt("the tree is nested too deeply")
        if node.kind == OVERFLOW and tree.find(id, KEY, no_name()) < 0:
            corrupt("an overflow node has no keys")
        if not is_utf8(name_of(tree, id)):
            corrupt("a key is not UTF-8")
    return 0


cdef int check_directory(Columns part, int64_t size) except -1:
    """Memory is set aside by these numbers, so each must be borne out by the others."""
    cdef const Chunk* chunk
    cdef TreeNode* node
    cdef int32_t id, child
    cdef int64_t members
    for id in range(part.tree.ids.size):
        chunk, node = part.chunks + id, node_at(part.tree, id)
        if not (0 <= chunk.entries < INT32_MAX and chunk.text_size >= 0):
            corrupt("the directory's sizes are out of range")
        if (part.layout & COLUMNS or id == 0) and chunk.text_size > size:
            corrupt("a column lies outside the file")
        if id and not 0 < node.count <= part.slots_under(node.parent):
            corrupt("the directory's counts do not add up")
        members, child = 0, node.first_child
        while child >= 0:
            if node_at(part.tree, child).kind != KEY:
                members += node_at(part.tree, child).count
            elif node_at(part.tree, child).count != chunk.entries:
                corrupt("an overflow node's keys do not match its values")
            child = node_at(part.tree, child).next_sibling
        if chunk.entries != members if is_repeated(node.kind) else chunk.entries > node.count:
            corrupt("the directory's counts do not add up")
    if part.layout & ROWS and part.chunks.entries != node_at(part.tree, 0).count:
        corrupt("the records do not match the tree")
    return 0


cdef Structure read_structure(Columns part, int32_t id):
    cdef Tree tree = part.tree
    cdef TreeNode* node = node_at(tree, id)
    cdef Structure found = Structure.__new__(Structure)
    cdef int32_t stored_at = id
    cdef bint general = part.chunks[id].general != 0
    found.slots = part.slots_under(node.parent)
    if node.count == found.slots and not is_repeated(node.kind):
        return found
    while general and node_at(tree, stored_at).first_child >= 0:
        stored_at = node_at(tree, stored_at).first_child

    cdef const Chunk* chunk = part.chunks + stored_at
    cdef bytes data = part.read(chunk.start, chunk.structure_size)
    cdef Cursor cursor = cursor_on(data)
    cdef Buffer runs
    if general:
        runs = read_runs(&cursor, most_levels(part, stored_at))
        if node.count < found.slots:
            found.positions = positions_in(runs, depth_of(tree, id), node.count, found.slots)
        if is_repeated(node.kind):
            found.offsets = offsets_in(runs, depth_of(tree, id), node.count, part.slots_under(id))
    else:
        found.positions = read_positions(&cursor, node.count, found.slots)
        if is_repeated(node.kind):
            found.offsets = read_offsets(&cursor, node.count, chunk.entries)
    return found


cdef Vector read_scalars(Columns part, int32_t id):
    cdef TreeNode* node = node_at(part.tree, id)
    cdef const Chunk* chunk = part.chunks + id
    cdef Vector out = filled_vector(node.count, STRING if node.kind == KEY else node.kind)
    cdef Py_ssize_t i
    if node.kind == NIL:
        return out
    cdef bytes data = part.read(chunk.start + chunk.structure_size, chunk.values_size)
    cdef Cursor cursor = cursor_on(data)
    if node.kind == FLOAT:
        unpack_floats(&cursor, out.words, out.size)
        return out
    with nogil:
        unpack_integers(&cursor, out.words, out.size)
        if node.kind == FALSE:
            out.kinds = BOOLEANS
            for i in range(out.size):
                out.tags[i] = FALSE + (out.words[i] & 1)
        elif is_text(node.kind):
            resolve_codes(out.words, out.size, chunk.entries)
    if is_text(node.kind):
        start = chunk.start + chunk.structure_size + chunk.values_size
        out.set_sources((read_strings(&cursor, chunk, start, part.read),))
        part.held += chunk.text_size + 8 * chunk.entries
    return out


cdef size_t most_levels(Columns part, int32_t id) noexcept:
    """A leaf has at most one entry for each document, and for each element on its path."""
    cdef size_t most = node_at(part.tree, 0).count
    while id > 0:
        most += part.chunks[id].entries * is_repeated(node_at(part.tree, id).kind)
        id = node_at(part.tree, id).parent
    return most


cdef Depth depth_of(Tree tree, int32_t id) noexcept:
    cdef Depth depth = Depth(node_at(tree, node_at(tree, id).parent).arrays, 0)
    id = node_at(tree, id).parent
    while id > 0:
        depth.definition += 1 + is_repeated(node_at(tree, id).kind)
        id = node_at(tree, id).parent
    return depth


cdef Rows read_offsets(Cursor* cursor, Py_ssize_t count, Py_ssize_t elements):
    cdef uint64_t size = load64(take_bytes(cursor, 8))
    if size > <uint64_t>min(count, elements):
        corrupt("an array's counts do not add up")
    cdef Rows filled = read_positions(cursor, size, count)
    cdef Rows starts = read_positions(cursor, size, elements)
    cdef Rows offsets = new_rows(count + 1)
    cdef Py_ssize_t i, next_filled = size
    offsets.at[count] = elements
    for i in range(count - 1, -1, -1):
        if next_filled and (filled is None or filled.at[next_filled - 1] == i):
            next_filled -= 1
            offsets.at[i] = next_filled if starts is None else starts.at[next_filled]
        else:
            offsets.at[i] = offsets.at[i + 1]
    return offsets


cdef int resolve_codes(int64_t* codes, Py_ssize_t size, uint64_t distinct) except -1 nogil:
    cdef uint64_t code, known = 0
    cdef bint sound = True
    cdef Py_ssize_t i
    for i in range(size):
        code = codes[i]
        sound &= code <= known
        codes[i] = code - 1 if code else known
        known += code == 0
    if not sound or known != distinct:
        corrupt("a column's codes are outside its dictionary")
    return 0


cdef Strings read_strings(Cursor* cursor, const Chunk* chunk, int64_t start, read):
    """Sizes from the cursor, for text that lies in the stream from `start`."""
    cdef Strings strings = Strings()
    cdef int64_t* ends = <int64_t*>extend(&strings.offsets, 8 * chunk.entries)
    cdef int64_t total = 0
    cdef uint64_t sizes = 0
    cdef Py_ssize_t i
    with nogil:
        unpack_integers(cursor, ends, chunk.entries)
        for i in range(chunk.entries):
            sizes |= ends[i]
            total += ends[i]
            ends[i] = total
        if total != chunk.text_size or sizes >> 32:
            corrupt("a column's lengths do not add up")
    strings.size = chunk.entries
    cdef size_t width = cursor.at[0] if cursor.at < cursor.end else 0
    if width:  # Strings asks for whole pages.
        strings.defer(total, lambda first, size: from_planes(read(start + first, size), width))
    else:
        strings.defer(total, lambda first, size: read(start + first, size))
    return strings
