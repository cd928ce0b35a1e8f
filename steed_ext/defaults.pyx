"""Protobuf's defaults, which are applied as values are read and never stored.

A *rule* says, for the objects at one place, what each absent key reads as and which rule holds
under each key. Arrays pass their rule on to their elements.
"""

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from steed_ext.gather cimport choose
from steed_ext.interner cimport Interner, interned
from steed_ext.kinds cimport ARRAY, BOOLEANS, FALSE, MAX_DEPTH, MISSING, OBJECT
from steed_ext.memory cimport Buffer, Bytes, Rows, Text, append, extend, new_buffer, release
from steed_ext.nested cimport field
from steed_ext.packing cimport corrupt
from steed_ext.text cimport encode_text, text_in
from steed_ext.vector cimport (
    Container, Source, Strings, Vector, Writer, emit_row, integer_vector, new_vector, whole_vector,
)

from steed_ext.nested import elements
from steed_ext.objects import from_objects
from steed_ext.stored import Stored


cdef enum:
    NO_RULE = -1

cdef struct Rule:
    int32_t first  # Of its keys, which lie side by side.
    int32_t count
    int32_t others  # The rule under any other key.

cdef struct Key:
    int32_t rule
    bint has_default


@cython.final
cdef class Rules:
    """Each rule is ({key: (default or None, rule under it or -1)}, rule under other keys or -1)."""

    cdef Interner names
    cdef Buffer rule_memory, key_memory
    cdef Rule* rules
    cdef Key* keys
    cdef Vector defaults  # By key.

    def __cinit__(self, list rules not None):
        cdef Rule rule
        cdef Key key
        self.names = Interner()
        self.rule_memory, self.key_memory = new_buffer(0), new_buffer(0)
        defaults = []
        for id, (keys, others) in enumerate(rules):
            rule = Rule(len(defaults), len(keys), others)
            append(&self.rule_memory.run, &rule, sizeof(Rule))
            for name, (default, below) in keys.items():
                encoded = encode_text(name)
                self.names.intern(id, text_in(encoded))
                key = Key(below, default is not None)
                append(&self.key_memory.run, &key, sizeof(Key))
                defaults.append(default)
        self.rules = <Rule*>self.rule_memory.run.data
        self.keys = <Key*>self.key_memory.run.data
        self.defaults = from_objects(defaults)


cdef struct Frame:
    int32_t rule
    int32_t next_rule  # Of the value that comes next.
    size_t seen  # Where its marks start: one for each key of the rule.


@cython.final
cdef class Filler(Writer):
    """Passes a value on, and ends each object with the defaults of the keys that it lacked."""

    cdef PyObject* out  # Borrowed: it owns this writer.
    cdef PyObject* rules
    cdef Frame[MAX_DEPTH + 1] frames
    cdef int depth
    cdef Bytes seen

    def __dealloc__(self):
        release(self.seen.data)

    cdef int scalar(self, uint8_t tag, int64_t word) except -1 nogil:
        return (<Writer>self.out).scalar(tag, word)

    cdef int text(self, uint8_t tag, Text text) except -1 nogil:
        return (<Writer>self.out).text(tag, text)

    cdef int key(self, Text name) except -1 nogil:
        cdef Frame* frame = &self.frames[self.depth]
        cdef const Rule* rule
        cdef int32_t key
        if frame.rule != NO_RULE:
            rule = (<Rules>self.rules).rules + frame.rule
            key = (<Rules>self.rules).names.find(frame.rule, name)
            frame.next_rule = rule.others if key < 0 else (<Rules>self.rules).keys[key].rule
            if key >= 0:
                self.seen.data[frame.seen + key - rule.first] = True
        return (<Writer>self.out).key(name)

    cdef int begin(self, uint8_t tag) except -1 nogil:
        cdef int32_t count, rule = self.frames[self.depth].next_rule
        if self.depth == MAX_DEPTH:
            corrupt("a document is nested too deeply")
        self.depth += 1
        self.frames[self.depth] = Frame(rule, rule, self.seen.size)
        if tag == OBJECT and rule != NO_RULE:
            count = (<Rules>self.rules).rules[rule].count
            memset(extend(&self.seen, count), 0, count)
        return (<Writer>self.out).begin(tag)

    cdef int end(self, uint8_t tag) except -1 nogil:
        cdef Frame frame = self.frames[self.depth]
        cdef int32_t i, key
        for i in range(<int32_t>(self.seen.size - frame.seen)):
            key = (<Rules>self.rules).rules[frame.rule].first + i
            if (<Rules>self.rules).keys[key].has_default and not self.seen.data[frame.seen + i]:
                (<Writer>self.out).key(interned((<Rules>self.rules).names, key))
                emit_row((<Rules>self.rules).defaults, key, <Writer>self.out)
        self.seen.size = frame.seen
        self.depth -= 1
        return (<Writer>self.out).end(tag)


