"""Times and intervals to and from text and Python objects. The machine's zone plays no part."""

from libc.stdint cimport INT64_MAX, INT64_MIN
from libc.string cimport memcmp, memcpy

from steed_ext.kinds cimport INTEGER, INTERVAL, TIMESTAMP
from steed_ext.numbers cimport format_number, is_digit

from datetime import datetime, timedelta

from steed_ext.errors import LimitError
from steed_ext.timestamp import Timestamp


cdef int EPOCH_DAY = 719_162  # Days from 0001-01-01 to 1970-01-01.
cdef int DAYS_BEFORE[13]
DAYS_BEFORE[:] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365]

cdef object EPOCH = datetime(1970, 1, 1)
cdef object MICROSECOND = timedelta(microseconds=1)

cdef struct Reader:
    const uint8_t* at
    const uint8_t* end
    bint failed
    int nanos


cdef inline int day_number(int year, int month) noexcept nogil:
    """Days from 1970 to the first of a month; month 13 is the next January."""
    cdef bint leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    cdef int past = year - 1
    return (
        past * 365 + past // 4 - past // 100 + past // 400
        + DAYS_BEFORE[month - 1] + (leap and month > 2) - EPOCH_DAY
    )


cdef inline bint accept(Reader* reader, uint8_t c) noexcept nogil:
    cdef bint found = reader.at < reader.end and reader.at[0] == c
    reader.at += found
    return found


cdef inline void expect(Reader* reader, uint8_t c) noexcept nogil:
    reader.failed |= not accept(reader, c)


cdef inline bint at_digit(Reader* reader) noexcept nogil:
    return reader.at < reader.end and is_digit(reader.at[0])


cdef inline int number(Reader* reader, int fewest, int most, int limit) noexcept nogil:
    cdef int value = 0, count = 0
    while count < most and at_digit(reader):
        value = value * 10 + (reader.at[0] - c'0')
        reader.at += 1
        count += 1
    reader.failed |= count < fewest or value > limit
    return value


cdef int64_t read_clock(Reader* reader) noexcept nogil:
    """A time of day and any offset after it, as microseconds from midnight in UTC."""
    cdef int64_t scale = 1000 * SECOND, fraction = 0
    cdef int64_t micros = number(reader, 1, 2, 24) * 3600 * SECOND
    cdef int sign
    expect(reader, c':')
    micros += number(reader, 2, 2, 59) * 60 * SECOND
    if accept(reader, c':'):
        micros += number(reader, 2, 2, 59) * SECOND
        if accept(reader, c'.') or accept(reader, c','):
            reader.failed |= not at_digit(reader)
            while at_digit(reader):
                scale //= 10
                fraction += number(reader, 1, 1, 9) * scale
    micros += fraction // 1000
    reader.nanos = fraction % 1000
    reader.failed |= micros > DAY
    accept(reader, c' ')
    if reader.end - reader.at == 3 and memcmp(reader.at, b"UTC", 3) == 0:
        reader.at += 3
    elif not accept(reader, c'Z') and not accept(reader, c'z'):
        sign = -1 if accept(reader, c'+') else accept(reader, c'-')
        if sign:
            micros += sign * number(reader, 2, 2, 23) * 3600 * SECOND
            if accept(reader, c':') or at_digit(reader):
                micros += sign * number(reader, 2, 2, 59) * 60 * SECOND
    return micros


cdef bint parse_time(Text text, Moment* out) noexcept nogil:
    cdef Reader reader = Reader(text.data, text.data + text.size, False, 0)
    cdef const char* months = "JanFebMarAprMayJunJulAugSepOctNovDec"
    cdef int year, day, month = 1
    cdef int64_t clock = 0
    if is_twitter_date(text):
        while month <= 12 and memcmp(text.data + 4, months + 3 * month - 3, 3):
            month += 1
        reader.at += 8
        day = number(&reader, 2, 2, 31)
        expect(&reader, c' ')
        clock = read_clock(&reader)
        expect(&reader, c' ')
        year = number(&reader, 4, 4, 9999)
    else:
        while accept(&reader, c' '):
            pass
        year = number(&reader, 4, 4, 9999)
        expect(&reader, c'-')
        month = number(&reader, 1, 2, 12)
        expect(&reader, c'-')
        day = number(&reader, 1, 2, 31)
        if accept(&reader, c'T') or accept(&reader, c't') or (
            accept(&reader, c' ') and at_digit(&reader)
        ):
            clock = read_clock(&reader)
        while accept(&reader, c' '):
            pass
    if reader.failed or reader.at != reader.end or year < 1 or not 1 <= month <= 12:
        return False
    if not 1 <= day <= day_number(year, month + 1) - day_number(year, month):
        return False
    out[0] = Moment((day_number(year, month) + day - 1) * DAY + clock, reader.nanos)
    return True


