"""Hashing of rows by value: the table behind groups, joins, DISTINCT and IN, and partitioning."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from steed_ext.codes cimport Codes, find_codes
from steed_ext.hash_index cimport (
    BLOCK, BUCKET_SIZE, CACHED_KEYS, Bucket, Index, after, candidates_in, has_room, home, insert,
    likely_id, next_room, reset,
)
from steed_ext.interner cimport Interner, hash_bytes
from steed_ext.intrinsics cimport as_double, fold_multiply, likely, prefetch, trailing_zeros
from steed_ext.kinds cimport (
    ABSENT, BLOBS, BOOLEANS, BYTES, DECIMAL, FLOAT, INTEGER, INTERVALS, NIL, STRING, STRINGS,
    TIMESTAMP, bit_of, is_reference, is_time,
)
from steed_ext.memory cimport (
    Buffer, Bytes, Rows, Text, check_row_count, extend, filled_rows, new_rows, release, reserve,
    zeroed_buffer,
)
from steed_ext.numbers cimport Number, canonical_float, is_whole
from steed_ext.ordering cimport KeyWriter
from steed_ext.pacing cimport Pace, keep_pace
from steed_ext.text_table cimport TextTable, hash_texts
from steed_ext.times cimport Moment, moment_of
from steed_ext.vector cimport Vector, new_vector


cdef enum:
    AS_THEY_ARE = ABSENT | BOOLEANS | INTERVALS | 1 << INTEGER | 1 << TIMESTAMP
    TEXTS = STRINGS | BLOBS
    AHEAD = 16
    CACHED_ROWS = 1 << 17  # Up to here, prefetching the keys' rows gains nothing.

# What stands for a value that does not fit in a word.
cdef enum Mode:
    INTERN  # Its ID, made if new.
    FIND  # Its ID, or -1.
    HASH  # A hash that is the same in every process.


cdef Vector canonical(Vector values, KeyTable table, Mode mode):
    """Tags and words that are equal just where the values are. Tags below INTEGER have no word."""
    if not values.kinds & ~AS_THEY_ARE:
        return values
    cdef Vector out = new_vector(values.size, 0)
    if values.kinds & ~(ABSENT | BOOLEANS | TEXTS):
        set_other_words(values, None if table is None else table.interner, mode, out)
    else:
        memcpy(out.tags, values.tags, values.size)
    if values.kinds & TEXTS and mode == HASH:
        with nogil:
            hash_texts(values, TEXTS, out.words)
    elif values.kinds & TEXTS:
        set_text_words(values, table.texts, mode, out.words)
    return out


cdef int set_text_words(Vector values, TextTable texts, Mode mode, int64_t* words) except -1:
    cdef Codes codes = find_codes([values], values.size)
    cdef Vector asked = values if codes is None else values.take(codes.firsts)
    cdef Rows ids = texts.find(asked, TEXTS) if mode == FIND else texts.assign(asked, TEXTS)[0]
    ids = ids if codes is None else codes.spread(ids)
    cdef const uint8_t* tags = values.tags
    cdef const int32_t* at = ids.at
    cdef Py_ssize_t i, size = values.size
    cdef int64_t mask
    with nogil:
        for i in range(size):
            mask = -<int64_t>(tags[i] == STRING or tags[i] == BYTES)
            words[i] = at[i] & mask | words[i] & ~mask
    return 0


cdef int set_other_words(Vector values, Interner interner, Mode mode, Vector out) except -1:
    cdef KeyWriter keys = KeyWriter()
    cdef Py_ssize_t i
    cdef Number value
    cdef Moment moment
    cdef Text text
    cdef Pace pace = Pace(0, 0)
    with nogil:
        for i in range(values.size):
            keep_pace(&pace, 1)
            value = Number(values.tags[i], values.words[i])
            if value.tag == DECIMAL:
                keys.narrow(values, i, &value)
            if value.tag == FLOAT and is_whole(as_double(value.word)):
                value = Number(INTEGER, <int64_t>as_double(value.word))
            elif value.tag == FLOAT:
                value.word = canonical_float(as_double(value.word))
            elif is_time(value.tag):
                moment = moment_of(value.tag, value.word)
                if moment.nanos == 0:
                    value = Number(TIMESTAMP, moment.micros)
            elif is_reference(value.tag) and not TEXTS & bit_of(value.tag):
                keys.encode(values, i, &text)
                value.word = identify(interner, mode, value.tag, text)
            out.tags[i] = value.tag
            out.words[i] = value.word
    return 0


cdef inline int64_t identify(Interner interner, Mode mode, uint8_t tag, Text text) except -2 nogil:
    if mode == HASH:
        return hash_bytes(text.data, text.size, tag) >> 1
    return interner.intern(tag, text) if mode == INTERN else interner.find(tag, text)


cdef inline uint64_t hash_key(uint64_t seed, uint8_t tag, uint64_t word) noexcept nogil:
    seed += 0x2D358DCCAA6C78A5ULL + tag
    return fold_multiply(word ^ seed, 0x9E3779B97F4A7C15ULL) * 0xD6E8FEB86659FD93ULL


cdef inline uint64_t hash_row(const uint64_t* row, Py_ssize_t width) noexcept nogil:
    cdef uint64_t hash = 0
    cdef Py_ssize_t j
    for j in range(width):
        hash = hash_key(hash, (<const uint8_t*>(row + width))[j], row[j])
    return hash


cdef struct Column:
    const uint8_t* tags
    const int64_t* words


@cython.final
cdef class Flattener:
    """Lays keys out as flat rows, a block at a time: a word for each key, then their tags."""

    cdef list vectors
    cdef Buffer memory
    cdef Py_ssize_t width, stride
    cdef Column* columns
    cdef uint64_t* hashes
    cdef uint64_t* rows

    def __cinit__(self, list vectors, KeyTable table, Mode mode):
        cdef Vector vector
        cdef Py_ssize_t i
        self.vectors = [canonical(vector, table, mode) for vector in vectors]
        self.width = len(vectors)
        self.stride = stride_for(self.width)
        self.memory = zeroed_buffer(8 * BLOCK * (self.stride + 1) + self.width * sizeof(Column))
        self.hashes = <uint64_t*>self.memory.run.data
        self.rows = self.hashes + <int>BLOCK
        self.columns = <Column*>(self.rows + <int>BLOCK * self.stride)
        for i, vector in enumerate(self.vectors):
            self.columns[i] = Column(vector.tags, vector.words)

    cdef inline void fill(self, Py_ssize_t start, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t i, j, stride = self.stride, width = self.width
        cdef uint64_t* rows = self.rows
        cdef uint64_t* hashes = self.hashes
        cdef Column column
        cdef uint64_t word
        cdef uint8_t tag
        for j in range(width):
            column = Column(self.columns[j].tags + start, self.columns[j].words + start)
            for i in range(size):
                tag = max(column.tags[i], <uint8_t>NIL)
                word = column.words[i] & -<int64_t>(tag >= INTEGER)
                rows[i * stride + j] = word
                (<uint8_t*>(rows + i * stride + width))[j] = tag
                hashes[i] = hash_key(hashes[i] if j else 0, tag, word)

    cdef inline bint has_null(self, Py_ssize_t i) noexcept nogil:
        cdef const uint8_t* tags = <uint8_t*>(self.rows + i * self.stride + self.width)
        cdef Py_ssize_t j
        for j in range(self.width):
            if tags[j] == NIL:
                return True
        return False


cdef inline Py_ssize_t stride_for(Py_ssize_t width) noexcept nogil:
    return width + (width + 7) // 8


@cython.final
cdef class KeyTable:
    """Numbers distinct rows of keys from 0. Once it is filled, many threads may `find` at once."""

    cdef readonly Py_ssize_t size
    cdef Py_ssize_t expected
    cdef Index index
    cdef Bytes index_memory
    cdef Py_ssize_t width  # 0 while it has no rows.
    cdef Bytes rows
    cdef Interner interner
    cdef TextTable texts
    # While there is one key, and it is null or of this kind, its ID in `texts` serves. Else 0.
    cdef uint8_t text_tag

    def __cinit__(self, Py_ssize_t expected=0):
        self.interner = Interner()
        self.texts = TextTable()
        self.expected = expected
        reset(&self.index, &self.index_memory, 0)

    def __dealloc__(self):
        release(self.index_memory.data)
        release(self.rows.data)

    def expect(self, Py_ssize_t size):
        """Make room for this many keys at the next call, which is cheaper than growing to it."""
        self.expected = size

    def assign(self, list keys not None, Py_ssize_t size):
        """(the ID of each row, the rows that brought new IDs). Nulls are equal here."""
        cdef Codes codes = find_codes(keys, size)
        if codes is None:
            return self.assign_rows(keys, size)
        ids, new = self.assign_rows([key.take(codes.firsts) for key in keys], codes.firsts.size)
        return codes.spread(ids), codes.firsts.take(new)

    def find(self, list keys not None, Py_ssize_t size):
        """The ID of each row; -1 if it is not here, or if any of its keys is null."""
        cdef Codes codes = find_codes(keys, size)
        if codes is None:
            return self.find_rows(keys, size)
        keys = [key.take(codes.firsts) for key in keys]
        return codes.spread(self.find_rows(keys, codes.firsts.size))

    cdef int resize(self, Py_ssize_t keys) except -1 nogil:
        cdef Py_ssize_t id, stride = stride_for(self.width)
        cdef uint64_t[AHEAD] hashes
        reset(&self.index, &self.index_memory, keys)
        reserve(&self.rows, 8 * stride * (keys - self.size))
        for id in range(self.size + <int>AHEAD):
            if id >= AHEAD:
                insert(self.index, hashes[id % AHEAD], id - <int>AHEAD)
            if id < self.size:
                hashes[id % AHEAD] = hash_row(<uint64_t*>self.rows.data + id * stride, self.width)
                prefetch(home(self.index, hashes[id % AHEAD]))
        return 0

    cdef int make_rows(self) except -1:
        """For the keys so far, as one of another kind has come."""
        cdef uint64_t* rows = <uint64_t*>extend(&self.rows, 16 * self.size)
        cdef Py_ssize_t id
        for id in range(self.size):
            rows[2 * id] = 0 if id == self.texts.null_id else id
            rows[2 * id + 1] = NIL if id == self.texts.null_id else self.text_tag
        self.width, self.text_tag = 1, 0
        return self.resize(self.size)

    cdef inline void prefetch_row(self, uint64_t hash, Py_ssize_t stride) noexcept nogil:
        prefetch(<uint64_t*>self.rows.data + likely_id(self.index, hash) * stride)

    cdef inline int32_t lookup(
        self, uint64_t hash, const uint64_t* row, Py_ssize_t stride
    ) noexcept nogil:
        cdef Bucket* bucket = home(self.index, hash)
        cdef const uint64_t* stored
        cdef uint32_t candidates
        cdef uint64_t differ
        cdef int32_t id
        cdef Py_ssize_t j
        while True:
            candidates = candidates_in(bucket, hash)
            while candidates:
                id = bucket.ids[trailing_zeros(candidates)]
                stored = <uint64_t*>self.rows.data + id * stride
                differ = 0
                for j in range(stride):
                    differ |= stored[j] ^ row[j]
                if likely(differ == 0):
                    return id
                candidates &= candidates - 1
            if likely(bucket.size < BUCKET_SIZE):
                return -1
            bucket = after(self.index, bucket)

    cdef tuple assign_rows(self, list keys, Py_ssize_t size):
        check_row_count(self.size + size)
        cdef bint may_be_text = len(keys) == 1 and not self.width
        cdef uint32_t kinds = keys[0].kinds & ~ABSENT if may_be_text else 0
        cdef uint8_t tag = self.text_tag or (BYTES if kinds == BLOBS else STRING)
        if may_be_text and not kinds & ~bit_of(tag):
            self.text_tag = tag
            with nogil:
                self.texts.expect(self.expected)
            found = self.texts.assign(keys[0], bit_of(tag))
            self.size = self.texts.size
            return found
        if self.text_tag:
            self.make_rows()
        cdef Flattener block = Flattener(keys, self, INTERN)
        cdef Rows ids = new_rows(size)
        cdef Rows new = new_rows(size)
        cdef Py_ssize_t i, count, start = 0, before = self.size
        cdef int32_t* firsts = new.at - before
        cdef Pace pace = Pace(0, 0)
        self.width = block.width
        with nogil:
            if not has_room(self.index, self.expected):
                self.resize(self.expected)
            while start < size:
                count = min(<Py_ssize_t>BLOCK, size - start)
                if not has_room(self.index, self.size + count):
                    self.resize(next_room(self.size + count))
                keep_pace(&pace, count)
                reserve(&self.rows, 8 * block.stride * count)
                block.fill(start, count)
                if self.size > CACHED_KEYS:
                    for i in range(count):
                        prefetch(home(self.index, block.hashes[i]))
                if self.size > CACHED_ROWS:
                    for i in range(count):
                        self.prefetch_row(block.hashes[i], block.stride)
                # The constant lets the compiler unroll the loops over a short row.
                if block.stride == 2:
                    self.assign_block(block, 2, start, count, ids.at, firsts)
                elif block.stride == 3:
                    self.assign_block(block, 3, start, count, ids.at, firsts)
                else:
                    self.assign_block(block, block.stride, start, count, ids.at, firsts)
                self.rows.size = 8 * block.stride * self.size
                start += count
        new.size = self.size - before
        return ids, new

    cdef inline void assign_block(
        self,
        Flattener block,
        Py_ssize_t stride,
        Py_ssize_t start,
        Py_ssize_t count,
        int32_t* ids,
        int32_t* firsts,
    ) noexcept nogil:
        cdef const uint64_t* hashes = block.hashes
        cdef const uint64_t* rows = block.rows
        cdef uint64_t* stored = <uint64_t*>self.rows.data
        cdef Py_ssize_t i, j, size = self.size
        cdef int32_t id
        for i in range(count):
            id = self.lookup(hashes[i], rows + i * stride, stride)
            if id < 0:
                id = size
                size += 1
                insert(self.index, hashes[i], id)
                for j in range(stride):
                    stored[id * stride + j] = rows[i * stride + j]
                firsts[id] = start + i
            ids[start + i] = id
        self.size = size

    cdef Rows find_rows(self, list keys, Py_ssize_t size):
        if self.text_tag:
            return self.texts.find(keys[0], bit_of(self.text_tag))
        cdef Flattener block = Flattener(keys, self, FIND)
        cdef Rows ids = filled_rows(size, -1)
        cdef Py_ssize_t i, n, count, hopeful, start = 0, stride = block.stride
        cdef int32_t[BLOCK] rows
        cdef const uint64_t* hashes = block.hashes
        cdef const Bucket* bucket
        cdef int32_t id
        with nogil:
            while start < size:
                count = min(<Py_ssize_t>BLOCK, size - start)
                block.fill(start, count)
                # Rule out most misses first, with no branch, so that their reads overlap.
                hopeful = 0
                for i in range(count):
                    bucket = home(self.index, hashes[i])
                    rows[hopeful] = i
                    hopeful += candidates_in(bucket, hashes[i]) | (bucket.size == BUCKET_SIZE) != 0
                for n in range(hopeful * (self.size > CACHED_ROWS)):
                    self.prefetch_row(hashes[rows[n]], stride)
                for n in range(hopeful):
                    i = rows[n]
                    if stride == 2:
                        id = self.lookup(hashes[i], block.rows + 2 * i, 2)
                    else:
                        id = self.lookup(hashes[i], block.rows + i * stride, stride)
                    ids.at[start + i] = -1 if block.has_null(i) else id
                start += count
        return ids


def partition_ids(list keys not None, Py_ssize_t size, uint32_t partitions, uint64_t salt=0):
    """A partition for each row. Equal keys get the same one, in any thread or process.

    Another `salt` splits the rows of one partition again.
    """
    cdef Codes codes = find_codes(keys, size)
    if codes is not None:
        keys, size = [key.take(codes.firsts) for key in keys], codes.firsts.size
    cdef uint64_t hash
    cdef Flattener block = Flattener(keys, None, HASH)
    cdef Rows ids = new_rows(size)
    cdef Py_ssize_t i, count, start = 0
    with nogil:
        while start < size:
            count = min(<Py_ssize_t>BLOCK, size - start)
            block.fill(start, count)
            for i in range(count):
                hash = hash_key(salt, 0, block.hashes[i]) >> 32 if salt else block.hashes[i]
                # Tables use the bits above these, which must stay spread within a partition.
                ids.at[start + i] = (hash & 0xFFFFFF) * partitions >> 24
            start += count
    return ids if codes is None else codes.spread(ids)


def hash_values(Vector values not None):
    """An integer for each value, alike for equal ones in any process; null for null."""
    cdef Vector keys = canonical(values, None, HASH)
    cdef Vector out = new_vector(values.size, 1 << INTEGER | 1 << NIL)
    cdef Py_ssize_t i
    cdef uint8_t tag
    with nogil:
        for i in range(out.size):
            tag = keys.tags[i]
            out.tags[i] = INTEGER if tag > NIL else NIL
            out.words[i] = hash_key(0, tag, keys.words[i] & -<int64_t>(tag >= INTEGER))
    return out
