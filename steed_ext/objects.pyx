"""Python objects to and from writers. These kernels hold the GIL."""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t

from steed_ext.detached cimport VectorWriter
from steed_ext.interner cimport Interner
from steed_ext.intrinsics cimport as_double, as_word
from steed_ext.json_writer cimport JsonWriter
from steed_ext.kinds cimport (
    ARRAY, BYTES, DECIMAL, FALSE, FLOAT, INTEGER, INTERVAL, MAX_DEPTH, NIL, OBJECT, STRING, TRUE,
    is_time,
)
from steed_ext.memory cimport Buffer, Text, append, append_byte, new_buffer
from steed_ext.numbers cimport Number, scan_number
from steed_ext.text cimport decode_text, encode_text
from steed_ext.times cimport read_time_object, time_object
from steed_ext.vector cimport Vector, Writer, emit_row

from datetime import date, timedelta
from decimal import Decimal

from steed_ext.errors import KindError, LimitError


cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL
    int PyList_Append(object items, object item) except -1
    int PyDict_SetItem(object items, object key, object value) except -1


cdef enum:
    # Turning digits into an int takes quadratic time, so longer integers stay Decimals.
    MAX_INT_DIGITS = 100_000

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
    if tag == STRING:
        return writer.put(decode_text(text))
    if tag == INTEGER:
        return writer.put(word)
    if tag == FLOAT:
        return writer.put(as_double(word))
    if tag == FALSE or tag == TRUE:
        return writer.put(tag == TRUE)
    if tag == DECIMAL:
        return writer.put(exact_number(decode_text(text)))
    if tag == BYTES:
        return writer.put((<const char*>text.data)[:text.size])
    if is_time(tag) or tag == INTERVAL:
        return writer.put(time_object(tag, word))
    if tag != ARRAY and tag != OBJECT:
        return writer.put(None)
    inner = [] if tag == ARRAY else {}
    writer.put(inner)
    writer.outer.append(writer.container)
    writer.container = inner
    return 0


cdef int on_key(ObjectWriter writer, uint8_t tag, int64_t word, Text name) except -1:
    cdef int32_t id = writer.key_ids.intern(0, name)
    if id == len(writer.keys):
        writer.keys.append(decode_text(name))
    writer.name = writer.keys[id]
    return 0


cdef int on_end(ObjectWriter writer, uint8_t tag, int64_t word, Text text) except -1:
    writer.container = writer.outer.pop()
    return 0


cdef exact_number(str digits):
    number = Decimal(digits)
    return int(number) if len(digits) <= MAX_INT_DIGITS and digits.lstrip("-").isdigit() else number


def to_objects(Vector values not None):
    """A list with each row as a Python object; missing is None."""
    cdef ObjectWriter writer = ObjectWriter()
    cdef Py_ssize_t i
    for i in range(values.size):
        emit_row(values, i, writer)
    return writer.container


@cython.final
cdef class ObjectReader:
    cdef Writer out
    cdef Buffer scratch

    def __cinit__(self, Writer out):
        self.out = out
        self.scratch = new_buffer(0)

    cdef Text padded(self, text) except *:
        """The text's bytes, in a block that a writer may read past the end of."""
        cdef Py_ssize_t size
        cdef const char* data
        try:
            data = PyUnicode_AsUTF8AndSize(text, &size)
        except UnicodeEncodeError:
            encoded = encode_text(str.__str__(text))
            data, size = encoded, len(encoded)
        return self.pad(data, size)

    cdef Text pad(self, const char* data, Py_ssize_t size) except *:
        self.scratch.run.size = 0
        append(&self.scratch.run, data, size)
        append_byte(&self.scratch.run, 0)
        return Text(self.scratch.run.data, size)

    cdef int read(self, value, int depth) except -1:
        cdef int overflow = 0
        cdef int64_t word
        if isinstance(value, str):
            return self.out.text(STRING, self.padded(value))
        if value is None or value is True or value is False:
            return self.out.scalar(NIL if value is None else TRUE if value is True else FALSE, 0)
        if isinstance(value, int):
            word = PyLong_AsLongLongAndOverflow(value, &overflow)
            return self.read_decimal(Decimal(value)) if overflow else self.out.scalar(INTEGER, word)
        if isinstance(value, float):
            return self.out.scalar(FLOAT, as_word(value))
        if isinstance(value, (dict, list, tuple)):
            if depth >= MAX_DEPTH:
                raise LimitError(f"a value is nested more than {<int>MAX_DEPTH} levels deep")
            return self.read_nested(value, depth + 1)
        if isinstance(value, Decimal):
            return self.read_decimal(value)
        if type(self.out) is not JsonWriter:  # There these would turn into strings.
            if isinstance(value, (date, timedelta)):
                tag = read_time_object(value, &word)
                return self.out.scalar(tag, word)
            if isinstance(value, bytes):
                return self.out.text(BYTES, self.pad(<const char*><bytes>value, len(value)))
        raise KindError(f"a value of type {type(value).__name__} has no JSON form")

    cdef int read_nested(self, value, int depth) except -1:
        if not isinstance(value, dict):
            self.out.begin(ARRAY)
            for item in value:
                self.read(item, depth)
            return self.out.end(ARRAY)
        self.out.begin(OBJECT)
        for name, item in value.items():
            if not isinstance(name, str):
                raise KindError(f"a key must be a string, and {name!r} is not")
            self.out.key(self.padded(name))
            self.read(item, depth)
        return self.out.end(OBJECT)

    cdef int read_decimal(self, value) except -1:
        """Take the kind that the JSON parser would give the same digits."""
        cdef Number number
        cdef Text text
        if not value.is_finite():
            return self.out.scalar(FLOAT, as_word(float("nan" if value.is_nan() else value)))
        text = self.padded(str(value))
        if scan_number(text.data, &number) == NULL:
            raise LimitError(f"the exponent of {value:.3e} is too large")
        if number.tag == DECIMAL:
            return self.out.text(DECIMAL, text)
        return self.out.scalar(number.tag, number.word)


def from_objects(values):
    """A vector with a row for each Python object."""
    cdef VectorWriter writer = VectorWriter()
    cdef ObjectReader reader = ObjectReader(writer)
    for value in values:
        reader.read(value, 0)
    return writer.finish()


def dump_documents(documents, size_t size):
    """JSON lines for the next dicts of an iterator, until they pass `size` bytes."""
    cdef JsonWriter writer = JsonWriter()
    cdef ObjectReader reader = ObjectReader(writer)
    for document in documents:
        if not isinstance(document, dict):
            raise KindError(f"a document must be a dict, not {type(document).__name__}")
        reader.read(document, 0)
        writer.end_line()
        if writer.out.run.size >= size:
            break
    return writer.out
