"""Aggregates over frames that slide, from a tally of the rows that come and go."""

from libc.stdint cimport int32_t, int64_t

from steed_ext.frames cimport MOST_SPANS, Frames, frame_size
from steed_ext.intrinsics cimport as_word, leading_zeros
from steed_ext.kinds cimport FLOAT, INTEGER
from steed_ext.memory cimport Rows, filled_rows, new_rows
from steed_ext.selection cimport quantile_rank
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


cdef inline int32_t rank_at(const Ranks* tally, Py_ssize_t place) noexcept nogil:
    """The rank that has `place` others below it in the tally, whose size is a power of two."""
    cdef Py_ssize_t rank = 0, step = tally.size >> 1, below, passes
    while step:
        below = tally.counts[rank + step]
        passes = -<Py_ssize_t>(below <= place)
        place -= below & passes
        rank += step & passes
        step >>= 1
    return rank


def quantile_ranks(
    Frames frames not None,
    Rows ranks not None,
    int64_t above,
    int64_t below,
    bint descending,
    bint continuous,
):
    """The fraction `above / below` of each frame, from each row's rank among all the rows.

    Returns (ranks, the next ranks, weights): a weight says how far it lies on toward the next.
    """
    cdef Py_ssize_t i, size, place, room = <Py_ssize_t>1 << (64 - leading_zeros(ranks.size | 1))
    cdef Rows counts = filled_rows(room + 1, 0)
    cdef Ranks tally = Ranks(counts.at, room)
    cdef Rows found = new_rows(frames.size), after = new_rows(frames.size)
    cdef Vector weights = filled_vector(frames.size, FLOAT)
    cdef Held[MOST_SPANS] held = [Held(0, 0), Held(0, 0), Held(0, 0)]
    cdef double weight = 0
    with nogil:
        for i in range(frames.size):
            move(&tally, ranks.at, held, frames, i)
            size = frame_size(frames, i)
            place = quantile_rank(size, above, below, descending, continuous, &weight)
            found.at[i] = rank_at(&tally, place) if size else -1
            after.at[i] = rank_at(&tally, place + 1) if size and weight else -1
            weights.words[i] = as_word(weight)
    return found, after, weights
