"""Vectors as Python objects. These kernels hold the GIL.

An `ObjectWriter` takes a value from any source. Many rows of stored columns take a shorter way,
through readers that keep what repeats: keys, strings, and dicts to copy.
"""

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from steed_ext.interner cimport Interner
from steed_ext.intrinsics cimport as_double, is_published, load64, prefetch
from steed_ext.kinds cimport (
    ARRAY, DECIMAL, FALSE, FLOAT, INTEGER, INTERVAL, NIL, OBJECT, OVERFLOW, STRING, TRUE,
    is_reference, is_text, is_time,
)
from steed_ext.memory cimport Buffer, Text, zeroed_buffer
from steed_ext.stored cimport Branch, Stored, instance_at
from steed_ext.text cimport decode_text
from steed_ext.times cimport time_object
from steed_ext.vector cimport (
    Source, Strings, Vector, Writer, index_in, read_string, source_in,
)

from decimal import Decimal, InvalidOperation

from steed_ext.errors import CorruptDataError


cdef extern from "Python.h":
    int PyList_Append(object items, object item) except -1
    int PyDict_SetItem(object items, object key, object value) except -1
    object PyDict_Copy(object items)
    PyObject* PyList_GET_ITEM(PyObject* items, Py_ssize_t i)
    object PyUnicode_New(Py_ssize_t size, uint32_t widest)
    void* PyUnicode_DATA(object text)
    PyObject** PySequence_Fast_ITEMS(PyObject* items)
    int PyGC_Disable()
    int PyGC_Enable()


cdef enum:
    # Turning digits into an int takes quadratic time, so longer integers stay Decimals.
    MAX_INT_DIGITS = 100_000
    # Fewer rows than this do not repay the making of a NodeReader for each node.
    MANY_ROWS = 32
    MOST_TEMPLATES = 64  # For one node.

# A writer's methods are declared free of the GIL. This one's caller holds it, so they reach
# the code that needs it through a cast, which costs nothing, instead of taking it again.
ctypedef int (*Event)(PyObject* writer, uint8_t tag, int64_t word, Text text) except -1 nogil

cdef Event ON_VALUE = <Event><void*>on_value
cdef Event ON_KEY = <Event><void*>on_key
cdef Event ON_END = <Event><void*>on_end


@cython.final
cdef class ObjectWriter(Writer):
    cdef object container  # The list or dict being filled.
    cdef object name  # The key of the next value.
    cdef list outer  # The containers around this one.
    cdef Interner key_ids  # Keys repeat, so each is made, and hashed, once.
    cdef list keys

    def __cinit__(self):
        self.container = []
        self.outer = []
        self.key_ids = Interner()
        self.keys = []

    cdef inline int put(self, value) except -1:
        if type(self.container) is list:
            return PyList_Append(self.container, value)
        return PyDict_SetItem(self.container, self.name, value)

    cdef assemble(self, Source source, uint8_t tag, uint32_t index):
        source.emit(tag, index, self)
        return (<list>self.container).pop()

    cdef int scalar(self, uint8_t tag, int64_t word) except -1 nogil:
        return ON_VALUE(<PyObject*>self, tag, word, Text(NULL, 0))

    cdef int text(self, uint8_t tag, Text text) except -1 nogil:
        return ON_VALUE(<PyObject*>self, tag, 0, text)

    cdef int key(self, Text name) except -1 nogil:
        return ON_KEY(<PyObject*>self, STRING, 0, name)

    cdef int begin(self, uint8_t tag) except -1 nogil:
        return ON_VALUE(<PyObject*>self, tag, 0, Text(NULL, 0))

    cdef int end(self, uint8_t tag) except -1 nogil:
        return ON_END(<PyObject*>self, tag, 0, Text(NULL, 0))


