cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from steed_ext.interner cimport Interner, interned
from steed_ext.memory cimport Bytes, Text


# Past these bounds an object's new keys go to its overflow node.
cpdef enum:
    MAX_KEYS = 1024  # In one object node.
    MAX_PART_NODES = 16384
    MAX_TABLE_NODES = 65536

# A node's traits.
cpdef enum:
    TWITTER_DATES = 1  # Every value looks like one.
    IN_OVERFLOW_TOO = 2  # In a table's tree: some part may keep this key in overflow.

cdef struct TreeNode:
    int64_t count  # Instances.
    int32_t parent  # -1 at the root, which is node 0. A parent's ID is below its children's.
    int32_t first_child  # Children are linked in ID order; -1 ends the list.
    int32_t last_child
    int32_t next_sibling
    int32_t rank  # The first sibling with this name, which fixes the key's place in output.
    int32_t keys  # Distinct names among the children.
    int32_t arrays  # Repeated nodes from the root to here, inclusive.
    uint8_t kind
    uint8_t traits


@cython.final
cdef class Tree:
    cdef Interner ids  # (parent and kind, name) to node ID.
    cdef Bytes nodes

    cdef int32_t find(self, int32_t parent, uint8_t kind, Text name) noexcept nogil
    cdef int32_t find_name(self, int32_t parent, Text name) noexcept nogil
    # The place in output of a key of `parent`, which may be -1; one that is not here comes last.
    cdef int32_t rank_of(self, int32_t parent, uint8_t kind, Text name) noexcept nogil
    cdef int32_t add(self, int32_t parent, uint8_t kind, Text name) except -1 nogil
    cdef int check(self, Py_ssize_t node) except -1


cdef inline TreeNode* node_at(Tree tree, int32_t id) noexcept nogil:
    return <TreeNode*>tree.nodes.data + id


cdef inline Text name_of(Tree tree, int32_t id) noexcept nogil:
    return interned(tree.ids, id)


cdef inline Text no_name() noexcept nogil:
    return Text(<const uint8_t*>b"", 0)
