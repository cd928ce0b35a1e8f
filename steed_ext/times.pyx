"""Times to and from text and Python objects. The machine's zone plays no part."""

from libc.string cimport memcmp, memcpy

from steed_ext.intrinsics cimport add_overflows, multiply_overflows
from steed_ext.kinds cimport DATE, TIMESTAMP
from steed_ext.numbers cimport is_digit

from datetime import datetime, timedelta

from steed_ext.errors import LimitError
from steed_ext.timestamp import Timestamp


cdef int64_t SECOND = 1_000_000
cdef int64_t DAY = 86_400 * SECOND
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


cdef bint word_for(uint8_t tag, Moment moment, int64_t* word) noexcept nogil:
    if tag == NANOTIME:
        return not (
            multiply_overflows(moment.micros, 1000, word)
            or add_overflows(word[0], moment.nanos, word)
        )
    word[0] = start_of_day(moment.micros) if tag == DATE else moment.micros
    return day_number(1, 1) * DAY <= moment.micros < day_number(9999, 13) * DAY


cdef int64_t start_of_day(int64_t micros) noexcept nogil:
    return micros - (micros + EPOCH_DAY * DAY) % DAY


cdef inline void put_digits(uint8_t* end, int64_t value) noexcept nogil:
    while value:
        end -= 1
        end[0] = c'0' + value % 10
        value //= 10


cdef Py_ssize_t format_time(uint8_t tag, int64_t word, bint iso, uint8_t* out) noexcept nogil:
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
    put_digits(out + 13, clock // (3600 * SECOND))
    put_digits(out + 16, clock // (60 * SECOND) % 60)
    put_digits(out + 19, clock // SECOND % 60)
    put_digits(out + 26, clock % SECOND)
    put_digits(out + 29, moment.nanos)
    if not iso:
        while out[size - 1] == c'0':
            size -= 1
        return 19 if size == 20 else size
    while size > 20 and memcmp(out + size - 3, b"000", 3) == 0:
        size -= 3
    size -= size == 20
    out[10] = c'T'
    out[size] = c'Z'
    return size + 1


cdef object time_object(uint8_t tag, int64_t word):
    cdef Moment moment = moment_of(tag, word)
    found = EPOCH + MICROSECOND * moment.micros
    if moment.nanos:
        return Timestamp.of(found, moment.nanos)
    return found.date() if tag == DATE else found


cdef uint8_t read_time_object(moment, int64_t* word) except 0:
    cdef int nanos = getattr(moment, "nanosecond", 0)  # pandas' Timestamp has it too.
    cdef uint8_t tag = NANOTIME if nanos else TIMESTAMP
    if isinstance(moment, datetime):
        offset = moment.utcoffset() or timedelta()
        moment = datetime.combine(moment.date(), moment.time()) - offset
    else:
        moment, tag = datetime(moment.year, moment.month, moment.day), DATE
    if not word_for(tag, Moment((moment - EPOCH) // MICROSECOND, nanos), word):
        raise LimitError("a time with nanoseconds must lie between the years 1678 and 2262")
    return tag
