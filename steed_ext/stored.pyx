"""The objects and arrays of a part, as sources: paths read columns, and the assembler
rebuilds whole values. Everything is decoded on first use and then kept."""

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from steed_ext.columns cimport Columns, Structure
from steed_ext.gather cimport Cells, Gatherer, copy_cell
from steed_ext.intrinsics cimport count_bits, is_published, prefetch, publish, unlikely
from steed_ext.kinds cimport ARRAY, FALSE, KEY, MISSING, OBJECT, OVERFLOW, STRING
from steed_ext.memory cimport Buffer, Rows, Text, filled_rows, new_rows, zeroed_buffer
from steed_ext.nested cimport field, member
from steed_ext.text cimport decode_text, encode_text, same_text, text_in
from steed_ext.tree cimport Tree, TreeNode, name_of, no_name, node_at
from steed_ext.vector cimport (
    Container, Source, Strings, Vector, Writer, filled_vector, read_string, read_text, whole_vector,
)

from steed_ext.memory import row_range
from steed_ext.members import by_key
from steed_ext.nested import owners
from steed_ext.runs import find_runs


cdef enum:
    LONG_RUN = 256
    SHORT_TEXT = 1024
    MISSES_PER_VISIT = 8  # Trying this many keys in vain takes as long as listing one.


cdef inline int emit_branch(const Branch* branch, Py_ssize_t instance, Writer out) except -1 nogil:
    if branch.kind >= ARRAY:
        return (<Stored>branch.values).emit(branch.kind, instance, out)
    cdef const int64_t* word = branch.words + instance
    cdef Text text
    # Assembly walks hundreds of columns at once, which is more than the hardware reads ahead in.
    prefetch(word + 16)
    if branch.strings:
        read_string(<Strings>branch.strings, word[0], &text)
        prefetch(<int64_t*>(<Strings>branch.strings).offsets.data + word[0] + 16)
        prefetch(text.data + text.size + 128)
        return out.text(branch.kind, text)
    return out.scalar(FALSE + (word[0] & 1) if branch.kind == FALSE else branch.kind, word[0])


