"""Hashing of rows by value: the table behind groups, joins, DISTINCT and IN, and partitioning."""

cimport cython
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from steed_ext.interner cimport Interner, hash_bytes
from steed_ext.intrinsics cimport (
    as_double, equal_bits, fold_multiply, likely, prefetch, trailing_zeros, unlikely,
)
from steed_ext.kinds cimport (
    ABSENT, BOOLEANS, DECIMAL, FLOAT, INTEGER, INTERVALS, NIL, STRING, STRINGS, TIMESTAMP, TRUE,
    is_reference, is_time,
)
from steed_ext.memory cimport (
    Buffer, Bytes, Rows, Text, check_row_count, extend, filled_rows, new_buffer, new_rows,
    release, reserve, zeroed_buffer,
)
from steed_ext.numbers cimport Number, canonical_float, is_whole
from steed_ext.ordering cimport KeyWriter
from steed_ext.pacing cimport Pace, keep_pace
from steed_ext.times cimport Moment, moment_of
from steed_ext.vector cimport Strings, Vector, index_in, new_vector, read_text, source_in


cdef enum:
    BLOCK = 256  # Rows hashed, and their buckets prefetched, before any is probed.
    BUCKET_SIZE = 12
    BUCKET_LOAD = 7  # The most keys to a bucket, on average.
    CACHED_KEYS = 4096  # Up to here, prefetching gains nothing.
    SMALL_DOMAIN = 1 << 14
    UNKNOWN = -2

# What stands for a value that does not fit in a word.
cdef enum Mode:
    INTERN  # Its ID, made if new.
    FIND  # Its ID, or -1.
    HASH  # A hash that is the same in every process.


