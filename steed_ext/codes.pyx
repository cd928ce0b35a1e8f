"""Keys as small integers: entries of one dictionary, booleans, and integers of a small range."""

cimport cython
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, int64_t, uint8_t, uint64_t

from steed_ext.intrinsics cimport unlikely, wide_void
from steed_ext.kinds cimport ABSENT, BLOBS, BOOLEANS, BYTES, INTEGER, STRING, TRUE, bit_of
from steed_ext.memory cimport filled_rows, new_rows
from steed_ext.vector cimport Strings, Vector


cdef enum:
    SMALL_DOMAIN = 1 << 14


cdef Py_ssize_t dictionary_size(Vector values) noexcept:
    """The entries of the one dictionary that all of the vector's strings are in; else 0."""
    if len(values.sources) == 1 and isinstance(values.sources[0], Strings):
        return (<Strings>values.sources[0]).size
    return 0


cdef Py_ssize_t small_range(Vector values, int64_t* low) noexcept nogil:
    """How many integers there are from the least to the greatest, if that is small; else more."""
    cdef int64_t least = INT64_MAX, most = INT64_MIN
    cdef Py_ssize_t i
    for i in range(values.size):
        if values.tags[i] == INTEGER and unlikely(not least <= values.words[i] <= most):
            least, most = min(least, values.words[i]), max(most, values.words[i])
            if <uint64_t>(most - least) >= SMALL_DOMAIN:
                return SMALL_DOMAIN
    low[0] = least
    return most - least + 1 if least <= most else 0


cdef wide_void add_digit(
    int32_t* codes, int32_t radix, Vector values, uint8_t tag, int64_t low, Py_ssize_t size
) noexcept nogil:
    """The first key's radix is 0."""
    cdef const uint8_t* tags = values.tags
    cdef const int64_t* words = values.words
    cdef Py_ssize_t i
    cdef int32_t code
    for i in range(size):
        code = <int32_t>(words[i] - low) & -<int32_t>(tags[i] == tag)
        codes[i] = (codes[i] * radix if radix else 0) + code + min(tags[i], TRUE + 1)


@cython.final
cdef class Codes:
    cdef Rows spread(self, Rows numbers):
        cdef int32_t* number = self.places.at
        cdef int32_t* at = self.codes.at
        cdef Py_ssize_t i, size = self.codes.size
        with nogil:
            for i in range(self.firsts.size):
                number[at[self.firsts.at[i]]] = numbers.at[i]
            for i in range(size):
                at[i] = number[at[i]]
        return self.codes


cdef Codes find_codes(list vectors, Py_ssize_t size):
    cdef Vector vector
    cdef Py_ssize_t i, entries, domain = 1, found = 0, largest = size // 2
    cdef uint8_t tag
    cdef int64_t low
    cdef list codings = []
    for vector in vectors:
        tag, low, entries = BYTES if vector.kinds & BLOBS else STRING, 0, dictionary_size(vector)
        if not vector.kinds & ~(ABSENT | BOOLEANS | 1 << INTEGER) and vector.kinds & 1 << INTEGER:
            with nogil:
                tag, entries = INTEGER, small_range(vector, &low)
            if entries == SMALL_DOMAIN:
                return None
        elif vector.kinds & ~(ABSENT | BOOLEANS | (bit_of(tag) if entries else 0)):
            return None
        elif len(vectors) == 1:
            largest = 4 * size  # Looking a string up costs ten times what this does.
        domain *= entries + TRUE + 1
        if domain > largest:
            return None
        codings.append((vector, tag, low, entries + TRUE + 1 if codings else 0))

    cdef Codes out = Codes.__new__(Codes)
    out.codes = new_rows(size) if vectors else filled_rows(size, 0)
    out.places = filled_rows(domain, -1)
    out.firsts = new_rows(domain + 1)
    cdef int32_t* codes = out.codes.at
    cdef int32_t* places = out.places.at
    cdef int32_t* firsts = out.firsts.at
    cdef int32_t radix, is_new
    for vector, tag, low, radix in codings:
        with nogil:
            add_digit(codes, radix, vector, tag, low, size)
    with nogil:
        if 16 * domain < size:
            for i in range(size):
                if unlikely(places[codes[i]] < 0):
                    places[codes[i]] = found
                    firsts[found] = i
                    found += 1
        else:
            for i in range(size):
                is_new = places[codes[i]] >> 31  # As a mask: a branch would be a coin toss.
                places[codes[i]] += found + 1 & is_new
                firsts[found] = i
                found -= is_new
    out.firsts.size = found
    return out if 8 * found < 7 * size else None
