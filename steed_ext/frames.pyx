"""The frames of window functions, on sorted rows whose partitions are the runs of `offsets`."""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from steed_ext.kinds cimport INTEGER, NIL, is_time
from steed_ext.memory cimport Rows, new_rows
from steed_ext.ordering cimport KeyWriter
from steed_ext.vector cimport Vector, filled_vector, stride_of


def edges(Rows offsets not None, Rows runs, int64_t shift):
    """For each row, the start of the run that is `shift` after its own, held to its partition.

    With no `runs`, each row is one.
    """
    cdef Py_ssize_t i, partition = 0, run = 0, size = offsets.at[offsets.size - 1]
    cdef Rows out = new_rows(size)
    cdef int32_t* at = out.at
    cdef const int32_t* bounds = offsets.at
    cdef const int32_t* starts = <int32_t*>NULL if runs is None else runs.at
    cdef int64_t edge, last = 0 if runs is None else runs.size - 1
    with nogil:
        for i in range(size):
            partition += i == bounds[partition + 1]
            edge = i + shift
            if starts:
                run += i == starts[run + 1]
                edge = starts[min(max(run + shift, 0), last)]
            at[i] = min(max(edge, <int64_t>bounds[partition]), <int64_t>bounds[partition + 1])
    return out


def seek(
    Rows offsets not None,
    Vector keys not None,
    Vector targets not None,
    bint descending,
    bint nulls_first,
    bint past_ties,
):
    """For each row, the first in its partition whose key does not sort before the row's target.

    The search goes on from the last answer. It can go back, as a month before March 31 at 01:00
    is earlier than a month before March 30 at 02:00.
    """
    cdef Rows out = new_rows(keys.size)
    cdef KeyWriter writer = KeyWriter()
    cdef Py_ssize_t i, partition, start, stop, place
    cdef Search search = Search(1 - 2 * descending, 1 - 2 * nulls_first, past_ties)
    with nogil:
        for partition in range(offsets.size - 1):
            place = start = offsets.at[partition]
            stop = offsets.at[partition + 1]
            for i in range(start, stop):
                while place < stop and precedes(search, writer, keys, place, targets, i):
                    place += 1
                while place > start and not precedes(search, writer, keys, place - 1, targets, i):
                    place -= 1
                out.at[i] = place
    return out


cdef struct Search:
    int direction
    int null_side
    bint past_ties


cdef inline int precedes(
    Search search, KeyWriter writer, Vector a, Py_ssize_t i, Vector b, Py_ssize_t j
) except -1 nogil:
    cdef int order
    if a.tags[i] == b.tags[j] and (a.tags[i] == INTEGER or is_time(a.tags[i])):
        order = search.direction * ((a.words[i] > b.words[j]) - (a.words[i] < b.words[j]))
    elif a.tags[i] <= NIL or b.tags[j] <= NIL:
        order = search.null_side * (<int>(a.tags[i] <= NIL) - <int>(b.tags[j] <= NIL))
    else:
        order = search.direction * writer.compare(a, i, b, j)
    return order < <int>search.past_ties


def clamp(Rows rows not None, Rows low not None, Rows high=None):
    """Each entry, raised to that of `low` and then lowered to that of `high`."""
    cdef Rows out = new_rows(rows.size)
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.size):
            out.at[i] = max(rows.at[i], low.at[i])
        if high is not None:
            for i in range(rows.size):
                out.at[i] = min(out.at[i], high.at[i])
    return out


@cython.final
cdef class Frames:
    def __cinit__(self, list bounds not None):
        cdef Rows starts, stops
        if not 0 < len(bounds) <= MOST_SPANS:
            raise ValueError(f"a frame has from 1 to {MOST_SPANS} spans")
        self.bounds = bounds
        for starts, stops in bounds:
            self.spans[self.span_count] = Span(starts.at, stops.at)
            self.span_count += 1
            self.size = starts.size

    def sizes(self):
        cdef Vector out = filled_vector(self.size, INTEGER)
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.size):
                out.words[i] = frame_size(self, i)
        return out

    def total(self):
        """The rows in all the frames."""
        cdef Py_ssize_t i, total = 0
        for i in range(self.size):
            total += frame_size(self, i)
        return total

    def peel(self, int32_t length):
        """Cut the first span into (its two ends, the whole blocks of `length` rows between)."""
        cdef Rows head_stops = new_rows(self.size), tail_starts = new_rows(self.size)
        cdef Rows firsts = new_rows(self.size), lasts = new_rows(self.size)
        cdef Span span = self.spans[0]
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.size):
                lasts.at[i] = span.stops[i] // length
                firsts.at[i] = min((span.starts[i] + <int64_t>length - 1) // length, lasts.at[i])
                head_stops.at[i] = max(firsts.at[i] * length, span.starts[i])
                tail_starts.at[i] = max(lasts.at[i] * length, span.starts[i])
        starts, stops = self.bounds[0]
        return Frames([(starts, head_stops), (tail_starts, stops)]), Frames([(firsts, lasts)])

    def nth(self, Vector places not None, bint from_end):
        """The row at each place in its frame, counted from 1; -1 if there is none."""
        cdef Rows out = new_rows(self.size)
        cdef Py_ssize_t i, j, stride = stride_of(places)
        cdef int64_t place
        cdef uint64_t length
        cdef int32_t row
        with nogil:
            for i in range(self.size):
                place = places.words[i * stride] if places.tags[i * stride] == INTEGER else 0
                place = max(place, 0)
                place = frame_size(self, i) - place if from_end else place - 1
                row = -1
                for j in range(self.span_count):
                    length = self.spans[j].stops[i] - self.spans[j].starts[i]
                    row += (self.spans[j].starts[i] + place + 1) * (<uint64_t>place < length)
                    place -= length
                out.at[i] = row
        return out

    def changes(self):
        """The offsets of the runs of rows that have the same frame."""
        cdef Rows out = new_rows(self.size + 1)
        cdef Py_ssize_t i, j, found = 1
        cdef bint differs
        cdef Span span
        out.at[0] = 0
        with nogil:
            for i in range(1, self.size):
                differs = False
                for j in range(self.span_count):
                    span = self.spans[j]
                    differs |= span.starts[i] != span.starts[i - 1]
                    differs |= span.stops[i] != span.stops[i - 1]
                out.at[found] = i
                found += differs
        out.at[found] = self.size
        out.size = found + 1
        return out

    def members(self, Py_ssize_t first, Py_ssize_t enough):
        """(offsets, rows) of the frames from `first` on, until there are `enough` rows."""
        cdef Py_ssize_t i, j, row, stop = first, total = 0
        while stop < self.size and total < enough:
            total += frame_size(self, stop)
            stop += 1
        cdef Rows offsets = new_rows(stop - first + 1)
        cdef Rows rows = new_rows(total)
        cdef int32_t* at = rows.at
        offsets.at[0] = 0
        with nogil:
            for i in range(first, stop):
                for j in range(self.span_count):
                    for row in range(self.spans[j].starts[i], self.spans[j].stops[i]):
                        at[0] = row
                        at += 1
                offsets.at[i - first + 1] = at - rows.at
        return offsets, rows
