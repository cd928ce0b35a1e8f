# Finding things in padded text. Nothing here reads out of bounds if the text is not UTF-8.

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcmp

from steed_ext.intrinsics cimport equal_bits, high_bits, trailing_zeros
from steed_ext.memory cimport Text


cdef extern from "<string.h>" nogil:
    void* memmem(const void* haystack, size_t size, const void* needle, size_t needle_size)


ctypedef const uint8_t* Place


cdef inline Place end_of(Text text) noexcept nogil:
    return text.data + text.size


cdef inline Place next_character(Place p, Place end) noexcept nogil:
    p += 1
    while p < end and p[0] & 0xC0 == 0x80:
        p += 1
    return p


cdef inline Place previous_character(Place p, Place start) noexcept nogil:
    p -= 1
    while p > start and p[0] & 0xC0 == 0x80:
        p -= 1
    return p


cdef inline Place skip_characters(Place p, Place end, int64_t count) noexcept nogil:
    """`count` characters on, or the end."""
    cdef int64_t plain
    while count > 0 and p < end:
        plain = min(<int64_t>trailing_zeros(high_bits(p) | 0x10000), count, end - p)
        p = p + plain if plain else next_character(p, end)
        count -= plain if plain else 1
    return p


cdef inline uint32_t code_at(Place p) noexcept nogil:
    if p[0] < 0xC0:
        return p[0]
    if p[0] < 0xE0:
        return (p[0] & 0x1F) << 6 | p[1] & 0x3F
    if p[0] < 0xF0:
        return (p[0] & 0x0F) << 12 | (p[1] & 0x3F) << 6 | p[2] & 0x3F
    return (p[0] & 0x07) << 18 | (p[1] & 0x3F) << 12 | (p[2] & 0x3F) << 6 | p[3] & 0x3F


cdef inline bint has_at(Place p, Text part) noexcept nogil:
    return part.size == 0 or (p[0] == part.data[0] and memcmp(p, part.data, part.size) == 0)


cdef inline Place find(Place p, Place end, Text part) noexcept nogil:
    """Where `part` first occurs, or NULL. It tries 16 places at once, by first and last byte."""
    if part.size == 0:
        return p
    if part.size > 32:  # The library's search stays linear.
        return <Place>memmem(p, end - p, part.data, part.size)
    cdef Py_ssize_t last = part.size - 1
    cdef uint8_t head = part.data[0], tail = part.data[last]
    cdef uint32_t bits
    cdef Place found
    while p + last < end:
        bits = equal_bits(p, head) & equal_bits(p + last, tail)
        while bits:
            found = p + trailing_zeros(bits)
            if found + last >= end:
                return NULL
            if last < 2 or has_at(found + 1, Text(part.data + 1, last - 1)):
                return found
            bits &= bits - 1
        p += 16
    return NULL