cdef int on_value(ObjectWriter writer, uint8_t tag, int64_t word, Text text) except -1:
    if tag != ARRAY and tag != OBJECT:
        return writer.put(text_object(tag, text) if is_text(tag) else word_object(tag, word))
    inner = [] if tag == ARRAY else {}
    writer.put(inner)
    writer.outer.append(writer.container)
    writer.container = inner
    return 0


cdef int on_key(ObjectWriter writer, uint8_t tag, int64_t word, Text name) except -1:
    cdef int32_t id = writer.key_ids.intern(0, name)
    if id == len(writer.keys):
        writer.keys.append(checked_text(name))
    writer.name = writer.keys[id]
    return 0


cdef int on_end(ObjectWriter writer, uint8_t tag, int64_t word, Text text) except -1:
    writer.container = writer.outer.pop()
    return 0


cdef inline str checked_text(Text text):
    try:
        return decode_text(text)
    except UnicodeDecodeError:
        raise CorruptDataError("a string is not UTF-8") from None


cdef exact_number(str digits):
    try:
        number = Decimal(digits)
    except InvalidOperation:
        raise CorruptDataError("a decimal is no number") from None
    return int(number) if len(digits) <= MAX_INT_DIGITS and digits.lstrip("-").isdigit() else number


cdef inline word_object(uint8_t tag, int64_t word):
    if tag == INTEGER:
        return word
    if tag == FALSE or tag == TRUE:
        return tag == TRUE
    if tag == FLOAT:
        return as_double(word)
    return time_object(tag, word) if is_time(tag) or tag == INTERVAL else None


cdef inline text_object(uint8_t tag, Text text):
    if tag == STRING:
        return checked_text(text)
    if tag == DECIMAL:
        return exact_number(checked_text(text))
    return (<const char*>text.data)[:text.size]


cdef inline new_string(Text text):
    """Of padded text. Most is ASCII, which needs only a copy."""
    cdef uint64_t bits = 0
    cdef Py_ssize_t i = 0
    while i + 8 <= text.size:
        bits |= load64(text.data + i)
        i += 8
    bits |= load64(text.data + i) & ((<uint64_t>1 << 8 * (text.size - i)) - 1)
    if bits & 0x8080808080808080ULL or text.size <= 1:
        return checked_text(text)
    made = PyUnicode_New(text.size, 127)
    memcpy(PyUnicode_DATA(made), text.data, text.size)
    return made


cdef inline string_object(PyObject* source, uint32_t code, PyObject* made):
    """`made` is None, or a list that keeps the strings by code."""
    cdef Text text
    if made != <PyObject*>None:
        if PyList_GET_ITEM(made, code) == <PyObject*>None:
            read_string(<Strings>source, code, &text)
            (<list>made)[code] = new_string(text)
        return <object>PyList_GET_ITEM(made, code)
    read_string(<Strings>source, code, &text)
    return new_string(text)


