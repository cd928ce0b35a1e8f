"""Aggregates over frames that slide, from a tally of the rows that come and go."""

from libc.stdint cimport int32_t, int64_t

from steed_ext.frames cimport MOST_SPANS, Frames
from steed_ext.kinds cimport INTEGER
from steed_ext.memory cimport Rows, filled_rows
from steed_ext.vector cimport Vector, filled_vector


cdef struct Distinct:
    int32_t* counts  # For each ID.
    int64_t present

# A Fenwick tree of counts, from index 1.
cdef struct Ranks:
    int32_t* counts
    Py_ssize_t size

ctypedef fused Tally:
    Distinct
    Ranks

cdef struct Held:
    Py_ssize_t start
    Py_ssize_t stop


cdef inline void count(
    Tally* tally, const int32_t* ids, Py_ssize_t start, Py_ssize_t stop, int change
) noexcept nogil:
    cdef Py_ssize_t row, id
    for row in range(start, stop):
        id = ids[row]
        if Tally is Distinct:
            tally.present -= tally.counts[id] != 0
            tally.counts[id] += change
            tally.present += tally.counts[id] != 0
        else:
            id += 1
            while id <= tally.size:
                tally.counts[id] += change
                id += id & -id


cdef inline void move(
    Tally* tally, const int32_t* ids, Held* held, Frames frames, Py_ssize_t row
) noexcept nogil:
    """Make the tally that of a row's frame."""
    cdef Py_ssize_t j
    cdef Held old, new
    for j in range(frames.span_count):
        old = held[j]
        held[j] = new = Held(frames.spans[j].starts[row], frames.spans[j].stops[row])
        count(tally, ids, old.start, min(old.stop, new.start), -1)
        count(tally, ids, max(old.start, new.stop), old.stop, -1)
        count(tally, ids, new.start, min(new.stop, old.start), 1)
        count(tally, ids, max(new.start, old.stop), new.stop, 1)


def count_distinct(Frames frames not None, Rows ids not None):
    """How many different IDs each frame has. They must be less than the number of rows."""
    cdef Rows counts = filled_rows(ids.size, 0)
    cdef Distinct tally = Distinct(counts.at, 0)
    cdef Vector out = filled_vector(frames.size, INTEGER)
    cdef Held[MOST_SPANS] held = [Held(0, 0), Held(0, 0), Held(0, 0)]
    cdef Py_ssize_t i
    with nogil:
        for i in range(frames.size):
            move(&tally, ids.at, held, frames, i)
            out.words[i] = tally.present
    return out
