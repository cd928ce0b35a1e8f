cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from steed_ext.intrinsics cimport is_published, unlikely
from steed_ext.kinds cimport ABSENT, FAILURES, NIL, bit_of
from steed_ext.memory cimport Bytes, Rows, Text
from steed_ext.packing cimport PAGE_SIZE


# Receives a value piece by piece. An object is begin, then key and value in turn, then end.
cdef class Writer:
    cdef Writer filter  # A source that must change what it emits keeps its own writer here.

    cdef int scalar(self, uint8_t tag, int64_t word) except -1 nogil
    cdef int text(self, uint8_t tag, Text text) except -1 nogil  # The text is padded.
    cdef int key(self, Text name) except -1 nogil
    cdef int begin(self, uint8_t tag) except -1 nogil
    cdef int end(self, uint8_t tag) except -1 nogil


# Holds the values that do not fit in a word, by index. Never changes once shared.
cdef class Source:
    cdef bint by_row  # It answers for the rows that ask, not for all of its values at once.

    cdef int emit(self, uint8_t tag, uint32_t index, Writer out) except -1 nogil


# A column of values of any kinds: a tag and a word for each row. The word is an integer, the
# bits of a float, or a *reference*: a place in `sources` over an index into that source.
# So strings are always dictionary codes, and nested values stay unassembled, through any
# number of filters, joins and sorts. Never changes once shared.
@cython.final
cdef class Vector:
    cdef readonly Py_ssize_t size
    cdef readonly uint32_t kinds  # A bit for each tag that may occur.
    cdef readonly tuple sources
    cdef readonly bint constant  # One row that stands for all.
    cdef readonly bint whole  # Row i is index i of the one source, and all of it is here.
    cdef uint8_t* tags
    cdef int64_t* words
    cdef PyObject** source_at
    cdef Py_ssize_t capacity

    cdef void set_sources(self, tuple sources) noexcept
    cdef int make_room(self, Py_ssize_t size) except -1 nogil
    cpdef Vector take(self, Rows rows)


# Strings, or the digits of decimals. The bytes of a stored column arrive a page at a time.
@cython.final
cdef class Strings(Source):
    cdef readonly Py_ssize_t size
    cdef Bytes offsets  # int64, one more than `size`.
    cdef Bytes data
    cdef uint8_t complete
    cdef Bytes loaded  # A flag for each page.
    cdef Py_ssize_t pages_missing
    cdef object read  # (start, size) -> bytes

    cdef int64_t add(self, Text text) except -1 nogil
    cdef int defer(self, size_t size, read) except -1
    cdef int load(self, int64_t start, int64_t end) except -1 with gil


# Arrays, or objects, whose members lie end to end in a vector.
@cython.final
cdef class Container(Source):
    cdef readonly Rows offsets
    cdef readonly Vector values  # A missing one is no member.
    cdef readonly Vector keys  # None if it holds only arrays.
    cdef dict fields  # Runs of keys that have been read, as many batches may share it.


cdef Vector new_vector(Py_ssize_t size, uint32_t kinds, tuple sources=*)
cdef Vector filled_vector(Py_ssize_t size, uint8_t tag)
cpdef Vector whole_vector(Source source, uint8_t tag, Py_ssize_t size)
cpdef Vector integer_vector(Rows rows)
cdef int emit_row(Vector vector, Py_ssize_t row, Writer out) except -1 nogil


cdef inline int64_t reference(int64_t source, uint32_t index) noexcept nogil:
    return source << 32 | index


cdef inline int32_t source_in(int64_t word) noexcept nogil:
    return word >> 32


cdef inline uint32_t index_in(int64_t word) noexcept nogil:
    return <uint32_t>word


cdef inline Py_ssize_t stride_of(Vector vector) noexcept nogil:
    """What to multiply a row number by, so that a constant always reads its one row."""
    return not vector.constant


cdef inline Py_ssize_t common_size(Vector a, Vector b) noexcept:
    return b.size if a.constant else a.size


cdef inline Vector result_of(Vector a, Vector b, uint32_t kinds):
    """An unset vector for a row-by-row function of `a` and `b`, which passes on their errors
    and gives null for their nulls."""
    cdef uint32_t passed = a.kinds | b.kinds
    cdef Vector out = new_vector(common_size(a, b), kinds | passed & FAILURES)
    out.kinds |= (passed & ABSENT != 0) << NIL
    out.constant = a.constant and b.constant
    return out


cdef inline void fail_row(Vector out, Py_ssize_t row, uint8_t cause) noexcept nogil:
    out.tags[row] = cause
    out.kinds |= FAILURES


cdef inline int push(Vector vector, uint8_t tag, int64_t word) except -1 nogil:
    if unlikely(vector.size == vector.capacity):
        vector.make_room(vector.size + 1)
    vector.tags[vector.size] = tag
    vector.words[vector.size] = word
    vector.kinds |= bit_of(tag)
    vector.size += 1
    return 0


cdef inline int read_string(Strings strings, uint32_t index, Text* out) except -1 nogil:
    cdef int64_t start = (<int64_t*>strings.offsets.data)[index]
    cdef int64_t end = (<int64_t*>strings.offsets.data)[index + 1]
    if unlikely(not is_published(&strings.complete)) and not (
        end - start <= PAGE_SIZE
        and is_published(strings.loaded.data + start // PAGE_SIZE)
        and is_published(strings.loaded.data + end // PAGE_SIZE)
    ):
        strings.load(start, end)
    out.data = strings.data.data + start
    out.size = end - start
    return 0


cdef inline int read_text(Vector vector, Py_ssize_t row, Text* out) except -1 nogil:
    """The bytes of a string or decimal row."""
    cdef int64_t word = vector.words[row]
    return read_string(<Strings>vector.source_at[source_in(word)], index_in(word), out)
