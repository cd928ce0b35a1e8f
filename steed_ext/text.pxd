# Text is UTF-8 that may also hold lone surrogates, so that cut-off emoji survive.

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcmp

from steed_ext.intrinsics cimport load64, swap_bytes
from steed_ext.memory cimport Text


cdef inline str decode_text(Text text):
    return PyUnicode_DecodeUTF8(<char*>text.data, text.size, "surrogatepass")


cdef inline bytes encode_text(str text):
    return text.encode("utf-8", "surrogatepass")


cdef inline Text text_in(bytes data) noexcept:
    return Text(<const uint8_t*>data, len(data))


cdef inline bint is_surrogate(const uint8_t* p) noexcept nogil:
    return p[0] == 0xED and p[1] >= 0xA0


cdef inline bint same_text(Text a, Text b) noexcept nogil:
    return a.size == b.size and memcmp(a.data, b.data, a.size) == 0


cdef inline int compare_text(Text a, Text b) noexcept nogil:
    """-1, 0 or 1. The order of UTF-8 bytes is the order of code points."""
    cdef int order = memcmp(a.data, b.data, min(a.size, b.size))
    if order == 0:
        return (a.size > b.size) - (a.size < b.size)
    return 1 if order > 0 else -1


cdef inline uint64_t text_prefix(Text text) noexcept nogil:
    """The first eight bytes of padded text, zero-filled, as a number that sorts like them."""
    cdef uint64_t prefix = swap_bytes(load64(text.data))
    if text.size >= 8:
        return prefix
    return prefix & ~(~(<uint64_t>0) >> (8 * text.size))


cdef inline Py_ssize_t characters_in(Text text) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i in range(text.size):
        count += text.data[i] & 0xC0 != 0x80
    return count
