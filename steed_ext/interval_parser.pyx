"""Intervals from text, such as `1 day 2 hours`, `1.5h` or `3 days 02:30:00 ago`."""

from libc.math cimport rint
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t, uint8_t

from steed_ext.civil cimport MICROSECONDS, MILLENNIA, SECONDS, WEEKS, YEARS, size_of_unit
from steed_ext.interner cimport Interner
from steed_ext.intrinsics cimport add_overflows, multiply_overflows
from steed_ext.kinds cimport (
    INTERVAL, INTERVALS, NIL, NOT_CONVERTIBLE, STRING, WRONG_KIND, is_value, no_value,
)
from steed_ext.memory cimport Text
from steed_ext.text cimport encode_text, text_in
from steed_ext.time_reader cimport (
    Reader, accept, accept_word, fraction, is_letter, number, reader_of, skip_spaces,
)
from steed_ext.times cimport DAY, SECOND
from steed_ext.vector cimport Vector, fail_row, read_text, result_of

from steed_ext.civil import PARTS


cdef enum:
    LONGEST_UNIT = 16

cdef struct Length:
    int64_t months
    int64_t micros

cdef Interner UNIT_NAMES = Interner()
cdef bytes UNITS = bytes(PARTS.values())  # By ID in `UNIT_NAMES`.
cdef const uint8_t* UNIT_AT = UNITS

for _name in map(str.encode, PARTS):
    UNIT_NAMES.intern(0, text_in(_name))


cdef int read_unit(Reader* reader) noexcept nogil:
    cdef uint8_t[LONGEST_UNIT] name
    cdef int size = 0
    while size < LONGEST_UNIT and reader.at < reader.end and is_letter(reader.at[0]):
        name[size] = reader.at[0] | 0x20
        size += 1
        reader.at += 1
    cdef int32_t id = UNIT_NAMES.find(0, Text(&name[0], size))
    reader.failed |= id < 0 or not MICROSECONDS <= UNIT_AT[id] <= MILLENNIA
    return SECONDS if reader.failed else UNIT_AT[id]


cdef inline void add_to(Reader* reader, int64_t* total, int64_t count, int64_t size) noexcept nogil:
    reader.failed |= multiply_overflows(count, size, &count)
    reader.failed |= add_overflows(total[0], count, total)


cdef void read_term(Reader* reader, bint is_first, Length* total) noexcept nogil:
    cdef int sign = -1 if accept(reader, c'-') else 1
    if sign > 0:
        accept(reader, c'+')
    cdef int64_t count = number(reader, 1, 18, INT64_MAX), size, months
    cdef double rest
    cdef int unit = SECONDS
    if accept(reader, c':'):
        add_to(reader, &total.micros, count, sign * 3600 * SECOND)
        add_to(reader, &total.micros, number(reader, 1, 2, 59), sign * 60 * SECOND)
        if accept(reader, c':'):
            add_to(reader, &total.micros, number(reader, 1, 2, 59), sign * SECOND)
            if accept(reader, c'.'):
                add_to(reader, &total.micros, fraction(reader, INT32_MAX) // 1000, sign)
        return
    rest = fraction(reader, INT32_MAX) / 1e9 if accept(reader, c'.') else 0
    skip_spaces(reader)
    if not is_first or reader.at < reader.end:  # A number alone counts seconds.
        unit = read_unit(reader)
    size = size_of_unit(unit)
    rest *= size
    if unit > WEEKS:  # Part of a year is whole months, and a month is then taken as 30 days.
        months = <int64_t>(rint(rest) if unit >= YEARS else rest)
        add_to(reader, &total.months, months, sign)
        rest = 0 if unit >= YEARS else (rest - months) * 30 * DAY
    add_to(reader, &total.months if unit > WEEKS else &total.micros, count, sign * size)
    add_to(reader, &total.micros, <int64_t>rint(rest), sign)


cdef bint parse_interval(Text text, Length* out) noexcept nogil:
    cdef Reader reader = reader_of(text)
    cdef Length total = Length(0, 0)
    cdef int sign = 1
    skip_spaces(&reader)
    accept(&reader, c'@')
    skip_spaces(&reader)
    read_term(&reader, True, &total)
    skip_spaces(&reader)
    while not reader.failed and reader.at < reader.end and sign > 0:
        if accept_word(&reader, b"ago", 3):
            sign = -1
        else:
            read_term(&reader, False, &total)
        skip_spaces(&reader)
    out[0] = Length(0, 0)
    add_to(&reader, &out.months, total.months, sign)
    add_to(&reader, &out.micros, total.micros, sign)
    return not reader.failed and reader.at == reader.end


def months_and_micros(str text not None):
    """None if the text is no interval."""
    cdef Length length
    encoded = encode_text(text)
    return (length.months, length.micros) if parse_interval(text_in(encoded), &length) else None


def cast_interval(bint lenient, Vector values not None):
    """Text with months fails as WRONG_KIND even if `lenient`, as the data is not at fault."""
    cdef Vector out = result_of(values, values, INTERVALS | 1 << NIL)
    cdef Py_ssize_t i
    cdef Text text
    cdef Length length
    cdef bint converts
    with nogil:
        for i in range(out.size):
            length = Length(0, values.words[i])
            converts = values.tags[i] == INTERVAL
            if values.tags[i] == STRING:
                read_text(values, i, &text)
                converts = parse_interval(text, &length)
            out.tags[i] = INTERVAL if converts else no_value(values.tags[i], NIL)
            out.words[i] = length.micros
            if converts and length.months:
                fail_row(out, i, WRONG_KIND)
            elif not converts and not lenient and is_value(values.tags[i]):
                fail_row(out, i, NOT_CONVERTIBLE)
    return out
