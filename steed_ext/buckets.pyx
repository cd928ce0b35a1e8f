"""The hash of a primary index. Stored tables depend on it, so it can never change.

docs/placement.md defines it.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from steed_ext.intrinsics cimport as_double, load64
from steed_ext.kinds cimport (
    DECIMAL, FAILED, FLOAT, INTEGER, INTERVAL, NIL, OBJECT, STRING, TIMESTAMP, is_time,
)
from steed_ext.memory cimport Bytes, Rows, Text, append_byte, extend, new_rows, release
from steed_ext.numbers cimport Number, canonical_float, is_digit, is_whole
from steed_ext.ordering cimport KeyWriter
from steed_ext.pacing cimport Pace, keep_pace
from steed_ext.times cimport moment_of
from steed_ext.vector cimport Strings, Vector, Writer, emit_row, whole_vector


cdef inline uint64_t mix(uint64_t hash, uint64_t word) noexcept nogil:
    hash = (hash ^ word) + 0x9E3779B97F4A7C15ULL
    hash = (hash ^ hash >> 30) * 0xBF58476D1CE4E5B9ULL
    hash = (hash ^ hash >> 27) * 0x94D049BB133111EBULL
    return hash ^ hash >> 31


cdef inline uint64_t hash_scalar(uint8_t tag, int64_t word) noexcept nogil:
    if tag == INTEGER or tag == INTERVAL:
        return mix(tag, word)
    if tag == FLOAT:
        if is_whole(as_double(word)):
            return mix(INTEGER, <int64_t>as_double(word))
        return mix(FLOAT, canonical_float(as_double(word)))
    if is_time(tag):
        return mix(mix(TIMESTAMP, moment_of(tag, word).micros), moment_of(tag, word).nanos)
    return mix(tag if NIL < tag < FAILED else <uint8_t>NIL, 0)


cdef inline uint64_t hash_text(uint8_t tag, Text text) noexcept nogil:
    cdef uint64_t last = 0, hash = mix(tag, text.size)
    cdef Py_ssize_t i
    for i in range(text.size // 8):
        hash = mix(hash, load64(text.data + 8 * i))
    if text.size % 8:
        memcpy(&last, text.data + text.size - text.size % 8, text.size % 8)
        hash = mix(hash, last)
    return hash


# An array or object that has begun and not ended.
cdef struct Open:
    uint64_t hash
    uint64_t key
    bint is_object


@cython.final
cdef class HashWriter(Writer):
    cdef uint64_t hash  # Of the last whole value.
    cdef Bytes stack
    cdef Bytes digits
    cdef KeyWriter keys
    cdef Strings decimals
    cdef Vector decimal  # One row, as `narrow` reads a vector.

    def __cinit__(self):
        self.keys = KeyWriter()
        self.decimals = Strings()
        self.decimal = whole_vector(self.decimals, DECIMAL, 1)

    def __dealloc__(self):
        release(self.stack.data)
        release(self.digits.data)

    cdef inline Open* innermost(self) noexcept nogil:
        return <Open*>(self.stack.data + self.stack.size) - 1

    cdef inline int put(self, uint64_t hash) noexcept nogil:
        cdef Open* outer
        self.hash = hash
        if self.stack.size:
            outer = self.innermost()
            if outer.is_object:
                outer.hash += mix(outer.key, hash)
            else:
                outer.hash = mix(outer.hash, hash)
        return 0

    cdef int scalar(self, uint8_t tag, int64_t word) except -1 nogil:
        return self.put(hash_scalar(tag, word))

    cdef int text(self, uint8_t tag, Text text) except -1 nogil:
        cdef Number number
        cdef Py_ssize_t i
        if tag != DECIMAL:
            return self.put(hash_text(tag, text))
        self.decimal.words[0] = self.decimals.add(text)
        self.keys.narrow(self.decimal, 0, &number)
        if number.tag != DECIMAL:
            return self.scalar(number.tag, number.word)
        self.digits.size = 0
        for i in range(text.size):
            if text.data[i] | 0x20 == c'e':
                break
            if is_digit(text.data[i]) and (self.digits.size or text.data[i] != c'0'):
                append_byte(&self.digits, text.data[i])
        while self.digits.data[self.digits.size - 1] == c'0':
            self.digits.size -= 1
        return self.put(hash_text(DECIMAL, Text(self.digits.data, self.digits.size)))

    cdef int key(self, Text name) except -1 nogil:
        self.innermost().key = hash_text(STRING, name)
        return 0

    cdef int begin(self, uint8_t tag) except -1 nogil:
        (<Open*>extend(&self.stack, sizeof(Open)))[0] = Open(0, 0, tag == OBJECT)
        return 0

    cdef int end(self, uint8_t tag) except -1 nogil:
        cdef uint64_t members = self.innermost().hash
        self.stack.size -= sizeof(Open)
        return self.put(mix(tag, members))


def buckets_of(Vector values not None):
    """Each row's bucket, from 0 to 65,535. A row that has failed counts as null."""
    cdef Rows buckets = new_rows(values.size)
    cdef HashWriter writer = HashWriter()
    cdef Pace pace = Pace(0, 0)
    cdef Py_ssize_t i
    with nogil:
        for i in range(values.size):
            keep_pace(&pace, 1)
            if DECIMAL <= values.tags[i] <= OBJECT:
                emit_row(values, i, writer)
                buckets.at[i] = writer.hash >> 48
            else:
                buckets.at[i] = hash_scalar(values.tags[i], values.words[i]) >> 48
    return buckets