cdef Vector canonical(Vector values, Interner interner, Mode mode):
    """Tags and words that are equal just where the values are. Tags below INTEGER have no word."""
    if not values.kinds & ~(ABSENT | BOOLEANS | INTERVALS | 1 << INTEGER | 1 << TIMESTAMP):
        return values
    cdef Vector out = new_vector(values.size, 0)
    cdef KeyWriter keys = KeyWriter()
    cdef Py_ssize_t i, entries = dictionary_size(values)
    cdef Buffer memo = new_buffer(8 * entries if entries <= 4 * values.size else 0)
    cdef int64_t* known = <int64_t*>memo.run.data if memo.run.size else <int64_t*>NULL
    cdef bint is_scattered = len(values.sources) > 1 or entries > CACHED_KEYS
    cdef const uint8_t* ahead
    cdef Number value
    cdef Moment moment
    cdef Text text
    cdef Pace pace = Pace(0, 0)
    with nogil:
        for i in range(<Py_ssize_t>memo.run.size // 8):
            known[i] = UNKNOWN
        for i in range(values.size):
            if is_scattered and i + 32 < values.size:  # Offsets first, and bytes from those.
                if values.tags[i + 32] == STRING:
                    prefetch(offset_of(values, i + 32))
                if values.tags[i + 16] == STRING:
                    ahead = bytes_of(values, i + 16) + offset_of(values, i + 16)[0]
                    prefetch(ahead)
                    prefetch(ahead + 32)
            keep_pace(&pace, 1)
            value = Number(values.tags[i], values.words[i])
            if value.tag == STRING:
                if known and known[index_in(value.word)] != UNKNOWN:
                    value.word = known[index_in(value.word)]
                else:
                    read_text(values, i, &text)
                    value.word = identify(interner, mode, STRING, text)
                    if known:
                        known[index_in(values.words[i])] = value.word
            else:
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
                elif is_reference(value.tag):
                    keys.encode(values, i, &text)
                    value.word = identify(interner, mode, value.tag, text)
            out.tags[i] = value.tag
            out.words[i] = value.word
    return out


cdef inline const int64_t* offset_of(Vector values, Py_ssize_t row) noexcept nogil:
    cdef int64_t word = values.words[row]
    return <int64_t*>(<Strings>values.source_at[source_in(word)]).offsets.data + index_in(word)


cdef inline const uint8_t* bytes_of(Vector values, Py_ssize_t row) noexcept nogil:
    return (<Strings>values.source_at[source_in(values.words[row])]).data.data


cdef inline int64_t identify(Interner interner, Mode mode, uint8_t tag, Text text) except -2 nogil:
    if mode == HASH:
        return hash_bytes(text.data, text.size, tag) >> 1
    return interner.intern(tag, text) if mode == INTERN else interner.find(tag, text)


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


cdef tuple distinct_codes(list vectors, Py_ssize_t size):
    """For keys with few possible codes: (a local ID for each row, the first row of each ID).

    None for other keys. It costs no hashing, and leaves only the first rows to be hashed.
    """
    cdef Vector vector
    cdef Py_ssize_t i, entries, domain = 1, found = 0
    cdef uint8_t tag
    cdef int64_t low
    cdef list codings = []
    for vector in vectors:
        tag, low, entries = STRING, 0, dictionary_size(vector)
        if not vector.kinds & ~(ABSENT | BOOLEANS | 1 << INTEGER) and vector.kinds & 1 << INTEGER:
            with nogil:
                tag, entries = INTEGER, small_range(vector, &low)
        elif vector.kinds & ~(ABSENT | BOOLEANS | (STRINGS if entries else 0)):
            return None
        domain *= entries + TRUE + 1
        if domain > min(<Py_ssize_t>SMALL_DOMAIN, size // 2):
            return None
        codings.append((vector, tag, low, entries + TRUE + 1))

    cdef Rows ids = filled_rows(size, 0)
    cdef Rows seen = filled_rows(domain, -1)
    cdef Rows firsts = new_rows(domain)
    cdef int32_t* at = ids.at
    cdef int32_t* id_of = seen.at
    cdef const uint8_t* tags
    cdef const int64_t* words
    cdef int32_t radix, code
    for vector, tag, low, radix in codings:
        tags, words = vector.tags, vector.words
        with nogil:
            for i in range(size):
                code = <int32_t>(words[i] - low) & -<int32_t>(tags[i] == tag)
                at[i] = at[i] * radix + code + min(tags[i], TRUE + 1)
    with nogil:
        for i in range(size):
            if id_of[at[i]] < 0:
                id_of[at[i]] = found
                firsts.at[found] = i
                found += 1
            at[i] = id_of[at[i]]
    firsts.size = found
    return ids, firsts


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

    def __cinit__(self, list vectors, Interner interner, Mode mode):
        cdef Vector vector
        cdef Py_ssize_t i
        self.vectors = [canonical(vector, interner, mode) for vector in vectors]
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


# One cache line. A single compare finds the entries whose mark, a byte of the hash, is right,
# so a lookup takes one miss and a branch that is seldom mispredicted.
cdef struct Bucket:
    uint8_t marks[BUCKET_SIZE]  # Zero in an empty entry.
    uint32_t size
    int32_t ids[BUCKET_SIZE]


cdef inline uint8_t mark_of(uint64_t hash) noexcept nogil:
    return max(<uint8_t>(hash >> 24), <uint8_t>1)


cdef inline uint32_t candidates_in(const Bucket* bucket, uint64_t hash) noexcept nogil:
    return equal_bits(bucket.marks, mark_of(hash)) & ((1 << BUCKET_SIZE) - 1)


@cython.final
cdef class KeyTable:
    """Numbers distinct rows of keys from 0. Once it is filled, many threads may `find` at once."""

    cdef readonly Py_ssize_t size
    cdef Buffer memory
    cdef Bucket* buckets
    cdef uint64_t bucket_count
    cdef Py_ssize_t width
    cdef Bytes rows
    cdef Interner interner

    def __cinit__(self, Py_ssize_t expected=0):
        self.interner = Interner()
        self.memory = new_buffer(0)
        self.resize(expected)

    def __dealloc__(self):
        release(self.rows.data)

    def expect(self, Py_ssize_t size):
        """Make room for this many keys at once, which is cheaper than growing to it."""
        if <uint64_t>size > self.bucket_count * BUCKET_LOAD:
            with nogil:
                self.resize(size)

    def assign(self, list keys not None, Py_ssize_t size):
        """(the ID of each row, the rows that brought new IDs). Nulls are equal here."""
        codes = distinct_codes(keys, size)
        if codes is None:
            return self.assign_rows(keys, size)
        local_ids, firsts = codes
        ids, new = self.assign_rows([key.take(firsts) for key in keys], len(firsts))
        return renumber(local_ids, ids), firsts.take(new)

    def find(self, list keys not None, Py_ssize_t size):
        """The ID of each row; -1 if it is not here, or if any of its keys is null."""
        codes = distinct_codes(keys, size)
        if codes is None:
            return self.find_rows(keys, size)
        local_ids, firsts = codes
        return renumber(local_ids, self.find_rows([key.take(firsts) for key in keys], len(firsts)))

    cdef int resize(self, Py_ssize_t keys) except -1 nogil:
        cdef Py_ssize_t id, stride = stride_for(self.width)
        cdef uint64_t count = keys // (BUCKET_LOAD - 1) + 4
        self.memory.run.size = 0
        memset(extend(&self.memory.run, count * sizeof(Bucket)), 0, count * sizeof(Bucket))
        self.buckets = <Bucket*>self.memory.run.data
        self.bucket_count = count
        for id in range(self.size):
            self.insert(hash_row(<uint64_t*>self.rows.data + id * stride, self.width), id)
        return 0

    cdef inline Bucket* home(self, uint64_t hash) noexcept nogil:
        return self.buckets + ((hash >> 32) * self.bucket_count >> 32)

    cdef inline Bucket* after(self, Bucket* bucket) noexcept nogil:
        return bucket + 1 if bucket + 1 < self.buckets + self.bucket_count else self.buckets

    cdef inline void insert(self, uint64_t hash, int32_t id) noexcept nogil:
        cdef Bucket* bucket = self.home(hash)
        while unlikely(bucket.size == BUCKET_SIZE):
            bucket = self.after(bucket)
        cdef uint32_t place = bucket.size
        bucket.size = place + 1
        bucket.marks[place] = mark_of(hash)
        bucket.ids[place] = id

    cdef inline int32_t lookup(
        self, uint64_t hash, const uint64_t* row, Py_ssize_t stride
    ) noexcept nogil:
        cdef Bucket* bucket = self.home(hash)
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
            bucket = self.after(bucket)

    cdef tuple assign_rows(self, list keys, Py_ssize_t size):
        check_row_count(self.size + size)
        cdef Flattener block = Flattener(keys, self.interner, INTERN)
        cdef Rows ids = new_rows(size)
        cdef Rows new = new_rows(size)
        cdef Py_ssize_t i, count, start = 0, before = self.size
        cdef int32_t* firsts = new.at - before
        cdef Pace pace = Pace(0, 0)
        self.width = block.width
        with nogil:
            while start < size:
                count = min(<Py_ssize_t>BLOCK, size - start)
                if <uint64_t>(self.size + count) > self.bucket_count * BUCKET_LOAD:
                    # While the table is small, growing costs more than spare room does.
                    self.resize((self.size + count) * (4 if self.size < 1 << 18 else 2))
                keep_pace(&pace, count)
                reserve(&self.rows, 8 * block.stride * count)
                block.fill(start, count)
                if self.size > CACHED_KEYS:
                    for i in range(count):
                        prefetch(self.home(block.hashes[i]))
                # The constant lets the compiler unroll the loops over a single key's row.
                if block.stride == 2:
                    self.assign_block(block, 2, start, count, ids.at, firsts)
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
                self.insert(hashes[i], id)
                for j in range(stride):
                    stored[id * stride + j] = rows[i * stride + j]
                firsts[id] = start + i
            ids[start + i] = id
        self.size = size

    cdef Rows find_rows(self, list keys, Py_ssize_t size):
        cdef Flattener block = Flattener(keys, self.interner, FIND)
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
                    bucket = self.home(hashes[i])
                    rows[hopeful] = i
                    hopeful += candidates_in(bucket, hashes[i]) | (bucket.size == BUCKET_SIZE) != 0
                for n in range(hopeful):
                    i = rows[n]
                    if stride == 2:
                        id = self.lookup(hashes[i], block.rows + 2 * i, 2)
                    else:
                        id = self.lookup(hashes[i], block.rows + i * stride, stride)
                    ids.at[start + i] = -1 if block.has_null(i) else id
                start += count
        return ids


cdef Rows renumber(Rows ids, Rows numbers):
    """Replace each ID, in place, with its entry in `numbers`."""
    cdef int32_t* at = ids.at
    cdef const int32_t* number = numbers.at
    cdef Py_ssize_t i, size = ids.size
    with nogil:
        for i in range(size):
            at[i] = number[at[i]]
    return ids


def partition_ids(list keys not None, Py_ssize_t size, uint32_t partitions, uint64_t salt=0):
    """A partition for each row. Equal keys get the same one, in any thread or process.

    Another `salt` splits the rows of one partition again.
    """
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
    return ids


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