@cython.final
cdef class Stored(Source):
    """The instances of one container node.

    `outline` is the table's tree, whose node `outline_node` orders the keys. `wanted` limits
    assembly to some paths: it maps a key to the like for its value, or to None for all of it.
    """

    def __cinit__(
        self,
        Columns columns not None,
        Tree outline not None,
        dict wanted=None,
        int32_t node=0,
        int32_t outline_node=0,
    ):
        self.columns = columns
        self.outline = outline
        self.wanted = wanted
        self.node = node
        self.outline_node = outline_node
        self.children = {}
        self.fields = {}
        self.known_runs = {}
        if node:
            self.structure = columns.structure(node)
            columns.held += 8 * node_at(columns.tree, node).count

    def references(self):
        """A vector of every instance."""
        cdef TreeNode* node = node_at(self.columns.tree, self.node)
        return whole_vector(self, node.kind, node.count)

    def field(self, tuple names not None):
        """The value under a run of keys, for each instance of this object node."""
        cdef Vector found = self.fields.get(names)
        if found is None:
            found = self.fields[names] = self.read_field(names)
            self.columns.held += 9 * found.size
        return found

    def runs(self, tuple names not None):
        """The offsets of a field's runs of one value, if it is decoded and they are long."""
        cdef Vector values = self.fields.get(names)
        if values is not None and names not in self.known_runs:
            self.known_runs[names] = find_runs([values], values.size, LONG_RUN)
        return self.known_runs.get(names)

    def sole_text(self, tuple names not None):
        """The bytes of the one short string that a field always is, if `runs` shows that."""
        cdef Rows offsets = self.runs(names)
        cdef Vector values = self.fields.get(names)
        cdef Text text
        if offsets is None or offsets.size != 2 or values.tags[0] != STRING:
            return None
        read_text(values, 0, &text)
        return (<char*>text.data)[:text.size] if text.size <= SHORT_TEXT else None

    def container(self):
        """The elements of this repeated node; or this object's members, in the order of keys."""
        cdef Tree tree = self.columns.tree
        cdef int32_t id, keys = tree.find(self.node, KEY, no_name())
        if self.members is None and node_at(tree, self.node).kind == OBJECT:
            self.members = by_key(self.columns.slots_under(self.node), self.listed_members())
            self.columns.held += 18 * self.members.values.size
        elif self.members is None:
            self.members = Container(
                self.structure.offsets,
                self.spread([self.column(id) for id in tree.children(self.node) if id != keys]),
                self.columns.scalars(keys) if keys >= 0 else None,
            )
            self.columns.held += 9 * self.members.values.size
        return self.members

    @property
    def is_entire(self):
        return self.wanted is None

    def listed_members(self):
        """(instances, keys, values) for each child of this object node."""
        cdef Tree tree = self.columns.tree
        cdef Structure structure
        cdef int32_t id
        cdef Text name
        cdef list found = []
        for id in tree.children(self.node):
            structure, values = self.column(id)
            rows = row_range(0, values.size) if structure.positions is None else structure.positions
            if node_at(tree, id).kind == OVERFLOW:
                extra = self.child(id).container()
                found.append((rows.take(owners(extra.offsets)), extra.keys, extra.values))
            else:
                name = name_of(tree, id)
                found.append((rows, (<char*>name.data)[:name.size], values))
        return found

    cdef Vector read_field(self, tuple names):
        cdef Tree tree = self.columns.tree
        cdef int32_t id, overflow = tree.find(self.node, OVERFLOW, no_name())
        cdef Stored child
        cdef list nodes = tree.named(self.node, names[0])
        cdef list columns = []
        if not nodes and overflow >= 0:
            child = self.child(overflow)
            columns = [(child.structure, field(member(child.container(), names[0]), names[1:]))]
        for id in nodes:
            if len(names) == 1:
                columns.append(self.column(id))
            elif node_at(tree, id).kind == OBJECT:
                child = self.child(id)
                columns.append((child.structure, child.read_field(names[1:])))
        return self.spread(columns)

    cdef Stored child(self, int32_t id):
        found = self.children.get(id)
        if found is None:
            found = self.children[id] = self.open_child(id, None)
        return found

    cdef Stored open_child(self, int32_t id, dict wanted):
        cdef Tree tree = self.columns.tree
        cdef int32_t twin = -1
        if self.outline_node >= 0:
            twin = self.outline.find(self.outline_node, node_at(tree, id).kind, name_of(tree, id))
        return Stored(self.columns, self.outline, wanted, id, twin)

    cdef tuple column(self, int32_t id):
        """A child's structure, and a row for each of its instances."""
        cdef Stored child
        if node_at(self.columns.tree, id).kind < ARRAY:
            return self.columns.structure(id), self.columns.scalars(id)
        child = self.child(id)
        return child.structure, child.references()

    cdef Vector spread(self, list columns):
        """Merge children's rows into one row for each of this node's slots."""
        cdef Structure structure
        cdef Vector values
        cdef Py_ssize_t i, row, filled = 0
        if len(columns) == 1 and (<Structure>columns[0][0]).positions is None:
            return columns[0][1]
        cdef Gatherer inputs = Gatherer([column[1] for column in columns])
        cdef Vector out = filled_vector(self.columns.slots_under(self.node), MISSING)
        cdef const Cells* cells
        cdef const int32_t* positions
        out.set_sources(inputs.sources)
        memset(out.words, 0, 8 * out.size)
        for i, (structure, values) in enumerate(columns):
            cells = inputs.cells + i
            filled += values.size
            positions = <int32_t*>NULL if structure.positions is None else structure.positions.at
            with nogil:
                for row in range(values.size):
                    copy_cell(out, positions[row] if positions else row, cells, row)
        out.kinds = inputs.kinds | (out.kinds if filled < out.size else 0)
        return out

    cdef int emit(self, uint8_t tag, uint32_t index, Writer out) except -1 nogil:
        cdef const Branch* branch
        cdef Py_ssize_t i, instance, first = 0, stop
        cdef const int32_t* visits = NULL
        if unlikely(not is_published(&self.ready)):
            self.prepare()
        if tag == OVERFLOW:
            return self.emit_elements(index, out)
        out.begin(tag)
        if tag == ARRAY:
            self.emit_elements(index, out)
        else:
            stop = self.branch_count
            if self.visits is not None:
                visits = self.visits.at
                first, stop = self.visit_starts.at[index], self.visit_starts.at[index + 1]
            for i in range(first, stop):
                branch = self.branches + (visits[i] if visits else i)
                instance = instance_at(branch, index)
                if instance >= 0:
                    if branch.kind != OVERFLOW:
                        out.key(branch.name)
                    emit_branch(branch, instance, out)
        return out.end(tag)

    cdef int emit_elements(self, uint32_t index, Writer out) except -1 nogil:
        cdef const Branch* branch
        cdef Py_ssize_t i, slot, instance
        cdef Text key
        cdef const int32_t* offsets = self.structure.offsets.at + index
        if self.branch_count == 1 and self.keys is None and self.branches.presence == NULL:
            for slot in range(offsets[0], offsets[1]):
                instance = <uint32_t>(slot - self.branches.first)
                if instance < self.branches.span:
                    emit_branch(self.branches, instance, out)
            return 0
        for slot in range(offsets[0], offsets[1]):
            if self.keys is not None:
                read_text(self.keys, slot, &key)
            for i in range(self.branch_count):
                branch = self.branches + i
                instance = instance_at(branch, slot)
                if instance >= 0 and (not branch.keyed or same_text(key, branch.name)):
                    if self.keys is not None:
                        out.key(key)
                    emit_branch(branch, instance, out)
                    break
        return 0

    cdef int prepare(self) except -1 with gil:
        cdef Tree tree = self.columns.tree
        cdef list plan = self.plan_branches()
        cdef Buffer table = zeroed_buffer(len(plan) * sizeof(Branch))
        cdef Branch* branch = <Branch*>table.run.data
        cdef list held = [table, plan], held_in = []
        cdef Py_ssize_t members = 0, size = node_at(tree, self.node).count
        cdef int32_t id, keys = tree.find(self.node, KEY, no_name())
        cdef Structure structure
        cdef Buffer presence
        cdef uint32_t count
        for id, key, wanted in plan:
            branch.kind = node_at(tree, id).kind
            branch.keyed = key is not None
            branch.name = text_in(key) if branch.keyed else name_of(tree, id)
            if branch.kind < ARRAY:
                structure, values = self.column(id)
                self.columns.held += 9 * values.size
                branch.words = (<Vector>values).words
                if values.sources:
                    branch.strings = (<Vector>values).source_at[0]
            else:
                values = self.child(id) if wanted is None else self.open_child(id, wanted)
                structure = (<Stored>values).structure
            branch.values = <PyObject*>values
            held.append(values)
            count = node_at(tree, id).count
            held_in.append(structure.positions)
            members += count
            branch.span = count
            if structure.positions is not None:
                branch.first = structure.positions.at[0]
                branch.span = structure.positions.at[count - 1] - branch.first + 1
            if branch.span > count:
                presence = index_presence(structure.positions, branch.first, branch.span)
                branch.presence = <Presence*>presence.run.data
                held.append(presence)
                self.columns.held += presence.run.size
            branch += 1
        names = self.columns.scalars(keys) if keys >= 0 else None
        starts = visits = None
        is_sparse = size * len(plan) > MISSES_PER_VISIT * members
        if is_sparse and node_at(tree, self.node).kind == OBJECT:
            starts, visits = list_visits(held_in, size, members)
            self.columns.held += 4 * (size + members)
        if not self.ready:  # Another thread may have got here while this one was reading.
            self.held = held
            self.keys = names
            self.visit_starts, self.visits = starts, visits
            self.branches = <Branch*>table.run.data
            self.branch_count = len(plan)
            publish(&self.ready)
        return 0

    cdef list plan_branches(self):
        """(node, overflow key or None, what is wanted below) for each branch, in output order."""
        cdef Tree tree = self.columns.tree
        cdef uint8_t kind, own_kind = node_at(tree, self.node).kind
        cdef int32_t id
        cdef list plan = []
        for _, id in sorted([(self.rank_of(id), id) for id in tree.children(self.node)]):
            kind = node_at(tree, id).kind
            if kind == KEY:
                continue
            if self.wanted is None or own_kind == ARRAY or kind == OVERFLOW:
                choices = [(None, self.wanted)]
            elif own_kind == OVERFLOW:
                choices = [(encode_text(name), below) for name, below in self.wanted.items()]
            else:
                name = decode_text(name_of(tree, id))
                choices = [(None, self.wanted[name])] if name in self.wanted else []
            plan += [(id, key, below) for key, below in choices if below is None or kind >= ARRAY]
        return plan

    cdef int32_t rank_of(self, int32_t id) noexcept:
        cdef Tree tree = self.columns.tree
        return self.outline.rank_of(self.outline_node, node_at(tree, id).kind, name_of(tree, id))


