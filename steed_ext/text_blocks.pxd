# Reads the strings of many rows at once, so that their misses of the cache overlap.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from steed_ext.intrinsics cimport load64, prefetch
from steed_ext.kinds cimport bit_of
from steed_ext.memory cimport Text
from steed_ext.text cimport text_prefix
from steed_ext.vector cimport Strings, Vector, index_in, read_string, source_in


cdef enum:
    MOST_TEXTS = 256

cdef struct TextBlock:
    Py_ssize_t size
    int32_t rows[MOST_TEXTS]
    Text texts[MOST_TEXTS]  # Padded.


cdef inline int read_block(
    Vector values, Py_ssize_t start, Py_ssize_t stop, TextBlock* block, uint32_t kinds
) except -1 nogil:
    """Those of some rows whose tags are in `kinds`."""
    cdef const uint8_t* tags = values.tags
    cdef Py_ssize_t i, size = 0
    for i in range(start, stop):
        block.rows[size] = i
        size += kinds & bit_of(tags[i]) != 0
    block.size = size
    return read_texts(values, block)


cdef inline int read_texts(Vector values, TextBlock* block) except -1 nogil:
    """Those of the block's rows."""
    cdef const int64_t* words = values.words
    cdef void** sources = <void**>values.source_at
    cdef Py_ssize_t n, size = block.size
    cdef int64_t word
    for n in range(size):
        prefetch(words + block.rows[n])
    for n in range(size):
        word = words[block.rows[n]]
        prefetch(<int64_t*>(<Strings>sources[source_in(word)]).offsets.data + index_in(word))
    for n in range(size):
        word = words[block.rows[n]]
        read_string(<Strings>sources[source_in(word)], index_in(word), block.texts + n)
        prefetch(block.texts[n].data)
        prefetch(block.texts[n].data + block.texts[n].size)
    return 0


cdef inline bint same_padded(Text a, Text b) noexcept nogil:
    """From the end, as keys often share a prefix."""
    cdef Py_ssize_t at = a.size
    if at != b.size:
        return False
    if at < 8:
        return (load64(a.data) ^ load64(b.data)) & ((1ULL << 8 * at) - 1) == 0
    while at > 8:
        at -= 8
        if load64(a.data + at) != load64(b.data + at):
            return False
    return load64(a.data) == load64(b.data)


cdef inline int compare_padded(Text a, Text b) noexcept nogil:
    """-1, 0 or 1."""
    cdef Py_ssize_t at = 0, common = min(a.size, b.size)
    while at + 8 <= common and load64(a.data + at) == load64(b.data + at):
        at += 8
    cdef uint64_t x = text_prefix(Text(a.data + at, common - at))
    cdef uint64_t y = text_prefix(Text(b.data + at, common - at))
    return (x > y) - (x < y) if x != y else (a.size > b.size) - (a.size < b.size)
