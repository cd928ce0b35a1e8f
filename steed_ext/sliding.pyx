"""Aggregates over frames that slide, in constant time a row.

Nothing is ever taken out of a total, so floats do not drift. A span is cut in two: the rows after
the cut are merged into one total as they arrive, and each row before it holds the total from there
up to the cut. When the span's start passes the cut, the cut moves to the span's end.
"""

cimport cython
from libc.math cimport isfinite, isinf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from steed_ext.accumulators cimport add_digits
from steed_ext.frames cimport Frames, Span
from steed_ext.intrinsics cimport as_double, as_word, int128, unlikely
from steed_ext.kinds cimport (
    DECIMAL, FLOAT, INTEGER, NIL, OUT_OF_RANGE, WRONG_KIND, bit_of,
)
from steed_ext.memory cimport Buffer, new_buffer
from steed_ext.moments cimport Spread, add_spread, statistic_of
from steed_ext.ordering cimport KeyWriter, is_word_number, rank_of, to_double
from steed_ext.vector cimport Strings, Vector, new_vector


# In these states, `tag` is NIL until a value has been met, and then what the result will be.
cdef struct Total:
    int128 integers
    double floats
    uint8_t tag

cdef struct Best:
    int64_t word
    int32_t row
    uint8_t tag

ctypedef fused State:
    Total
    Best
    Spread


@cython.final
cdef class Job:
    cdef Vector values, others, out
    cdef Strings decimals
    cdef KeyWriter keys
    cdef int sign, statistic
    cdef bint of_sample

    def __cinit__(self, Vector values, Frames frames, int sign=0):
        self.values = values
        self.decimals = Strings()
        self.out = new_vector(frames.size, 0, (self.decimals,))
        self.keys = KeyWriter()
        self.sign = sign


cdef inline void load(Job job, State* state, uint8_t tag, int64_t word, int32_t row) noexcept nogil:
    if State is Spread:
        state[0] = Spread(0, 0, 0, 0, 0, 0, 0, 0)
        if is_word_number(tag) and is_word_number(job.others.tags[row]):
            state.count = 1
            state.centre_x = to_double(tag, word)
            state.centre_y = to_double(job.others.tags[row], job.others.words[row])
    elif State is Total:
        state.integers = word & -<int64_t>(tag == INTEGER)
        state.floats = as_double(word & -<int64_t>(tag == FLOAT))
        state.tag = tag if tag == INTEGER or tag == FLOAT else <uint8_t>NIL
    else:
        state[0] = Best(word, row, max(tag, <uint8_t>NIL))


cdef inline int merge(Job job, State* state, const State* later) except -1 nogil:
    cdef double floats
    if State is Spread:
        if later.count:
            add_spread(state, later[0])
    elif State is Total:
        floats = state.floats + later.floats
        state.tag = max(state.tag, later.tag)
        if unlikely(isinf(floats)) and isfinite(state.floats) and isfinite(later.floats):
            state.tag = OUT_OF_RANGE
        state.integers += later.integers
        state.floats = floats
    elif state.tag == later.tag == INTEGER:
        if later.word > state.word if job.sign > 0 else later.word < state.word:
            state[0] = later[0]
    elif state.tag == NIL:
        state[0] = later[0]
    elif later.tag == NIL or state.tag == WRONG_KIND:
        pass
    elif rank_of(state.tag) != rank_of(later.tag):
        state.tag = WRONG_KIND
    elif job.keys.compare(job.values, later.row, job.values, state.row) == job.sign:
        state[0] = later[0]
    return 0


cdef inline int finish(Job job, const State* state, int64_t* word) except -1 nogil:
    """Returns the result's tag."""
    if State is Spread:
        return statistic_of(state[0], job.statistic, job.of_sample, word)
    elif State is Total:
        word[0] = <int64_t>state.integers
        if state.tag == FLOAT:
            word[0] = as_word(
                state.floats + (<double>word[0] if word[0] == state.integers else state.integers)
            )
        elif unlikely(word[0] != state.integers) and state.tag == INTEGER:
            word[0] = add_digits(job.decimals, state.integers)
            return DECIMAL
        return state.tag
    else:
        word[0] = state.row
        return state.tag if state.tag == NIL or state.tag == WRONG_KIND else <uint8_t>INTEGER


cdef Vector slide(Job job, Frames frames, State* unused):
    cdef const uint8_t* tags = job.values.tags
    cdef const int64_t* words = job.values.words
    cdef Vector out = job.out
    cdef Py_ssize_t i, j, row, start, stop, first, cut, end, size = frames.size
    cdef Buffer memory = new_buffer(job.values.size * sizeof(State))
    cdef Buffer carried = new_buffer(size * sizeof(State) * (frames.span_count > 1))
    cdef State* heads = <State*>memory.run.data  # From row `first` up to the cut.
    cdef State* earlier = <State*>carried.run.data  # Of each frame's spans so far.
    cdef State nothing, tail, one, total
    cdef Span span
    cdef uint32_t kinds = 0
    load(job, &nothing, NIL, 0, 0)
    with nogil:
        for j in range(frames.span_count):
            span = frames.spans[j]
            first = cut = end = 0
            tail = nothing
            for i in range(size):
                start, stop = span.starts[i], span.stops[i]
                if start >= end:
                    first = cut = end = start
                    tail = nothing
                elif start > cut or start < first or stop < end:
                    first, cut, end = start, stop, stop
                    total = tail = nothing
                    for row in range(stop - 1, start - 1, -1):
                        load(job, &one, tags[row], words[row], row)
                        merge(job, &one, &total)
                        heads[row - first] = total = one
                for row in range(end, stop):
                    load(job, &one, tags[row], words[row], row)
                    merge(job, &tail, &one)
                end = stop
                total = tail
                if start < cut:
                    total = heads[start - first]
                    merge(job, &total, &tail)
                if j:
                    merge(job, earlier + i, &total)
                    total = earlier[i]
                if j + 1 < frames.span_count:
                    earlier[i] = total
                else:
                    out.tags[i] = finish(job, &total, out.words + i)
                    kinds |= bit_of(out.tags[i])
    out.kinds = kinds
    return out


def sums(Frames frames not None, Vector values not None):
    """Integers are added exactly, and floats apart from them. It passes over decimals."""
    return slide(Job(values, frames), frames, <Total*>NULL)


def best_rows(Frames frames not None, Vector values not None, int sign):
    """The first row with the greatest value if `sign` is 1, the least if -1.

    Unlike domains fail the frame.
    """
    return slide(Job(values, frames, sign), frames, <Best*>NULL)


def spreads(
    Frames frames not None, int statistic, bint of_sample, Vector xs not None, Vector ys=None
):
    """One of the statistics in `moments.pyx`."""
    cdef Job job = Job(xs, frames)
    job.others = xs if ys is None else ys
    job.statistic, job.of_sample = statistic, of_sample
    return slide(job, frames, <Spread*>NULL)