cdef tuple list_visits(list held_in, Py_ssize_t size, Py_ssize_t members):
    """A counting sort of the branches' positions, which keeps the branches in order."""
    cdef Rows starts = filled_rows(size + 2, 0), visits = new_rows(members)
    cdef list places = [row_range(0, size) if rows is None else rows for rows in held_in]
    cdef Rows positions
    cdef int32_t slot, branch
    for positions in places:
        for slot in positions.at[:positions.size]:
            starts.at[slot + 2] += 1
    for slot in range(size):
        starts.at[slot + 2] += starts.at[slot + 1]
    for branch, positions in enumerate(places):
        for slot in positions.at[:positions.size]:
            visits.at[starts.at[slot + 1]] = branch
            starts.at[slot + 1] += 1
    return starts, visits


cdef Buffer index_presence(Rows positions, uint32_t first, uint32_t span):
    cdef Py_ssize_t i, slot, blocks = span // 64 + 1
    cdef Buffer buffer = zeroed_buffer(blocks * sizeof(Presence))
    cdef Presence* presence = <Presence*>buffer.run.data
    with nogil:
        for i in range(positions.size):
            slot = positions.at[i] - first
            presence[slot >> 6].bits |= <uint64_t>1 << (slot & 63)
        for i in range(1, blocks):
            presence[i].before = presence[i - 1].before + count_bits(presence[i - 1].bits)
    return buffer
