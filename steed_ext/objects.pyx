"""Python objects to writers. These kernels hold the GIL."""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport int64_t

from steed_ext.detached cimport VectorWriter
from steed_ext.intrinsics cimport as_word
from steed_ext.json_writer cimport JsonWriter
from steed_ext.kinds cimport (
    ARRAY, BYTES, DECIMAL, FALSE, FLOAT, INTEGER, MAX_DEPTH, NIL, OBJECT, STRING, TRUE,
)
from steed_ext.memory cimport Buffer, Text, append, append_byte, new_buffer
from steed_ext.numbers cimport Number, scan_number
from steed_ext.text cimport encode_text
from steed_ext.times cimport read_time_object
from steed_ext.vector cimport Writer

from datetime import date, timedelta
from decimal import Decimal

from steed_ext.errors import KindError, LimitError
from steed_ext.object_writer import to_objects  # no-cython-lint


cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL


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
