"""Hashing of rows by value: the table behind groups, joins, DISTINCT and IN, and partitioning."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from steed_ext.interner cimport (
    Interner, Slots, grow_slots, hash_bytes, hash_word, id_in, make_slot, reset_slots, same_hash,
)
from steed_ext.intrinsics cimport as_double, prefetch
from steed_ext.kinds cimport (
    ABSENT, BOOLEANS, DATE, DECIMAL, FLOAT, INTEGER, NIL, STRING, STRINGS, TIMESTAMP, TRUE,
    is_reference,
)
from steed_ext.memory cimport (
    Buffer, Bytes, Rows, Text, check_row_count, filled_rows, new_buffer, new_rows, release,
    reserve, zeroed_buffer,
)
from steed_ext.numbers cimport Number, canonical_float, is_whole
from steed_ext.ordering cimport KeyWriter
from steed_ext.vector cimport Strings, Vector, index_in, new_vector, read_text


cdef enum:
    BLOCK = 256  # Rows hashed, and their slots prefetched, before any is probed.
    SMALL_DOMAIN = 1 << 14
    UNKNOWN = -2

# What stands for a value that does not fit in a word.
cdef enum Mode:
    INTERN  # Its ID, made if new.
    FIND  # Its ID, or -1.
    HASH  # A hash that is the same in every process.


cdef Vector canonical(Vector values, Interner interner, Mode mode):
    """Tags and words that are equal just where the values are. Tags below INTEGER have no word."""
    if not values.kinds & ~(ABSENT | BOOLEANS | 1 << INTEGER | 1 << TIMESTAMP):
        return values
    cdef Vector out = new_vector(values.size, 0)
    cdef KeyWriter keys = KeyWriter()
    cdef Py_ssize_t i, entries = dictionary_size(values)
    cdef Buffer memo = new_buffer(8 * entries if entries <= 4 * values.size else 0)
    cdef int64_t* known = <int64_t*>memo.run.data if memo.run.size else <int64_t*>NULL
    cdef Number value
    cdef Text text
    with nogil:
        for i in range(<Py_ssize_t>memo.run.size // 8):
            known[i] = UNKNOWN
        for i in range(values.size):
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
                elif value.tag == DATE:
                    value.tag = TIMESTAMP
                elif is_reference(value.tag):
                    keys.encode(values, i, &text)
                    value.word = identify(interner, mode, value.tag, text)
            out.tags[i] = value.tag
            out.words[i] = value.word
    return out


cdef inline int64_t identify(Interner interner, Mode mode, uint8_t tag, Text text) except -2 nogil:
    if mode == HASH:
        return hash_bytes(text.data, text.size, tag) >> 1
    return interner.intern(tag, text) if mode == INTERN else interner.find(tag, text)


cdef Py_ssize_t dictionary_size(Vector values) noexcept:
    """The entries of the one dictionary that all of the vector's strings are in; else 0."""
    if len(values.sources) == 1 and isinstance(values.sources[0], Strings):
        return (<Strings>values.sources[0]).size
    return 0


