"""What lets rows be grouped with less hashing, or none."""

cimport cython
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from steed_ext.intrinsics cimport int128, prefetch, unlikely
from steed_ext.kinds cimport ABSENT, INTEGER, MISSING, NIL, REFERENCES, is_reference
from steed_ext.memory cimport Rows, check_row_count, filled_rows, new_rows
from steed_ext.ordering cimport KeyWriter
from steed_ext.vector cimport Vector, index_in, new_vector, reference, source_in


cdef enum:
    AHEAD = 24


@cython.final
cdef class RangeTable:
    """Numbers distinct integers from 0, as a KeyTable does, in an array that they index."""

    cdef Rows ids  # Null's, then those of the integers from `base` up.
    cdef int64_t base
    cdef int32_t size
    cdef bint seldom_new  # As in the last call.

    def __cinit__(self):
        self.ids = filled_rows(1, -1)

    def assign(self, Vector values not None, Py_ssize_t widest):
        """(IDs, new rows), of integers and nulls.

        None if their range would be more than `widest`; the table is then of no further use.
        """
        check_row_count(self.size + values.size)
        cdef Rows ids = new_rows(values.size)
        cdef Rows new = new_rows(values.size)
        cdef int32_t* firsts = new.at - self.size
        cdef Py_ssize_t done = 0, before = self.size
        while True:
            with nogil:
                done = self.assign_from(values, done, ids.at, firsts)
            if done == values.size:
                new.size = self.size - before
                self.seldom_new = 8 * new.size < values.size
                return ids, new
            if not self.cover(values, widest):
                return None

    cdef Py_ssize_t assign_from(
        self, Vector values, Py_ssize_t start, int32_t* ids, int32_t* firsts
    ) noexcept nogil:
        """Returns the first row that is out of range."""
        cdef const uint8_t* tags = values.tags
        cdef const int64_t* words = values.words
        cdef int32_t* known = self.ids.at
        cdef uint64_t slot, is_integer, base = self.base, span = self.ids.size - 1
        cdef Py_ssize_t i, stop = values.size
        cdef int32_t id, is_new, size = self.size
        cdef bint seldom_new = self.seldom_new
        for i in range(start, stop):
            if i + <int>AHEAD < stop:
                prefetch(known + (<uint64_t>words[i + <int>AHEAD] - base))
            slot = <uint64_t>words[i] - base
            is_integer = tags[i] == INTEGER
            if unlikely(is_integer & (slot >= span)):
                stop = i
                break
            slot = (slot + 1) & -is_integer
            if seldom_new and known[slot] >= 0:
                ids[i] = known[slot]
                continue
            is_new = known[slot] >> 31  # Used as a mask: a branch on it would be a coin toss.
            id = known[slot] + (size + 1 & is_new)
            known[slot] = ids[i] = id
            firsts[size] = i
            size -= is_new
        self.size = size
        return stop

    cdef bint cover(self, Vector values, Py_ssize_t widest) except -1:
        cdef Py_ssize_t i, span = self.ids.size - 1
        cdef int64_t low = self.base if span else INT64_MAX
        cdef int64_t high = self.base + span - 1 if span else INT64_MIN
        with nogil:
            for i in range(values.size):
                if values.tags[i] == INTEGER:
                    low = min(low, values.words[i])
                    high = max(high, values.words[i])
        cdef int128 needed = <int128>high - low + 1
        if needed > widest or low < INT64_MIN // 2 or high > INT64_MAX // 2:
            return False
        # Spare room goes on the side that grew, so that sorted keys seldom need more.
        cdef Py_ssize_t room = needed + (needed // 2 if span else 0)
        cdef int64_t base = high + 1 - room if span and low < self.base else low
        cdef Rows ids = filled_rows(room + 1, -1)
        ids.at[0] = self.ids.at[0]
        if span:
            memcpy(ids.at + 1 + (self.base - base), self.ids.at + 1, 4 * span)
        self.ids, self.base = ids, base
        return True


@cython.final
cdef class KeyColumn:
    """One key's value for each group so far. Missing becomes null, as the two are one group."""

    cdef readonly Vector values  # It grows in place.
    cdef dict places  # Of its sources.

    def __cinit__(self):
        self.values = new_vector(0, 0)
        self.places = {}

    def extend(self, Vector keys not None, Rows rows not None):
        cdef Vector out = self.values
        cdef Py_ssize_t i, start = out.size
        cdef bint refers = keys.kinds & REFERENCES != 0
        cdef Rows moved
        if refers:
            moved = Rows([self.places.setdefault(s, len(self.places)) for s in keys.sources])
            out.set_sources(tuple(self.places))
        out.make_room(start + rows.size)
        out.size += rows.size
        out.kinds |= keys.kinds & ~(1 << MISSING) | (keys.kinds & ABSENT != 0) << NIL
        cdef uint8_t* tags = out.tags + start
        cdef int64_t* words = out.words + start
        cdef const uint8_t* key_tags = keys.tags
        cdef const int64_t* key_words = keys.words
        cdef const int32_t* at = rows.at
        cdef const int32_t* places = moved.at if refers else <int32_t*>NULL
        cdef uint8_t tag
        cdef int64_t word
        with nogil:
            for i in range(rows.size):
                tag, word = max(key_tags[at[i]], <uint8_t>NIL), key_words[at[i]]
                if places and is_reference(tag):
                    word = reference(places[source_in(word)], index_in(word))
                tags[i], words[i] = tag, word

    def holds(self, Vector keys not None, Rows ids not None):
        """Whether each row's key equals that of the group that `ids` gives it."""
        cdef Vector held = self.values
        cdef Rows moved = Rows([self.places.get(source, -1) for source in keys.sources])
        cdef KeyWriter writer = KeyWriter()
        cdef Py_ssize_t i
        cdef int32_t id
        cdef uint8_t tag
        cdef int64_t word
        cdef bint same = True
        with nogil:
            for i in range(ids.size):
                id, tag, word = ids.at[i], max(keys.tags[i], <uint8_t>NIL), keys.words[i]
                if is_reference(tag):
                    word = reference(moved.at[source_in(word)], index_in(word))
                if tag == held.tags[id] and (word == held.words[id] or tag < INTEGER):
                    continue
                if i and id == ids.at[i - 1] and (
                    keys.tags[i] == keys.tags[i - 1] and keys.words[i] == keys.words[i - 1]
                ):
                    continue
                if tag == NIL or held.tags[id] == NIL or writer.compare(keys, i, held, id):
                    same = False
                    break
        return same