cdef inline next_string(PyObject* source, const int64_t* codes, PyObject* made):
    """That of `codes[0]`. Codes jump about in a dictionary, so this also asks for the next string,
    and for where a later one is. The last codes are followed by padding."""
    cdef const int64_t* starts = <int64_t*>(<Strings>source).offsets.data
    cdef const uint8_t* data = (<Strings>source).data.data
    cdef uint32_t near = index_in(codes[1]), far = index_in(codes[3])
    if near < (<Strings>source).size:
        if made != <PyObject*>None:
            prefetch(PyList_GET_ITEM(made, near))
            prefetch(PySequence_Fast_ITEMS(made) + far)
        else:
            prefetch(starts + far)
            prefetch(data + starts[near])
            prefetch(data + (starts[near] + starts[near + 1]) // 2)
            prefetch(data + starts[near + 1])
    return string_object(source, index_in(codes[0]), made)


@cython.final
cdef class VectorReader:
    cdef Vector values
    cdef ObjectWriter writer
    cdef list strings  # By code, if the vector has one dictionary and its entries repeat.
    cdef list nodes  # A NodeReader for each source, once it is met.

    def __cinit__(self, Vector values, ObjectWriter writer):
        self.values = values
        self.writer = writer
        self.nodes = [None] * len(values.sources)
        if len(values.sources) == 1 and type(values.sources[0]) is Strings:
            if 16 * (<Strings>values.sources[0]).size <= values.size:
                self.strings = [None] * (<Strings>values.sources[0]).size

    cdef read(self, Py_ssize_t row):
        cdef uint8_t tag = self.values.tags[row]
        cdef int64_t word = self.values.words[row]
        cdef Text text
        if not is_reference(tag):
            return word_object(tag, word)
        cdef PyObject* source = self.values.source_at[source_in(word)]
        if tag == STRING:
            return string_object(source, index_in(word), <PyObject*>self.strings)
        if tag >= ARRAY:
            return self.read_nested(<Source>source, tag, word)
        read_string(<Strings>source, index_in(word), &text)
        return text_object(tag, text)

    cdef read_nested(self, Source source, uint8_t tag, int64_t word):
        if type(source) is not Stored or self.values.size < MANY_ROWS * len(self.nodes):
            return self.writer.assemble(source, tag, index_in(word))
        node = self.nodes[source_in(word)]
        if node is None:
            node = self.nodes[source_in(word)] = NodeReader(source, self.writer)
        return (<NodeReader>node).read(tag, index_in(word))


# What a NodeReader keeps for a branch.
cdef struct Member:
    PyObject* reader  # A VectorReader, or for a container a NodeReader; NULL until it is needed.
    int32_t key  # Its place in `keys`. The branches of a key with several kinds share one.
    PyObject* name
    # Hundreds of columns are walked at once. These are copied out of a VectorReader, as the way
    # to them would cost several cache misses for each value.
    const uint8_t* tags
    const int64_t* words
    PyObject* source
    PyObject* strings

# A branch that the object being read has.
cdef struct Found:
    int32_t branch
    int32_t instance


@cython.final
cdef class Template:
    """A dict with one set of keys. To copy it is much faster than to insert them."""

    cdef dict items
    cdef list values  # By key: what `items` has there, and so need not be set in a copy.


@cython.final
cdef class NodeReader:
    """Makes the instances of a stored object or array node."""

    cdef Stored node
    cdef ObjectWriter writer
    cdef bint has_overflow
    cdef Member* members
    cdef Found* found
    cdef list held  # What `members` points into.
    cdef list keys
    cdef dict templates  # By a bit for each key.
    cdef Template latest
    cdef uint64_t latest_keys

    def __cinit__(self, Stored node, ObjectWriter writer):
        if not is_published(&node.ready):
            node.prepare()
        cdef Buffer table = zeroed_buffer(node.branch_count * (sizeof(Member) + sizeof(Found)))
        cdef dict places = {}
        cdef Py_ssize_t i
        self.node = node
        self.writer = writer
        self.members = <Member*>table.run.data
        self.found = <Found*>(self.members + node.branch_count)
        self.held = [table]
        self.templates = {}
        for i in range(node.branch_count):
            self.members[i].key = places.setdefault(decode_text(node.branches[i].name), len(places))
            self.has_overflow |= node.branches[i].kind == OVERFLOW
        self.keys = list(places)
        for i in range(node.branch_count):
            self.members[i].name = PyList_GET_ITEM(<PyObject*>self.keys, self.members[i].key)

    cdef read(self, uint8_t tag, uint32_t index):
        if self.has_overflow:
            return self.writer.assemble(self.node, tag, index)
        return self.read_array(index) if tag == ARRAY else self.read_object(index)

    cdef inline read_branch(self, Py_ssize_t i, Py_ssize_t instance):
        cdef const Branch* branch = self.node.branches + i
        cdef const Member* member = self.members + i
        if branch.kind == NIL:
            return None
        if member.reader == NULL:
            self.open_branch(i)
        if branch.kind == FALSE:
            prefetch(member.tags + instance + 64)
            return member.tags[instance] == TRUE
        if branch.kind >= ARRAY:
            return (<NodeReader>member.reader).read(branch.kind, instance)
        cdef const int64_t* words = member.words + instance
        prefetch(words + 16)
        if branch.kind == STRING:
            return next_string(member.source, words, member.strings)
        if branch.kind == INTEGER:
            return words[0]
        return (<VectorReader>member.reader).read(instance)

    cdef int open_branch(self, Py_ssize_t i) except -1:
        cdef const Branch* branch = self.node.branches + i
        cdef Member* member = self.members + i
        kind = NodeReader if branch.kind >= ARRAY else VectorReader
        reader = kind(<object>branch.values, self.writer)
        self.held.append(reader)
        member.reader = <PyObject*>reader
        if branch.kind < ARRAY:
            member.tags = (<Vector>branch.values).tags
            member.words = (<Vector>branch.values).words
        if branch.kind == STRING:
            member.source = (<Vector>branch.values).source_at[0]
            member.strings = <PyObject*>(<VectorReader>reader).strings
        return 0

    cdef read_array(self, uint32_t index):
        cdef const int32_t* offsets = self.node.structure.offsets.at
        cdef Py_ssize_t i, slot, instance
        cdef list items = []
        for slot in range(offsets[index], offsets[index + 1]):
            for i in range(self.node.branch_count):
                instance = instance_at(self.node.branches + i, slot)
                if instance >= 0:
                    items.append(self.read_branch(i, instance))
                    break
        return items

    cdef read_object(self, uint32_t index):
        cdef Member* members = self.members
        cdef Found* found = self.found
        cdef Py_ssize_t i, j, instance, total = 0, count = self.node.branch_count
        cdef uint64_t present = 0
        for i in range(count):
            instance = instance_at(self.node.branches + i, index)
            found[total] = Found(i, instance)
            total += instance >= 0
            present |= <uint64_t>(instance >= 0) << (members[i].key & 63)
        cdef Template template = self.template_for(present)
        cdef PyObject* usual = <PyObject*>NULL if template is None else <PyObject*>template.values
        items = {} if template is None else PyDict_Copy(template.items)
        for j in range(total):
            i = found[j].branch
            value = self.read_branch(i, found[j].instance)
            if usual == NULL or <PyObject*>value != PyList_GET_ITEM(usual, members[i].key):
                PyDict_SetItem(items, <object>members[i].name, value)
        if template is None and len(self.keys) <= 64 and len(self.templates) < MOST_TEMPLATES:
            self.add_template(present, items)
        return items

    cdef inline Template template_for(self, uint64_t present):
        if self.latest is None or present != self.latest_keys:
            self.latest = self.templates.get(present)
            self.latest_keys = present
        return self.latest

    cdef int add_template(self, uint64_t present, dict items) except -1:
        cdef Template template = Template()
        template.items = {
            key: None if isinstance(value, (dict, list)) else value for key, value in items.items()
        }
        template.values = [template.items.get(key) for key in self.keys]
        self.templates[present] = template
        return 0


def to_objects(Vector values not None):
    """A list with each row as a Python object; missing is None."""
    cdef VectorReader reader = VectorReader(values, ObjectWriter())
    cdef Py_ssize_t row
    # None of it is garbage, so the cycle collector would only walk it again and again.
    cdef bint was_collecting = PyGC_Disable()
    try:
        return [reader.read(row) for row in range(values.size)]
    finally:
        if was_collecting:
            PyGC_Enable()


def iter_objects(Vector values not None):
    """The same, one at a time, so that each can reuse the memory of the last."""
    cdef VectorReader reader = VectorReader(values, ObjectWriter())
    cdef Py_ssize_t row
    for row in range(values.size):
        yield reader.read(row)