cdef tuple distinct_codes(list vectors, Py_ssize_t size):
    """For keys with few possible codes: (a local ID for each row, the first row of each ID).

    None for other keys. It costs no hashing, and leaves only the first rows to be hashed.
    """
    cdef Vector vector
    cdef Py_ssize_t i, entries, domain = 1, found = 0
    for vector in vectors:
        entries = dictionary_size(vector)
        domain *= entries + TRUE + 1
        if vector.kinds & ~(ABSENT | BOOLEANS | (STRINGS if entries else 0)):
            return None
        if domain > min(<Py_ssize_t>SMALL_DOMAIN, size // 2):
            return None

    cdef Rows ids = filled_rows(size, 0)
    cdef Rows seen = filled_rows(domain, -1)
    cdef Rows firsts = new_rows(domain)
    cdef int32_t* at = ids.at
    cdef int32_t* id_of = seen.at
    cdef const uint8_t* tags
    cdef const int64_t* words
    cdef int32_t radix, is_string
    for vector in vectors:
        radix = dictionary_size(vector) + TRUE + 1
        tags, words = vector.tags, vector.words
        with nogil:
            for i in range(size):
                is_string = -<int32_t>(tags[i] == STRING)
                at[i] = at[i] * radix + (<int32_t>words[i] & is_string) + min(tags[i], TRUE + 1)
    with nogil:
        for i in range(size):
            if id_of[at[i]] < 0:
                id_of[at[i]] = found
                firsts.at[found] = i
                found += 1
            at[i] = id_of[at[i]]
    firsts.size = found
    return ids, firsts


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
                hashes[i] = hash_word(word, (hashes[i] if j else 0) + (<uint64_t>tag << 56))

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
    cdef Slots slots
    cdef Bytes rows
    cdef Interner interner

    def __cinit__(self, size_t expected=0):
        self.interner = Interner()
        reset_slots(&self.slots, expected)

    def __dealloc__(self):
        release(self.slots.at)
        release(self.rows.data)

    def assign(self, list keys not None, Py_ssize_t size):
        """(the ID of each row, the rows that brought new IDs). Nulls are equal here."""
        codes = distinct_codes(keys, size)
        if codes is None:
            return self.assign_rows(keys, size)
        local_ids, firsts = codes
        ids, new = self.assign_rows([key.take(firsts) for key in keys], len(firsts))
        return ids.take(local_ids), firsts.take(new)

    def find(self, list keys not None, Py_ssize_t size):
        """The ID of each row; -1 if it is not here, or if any of its keys is null."""
        codes = distinct_codes(keys, size)
        if codes is None:
            return self.find_rows(keys, size)
        local_ids, firsts = codes
        return self.find_rows([key.take(firsts) for key in keys], len(firsts)).take(local_ids)

    cdef tuple assign_rows(self, list keys, Py_ssize_t size):
        check_row_count(self.size + size)
        cdef Flattener block = Flattener(keys, self.interner, INTERN)
        cdef Rows ids = new_rows(size)
        cdef Rows new = new_rows(size)
        cdef Py_ssize_t i, j, count, start = 0, stride = block.stride, before = self.size
        cdef uint64_t* slot
        cdef uint64_t* stored
        with nogil:
            while start < size:
                count = min(<Py_ssize_t>BLOCK, size - start)
                if <uint64_t>(self.size + count) * 2 > self.slots.mask:
                    # While the table is small, growing costs more than spare room does.
                    grow_slots(&self.slots, (self.size + count) * (3 if self.size < 1 << 18 else 1))
                reserve(&self.rows, 8 * stride * count)
                self.prepare(block, start, count)
                for i in range(count):
                    slot = self.probe(block.hashes[i], block.rows + i * stride, stride)
                    if slot[0] == 0:
                        slot[0] = make_slot(block.hashes[i], self.size)
                        stored = <uint64_t*>self.rows.data + self.size * stride
                        for j in range(stride):
                            stored[j] = block.rows[i * stride + j]
                        new.at[self.size - before] = start + i
                        self.size += 1
                    ids.at[start + i] = id_in(slot[0])
                self.rows.size = 8 * stride * self.size
                start += count
        new.size = self.size - before
        return ids, new

    cdef Rows find_rows(self, list keys, Py_ssize_t size):
        cdef Flattener block = Flattener(keys, self.interner, FIND)
        cdef Rows ids = new_rows(size)
        cdef Py_ssize_t i, count, start = 0, stride = block.stride
        cdef int32_t id
        with nogil:
            while start < size:
                count = min(<Py_ssize_t>BLOCK, size - start)
                self.prepare(block, start, count)
                for i in range(count):
                    id = id_in(self.probe(block.hashes[i], block.rows + i * stride, stride)[0])
                    ids.at[start + i] = -1 if id >= 0 and block.has_null(i) else id
                start += count
        return ids

    cdef inline void prepare(self, Flattener block, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        block.fill(start, n)
        if self.size > 2048:
            for i in range(n):
                prefetch(self.slots.at + (block.hashes[i] >> self.slots.shift))

    cdef inline uint64_t* probe(
        self, uint64_t hash, const uint64_t* row, Py_ssize_t stride
    ) noexcept nogil:
        cdef uint64_t place = hash >> self.slots.shift
        cdef uint64_t slot = self.slots.at[place]
        cdef const uint64_t* stored
        cdef Py_ssize_t j
        while slot:
            if same_hash(slot, hash):
                stored = <uint64_t*>self.rows.data + id_in(slot) * stride
                j = 0
                while j < stride and stored[j] == row[j]:
                    j += 1
                if j == stride:
                    break
            place = (place + 1) & self.slots.mask
            slot = self.slots.at[place]
        return self.slots.at + place


def partition_ids(list keys not None, Py_ssize_t size, uint32_t partitions):
    """A partition for each row. Equal keys get the same one, in any thread or process."""
    cdef Flattener block = Flattener(keys, None, HASH)
    cdef Rows ids = new_rows(size)
    cdef Py_ssize_t i, count, start = 0
    with nogil:
        while start < size:
            count = min(<Py_ssize_t>BLOCK, size - start)
            block.fill(start, count)
            for i in range(count):
                # Tables index by the high half, which must stay spread within a partition.
                ids.at[start + i] = <uint64_t><uint32_t>block.hashes[i] * partitions >> 32
            start += count
    return ids
