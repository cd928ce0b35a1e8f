from libc.stdint cimport int64_t, uint8_t, uint64_t

from steed_ext.intrinsics cimport add_overflows, multiply_overflows
from steed_ext.kinds cimport DATE, NANOTIME
from steed_ext.memory cimport Text


cdef enum:
    TIME_TEXT_SIZE = 40

# In microseconds.
cdef extern from *:
    const int64_t SECOND "1000000LL"
    const int64_t DAY "86400000000LL"
    const int64_t FIRST_TIME "(-62135596800000000LL)"  # The start of year 1.
    const int64_t END_OF_TIME "253402300800000000LL"  # The end of year 9999.

# A time of any kind, in UTC. Years run from 1 to 9999.
cdef struct Moment:
    int64_t micros
    int nanos  # From 0 to 999.

cdef bint parse_time(Text text, Moment* out) noexcept nogil  # ISO 8601, or Twitter's form.
# These three take intervals too. Text is as DuckDB writes it, or with `iso` as in Protobuf's JSON.
cdef Py_ssize_t format_time(uint8_t tag, int64_t word, bint iso, uint8_t* out) noexcept nogil
cdef object time_object(uint8_t tag, int64_t word)
cdef uint8_t read_time_object(moment, int64_t* word) except 0


cdef inline Moment moment_of(uint8_t tag, int64_t word) noexcept nogil:
    if tag != NANOTIME:
        return Moment(word, 0)
    cdef int nanos = word % 1000
    return Moment(word // 1000 - (nanos < 0), nanos + 1000 * (nanos < 0))


cdef inline int64_t start_of_day(int64_t micros) noexcept nogil:
    return micros - <int64_t>(<uint64_t>(micros - FIRST_TIME) % <uint64_t>DAY)


cdef inline bint word_for(uint8_t tag, Moment moment, int64_t* word) noexcept nogil:
    """Set the word that a time of this kind would have, and say whether it is in range."""
    if tag == NANOTIME:
        return not (
            multiply_overflows(moment.micros, 1000, word)
            or add_overflows(word[0], moment.nanos, word)
        )
    word[0] = start_of_day(moment.micros) if tag == DATE else moment.micros
    return FIRST_TIME <= moment.micros < END_OF_TIME


cdef inline bint is_twitter_date(Text text) noexcept nogil:
    """Whether the text has the look of `Wed Oct 10 20:19:24 +0000 2018`."""
    cdef const char* look = "aaa aaa 00 00:00:00 +0000 0000"
    cdef uint8_t c
    cdef int i
    if text.size != 30:
        return False
    for i in range(30):
        c = text.data[i]
        if c'0' <= c <= c'9':
            c = c'0'
        elif c'a' <= c | 0x20 <= c'z':
            c = c'a'
        elif c == c'-':
            c = c'+'
        if c != look[i]:
            return False
    return True
