"""Python objects to writers. These kernels hold the GIL."""

cimport cython
from cpython.datetime cimport (
    import_datetime, timedelta_days, timedelta_microseconds, timedelta_seconds,
)
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport INT64_MAX, int64_t, uint8_t

from steed_ext.builder cimport Builder, Field
from steed_ext.detached cimport VectorWriter
from steed_ext.interner cimport interned
from steed_ext.intrinsics cimport as_word
from steed_ext.kinds cimport (
    ARRAY, BYTES, DATE, DECIMAL, FALSE, FLOAT, INTEGER, MAX_DEPTH, NANOTIME, NIL, OBJECT, STRING,
    TIMESTAMP, TRUE,
)
from steed_ext.memory cimport Buffer, Text, append, append_byte, new_buffer
from steed_ext.numbers cimport Number, scan_number
from steed_ext.refill cimport BuilderWriter
from steed_ext.text cimport encode_text, same_text
from steed_ext.times cimport DAY, END_OF_TIME, FIRST_TIME, read_time_object
from steed_ext.vector cimport Writer

import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from steed_ext.errors import KindError, LimitError
from steed_ext.object_writer import to_objects  # no-cython-lint


cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL


import_datetime()

cdef object FIRST_DAY = date(1970, 1, 1)
cdef object EPOCH = datetime(1970, 1, 1)
cdef object ZONED_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
cdef object DATE_TYPE = date
cdef object DATETIME_TYPE = datetime


cdef inline bint is_named(Builder builder, Field* field, Text name) noexcept:
    return field != NULL and same_text(interned(builder.names, field.name), name)


