"""A stable radix sort on normalized keys, most significant byte first.

Each key is a series of 64-bit words that sort as the value does. A range of rows reads its next
word only when it ties on the last one, so most rows never touch a second key.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from steed_ext.intrinsics cimport leading_zeros, prefetch
from steed_ext.kinds cimport (
    ABSENT, ARRAYS, BLOBS, DECIMAL, FLOAT, INTEGER, NANOTIME, NIL, OBJECTS, STRING, STRINGS, TIMES,
    TRUE, is_value,
)
from steed_ext.memory cimport Buffer, Bytes, Rows, Text, append, new_buffer, new_rows
from steed_ext.ordering cimport KeyWriter, ordered_float, ordered_integer, rank_of, to_double
from steed_ext.pacing cimport Pace, keep_pace
from steed_ext.text cimport text_prefix
from steed_ext.text_blocks cimport MOST_TEXTS, TextBlock, read_texts, same_padded
from steed_ext.vector cimport Strings, Vector, new_vector


cdef enum:
    FEW = 40  # Insertion sort is faster up to here.
    WAITING = 8
    # Past this word of a string, costly steps are rare, so that long ties take no quadratic time.
    SHARED_LEVELS = 8
    CONTINUES = 8  # In a string's word: more bytes follow these seven.

cdef struct Item:
    uint64_t word
    Py_ssize_t row

# Items that are still to be put in order, by word `level` of key `key`. Level 0 is the domain.
cdef struct Range:
    Py_ssize_t start
    Py_ssize_t stop
    int32_t key
    int32_t level
    bint loaded  # The items hold that word already.

cdef struct Key:
    void* vector
    uint64_t flip
    bint nulls_first
    bint as_floats
    int32_t first_level  # 1 if all the rows hold values of one kind.


cdef bint floats_are_exact(Vector values) noexcept nogil:
    cdef Py_ssize_t i
    cdef bint too_large = False
    for i in range(values.size):
        too_large |= (values.tags[i] == INTEGER) & (
            <uint64_t>(values.words[i] + (1LL << 53)) > 1ULL << 54
        )
    return not too_large


def integers_fit_floats(Vector values not None):
    return floats_are_exact(values)


cdef bint is_one_kind(Vector values) noexcept:
    cdef uint8_t first = values.tags[0] if values.size else <uint8_t>NIL, others = 0
    cdef const uint8_t* tags = values.tags
    cdef Py_ssize_t i
    for i in range(values.size):
        others |= tags[i] ^ first
    return first > NIL and not others


cdef Vector sortable(Vector values):
    """The vector itself, or its values' keys as strings if words alone cannot order them."""
    cdef bint mixes_times = values.kinds & 1 << NANOTIME and values.kinds & TIMES != 1 << NANOTIME
    if not mixes_times and not values.kinds & (1 << DECIMAL | BLOBS | ARRAYS | OBJECTS) and (
        not values.kinds & 1 << FLOAT or floats_are_exact(values)
    ):
        return values
    cdef Strings strings = Strings()
    cdef Vector out = new_vector(values.size, STRINGS | values.kinds & ABSENT, (strings,))
    cdef KeyWriter keys = KeyWriter()
    cdef Py_ssize_t i
    cdef Text key
    cdef Pace pace = Pace(0, 0)
    with nogil:
        for i in range(values.size):
            keep_pace(&pace, 16)
            out.tags[i] = STRING if is_value(values.tags[i]) else <uint8_t>NIL
            if out.tags[i] == STRING:
                keys.encode(values, i, &key)
                out.words[i] = strings.add(key)
    return out


