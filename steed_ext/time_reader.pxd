# Reads the pieces of a time or an interval. A piece that is not there marks the reader as failed.

from libc.stdint cimport int64_t, uint8_t

from steed_ext.memory cimport Text
from steed_ext.numbers cimport is_digit
from steed_ext.times cimport SECOND


cdef struct Reader:
    const uint8_t* at
    const uint8_t* end
    bint failed


cdef inline Reader reader_of(Text text) noexcept nogil:
    return Reader(text.data, text.data + text.size, False)


cdef inline bint accept(Reader* reader, uint8_t c) noexcept nogil:
    cdef bint found = reader.at < reader.end and reader.at[0] == c
    reader.at += found
    return found


cdef inline void expect(Reader* reader, uint8_t c) noexcept nogil:
    reader.failed |= not accept(reader, c)


cdef inline bint accept_word(Reader* reader, const char* word, int size) noexcept nogil:
    """In either case."""
    cdef int i
    if reader.end - reader.at < size:
        return False
    for i in range(size):
        if reader.at[i] | 0x20 != word[i] | 0x20:
            return False
    reader.at += size
    return True


cdef inline bint is_letter(uint8_t c) noexcept nogil:
    return c'a' <= c | 0x20 <= c'z'


cdef inline bint is_space(uint8_t c) noexcept nogil:
    return c == c' ' or c'\t' <= c <= c'\r'


cdef inline bint skip_spaces(Reader* reader) noexcept nogil:
    cdef const uint8_t* start = reader.at
    while reader.at < reader.end and is_space(reader.at[0]):
        reader.at += 1
    return reader.at > start


cdef inline bint at_digit(Reader* reader) noexcept nogil:
    return reader.at < reader.end and is_digit(reader.at[0])


cdef inline int64_t number(Reader* reader, int fewest, int most, int64_t limit) noexcept nogil:
    cdef int64_t value = 0
    cdef int count = 0
    while count < most and at_digit(reader):
        value = value * 10 + (reader.at[0] - c'0')
        reader.at += 1
        count += 1
    reader.failed |= count < fewest or value > limit
    return value


cdef inline int fraction(Reader* reader, int most) noexcept nogil:
    """Up to `most` digits after a point, in billionths."""
    cdef const uint8_t* start = reader.at
    cdef int value = number(reader, 1, min(most, 9), 999_999_999), _count
    for _count in range(reader.at - start, 9):
        value *= 10
    while reader.at - start < most and at_digit(reader):
        reader.at += 1
    return value


cdef inline int64_t zone_offset(Reader* reader) noexcept nogil:
    """`Z`, `UTC`, `+09`, `+0900`, `+09:00` or nothing, as the microseconds to add to reach UTC."""
    if accept_word(reader, b"Z", 1) or accept_word(reader, b"UTC", 3):
        return 0
    cdef int64_t minutes = 0
    cdef int sign = -1 if accept(reader, c'+') else accept(reader, c'-')
    if sign:
        minutes = number(reader, 2, 2, 23) * 60
        if accept(reader, c':') or at_digit(reader):
            minutes += number(reader, 2, 2, 59)
    return sign * minutes * 60 * SECOND
