"""The entries of dictionaries that a vector's rows use, so that a function can run on just those."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from steed_ext.kinds cimport BOOLEANS, MISSING, NIL, STRING, STRINGS, VALUES
from steed_ext.memory cimport Rows, filled_rows, new_rows
from steed_ext.vector cimport Strings, Vector, index_in, new_vector, source_in


cdef enum:
    BLOCK = 2048


def count_entries(Vector values not None):
    return sum([(<Strings>s).size for s in values.sources if isinstance(s, Strings)])


cdef inline int32_t slot_of(uint8_t tag, int64_t word, const int32_t* starts) noexcept nogil:
    return starts[source_in(word)] + index_in(word) if tag == STRING else tag


@cython.final
cdef class Entries:
    """For rows that are strings, null or missing. Each of those, and each entry, has a slot."""

    cdef readonly Vector values  # One row for each slot that is used.
    cdef Vector rows
    cdef Rows starts  # The first slot of each source.
    cdef Rows places  # Of each slot, in `values`.

    def __cinit__(self, Vector rows not None):
        cdef Py_ssize_t i, start = 0, found = 0, slots = NIL + 1
        self.rows = rows
        self.starts = new_rows(len(rows.sources))
        for i, source in enumerate(rows.sources):
            self.starts.at[i] = slots
            slots += (<Strings>source).size if isinstance(source, Strings) else 0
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
        cdef bint has_words = results.kinds & VALUES & ~BOOLEANS
        cdef bint is_plain = self.rows.kinds == STRINGS and self.starts.size == 1
        cdef Py_ssize_t i, slot, size = out.size
        with nogil:
            for i in range(size):
                if is_plain:
                    slot = index_in(words[i]) + NIL + 1
                else:
                    slot = slot_of(tags[i], words[i], self.starts.at)
                out_tags[i] = table_tags[slot]
                if has_words:
                    out_words[i] = table_words[slot]
        return out
