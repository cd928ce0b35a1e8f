# From hashes to IDs. Its owner keeps the keys, and compares those of the candidates.

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from steed_ext.intrinsics cimport equal_bits, trailing_zeros, unlikely
from steed_ext.memory cimport Bytes, extend


cdef enum:
    BLOCK = 256  # Rows hashed, and their buckets prefetched, before any is probed.
    BUCKET_SIZE = 12
    BUCKET_LOAD = 7  # The most keys to a bucket, on average.
    CACHED_KEYS = 4096  # Up to here, prefetching gains nothing.

# One cache line. A single compare finds the entries whose mark, a byte of the hash, is right,
# so a lookup takes one miss and a branch that is seldom mispredicted.
cdef struct Bucket:
    uint8_t marks[BUCKET_SIZE]  # Zero in an empty entry.
    uint32_t size
    int32_t ids[BUCKET_SIZE]

cdef struct Index:
    Bucket* buckets
    uint64_t count


cdef inline int reset(Index* index, Bytes* memory, Py_ssize_t keys) except -1 nogil:
    """Make it empty, with room for so many keys."""
    cdef uint64_t count = keys // (BUCKET_LOAD - 1) + 4
    memory.size = 0
    memset(extend(memory, count * sizeof(Bucket)), 0, count * sizeof(Bucket))
    index[0] = Index(<Bucket*>memory.data, count)
    return 0


cdef inline bint has_room(Index index, Py_ssize_t keys) noexcept nogil:
    return <uint64_t>keys <= index.count * BUCKET_LOAD


cdef inline Py_ssize_t next_room(Py_ssize_t keys) noexcept nogil:
    """While a table is small, growing costs more than spare room does."""
    return keys * (4 if keys < 1 << 18 else 2)


cdef inline uint8_t mark_of(uint64_t hash) noexcept nogil:
    return max(<uint8_t>(hash >> 24), <uint8_t>1)


cdef inline Bucket* home(Index index, uint64_t hash) noexcept nogil:
    return index.buckets + ((hash >> 32) * index.count >> 32)


cdef inline Bucket* after(Index index, Bucket* bucket) noexcept nogil:
    return bucket + 1 if bucket + 1 < index.buckets + index.count else index.buckets


cdef inline uint32_t candidates_in(const Bucket* bucket, uint64_t hash) noexcept nogil:
    return equal_bits(bucket.marks, mark_of(hash)) & ((1 << BUCKET_SIZE) - 1)


cdef inline int32_t likely_id(Index index, uint64_t hash) noexcept nogil:
    """The first candidate, to prefetch its key; else 0. It has no branch."""
    cdef Bucket* bucket = home(index, hash)
    cdef uint32_t candidates = candidates_in(bucket, hash)
    cdef int32_t id = bucket.ids[trailing_zeros(candidates | 1 << (BUCKET_SIZE - 1))]
    return id & -<int32_t>(candidates != 0)


cdef inline void insert(Index index, uint64_t hash, int32_t id) noexcept nogil:
    cdef Bucket* bucket = home(index, hash)
    while unlikely(bucket.size == BUCKET_SIZE):
        bucket = after(index, bucket)
    cdef uint32_t place = bucket.size
    bucket.size = place + 1
    bucket.marks[place] = mark_of(hash)
    bucket.ids[place] = id
