"""Aggregate states that are several words for each group: spreads, and sums of times.

Calls are as in `accumulators.pyx`, but a partial result is a vector of each group's words in turn.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from steed_ext.accumulators cimport groups_in, widen_cells
from steed_ext.intrinsics cimport int128, unlikely
from steed_ext.kinds cimport (
    INTEGER, INTERVAL, NIL, OUT_OF_RANGE, TIMESTAMP, bit_of, is_time, is_value,
)
from steed_ext.memory cimport Buffer, Rows, new_buffer
from steed_ext.ordering cimport is_word_number, to_double
from steed_ext.times cimport moment_of
from steed_ext.vector cimport Vector, filled_vector, new_vector


cdef Vector as_integers(const void* cells, Py_ssize_t size):
    cdef Vector out = filled_vector(size // 8, INTEGER)
    memcpy(out.words, cells, size)
    return out


cdef inline void centre_on_mean(Spread* s) noexcept nogil:
    move_centre(s, s.centre_x + s.x / s.count, s.centre_y + s.y / s.count)


cdef inline void add_point(Spread* s, double x, double y, bint paired) noexcept nogil:
    if s.count == 0:
        s.centre_x, s.centre_y = x, y
    x -= s.centre_x
    s.count += 1
    s.x += x
    s.xx += x * x
    if paired:
        y -= s.centre_y
        s.y += y
        s.yy += y * y
        s.xy += x * y
    if unlikely(s.count & (s.count - 1) == 0) and s.count >= 16:
        centre_on_mean(s)


@cython.final
cdef class Spreads:
    """One statistic of integers and floats, or of pairs of them. A sample needs two rows."""

    cdef Buffer cells
    cdef int statistic
    cdef bint of_sample

    def __cinit__(self, int statistic, bint of_sample):
        self.cells = new_buffer(0)
        self.statistic = statistic
        self.of_sample = of_sample

    def update(self, Rows groups, Py_ssize_t size, Vector xs not None, Vector ys=None):
        cdef Spread* cells = <Spread*>widen_cells(self.cells, size, sizeof(Spread))
        cdef const int32_t* group = groups_in(groups)
        cdef const uint8_t* tags = xs.tags
        cdef const int64_t* words = xs.words
        cdef Py_ssize_t i, rows = xs.size
        cdef Spread only
        with nogil:
            if ys is not None:
                for i in range(rows):
                    if is_word_number(tags[i]) & is_word_number(ys.tags[i]):
                        add_point(
                            cells + (group[i] if group else 0),
                            to_double(tags[i], words[i]),
                            to_double(ys.tags[i], ys.words[i]),
                            True,
                        )
            elif group:
                for i in range(rows):
                    if is_word_number(tags[i]):
                        add_point(cells + group[i], to_double(tags[i], words[i]), 0, False)
            else:
                only = cells[0]  # So that it stays in registers.
                for i in range(rows):
                    if is_word_number(tags[i]):
                        add_point(&only, to_double(tags[i], words[i]), 0, False)
                cells[0] = only

    def partial(self, Py_ssize_t size):
        return as_integers(widen_cells(self.cells, size, sizeof(Spread)), size * sizeof(Spread))

    def merge(self, Rows groups, Py_ssize_t size, Vector words not None):
        cdef Spread* cells = <Spread*>widen_cells(self.cells, size, sizeof(Spread))
        cdef const Spread* others = <Spread*>words.words
        cdef const int32_t* group = groups_in(groups)
        cdef Py_ssize_t i
        with nogil:
            for i in range(8 * words.size // <Py_ssize_t>sizeof(Spread)):
                if others[i].count:
                    add_spread(cells + (group[i] if group else 0), others[i])

    def finish(self, Py_ssize_t size):
        cdef const Spread* cells = <Spread*>widen_cells(self.cells, size, sizeof(Spread))
        cdef Vector out = new_vector(size, 0)
        cdef Py_ssize_t g
        with nogil:
            for g in range(size):
                out.tags[g] = statistic_of(cells[g], self.statistic, self.of_sample, out.words + g)
                out.kinds |= bit_of(out.tags[g])
        return out


cdef packed struct Span:
    int128 micros
    int64_t count
    int64_t is_time


@cython.final
cdef class Spans:
    """The sum of intervals; or the mean of intervals, or of times, to the nearest microsecond."""

    cdef Buffer cells
    cdef bint is_mean

    def __cinit__(self, bint is_mean):
        self.cells = new_buffer(0)
        self.is_mean = is_mean

    def update(self, Rows groups, Py_ssize_t size, Vector values not None):
        cdef Span* cells = <Span*>widen_cells(self.cells, size, sizeof(Span))
        cdef const int32_t* group = groups_in(groups)
        cdef Py_ssize_t i
        cdef Span* span
        with nogil:
            for i in range(values.size):
                if is_value(values.tags[i]):
                    span = cells + (group[i] if group else 0)
                    span.micros += moment_of(values.tags[i], values.words[i]).micros
                    span.count += 1
                    span.is_time = is_time(values.tags[i])

    def partial(self, Py_ssize_t size):
        return as_integers(widen_cells(self.cells, size, sizeof(Span)), size * sizeof(Span))

    def merge(self, Rows groups, Py_ssize_t size, Vector words not None):
        cdef Span* cells = <Span*>widen_cells(self.cells, size, sizeof(Span))
        cdef const Span* others = <Span*>words.words
        cdef const int32_t* group = groups_in(groups)
        cdef Py_ssize_t i
        cdef Span* span
        with nogil:
            for i in range(8 * words.size // <Py_ssize_t>sizeof(Span)):
                span = cells + (group[i] if group else 0)
                span.micros += others[i].micros
                span.count += others[i].count
                span.is_time |= others[i].is_time

    def finish(self, Py_ssize_t size):
        cdef const Span* cells = <Span*>widen_cells(self.cells, size, sizeof(Span))
        cdef Vector out = new_vector(size, 0)
        cdef Py_ssize_t g
        cdef int128 micros
        with nogil:
            for g in range(size):
                micros = cells[g].micros
                if self.is_mean and cells[g].count:
                    micros += cells[g].count // (2 if micros > 0 else -2)
                    micros //= cells[g].count
                out.words[g] = <int64_t>micros
                if cells[g].count == 0:
                    out.tags[g] = NIL
                elif micros != out.words[g]:
                    out.tags[g] = OUT_OF_RANGE
                else:
                    out.tags[g] = TIMESTAMP if cells[g].is_time else INTERVAL
                out.kinds |= bit_of(out.tags[g])
        return out
