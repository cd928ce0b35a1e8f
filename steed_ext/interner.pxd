cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from steed_ext.intrinsics cimport fold_multiply, load32, load64
from steed_ext.memory cimport Bytes, Text


cdef inline uint64_t hash_bytes(const uint8_t* p, size_t size, uint64_t seed) noexcept nogil:
    cdef uint64_t state = (seed ^ (size << 40)) * 0x9E3779B97F4A7C15ULL + 0xA0761D6478BD642FULL
    cdef uint64_t a = 0, b = 0
    cdef const uint8_t* end = p + size
    if size >= 8:
        while end - p > 16:
            state = fold_multiply(load64(p) ^ 0xE7037ED1A0B428DBULL, load64(p + 8) ^ state)
            p += 16
        a = load64(p if end - p >= 8 else end - 8)
        b = load64(end - 8)
    elif size >= 4:
        a = load32(p)
        b = load32(end - 4)
    elif size:
        a = p[0] | (p[size >> 1] << 8) | ((end - 1)[0] << 16)
    return fold_multiply(a ^ 0xE7037ED1A0B428DBULL, b ^ state) * 0xD6E8FEB86659FD93ULL


# Open addressing with linear probing. A slot is zero, or a hash's high half over (ID + 1).
# A key's first slot comes from the hash's top bits, so growing needs no key.
cdef struct Slots:
    uint64_t* at
    uint64_t mask
    int shift

cdef struct Entry:
    int64_t scope
    int64_t start  # In `text`; the next entry's start is this one's end.


# Gives each distinct (scope, bytes) the next integer ID. `find` is safe on many threads at once.
@cython.final
cdef class Interner:
    cdef Slots slots
    cdef Bytes entries
    cdef Bytes text  # Every key's bytes, in ID order.
    cdef int32_t size

    cdef int clear(self, size_t expected) except -1 nogil
    cdef uint64_t* probe(self, uint64_t hash, int64_t scope, Text key) noexcept nogil
    cdef int32_t find(self, int64_t scope, Text key) noexcept nogil  # -1 if absent.
    cdef int32_t intern(self, int64_t scope, Text key) except -1 nogil


cdef inline Text interned(Interner interner, int32_t id) noexcept nogil:
    cdef Entry* entry = <Entry*>interner.entries.data + id
    return Text(interner.text.data + entry.start, entry[1].start - entry.start)
