cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from steed_ext.intrinsics cimport as_double, as_word
from steed_ext.kinds cimport DECIMAL, FALSE, FLOAT, INTEGER, MISSING, NIL, TRUE, is_time
from steed_ext.memory cimport Bytes, Text
from steed_ext.numbers cimport Number, canonical_float, is_whole
from steed_ext.vector cimport Vector, Writer


# Writes a value's *key*: bytes that are equal for equal values, whatever their kind of number
# or order of members, and that sort as the values do.
@cython.final
cdef class KeyWriter(Writer):
    cdef Bytes out
    cdef Bytes starts  # Where the members of the open objects start; -1 opens an object.
    cdef Bytes scratch

    cdef int put_text(self, Text text) except -1 nogil
    cdef int put_number(self, Text digits) except -1 nogil
    cdef int sort_members(self) except -1 nogil
    cdef int encode(self, Vector vector, Py_ssize_t row, Text* key) except -1 nogil
    cdef int narrow(self, Vector vector, Py_ssize_t row, Number* number) except -1 nogil
    # -1, 0 or 1, for two values of any kinds.
    cdef int compare(self, Vector a, Py_ssize_t i, Vector b, Py_ssize_t j) except -2 nogil


cdef enum:
    NULL_RANK = 15


cdef inline uint8_t rank_of(uint8_t tag) noexcept nogil:
    """The place of a tag's domain in the order of all values. Only one domain's values compare."""
    if tag == MISSING or tag == NIL:
        return NULL_RANK
    if tag == FALSE or tag == TRUE:
        return 1
    if is_time(tag):
        return 3
    return 2 if tag == INTEGER or tag == FLOAT or tag == DECIMAL else tag


cdef inline uint64_t ordered_integer(int64_t word) noexcept nogil:
    return <uint64_t>word ^ (<uint64_t>1 << 63)


cdef inline uint64_t ordered_float(double value) noexcept nogil:
    cdef int64_t bits = canonical_float(value)
    return <uint64_t>(bits ^ (bits >> 63)) | (<uint64_t>(bits >= 0) << 63)


cdef inline int compare_integer_to_float(int64_t a, double b) noexcept nogil:
    if is_whole(b):
        return (a > <int64_t>b) - (a < <int64_t>b)
    # `b` has a fraction, so rounding `a` cannot cross it; or it lies beyond every integer.
    return 1 if b < a else -1


cdef inline int compare_numbers(uint8_t tag_a, int64_t a, uint8_t tag_b, int64_t b) noexcept nogil:
    """-1, 0 or 1, exactly, for two words that are each an integer or a float."""
    cdef uint64_t x, y
    if tag_a != tag_b:
        if tag_a == INTEGER:
            return compare_integer_to_float(a, as_double(b))
        return -compare_integer_to_float(b, as_double(a))
    if tag_a == INTEGER:
        return (a > b) - (a < b)
    x = ordered_float(as_double(a))
    y = ordered_float(as_double(b))
    return (x > y) - (x < y)


cdef inline bint is_word_number(uint8_t tag) noexcept nogil:
    return tag | 1 == FLOAT


cdef inline double to_double(uint8_t tag, int64_t word) noexcept nogil:
    # With no branch, which on a path that mixes the two kinds would be a coin toss.
    return as_double(word ^ (word ^ as_word(<double>word)) & -<int64_t>(tag == INTEGER))


cdef double nearest_double(Text digits) noexcept nogil
