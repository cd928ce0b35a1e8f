"""Times between UTC and the clocks of a zone."""

cimport cython
from cpython.ref cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdint cimport int64_t, uint8_t

from steed_ext.intrinsics cimport is_published, publish, unlikely
from steed_ext.kinds cimport (
    NANOTIME, NOT_CONVERTIBLE, OUT_OF_RANGE, STRING, TIMESTAMP, is_time, no_value,
)
from steed_ext.memory cimport Buffer, Rows, append_word, new_buffer, zeroed_buffer
from steed_ext.times cimport DAY, END_OF_TIME, FIRST_TIME, Moment, moment_of, word_for
from steed_ext.vector cimport Vector, fail_row, result_of, stride_of


cdef enum:
    SPAN_BITS = 45  # A span is 407 days.
    SPANS = 8969  # From year 1 to 9999.

cdef struct Period:
    int64_t end
    int64_t offset


@cython.final
cdef class Zone:
    """Looks up a span of the zone's history when a time first falls in it.

    `periods(start, end)` gives (end, offset from UTC) for each period in turn, in microseconds.
    """

    cdef object periods
    cdef list held
    cdef Buffer memory
    cdef Period** spans
    cdef uint8_t* loaded

    def __cinit__(self, periods):
        self.periods = periods
        self.held = []
        self.memory = zeroed_buffer(SPANS * (sizeof(Period*) + 1))
        self.spans = <Period**>self.memory.run.data
        self.loaded = <uint8_t*>(self.spans + <int>SPANS)

    cdef int load(self, int64_t span) except -1 with gil:
        cdef int64_t start = FIRST_TIME + (span << SPAN_BITS)
        cdef Buffer found = new_buffer(0)
        for end, offset in self.periods(start, start + (1LL << SPAN_BITS)):
            append_word(&found.run, end)
            append_word(&found.run, offset)
        if not self.loaded[span]:  # Another thread may have run meanwhile.
            self.held.append(found)
            self.spans[span] = <Period*>found.run.data
            publish(self.loaded + span)
        return 0

    cdef inline int64_t offset_at(self, int64_t micros) except? -1 nogil:
        micros = min(max(micros, FIRST_TIME), END_OF_TIME - 1)
        cdef int64_t span = (micros - FIRST_TIME) >> SPAN_BITS
        if unlikely(not is_published(self.loaded + span)):
            self.load(span)
        cdef const Period* period = self.spans[span]
        while period.end <= micros:
            period += 1
        return period.offset

    cdef inline int64_t offset_on_clock(self, int64_t clock) except? -1 nogil:
        """A time that the clocks show twice is the later; one that they skip has the old offset."""
        cdef int64_t later = self.offset_at(clock + DAY)
        return later if self.offset_at(clock - later) == later else self.offset_at(clock - DAY)


def convert(bint to_utc, Vector times not None, Vector names not None, Rows ids, tuple zones):
    """Row i of `names` stands for `zones[ids[i]]`, which is None if the name is not known."""
    cdef Vector out = result_of(times, names, 1 << TIMESTAMP | times.kinds & 1 << NANOTIME)
    cdef PyObject** zone_at = PySequence_Fast_ITEMS(zones)
    cdef PyObject* zone
    cdef PyObject* unknown = <PyObject*>None
    cdef Py_ssize_t i, row, name
    cdef Moment moment
    with nogil:
        for i in range(out.size):
            row, name = i * stride_of(times), i * stride_of(names)
            zone = zone_at[ids.at[name]]
            if not is_time(times.tags[row]) or names.tags[name] != STRING:
                out.tags[i] = no_value(times.tags[row], names.tags[name])
                continue
            if zone == unknown:
                fail_row(out, i, NOT_CONVERTIBLE)
                continue
            moment = moment_of(times.tags[row], times.words[row])
            if to_utc:
                moment.micros -= (<Zone>zone).offset_on_clock(moment.micros)
            else:
                moment.micros += (<Zone>zone).offset_at(moment.micros)
            out.tags[i] = NANOTIME if times.tags[row] == NANOTIME else TIMESTAMP
            if not word_for(out.tags[i], moment, out.words + i):
                fail_row(out, i, OUT_OF_RANGE)
    return out