@cython.final
cdef class Sorter:
    """Orders `size` rows by (vector, descending, nulls first) keys, as far as the first `limit`.

    With `runs`, which is (offsets, rows), each run of those rows is put in order alone.
    Call `split`, then `finish` on each piece, on any threads, then `rows`. Before that, while it
    `is_unloaded`, threads may share the first step: `load_span` on each span, then `end_loading`.
    """

    cdef list vectors
    cdef Buffer key_memory, item_memory
    cdef Rows offsets
    cdef Key* keys
    cdef Item* items
    cdef Item* spare
    cdef Py_ssize_t key_count, size, limit
    cdef Range whole  # Where the work on each run starts.

    def __cinit__(self, list keys not None, Py_ssize_t size, Py_ssize_t limit, tuple runs=None):
        cdef Vector vector
        cdef Rows rows
        cdef Py_ssize_t i
        self.vectors = [sortable(key[0]) for key in keys]
        self.key_count = len(keys)
        self.size = size
        self.limit = min(limit, size)
        self.key_memory = new_buffer(len(keys) * sizeof(Key))
        self.keys = <Key*>self.key_memory.run.data
        for i, vector in enumerate(self.vectors):
            self.keys[i] = Key(
                <void*>vector,
                -<int64_t>bool(keys[i][1]),
                keys[i][2],
                vector.kinds >> FLOAT & 1,
                is_one_kind(vector),
            )
        self.item_memory = new_buffer(2 * size * sizeof(Item))
        self.items = <Item*>self.item_memory.run.data
        self.spare = self.items + size
        self.offsets, rows = runs or (Rows([0, size]), None)
        cdef const int32_t* at = <int32_t*>NULL if rows is None else rows.at
        with nogil:
            for i in range(size):
                self.items[i].row = at[i] if at else i

    @property
    def is_unloaded(self):
        cdef Range whole = self.whole
        cdef bint has_word = whole.key < self.key_count and whole.level < SHARED_LEVELS
        return self.offsets.size == 2 and has_word and not whole.loaded

    def load_span(self, tuple span not None):
        """It returns the rows' word, if they all have the same."""
        cdef Range todo = self.whole
        cdef uint64_t differ
        todo.start, todo.stop = span
        todo.level = max(todo.level, self.keys[todo.key].first_level)
        with nogil:
            self.load(todo)
            differ = self.differing_bits(todo)
        return None if differ else self.items[todo.start].word

    def end_loading(self, bint all_tie):
        self.whole.level = max(self.whole.level, self.keys[self.whole.key].first_level)
        self.whole.loaded = True
        if all_tie:
            self.whole = self.after_tie(self.whole)

    def split(self, Py_ssize_t count):
        """Sort until the rest of the work falls into about `count` independent pieces."""
        cdef Buffer pending = new_buffer(0)
        cdef Buffer small = new_buffer(0)
        cdef Py_ssize_t share = self.size // count, rows = 0, i, first = 0
        cdef const int32_t* bounds = self.offsets.at
        cdef Range* ranges
        with nogil:
            for i in range(self.offsets.size - 1):
                self.whole.start, self.whole.stop = bounds[i], bounds[i + 1]
                self.push(&pending.run, self.whole)
                self.work(&pending.run, share, &small.run)
        ranges = <Range*>small.run.data
        pieces = []
        for i in range(<Py_ssize_t>(small.run.size // sizeof(Range))):
            rows += ranges[i].stop - ranges[i].start
            if rows >= share or (i + 1) * sizeof(Range) == small.run.size:
                pieces.append((<char*>ranges)[first * sizeof(Range):(i + 1) * sizeof(Range)])
                rows, first = 0, i + 1
        return pieces

    def finish(self, bytes piece not None):
        cdef Buffer pending = new_buffer(0)
        append(&pending.run, <const char*>piece, len(piece))
        with nogil:
            self.work(&pending.run, 0, NULL)

    def rows(self):
        cdef Rows rows = new_rows(self.limit)
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.limit):
                rows.at[i] = self.items[i].row
        return rows

    cdef inline int push(self, Bytes* pending, Range todo) except -1 nogil:
        if todo.stop - todo.start > 1 and todo.start < self.limit and todo.key < self.key_count:
            append(pending, &todo, sizeof(Range))
        return 0

    cdef int work(self, Bytes* pending, Py_ssize_t small_size, Bytes* small) except -1 nogil:
        cdef Range todo
        cdef Range[WAITING] waiting  # Short ones, while their rows' next words are fetched.
        cdef size_t came = 0, left = 0
        cdef Pace pace = Pace(0, 0)
        while pending.size or left < came:
            if not pending.size or came - left == WAITING:
                todo = waiting[left % WAITING]
                left += 1
            else:
                pending.size -= sizeof(Range)
                todo = (<Range*>(pending.data + pending.size))[0]
                if todo.stop - todo.start <= small_size:
                    append(small, &todo, sizeof(Range))
                    continue
                if not todo.loaded and todo.stop - todo.start <= FEW:
                    self.fetch(todo)
                    waiting[came % WAITING] = todo
                    came += 1
                    continue
            keep_pace(&pace, todo.stop - todo.start)
            if not todo.loaded:
                todo.level = max(todo.level, self.keys[todo.key].first_level)
                if self.load(todo):
                    self.push(pending, Range(todo.start, todo.stop, todo.key + 1, 0, False))
                    continue
            if todo.stop - todo.start <= FEW:
                self.sort_few(todo)
            elif not self.is_in_order(todo):
                self.sort_by_byte(todo, pending)
                continue
            self.push_ties(pending, todo)
        return 0

    cdef inline void fetch(self, Range todo) noexcept nogil:
        cdef Key* key = self.keys + todo.key
        cdef Py_ssize_t i
        for i in range(todo.start, todo.stop):
            prefetch((<Vector>key.vector).words + self.items[i].row)
            if not key.first_level:
                prefetch((<Vector>key.vector).tags + self.items[i].row)

    cdef inline uint8_t tag_in(self, Range todo) noexcept nogil:
        """Past level 0, a range is of one domain."""
        cdef Key* key = self.keys + todo.key
        return (<Vector>key.vector).tags[0 if key.first_level else self.items[todo.start].row]

    cdef int load(self, Range todo) except -1 nogil:
        """Returns 1 if it has seen that the rows' values are all the same."""
        cdef Key key = self.keys[todo.key]
        cdef const uint8_t* tags = (<Vector>key.vector).tags
        cdef const int64_t* words = (<Vector>key.vector).words
        cdef Item* items = self.items
        cdef uint8_t tag = self.tag_in(todo)
        cdef uint64_t[32] ranks
        cdef Py_ssize_t i, row
        if todo.level == 0:
            for i in range(32):
                ranks[i] = 1 + ((rank_of(i) ^ key.flip) & 31)
            ranks[0] = ranks[NIL] = 0 if key.nulls_first else 255
            for i in range(todo.start, todo.stop):
                items[i].word = ranks[tags[items[i].row] & 31]
        elif tag == STRING:
            return self.load_strings(todo)
        elif tag <= TRUE:
            for i in range(todo.start, todo.stop):
                items[i].word = key.flip ^ (tags[items[i].row] == TRUE)
        elif key.as_floats and rank_of(tag) == rank_of(FLOAT):
            for i in range(todo.start, todo.stop):
                row = items[i].row
                items[i].word = key.flip ^ ordered_float(
                    to_double(tag if key.first_level else tags[row], words[row])
                )
        else:
            for i in range(todo.start, todo.stop):
                items[i].word = key.flip ^ ordered_integer(words[items[i].row])
        return 0

    cdef int load_strings(self, Range todo) except -1 nogil:
        cdef Key key = self.keys[todo.key]
        cdef Item* items = self.items + todo.start
        cdef Py_ssize_t n, left = todo.stop - todo.start, skip = 7 * (<Py_ssize_t>todo.level - 1)
        cdef bint same = todo.level & (todo.level - 1) == 0 or todo.level < SHARED_LEVELS
        cdef TextBlock block
        cdef Text text, first = Text(NULL, 0)
        while left:
            block.size = min(left, <Py_ssize_t>MOST_TEXTS)
            for n in range(block.size):
                block.rows[n] = items[n].row
            read_texts(<Vector>key.vector, &block)
            for n in range(block.size):
                text = Text(block.texts[n].data + skip, block.texts[n].size - skip)
                first = first if first.data else text
                same = same and same_padded(text, first)
                items[n].word = key.flip ^ (
                    text_prefix(text) >> 8 << 8 | min(text.size, <Py_ssize_t>CONTINUES)
                )
            items += block.size
            left -= block.size
        return same

    cdef inline Range after_tie(self, Range tie) noexcept nogil:
        """The next word of items that have the same one."""
        cdef Key* key = self.keys + tie.key
        cdef Item* first = self.items + tie.start
        cdef uint8_t tag = self.tag_in(tie)
        if tag > NIL and (
            tie.level == 0 or (tag == STRING and <uint8_t>(first.word ^ key.flip) == CONTINUES)
        ):
            return Range(tie.start, tie.stop, tie.key, tie.level + 1, False)
        return Range(tie.start, tie.stop, tie.key + 1, 0, False)

    cdef bint is_in_order(self, Range todo) noexcept nogil:
        """As when the words are all the same, or are times that were stored as they passed."""
        cdef Py_ssize_t i
        for i in range(todo.start + 1, todo.stop):
            if self.items[i - 1].word > self.items[i].word:
                return False
        return True

    cdef void sort_few(self, Range todo) noexcept nogil:
        cdef Item* items = self.items
        cdef Item item
        cdef Py_ssize_t i, j
        for i in range(todo.start + 1, todo.stop):
            item = items[i]
            j = i
            while j > todo.start and items[j - 1].word > item.word:
                items[j] = items[j - 1]
                j -= 1
            items[j] = item

    cdef int push_ties(self, Bytes* pending, Range todo) except -1 nogil:
        cdef const Item* items = self.items
        cdef Py_ssize_t i, start = todo.start
        for i in range(todo.start + 1, todo.stop + 1):
            if i == todo.stop or items[i].word != items[start].word:
                if i - start > 1:
                    self.push(pending, self.after_tie(Range(start, i, todo.key, todo.level, True)))
                start = i
        return 0

    cdef uint64_t differing_bits(self, Range todo) noexcept nogil:
        cdef const Item* items = self.items
        cdef uint64_t differ = 0
        cdef Py_ssize_t i
        for i in range(todo.start, todo.stop):
            differ |= items[i].word ^ items[todo.start].word
        return differ

    cdef int sort_by_byte(self, Range todo, Bytes* pending) except -1 nogil:
        """Order by the highest eight bits in which the words differ."""
        cdef Item* items = self.items + todo.start
        cdef Item* spare = self.spare + todo.start
        cdef Py_ssize_t i, size = todo.stop - todo.start
        cdef uint32_t[256] next_place
        cdef uint32_t count, start = 0
        cdef int shift = max(56 - leading_zeros(self.differing_bits(todo)), 0)
        memset(next_place, 0, sizeof(next_place))
        for i in range(size):
            next_place[items[i].word >> shift & 255] += 1
        for i in range(256):
            count = next_place[i]
            next_place[i] = start
            self.push(
                pending,
                Range(todo.start + start, todo.start + start + count, todo.key, todo.level, True),
            )
            start += count
        for i in range(size):
            spare[next_place[items[i].word >> shift & 255]] = items[i]
            next_place[items[i].word >> shift & 255] += 1
        memcpy(items, spare, size * sizeof(Item))
        return 0


def order_by(list keys not None, limit=None, tuple runs=None):
    """The rows in order, sorted on this thread."""
    size = keys[0][0].size
    sorter = Sorter(keys, size, size if limit is None else limit, runs)
    for piece in sorter.split(1):
        sorter.finish(piece)
    return sorter.rows()
