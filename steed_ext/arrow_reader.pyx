"""The buffers of Arrow arrays as vectors. No row is null: the caller applies validity."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from steed_ext.kinds cimport BOOLEANS, DATE, FALSE, TIMESTAMP
from steed_ext.memory cimport Rows, Text, check_row_count, new_rows
from steed_ext.times cimport END_OF_TIME, FIRST_TIME
from steed_ext.vector cimport Strings, Vector, filled_vector, new_vector, whole_vector

from steed_ext.errors import LimitError


def read_bits(const uint8_t[::1] bits not None, Py_ssize_t start, Py_ssize_t size):
    cdef Vector out = new_vector(size, BOOLEANS)
    cdef Py_ssize_t i
    with nogil:
        for i in range(size):
            out.tags[i] = FALSE + (bits[(start + i) >> 3] >> ((start + i) & 7) & 1)
    return out


def read_words(const int64_t[::1] words not None, uint8_t tag):
    cdef Vector out = filled_vector(words.shape[0], tag)
    cdef Py_ssize_t i
    cdef bint in_range = True
    with nogil:
        memcpy(out.words, &words[0], 8 * out.size)
        if tag == TIMESTAMP or tag == DATE:
            for i in range(out.size):
                in_range &= FIRST_TIME <= out.words[i] < END_OF_TIME
    if not in_range:
        raise LimitError("a time lies outside the years 1 to 9999")
    return out


def read_texts(const int64_t[::1] offsets not None, const uint8_t[::1] data not None, uint8_t tag):
    cdef Strings strings = Strings()
    cdef Py_ssize_t i
    with nogil:
        for i in range(offsets.shape[0] - 1):
            strings.add(Text(&data[0] + offsets[i], offsets[i + 1] - offsets[i]))
    return whole_vector(strings, tag, strings.size)


def offsets_for(const int64_t[::1] lengths not None):
    """The offsets of runs that lie end to end."""
    cdef Rows offsets = new_rows(lengths.shape[0] + 1)
    cdef Py_ssize_t i, total = 0
    offsets.at[0] = 0
    with nogil:
        for i in range(lengths.shape[0]):
            total += lengths[i]
            offsets.at[i + 1] = total
    check_row_count(total)
    return offsets