cdef str joined_pairs(text):
    """Surrogates that make a pair are one character, as they are in JSON."""
    return str.encode(text, "utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


cdef int check_distinct(dict members) except -1:
    """Keys that differ in Python, by their class or their surrogates, may be one text."""
    names = [joined_pairs(name) for name in members if isinstance(name, str)]
    if len(set(names)) < len(names):
        raise KindError("a dict has two keys with the same text")
    return 0


@cython.final
cdef class ObjectReader:
    cdef Writer out
    cdef BuilderWriter filler  # `out`, if it fills a builder.
    cdef Buffer scratch
    cdef bint met_surrogate
    cdef int64_t size  # About that of the JSON text of all that has been read.
    cdef int64_t document_start
    cdef int64_t largest

    def __cinit__(self, Writer out):
        self.out = out
        self.filler = out if type(out) is BuilderWriter else None
        self.scratch = new_buffer(0)
        self.largest = INT64_MAX

    cdef inline int utf8(self, text, Text* out) except -1:
        """The text's bytes, good for as long as it is, and until the next call."""
        try:
            out.data = <const uint8_t*>PyUnicode_AsUTF8AndSize(text, &out.size)
        except UnicodeEncodeError:
            encoded = encode_text(joined_pairs(text))
            out[0] = self.pad(Text(<const uint8_t*>encoded, len(encoded)))
            self.met_surrogate = True
        return 0

    cdef Text pad(self, Text text) except *:
        """The bytes, in a block that a writer may read past the end of."""
        if text.data != self.scratch.run.data:
            self.scratch.run.size = 0
            append(&self.scratch.run, text.data, text.size)
            append_byte(&self.scratch.run, 0)
        return Text(self.scratch.run.data, text.size)

    cdef inline int count(self, int64_t size) except -1:
        self.size += size
        if self.size - self.document_start > self.largest:
            raise LimitError(f"the document is larger than the limit of {self.largest:,} bytes")
        return 0

    cdef inline int put_text(self, uint8_t tag, Text text) except -1:
        self.count(text.size)
        return self.out.text(tag, self.pad(text) if self.filler is None else text)

    cdef int read(self, value, int depth) except -1:
        cdef int overflow = 0
        cdef int64_t word
        cdef Text text
        self.size += 4
        if isinstance(value, str):
            self.utf8(value, &text)
            return self.put_text(STRING, text)
        if value is None or value is True or value is False:
            return self.out.scalar(NIL if value is None else TRUE if value is True else FALSE, 0)
        if isinstance(value, int):
            word = PyLong_AsLongLongAndOverflow(value, &overflow)
            return self.read_decimal(Decimal(value)) if overflow else self.out.scalar(INTEGER, word)
        if isinstance(value, (dict, list, tuple)):
            if depth >= MAX_DEPTH:
                raise LimitError(f"a value is nested more than {<int>MAX_DEPTH} levels deep")
            self.count(0)
            if type(value) is dict:
                return self.read_object(<dict>value, depth + 1)
            if isinstance(value, dict):
                return self.read_object(dict(value.items()), depth + 1)
            self.out.begin(ARRAY)
            for item in value:
                self.read(item, depth + 1)
            return self.out.end(ARRAY)
        if isinstance(value, float):
            return self.out.scalar(FLOAT, as_word(value))
        if type(value) is DATETIME_TYPE:
            epoch = EPOCH if value.utcoffset() is None else ZONED_EPOCH
            return self.put_time(TIMESTAMP, value - epoch)
        if type(value) is DATE_TYPE:
            return self.put_time(DATE, value - FIRST_DAY)
        if isinstance(value, bytes):
            return self.put_text(BYTES, Text(<const uint8_t*><bytes>value, len(value)))
        return self.read_rare(value, depth)

    cdef int read_object(self, dict members, int depth) except -1:
        cdef Field* previous = NULL
        cdef bint checked = False
        cdef Text text
        self.out.begin(OBJECT)
        if self.filler is not None:
            previous = self.filler.stack[self.filler.depth].column.inner
        for name, item in members.items():
            if not isinstance(name, str):
                raise KindError(f"a key must be a string, and {name!r} is not")
            self.met_surrogate = False
            self.utf8(name, &text)
            if not checked and (self.met_surrogate or type(name) is not str):
                check_distinct(members)
                checked = True
            self.size += text.size + 4
            if previous == NULL:
                self.out.key(self.pad(text))
            else:
                previous = self.put_key(previous, text)
            self.read(item, depth)
        return self.out.end(OBJECT)

    cdef inline Field* put_key(self, Field* previous, Text name) except NULL:
        """Try the two keys that last followed the one before, as the JSON parser does."""
        cdef Field* field = previous.followers[0]
        if not is_named(self.filler.builder, field, name):
            field = previous.followers[1]
            if not is_named(self.filler.builder, field, name):
                self.out.key(self.pad(name))
                field = self.filler.field
                if field.owner != previous.owner:  # It went to the overflow node.
                    return previous
            previous.followers[1] = previous.followers[0]
            previous.followers[0] = field
        self.filler.field = field
        self.filler.slot = field.owner.count - 1
        return field

    cdef int put_time(self, uint8_t tag, since) except -1:
        cdef int64_t word = timedelta_days(since) * DAY + timedelta_microseconds(since)
        word += timedelta_seconds(since) * <int64_t>1_000_000
        if not FIRST_TIME <= word < END_OF_TIME:
            raise LimitError("a time lies outside the years 1 to 9999")
        return self.out.scalar(tag, word)

    cdef int read_rare(self, value, int depth) except -1:
        cdef int64_t word
        if isinstance(value, Decimal):
            return self.read_decimal(value)
        numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
        if numpy and isinstance(value, (numpy.generic, numpy.ndarray)):
            return self.read_numpy(value, depth)
        if pandas and (value is pandas.NA or value is pandas.NaT):
            return self.out.scalar(NIL, 0)
        if isinstance(value, (date, timedelta)):
            if getattr(value, "nanoseconds", 0):
                raise KindError(f"an interval holds whole microseconds, and {value} does not")
            tag = read_time_object(value, &word)
            return self.out.scalar(tag, word)
        if isinstance(value, (bytearray, memoryview)):
            return self.read(bytes(value), depth)
        raise KindError(f"a value of type {type(value).__name__} has no JSON form")

    cdef int read_numpy(self, value, int depth) except -1:
        kind = value.dtype.kind
        if kind in "mM" and value.ndim:  # `tolist` would give nanoseconds as bare integers.
            return self.read(list(value), depth)
        plain = value.tolist()
        if kind in "mM" and isinstance(plain, int):
            unit = value.dtype.name.partition("[")[2]
            if unit == "ns]" and kind == "M":
                return self.out.scalar(NANOTIME, plain)
            if unit != "ns]" or plain % 1000:
                raise KindError(f"no time or interval is exactly {value!r}")
            plain = timedelta(microseconds=plain // 1000)
        if kind in "cV" or type(plain) is type(value):
            raise KindError(f"a value of type {value.dtype} has no JSON form")
        return self.read(plain, depth)

    cdef int read_decimal(self, value) except -1:
        """Take the kind that the JSON parser would give the same digits."""
        cdef Number number
        cdef Text text
        if not value.is_finite():
            return self.out.scalar(FLOAT, as_word(float("nan" if value.is_nan() else value)))
        digits = str(value)
        self.utf8(digits, &text)
        text = self.pad(text)
        if scan_number(text.data, &number) == NULL:
            raise LimitError(f"the exponent of {value:.3e} is too large")
        if number.tag == DECIMAL:
            return self.put_text(DECIMAL, text)
        return self.out.scalar(number.tag, number.word)


def from_objects(values):
    """A vector with a row for each Python object."""
    cdef VectorWriter writer = VectorWriter()
    cdef ObjectReader reader = ObjectReader(writer)
    for value in values:
        reader.read(value, 0)
    return writer.finish()


def fill_builder(
    Builder builder not None, documents, size_t most, int64_t size, int64_t largest
):
    """Add the next dicts of an iterator, until the builder has the `most` documents or these
    pass `size` bytes. None may pass `largest`. Returns their bytes, which are 0 only at the end."""
    cdef ObjectReader reader = ObjectReader(BuilderWriter(builder))
    reader.largest = largest
    for document in documents:
        if not isinstance(document, dict):
            raise KindError(f"a document must be a dict, not {type(document).__name__}")
        reader.document_start = reader.size
        reader.read(document, 0)
        if reader.size >= size or builder.root.count >= most:
            break
    return reader.size