cdef inline void put_digits(uint8_t* end, int64_t value) noexcept nogil:
    while value:
        end -= 1
        end[0] = c'0' + value % 10
        value //= 10


cdef inline void put_clock(uint8_t* out, int64_t clock) noexcept nogil:
    memcpy(out, b"00:00:00.000000", 15)
    put_digits(out + 2, clock // (3600 * SECOND))
    put_digits(out + 5, clock // (60 * SECOND) % 60)
    put_digits(out + 8, clock // SECOND % 60)
    put_digits(out + 15, clock % SECOND)


cdef inline Py_ssize_t trim_fraction(const uint8_t* text, Py_ssize_t size) noexcept nogil:
    while text[size - 1] == c'0':
        size -= 1
    return size - (text[size - 1] == c'.')


cdef Py_ssize_t format_interval(int64_t micros, uint8_t* out) noexcept nogil:
    cdef int64_t days = micros // DAY, clock = micros % DAY  # Both have the sign of `micros`.
    cdef Py_ssize_t size = 0
    if days:
        size = format_number(INTEGER, days, out)
        memcpy(out + size, b" days", 5)
        size += 4 if days == 1 or days == -1 else 5
        if clock == 0:
            return size
        out[size] = c' '
        size += 1
    out[size] = c'-'
    size += clock < 0
    put_clock(out + size, -clock if clock < 0 else clock)
    return trim_fraction(out, size + 15)


cdef Py_ssize_t format_time(uint8_t tag, int64_t word, bint iso, uint8_t* out) noexcept nogil:
    if tag == INTERVAL:
        return format_interval(word, out)
    cdef Moment moment = moment_of(tag, word)
    cdef int64_t micros = moment.micros
    cdef int64_t clock = micros - start_of_day(micros)
    cdef int day = start_of_day(micros) // DAY
    cdef int year = (day + EPOCH_DAY) // 365 + 1, month = 12
    cdef Py_ssize_t size = 29
    while day_number(year, 1) > day:
        year -= 1
    while day_number(year, month) > day:
        month -= 1
    memcpy(out, b"0000-00-00 00:00:00.000000000", 29)
    put_digits(out + 4, year)
    put_digits(out + 7, month)
    put_digits(out + 10, day - day_number(year, month) + 1)
    if tag == DATE:
        return 10
    put_clock(out + 11, clock)
    put_digits(out + 29, moment.nanos)
    if not iso:
        return trim_fraction(out, size)
    while size > 20 and memcmp(out + size - 3, b"000", 3) == 0:
        size -= 3
    size -= size == 20
    out[10] = c'T'
    out[size] = c'Z'
    return size + 1


cdef object time_object(uint8_t tag, int64_t word):
    if tag == INTERVAL:
        return MICROSECOND * word
    cdef Moment moment = moment_of(tag, word)
    found = EPOCH + MICROSECOND * moment.micros
    if moment.nanos:
        return Timestamp.of(found, moment.nanos)
    return found.date() if tag == DATE else found


cdef uint8_t read_time_object(moment, int64_t* word) except 0:
    cdef int nanos = getattr(moment, "nanosecond", 0)  # pandas' Timestamp has it too.
    cdef uint8_t tag = NANOTIME if nanos else TIMESTAMP
    if isinstance(moment, timedelta):
        micros = moment // MICROSECOND
        if not INT64_MIN <= micros <= INT64_MAX:
            raise LimitError("an interval must be shorter than 292,000 years")
        word[0] = micros
        return INTERVAL
    if isinstance(moment, datetime):
        offset = moment.utcoffset() or timedelta()
        moment = datetime.combine(moment.date(), moment.time()) - offset
    else:
        moment, tag = datetime(moment.year, moment.month, moment.day), DATE
    if not word_for(tag, Moment((moment - EPOCH) // MICROSECOND, nanos), word):
        raise LimitError("a time with nanoseconds must lie between the years 1678 and 2262")
    return tag


def interval_text(length):
    """A timedelta as SQL writes it."""
    cdef uint8_t[TIME_TEXT_SIZE] text
    cdef Py_ssize_t size = format_interval(length // MICROSECOND, text)
    return (<char*>text)[:size].decode()
