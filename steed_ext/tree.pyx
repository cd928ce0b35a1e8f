"""The syntax tree: every (parent, name, kind) seen, with an integer ID and a count."""

cimport cython
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from steed_ext.kinds cimport KEY, NIL, OBJECT, OVERFLOW, TRUE, is_repeated
from steed_ext.memory cimport Buffer, Rows, append, extend, new_buffer, new_rows, release
from steed_ext.text cimport decode_text, encode_text, text_in

from steed_ext.errors import CorruptDataError


# A node as stored; its name follows.
cdef packed struct Record:
    int64_t count
    int32_t parent
    uint32_t name_size
    uint8_t kind
    uint8_t traits


cdef inline int64_t scope_of(int32_t parent, uint8_t kind) noexcept nogil:
    return <int64_t>parent * 256 + kind


@cython.final
cdef class Tree:
    """Starts as a lone root object. Nodes are only ever added, so IDs are stable."""

    def __cinit__(self):
        self.ids = Interner()
        self.add(-1, OBJECT, no_name())

    def __dealloc__(self):
        release(self.nodes.data)

    cdef int32_t find(self, int32_t parent, uint8_t kind, Text name) noexcept nogil:
        return self.ids.find(scope_of(parent, kind), name)

    cdef int32_t find_name(self, int32_t parent, Text name) noexcept nogil:
        """The first child with this name, of any kind, or -1."""
        cdef int32_t found
        cdef uint8_t kind
        for kind in range(NIL, OBJECT + 1):
            found = self.find(parent, kind, name)
            if found >= 0:
                return node_at(self, found).rank
        return -1

    cdef int32_t rank_of(self, int32_t parent, uint8_t kind, Text name) noexcept nogil:
        cdef int32_t rank = self.find_name(parent, name) if parent >= 0 and kind != OVERFLOW else -1
        return rank if rank >= 0 else self.ids.size

    cdef int32_t add(self, int32_t parent, uint8_t kind, Text name) except -1 nogil:
        """The node's ID; it is made if it is new."""
        cdef int32_t id = self.find(parent, kind, name)
        cdef int32_t rank
        cdef TreeNode* node
        cdef TreeNode* above
        if id >= 0:
            return id
        rank = self.find_name(parent, name) if kind <= OBJECT else -1
        node = <TreeNode*>extend(&self.nodes, sizeof(TreeNode))
        id = self.ids.intern(scope_of(parent, kind), name)
        node[0] = TreeNode(0, parent, -1, -1, -1, id if rank < 0 else rank, 0, 0, kind, 0)
        if parent >= 0:
            above = node_at(self, parent)
            node.arrays = above.arrays + is_repeated(kind)
            above.keys += rank < 0 and kind <= OBJECT
            if above.last_child < 0:
                above.first_child = id
            else:
                node_at(self, above.last_child).next_sibling = id
            above.last_child = id
        return id

    cdef int check(self, Py_ssize_t node) except -1:
        if not 0 <= node < self.ids.size:
            raise IndexError(node)
        return 0

    def __len__(self):
        return self.ids.size

    def node(self, Py_ssize_t id):
        """(name, kind, count, traits, arrays on the path) of a node."""
        self.check(id)
        cdef TreeNode* node = node_at(self, id)
        return decode_text(name_of(self, id)), node.kind, node.count, node.traits, node.arrays

    def children(self, Py_ssize_t id):
        self.check(id)
        cdef int32_t child = node_at(self, id).first_child
        found = []
        while child >= 0:
            found.append(child)
            child = node_at(self, child).next_sibling
        return found

    def named(self, int32_t parent, str name):
        """The children of an object node that have this name: one for each kind."""
        cdef bytes key = encode_text(name)
        cdef uint8_t kind
        found = [self.find(parent, kind, text_in(key)) for kind in range(NIL, OBJECT + 1)]
        return [id for id in found if id >= 0]

    def instances(self):
        """Of all the nodes together."""
        cdef Py_ssize_t id, total = 0
        for id in range(self.ids.size):
            total += node_at(self, id).count
        return total

    def emptied(self):
        """A copy with every count at zero."""
        cdef Tree tree = Tree.from_bytes(self.to_bytes())
        cdef int32_t id
        for id in range(tree.ids.size):
            node_at(tree, id).count = 0
        return tree

    def covers(self, Tree other not None):
        """Whether each node of `other` is here too, and has instances."""
        cdef Rows ids = new_rows(other.ids.size)
        cdef int32_t i
        cdef TreeNode* theirs
        ids.at[0] = 0
        for i in range(1, other.ids.size):
            theirs = node_at(other, i)
            ids.at[i] = self.find(ids.at[theirs.parent], theirs.kind, name_of(other, i))
            if ids.at[i] < 0 or not node_at(self, ids.at[i]).count:
                return False
        return True

    def merge(self, Tree other not None):
        """Add another tree's nodes and counts. Keys past the bounds fold into overflow nodes."""
        cdef Rows ids = new_rows(other.ids.size)
        cdef int32_t i, parent, overflow, size_before = self.ids.size
        cdef uint8_t shared
        cdef TreeNode* theirs
        cdef TreeNode* ours
        cdef Text name
        ids.at[0] = 0
        for i in range(other.ids.size):
            theirs = node_at(other, i)
            if i:
                parent = ids.at[theirs.parent]
                name = name_of(other, i)
                if theirs.kind <= OBJECT and not has_room(self, parent, name):
                    name = no_name()
                    parent = self.add(parent, OVERFLOW, name)
                    node_at(self, self.add(parent, KEY, name)).count += theirs.count
                ids.at[i] = self.add(parent, theirs.kind, name)
            ours = node_at(self, ids.at[i])
            shared = ours.traits & theirs.traits if ours.count else theirs.traits
            ours.traits = shared | (ours.traits | theirs.traits) & IN_OVERFLOW_TOO
            ours.count += theirs.count
            if theirs.kind == OVERFLOW:
                mark_absent_keys(self, ours.parent, other, theirs.parent)
            elif ours.rank >= size_before:  # A new key, which earlier parts may have overflowed.
                overflow = self.find(ours.parent, OVERFLOW, no_name())
                ours.traits |= IN_OVERFLOW_TOO * (0 <= overflow < size_before)

    def to_bytes(self):
        cdef Buffer out = new_buffer(0)
        cdef Record record
        cdef TreeNode* node
        cdef Text name
        cdef int32_t id
        for id in range(self.ids.size):
            node = node_at(self, id)
            name = name_of(self, id)
            record = Record(node.count, node.parent, name.size, node.kind, node.traits)
            append(&out.run, &record, sizeof(Record))
            append(&out.run, name.data, name.size)
        return bytes(out)

    @staticmethod
    def from_bytes(bytes data not None):
        cdef Tree tree = Tree()
        cdef const uint8_t* p = data
        cdef const uint8_t* end = p + len(data)
        cdef Record record
        cdef int32_t id = 0
        while p < end:
            if <size_t>(end - p) < sizeof(Record):
                raise CorruptDataError("the tree is cut short")
            memcpy(&record, p, sizeof(Record))
            p += sizeof(Record)
            if record.name_size > end - p or record.count < 0 or (id and not (
                0 <= record.parent < id
                and may_hold(node_at(tree, record.parent).kind, record.kind)
                and tree.add(record.parent, record.kind, Text(p, record.name_size)) == id
            )):
                raise CorruptDataError(f"node {id} of the tree is malformed")
            node_at(tree, id).count = record.count
            node_at(tree, id).traits = record.traits
            p += record.name_size
            id += 1
        return tree


cdef void mark_absent_keys(Tree tree, int32_t parent, Tree other, int32_t twin) noexcept:
    """`twin` has overflow keys, which may be any of `parent`'s that it has no column for."""
    cdef int32_t child = node_at(tree, parent).first_child
    while child >= 0:
        if other.find_name(twin, name_of(tree, child)) < 0:
            node_at(tree, child).traits |= IN_OVERFLOW_TOO
        child = node_at(tree, child).next_sibling


cdef bint has_room(Tree tree, int32_t parent, Text name) noexcept:
    cdef TreeNode* node = node_at(tree, parent)
    return (
        node.kind != OBJECT
        or (node.keys < MAX_KEYS and tree.ids.size < MAX_TABLE_NODES)
        or tree.find_name(parent, name) >= 0
    )


cdef bint may_hold(uint8_t parent, uint8_t child) noexcept:
    if child == OVERFLOW:
        return parent == OBJECT
    if child == KEY:
        return parent == OVERFLOW
    return NIL <= child <= OBJECT and child != TRUE and (parent == OBJECT or is_repeated(parent))
