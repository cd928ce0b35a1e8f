"""The entries of dictionaries that a vector's rows use, for a function to run on just those."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from steed_ext.gather cimport concat
from steed_ext.intrinsics cimport wide_void
from steed_ext.kinds cimport BOOLEANS, MISSING, NIL, STRING, VALUES
from steed_ext.memory cimport Rows, filled_rows, new_rows
from steed_ext.vector cimport (
    Strings, Vector, filled_vector, index_in, new_vector, source_in, whole_vector,
)

from steed_ext.memory import row_range


cdef enum:
    BLOCK = 2048

cdef Vector NO_VALUES = concat([filled_vector(1, MISSING), filled_vector(1, NIL)])


def count_entries(Vector values not None):
    return sum([(<Strings>s).size for s in values.sources if isinstance(s, Strings)])


cdef inline int32_t slot_of(uint8_t tag, int64_t word, const int32_t* starts) noexcept nogil:
    word &= -<int64_t>(tag == STRING)  # With no branch, which nulls would make a coin toss.
    return (starts[source_in(word)] + index_in(word)) & -<int32_t>(tag == STRING) | (tag == NIL)


cdef wide_void find_slots(
    const uint8_t* tags, const int64_t* words, Py_ssize_t size, int32_t* slots
) noexcept nogil:
    """`slot_of`, for one source."""
    cdef Py_ssize_t i
    for i in range(size):
        slots[i] = (<int32_t>words[i] + NIL + 1) & -<int32_t>(tags[i] == STRING) | (tags[i] == NIL)


@cython.final
cdef class Entries:
    """For rows that are strings, null or missing. Each of those, and each entry, has a slot."""

    cdef readonly Vector values  # One row for each slot that is used.
    cdef Vector rows
    cdef Rows starts  # The first slot of each source.
    cdef Rows places  # Of each slot, in `values`.

    def __cinit__(self, Vector rows not None, bint every):
        """With `every`, all entries are taken as used, which spares a look at the rows."""
        cdef Py_ssize_t i, start = 0, found = 0, slots = NIL + 1
        self.rows = rows
        self.starts = new_rows(len(rows.sources))
        for i, source in enumerate(rows.sources):
            self.starts.at[i] = slots
            slots += (<Strings>source).size if isinstance(source, Strings) else 0
        if every:
            self.places = row_range(0, slots)
            self.values = concat([NO_VALUES] + [
                whole_vector(s, STRING, s.size) for s in rows.sources if isinstance(s, Strings)
            ])
            return
        self.places = filled_rows(slots, -1)
        cdef Rows firsts = new_rows(slots)
        cdef int32_t* places = self.places.at
        cdef int32_t slot
        slots -= (not rows.kinds >> MISSING & 1) + (not rows.kinds >> NIL & 1)
        with nogil:
            while start < rows.size and found < slots:  # Few entries are soon all seen.
                for i in range(start, min(start + <int>BLOCK, rows.size)):
                    slot = slot_of(rows.tags[i], rows.words[i], self.starts.at)
                    if places[slot] < 0:
                        places[slot] = found
                        firsts.at[found] = i
                        found += 1
                start += BLOCK
        firsts.size = found
        self.values = rows.take(firsts)

    def spread(self, Vector results not None):
        """From a result for each of `values`, that of each row."""
        cdef Vector table = results.take(self.places)
        cdef Vector out = new_vector(self.rows.size, results.kinds, results.sources)
        cdef const uint8_t* tags = self.rows.tags
        cdef const int64_t* words = self.rows.words
        cdef const uint8_t* table_tags = table.tags
        cdef const int64_t* table_words = table.words
        cdef uint8_t* out_tags = out.tags
        cdef int64_t* out_words = out.words
        cdef const int32_t* starts = self.starts.at
        cdef bint has_words = results.kinds & VALUES & ~BOOLEANS != 0
        cdef Py_ssize_t i, count, start = 0, size = out.size
        cdef int32_t[BLOCK] slots
        with nogil:
            while start < size:  # Finding the slots is a loop of its own, to be a vector one.
                count = min(size - start, <Py_ssize_t>BLOCK)
                if self.starts.size == 1:
                    find_slots(tags + start, words + start, count, slots)
                else:
                    for i in range(count):
                        slots[i] = slot_of(tags[start + i], words[start + i], starts)
                for i in range(count):
                    out_tags[start + i] = table_tags[slots[i]]
                for i in range(count * has_words):
                    out_words[start + i] = table_words[slots[i]]
                start += count
        return out