@cython.final
cdef class WithDefaults(Source):
    """Another source, read under a rule. Given its `size`, it keeps the fields that it reads."""

    cdef Source inner
    cdef Rules rules
    cdef int32_t rule
    cdef Py_ssize_t size
    cdef dict fields
    cdef Container members
    cdef dict wrappers  # Of the sources below, so that batches share them.

    def __cinit__(self, Source inner not None, Rules rules not None, int32_t rule, Py_ssize_t size):
        self.inner = inner
        self.rules = rules
        self.rule = rule
        self.size = size
        self.by_row = size < 0 or inner.by_row
        self.fields = {}
        self.wrappers = {}

    def references(self):
        return whole_vector(self, OBJECT, self.size)

    @property
    def records(self):
        """As for `Stored`."""
        records = getattr(self.inner, "records", None)
        return records and (lambda: self.wrapper(records(), self.rule))

    cdef Source wrapper(self, Source source, int32_t rule):
        if rule == NO_RULE or isinstance(source, Strings):
            return source
        found = self.wrappers.get((source, rule))
        if found is None:
            size = source.references().size if isinstance(source, Stored) else -1
            found = self.wrappers[source, rule] = WithDefaults(source, self.rules, rule, size)
        return found

    cdef Vector wrap(self, Vector values, int32_t rule):
        if rule == NO_RULE:
            return values
        return values.with_sources(tuple([self.wrapper(source, rule) for source in values.sources]))

    cdef Vector inner_values(self, Rows rows, uint8_t tag):
        cdef Vector values = integer_vector(rows)
        memset(values.tags, tag, values.size)
        values.kinds = 1 << tag
        values.set_sources((self.inner,))
        return values

    def field(self, tuple names not None):
        if names not in self.fields:
            self.fields[names] = self.follow(whole_vector(self.inner, OBJECT, self.size), names)
        return self.fields[names]

    def container(self):
        if self.members is None:
            inner = self.inner.container()
            self.members = Container(inner.offsets, self.wrap(inner.values, self.rule))
        return self.members

    def field_of(self, Rows rows not None, tuple names not None):
        return self.follow(self.inner_values(rows, OBJECT), names)

    def container_of(self, Rows rows not None):
        offsets, items = elements(self.inner_values(rows, ARRAY), 0)
        return Container(offsets, self.wrap(items, self.rule))

    cdef Vector follow(self, Vector values, tuple names):
        cdef int32_t key, rule = self.rule
        cdef Vector parents, lacking
        cdef Py_ssize_t i, step
        for step, name in enumerate(names):
            if rule == NO_RULE:
                return field(values, names[step:])
            parents, values = values, field(values, (name,))
            encoded = encode_text(name)
            key = self.rules.names.find(rule, text_in(encoded))
            rule = self.rules.rules[rule].others if key < 0 else self.rules.keys[key].rule
            if key >= 0 and self.rules.keys[key].has_default and values.kinds & 1 << MISSING:
                lacking = new_vector(values.size, BOOLEANS)
                for i in range(values.size):
                    lacking.tags[i] = FALSE + (
                        (values.tags[i] == MISSING) & (parents.tags[i] == OBJECT)
                    )
                default = self.rules.defaults.take(Rows([key])).as_constant()
                values = choose(lacking, default, values)
        return self.wrap(values, rule)

    cdef int emit(self, uint8_t tag, uint32_t index, Writer out) except -1 nogil:
        if out.filter is None:
            attach_filler(out)
        (<Filler>out.filter).rules = <PyObject*>self.rules
        (<Filler>out.filter).depth = (<Filler>out.filter).seen.size = 0
        (<Filler>out.filter).frames[0].next_rule = self.rule
        return self.inner.emit(tag, index, out.filter)


cdef int attach_filler(Writer out) except -1 with gil:
    cdef Filler filler = Filler()
    filler.out = <PyObject*>out
    out.filter = filler
    return 0
