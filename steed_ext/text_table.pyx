"""Strings and bytes as keys.

A lookup reads a bucket, an entry and its bytes, and each may miss the cache. So a block of rows
takes each step together, and prefetches for the next.
"""

cimport cython
from libc.stdint cimport uint64_t

from steed_ext.hash_index cimport (
    BLOCK, BUCKET_SIZE, CACHED_KEYS, Bucket, after, candidates_in, has_room, home, insert,
    likely_id, next_room, reset,
)
from steed_ext.interner cimport hash_bytes
from steed_ext.intrinsics cimport likely, prefetch, trailing_zeros, unlikely
from steed_ext.kinds cimport STRING, bit_of
from steed_ext.memory cimport Text, check_row_count, filled_rows, new_rows, release, reserve
from steed_ext.pacing cimport Pace, keep_pace
from steed_ext.text_blocks cimport TextBlock, read_block, same_padded


cdef enum:
    AHEAD = 16


cdef inline uint64_t widened(uint32_t hash) noexcept nogil:
    return hash * 0x9E3779B97F4A7C15ULL


cdef inline void hash_block(const TextBlock* block, uint32_t* hashes) noexcept nogil:
    cdef Py_ssize_t n
    for n in range(block.size):
        hashes[n] = hash_bytes(block.texts[n].data, block.texts[n].size, STRING) >> 32


cdef inline void warm(TextTable table, const uint32_t* hashes, Py_ssize_t count) noexcept nogil:
    cdef const Known* known = <Known*>table.known.data
    cdef Index index = table.index
    cdef int32_t[BLOCK] ids
    cdef Py_ssize_t n
    if table.size > CACHED_KEYS:
        for n in range(count):
            prefetch(home(index, widened(hashes[n])))
        for n in range(count):
            ids[n] = likely_id(index, widened(hashes[n]))
            prefetch(known + ids[n])
        for n in range(count):
            prefetch(known[ids[n]].data)
            prefetch(known[ids[n]].data + known[ids[n]].size)


cdef inline int32_t look_up(
    Index index, const Known* known, uint32_t hash, Text text
) noexcept nogil:
    cdef Bucket* bucket = home(index, widened(hash))
    cdef uint32_t candidates
    cdef int32_t id
    while True:
        candidates = candidates_in(bucket, widened(hash))
        while candidates:
            id = bucket.ids[trailing_zeros(candidates)]
            if known[id].hash == hash and same_padded(Text(known[id].data, known[id].size), text):
                return id
            candidates &= candidates - 1
        if likely(bucket.size < BUCKET_SIZE):
            return -1
        bucket = after(index, bucket)


@cython.final
cdef class TextTable:
    def __cinit__(self):
        self.null_id = -1
        self.sources = set()
        reset(&self.index, &self.index_memory, 0)

    def __dealloc__(self):
        release(self.index_memory.data)
        release(self.known.data)

    cdef int expect(self, Py_ssize_t size) except -1 nogil:
        if has_room(self.index, size):
            return 0
        reset(&self.index, &self.index_memory, size)
        reserve(&self.known, sizeof(Known) * (size - self.size))
        cdef const Known* known = <Known*>self.known.data
        cdef Py_ssize_t id
        for id in range(self.size):
            prefetch(home(self.index, widened(known[min(id + <int>AHEAD, self.size - 1)].hash)))
            if id != self.null_id:
                insert(self.index, widened(known[id].hash), id)
        return 0

    cdef tuple assign(self, Vector values, uint32_t kinds):
        check_row_count(self.size + values.size)
        cdef Rows ids = new_rows(values.size)
        cdef Rows new = new_rows(values.size)
        cdef Py_ssize_t i, n, stop, size, start = 0, before = self.size
        cdef int32_t* firsts = new.at - before
        cdef int32_t* at = ids.at
        cdef const uint8_t* tags = values.tags
        cdef uint32_t[BLOCK] hashes
        cdef TextBlock block
        cdef Text text
        cdef Known* known
        cdef Index index
        cdef int32_t id
        cdef Pace pace = Pace(0, 0)
        try:
            with nogil:
                while start < values.size:
                    stop = min(start + <int>BLOCK, values.size)
                    keep_pace(&pace, stop - start)
                    if not has_room(self.index, self.size + stop - start):
                        self.expect(next_room(self.size + stop - start))
                    reserve(&self.known, sizeof(Known) * (stop - start))
                    read_block(values, start, stop, &block, kinds)
                    hash_block(&block, hashes)
                    warm(self, hashes, block.size)
                    known, index, size, n = <Known*>self.known.data, self.index, self.size, 0
                    for i in range(start, stop):
                        if kinds & bit_of(tags[i]):
                            text = block.texts[n]
                            id = look_up(index, known, hashes[n], text)
                            if id < 0:
                                id = size
                                size += 1
                                insert(index, widened(hashes[n]), id)
                                known[id] = Known(text.data, text.size, hashes[n])
                                firsts[id] = i
                            n += 1
                        else:
                            if unlikely(self.null_id < 0):
                                self.null_id = size
                                size += 1
                                known[self.null_id] = Known(NULL, 0, 0)
                                firsts[self.null_id] = i
                            id = self.null_id
                        at[i] = id
                    self.size = size
                    self.known.size = sizeof(Known) * size
                    start = stop
        finally:
            if self.size > before:
                self.sources.update(values.sources)
        new.size = self.size - before
        return ids, new

    cdef Rows find(self, Vector values, uint32_t kinds):
        cdef Rows ids = filled_rows(values.size, -1)
        cdef const Known* known = <Known*>self.known.data
        cdef Py_ssize_t n, start = 0
        cdef uint32_t[BLOCK] hashes
        cdef TextBlock block
        cdef Pace pace = Pace(0, 0)
        with nogil:
            while start < values.size:
                keep_pace(&pace, BLOCK)
                read_block(values, start, min(start + <int>BLOCK, values.size), &block, kinds)
                hash_block(&block, hashes)
                warm(self, hashes, block.size)
                for n in range(block.size):
                    ids.at[block.rows[n]] = look_up(self.index, known, hashes[n], block.texts[n])
                start += BLOCK
        return ids


cdef int hash_texts(Vector values, uint32_t kinds, int64_t* words) except -1 nogil:
    cdef Py_ssize_t n, start = 0
    cdef TextBlock block
    cdef Pace pace = Pace(0, 0)
    while start < values.size:
        keep_pace(&pace, BLOCK)
        read_block(values, start, min(start + <int>BLOCK, values.size), &block, kinds)
        for n in range(block.size):
            words[block.rows[n]] = hash_bytes(block.texts[n].data, block.texts[n].size, STRING) >> 1
        start += BLOCK
    return 0
