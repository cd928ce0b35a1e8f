"""Times and intervals to and from text and Python objects. The machine's zone plays no part."""

from libc.stdint cimport INT32_MAX, INT64_MAX, INT64_MIN, uint32_t
from libc.string cimport memcmp, memcpy

from steed_ext.civil cimport Date, date_of, day_number, is_date
from steed_ext.intrinsics cimport load32, load64
from steed_ext.kinds cimport INTEGER, INTERVAL, TIMESTAMP
from steed_ext.numbers cimport format_number
from steed_ext.time_reader cimport (
    Reader, accept, accept_word, at_digit, expect, fraction, is_letter, number, reader_of,
    skip_spaces, zone_offset,
)

from datetime import datetime, timedelta

from steed_ext.errors import CorruptDataError, LimitError
from steed_ext.timestamp import Timestamp


cdef object EPOCH = datetime(1970, 1, 1)
cdef object MICROSECOND = timedelta(microseconds=1)

cdef enum:
    MONTH_SLOTS = 32

cdef const char* MONTH_NAMES = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec "
cdef uint8_t MONTH_IN_SLOT[MONTH_SLOTS]


cdef inline uint32_t month_slot(const uint8_t* name) noexcept nogil:
    """The last two letters of each month's name add up differently."""
    return (name[1] + name[2]) % MONTH_SLOTS


cdef void list_months() noexcept:
    cdef int i
    for i in range(12):
        MONTH_IN_SLOT[month_slot(<const uint8_t*>MONTH_NAMES + 4 * i)] = i


list_months()


cdef inline uint64_t digit_pairs(const uint8_t* p, const char* look, bint* failed) noexcept nogil:
    """Eight bytes that must be `look`, with any digit for each 0. Byte i of the result is the
    number that bytes i and i + 1 spell."""
    cdef uint64_t pattern = load64(<const uint8_t*>look), ones = 0x0101010101010101ULL
    cdef uint64_t digits = load64(p) ^ pattern
    cdef uint64_t others = ((pattern ^ ones * c'0') + ones * 0x7F) >> 7 & ones
    failed[0] |= (digits | digits + ones * 0x76 + others * 9) & ones * 0x80 != 0
    return digits * 10 + (digits >> 8)


cdef inline int pair(uint64_t pairs, int place) noexcept nogil:
    return <uint8_t>(pairs >> 8 * place)


cdef inline int64_t fixed_clock(const uint8_t* p, bint* failed) noexcept nogil:
    cdef uint64_t clock = digit_pairs(p, b"00:00:00", failed)
    failed[0] |= (pair(clock, 0) > 24) | (pair(clock, 3) > 59) | (pair(clock, 6) > 59)
    return (pair(clock, 0) * 3600 + pair(clock, 3) * 60 + pair(clock, 6)) * SECOND


cdef inline bint parse_twitter(const uint8_t* p, Moment* out) noexcept nogil:
    """The 30 bytes of `Wed Oct 10 20:19:24 +0000 2018`."""
    cdef int month = MONTH_IN_SLOT[month_slot(p + 4)]
    cdef bint failed = load32(p + 4) != load32(<const uint8_t*>MONTH_NAMES + 4 * month)
    cdef int day = pair(digit_pairs(p + 8, b"00 00:00", &failed), 0)
    cdef int64_t clock = fixed_clock(p + 11, &failed)
    cdef uint64_t zone = digit_pairs(p + 21, b"0000 000", &failed)
    cdef uint64_t last = digit_pairs(p + 22, b"000 0000", &failed)
    cdef int year = pair(last, 4) * 100 + pair(last, 6)
    cdef int sign = (p[20] == c'-') - (p[20] == c'+')
    failed |= p[19] != c' ' or sign == 0 or clock > DAY or pair(zone, 0) > 23 or pair(zone, 2) > 59
    clock += sign * (pair(zone, 0) * 60 + pair(zone, 2)) * 60 * SECOND
    out[0] = Moment((day_number(year, month + 1) + day - 1) * DAY + clock, 0)
    return not failed and is_date(year, month + 1, day)


cdef inline Moment read_clock(Reader* reader) noexcept nogil:
    """A time of day and any offset after it, from midnight in UTC."""
    cdef bint irregular = reader.end - reader.at < 8, has_seconds = True
    cdef int64_t micros = 0 if irregular else fixed_clock(reader.at, &irregular)
    cdef int nanos = 0
    if irregular:
        micros = number(reader, 1, 2, 24) * 3600 * SECOND
        expect(reader, c':')
        micros += number(reader, 2, 2, 59) * 60 * SECOND
        has_seconds = accept(reader, c':')
        if has_seconds:
            micros += number(reader, 2, 2, 59) * SECOND
    else:
        reader.at += 8
    if has_seconds and (accept(reader, c'.') or accept(reader, c',')):
        nanos = fraction(reader, INT32_MAX)
    micros += nanos // 1000
    reader.failed |= micros > DAY
    accept(reader, c' ')
    return Moment(micros + zone_offset(reader), nanos % 1000)


cdef bint parse_time(Text text, Moment* out) noexcept nogil:
    if text.size == 30 and text.data[3] == c' ' and is_letter(text.data[2]):
        return is_letter(text.data[0]) and is_letter(text.data[1]) and parse_twitter(text.data, out)
    cdef Reader reader = reader_of(text)
    cdef Moment clock = Moment(0, 0)
    cdef bint irregular = text.size < 10
    cdef uint64_t pairs
    cdef int year = 0, month = 0, day = 0
    if not irregular:
        pairs = digit_pairs(text.data + 2, b"00-00-00", &irregular)
        year = pair(digit_pairs(text.data, b"0000-00-", &irregular), 0) * 100 + pair(pairs, 0)
        month, day = pair(pairs, 3), pair(pairs, 6)
    if irregular:
        skip_spaces(&reader)
        year = number(&reader, 4, 4, 9999)
        expect(&reader, c'-')
        month = number(&reader, 1, 2, 12)
        expect(&reader, c'-')
        day = number(&reader, 1, 2, 31)
    else:
        reader.at += 10
    if reader.at < reader.end:
        if accept_word(&reader, b"T", 1) or (accept(&reader, c' ') and at_digit(&reader)):
            clock = read_clock(&reader)
        skip_spaces(&reader)
    out[0] = Moment((day_number(year, month) + day - 1) * DAY + clock.micros, clock.nanos)
    return not reader.failed and reader.at == reader.end and is_date(year, month, day)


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
    cdef Date date = date_of(start_of_day(micros) // DAY)
    cdef Py_ssize_t size = 29
    memcpy(out, b"0000-00-00 00:00:00.000000000", 29)
    put_digits(out + 4, date.year)
    put_digits(out + 7, date.month)
    put_digits(out + 10, date.day)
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
    if not FIRST_TIME <= moment.micros < END_OF_TIME:
        raise CorruptDataError("a time is out of range")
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
