"""strftime and strptime.

A format is first compiled to pairs of bytes: a specifier's letter and how many digits it has, or
a zero and a byte that stands for itself.
"""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

from steed_ext.civil cimport (
    DAY_OF_YEAR, DAYS, HOURS, ISO_WEEKDAY, ISO_YEAR, MICROSECONDS, MILLISECONDS, MINUTES, MONTHS,
    NANOSECONDS, SECONDS, WEEKDAY, WEEKS, YEARS, Date, calendar_part, clock_part, date_of,
    day_number, floor_divide, is_date, iso_weekday, size_of_unit, start_of_iso_year,
)
from steed_ext.kinds cimport (
    NIL, NOT_CONVERTIBLE, STRING, STRINGS, WRONG_KIND, is_time, no_value,
)
from steed_ext.memory cimport Buffer, Text, append_word, reserve, zeroed_buffer
from steed_ext.text cimport text_in
from steed_ext.time_reader cimport (
    Reader, accept_word, expect, fraction, is_letter, is_space, number, reader_of, skip_spaces,
    zone_offset,
)
from steed_ext.times cimport DAY, SECOND, Moment, moment_of, word_for
from steed_ext.vector cimport Strings, Vector, fail_row, read_text, result_of

import re


cdef enum:
    NAME_SIZE = 10  # Also the most that a specifier writes.
    UNPADDED = 16  # Added to a count of digits.
    REMEMBERED = 4096

cdef struct Written:
    int64_t key
    int64_t number  # Of its entry, from 1.

cdef const char* WEEKDAY_NAMES = (
    "Sunday    Monday    Tuesday   Wednesday Thursday  Friday    Saturday  "
)
cdef const char* MONTH_NAMES = (
    "January   February  March     April     May       June      "
    "July      August    September October   November  December  "
)

# Each specifier's digits, and the part of a time that it is made from.
_SPECIFIERS = {
    **dict.fromkeys("aA", (0, WEEKDAY)),
    **dict.fromkeys("bB", (0, MONTHS)),
    **dict.fromkeys("pzZ", (0, HOURS)),
    **dict.fromkeys("HI", (2, HOURS)),
    **dict.fromkeys("UW", (2, DAY_OF_YEAR)),
    "Y": (4, YEARS),
    "y": (2, YEARS),
    "G": (4, ISO_YEAR),
    "m": (2, MONTHS),
    "V": (2, WEEKS),
    "d": (2, DAYS),
    "j": (3, DAY_OF_YEAR),
    "w": (1, WEEKDAY),
    "u": (1, ISO_WEEKDAY),
    "M": (2, MINUTES),
    "S": (2, SECONDS),
    "g": (3, MILLISECONDS),
    "f": (6, MICROSECONDS),
    "n": (9, NANOSECONDS),
}
_SHORTHANDS = {
    "c": "%Y-%m-%d %H:%M:%S",
    "h": "%b",
    **dict.fromkeys("xF", "%Y-%m-%d"),
    **dict.fromkeys("XT", "%H:%M:%S"),
}

cdef uint8_t PART_FOR[128]
for _letter, (_, _part) in _SPECIFIERS.items():
    PART_FOR[ord(_letter)] = _part


def compile_format(str text not None):
    """Raises ValueError with a specifier that is not known."""
    program = bytearray()
    for piece in re.findall(r"%-?.?|[^%]+", text, re.DOTALL):
        letter = piece[len(piece) - 1]
        if piece[0] != "%" or piece == "%%":
            for byte in piece.removeprefix("%").encode("utf-8", "surrogatepass"):
                program.extend((0, byte))
        elif letter in _SHORTHANDS:
            program += compile_format(_SHORTHANDS[letter])
        elif letter in _SPECIFIERS:
            program.extend((ord(letter), _SPECIFIERS[letter][0] + UNPADDED * ("-" in piece)))
        else:
            raise ValueError(piece)
    return bytes(program)


cdef inline int name_size(const char* name, bint whole) noexcept nogil:
    cdef int size = 3
    while whole and name[size] != c' ':
        size += 1
    return size


cdef inline uint8_t* put_name(uint8_t* out, const char* name, bint whole) noexcept nogil:
    memcpy(out, name, NAME_SIZE)
    return out + name_size(name, whole)


cdef inline uint8_t* put_number(uint8_t* out, size_t value, int digits) noexcept nogil:
    """The last `digits` digits, which drops a year's century and a fraction's seconds."""
    cdef int i, zeros = 0, size = digits % UNPADDED
    for i in range(size - 1, -1, -1):
        out[i] = c'0' + value % 10
        value //= 10
    while digits >= UNPADDED and zeros < size - 1 and out[zeros] == c'0':
        zeros += 1
    if zeros:
        for i in range(size - zeros):
            out[i] = out[i + zeros]
    return out + size - zeros


cdef uint8_t* put_time(uint8_t* out, Text program, Moment moment, bint names_zone) noexcept nogil:
    cdef int day = floor_divide(moment.micros, DAY), part
    cdef int64_t value, clock = moment.micros - day * DAY
    cdef Date date = date_of(day)
    cdef Py_ssize_t i
    cdef uint8_t letter
    for i in range(0, program.size, 2):
        letter = program.data[i]
        if letter == 0:
            out[0] = program.data[i + 1]
            out += 1
            continue
        part = PART_FOR[letter]
        if part <= HOURS:
            value = clock_part(part, clock, moment.nanos)
        else:
            value = calendar_part(part, day, date)
        if letter == c'a' or letter == c'A':
            out = put_name(out, WEEKDAY_NAMES + NAME_SIZE * value, letter == c'A')
        elif letter == c'b' or letter == c'B':
            out = put_name(out, MONTH_NAMES + NAME_SIZE * (value - 1), letter == c'B')
        elif letter == c'p':
            out[0], out[1] = c'A' if value < 12 else c'P', c'M'
            out += 2
        elif letter == c'z':
            out = <uint8_t*>memcpy(out, b"+00", 3) + 3
        elif letter == c'Z':
            out = <uint8_t*>memcpy(out, b"UTC", 3) + 3 * names_zone
        else:
            if letter == c'I':
                value = (value + 11) % 12 + 1
            elif letter == c'U' or letter == c'W':
                value = (value + 6 - (iso_weekday(day) - (letter == c'W')) % 7) // 7
            out = put_number(out, value, program.data[i + 1])
    return out


cdef int64_t grain_of(Text program) noexcept:
    """The finest unit that a format shows, in microseconds; 0 if it shows nanoseconds."""
    cdef int finest = DAYS
    cdef Py_ssize_t i
    for i in range(0, program.size, 2):
        if program.data[i]:
            finest = min(finest, PART_FOR[program.data[i]])
    return 0 if finest == NANOSECONDS else size_of_unit(finest)


def format_times(bytes program not None, bint names_zone, Vector times not None):
    """Times in the same grain mostly share one entry, so the result is quick to group by."""
    cdef Strings strings = Strings()
    cdef Vector out = result_of(times, times, STRINGS)
    cdef Text steps = text_in(program)
    cdef Py_ssize_t i
    cdef uint8_t* end
    cdef int64_t key, grain = grain_of(steps)
    cdef Buffer memory = zeroed_buffer(REMEMBERED * sizeof(Written))
    cdef Written* written
    cdef Moment moment
    out.set_sources((strings,))
    with nogil:
        for i in range(out.size):
            if not is_time(times.tags[i]):
                out.tags[i] = no_value(times.tags[i], NIL)
                continue
            moment = moment_of(times.tags[i], times.words[i])
            key = floor_divide(moment.micros, grain) if grain else i
            written = <Written*>memory.run.data + <size_t>key % REMEMBERED
            if written.key != key or not written.number:
                reserve(&strings.data, steps.size // 2 * NAME_SIZE)
                end = strings.data.data + strings.data.size
                end = put_time(end, steps, moment, names_zone)
                strings.data.size = end - strings.data.data
                append_word(&strings.offsets, strings.data.size)
                strings.size += 1
                written[0] = Written(key, strings.size)
            out.tags[i] = STRING
            out.words[i] = written.number - 1
    return out


# What strptime has read. -1 stands for nothing, except where there is a default.
cdef struct Fields:
    int parts[DAY_OF_YEAR + 1]
    int half  # Of the day.
    int week_start  # The ISO weekday that opens a week; 0 for ISO weeks.
    int64_t offset
    bint names_other_zone


cdef inline int read_name(Reader* reader, const char* names, int count, bint whole) noexcept nogil:
    cdef int i
    for i in range(count):
        if accept_word(reader, names + NAME_SIZE * i, name_size(names + NAME_SIZE * i, whole)):
            return i
    reader.failed = True
    return 0


cdef inline void read_field(Reader* reader, uint8_t letter, int digits, Fields* out) noexcept nogil:
    cdef const uint8_t* start = reader.at
    cdef int part = PART_FOR[letter], value
    if part < SECONDS:
        out.parts[<int>NANOSECONDS] = fraction(reader, digits)
    elif digits:
        value = number(reader, 1, digits, 9999)
        if letter == c'y':
            value += 2000 if value < 69 else 1900
        elif letter == c'U' or letter == c'W':
            part, out.week_start = WEEKS, 7 if letter == c'U' else 1
        elif letter == c'w' or letter == c'u':
            reader.failed |= not 0 <= value - (letter == c'u') <= 6
            part = WEEKDAY
        reader.failed |= letter == c'I' and not 1 <= value <= 12
        out.parts[part] = value
    elif letter == c'a' or letter == c'A':
        out.parts[part] = read_name(reader, WEEKDAY_NAMES, 7, letter == c'A')
    elif letter == c'b' or letter == c'B':
        out.parts[part] = read_name(reader, MONTH_NAMES, 12, letter == c'B') + 1
    elif letter == c'p':
        out.half = accept_word(reader, b"PM", 2)
        reader.failed |= not out.half and not accept_word(reader, b"AM", 2)
    else:
        if letter == c'z':
            out.offset = zone_offset(reader)
        elif not accept_word(reader, b"UTC", 3) and not accept_word(reader, b"GMT", 3):
            while reader.at < reader.end and (is_letter(reader.at[0]) or reader.at[0] in b"/_"):
                reader.at += 1
                out.names_other_zone = True
        reader.failed |= reader.at == start


cdef inline bint find_day(Fields* fields, int* day) noexcept nogil:
    cdef const int* parts = fields.parts
    cdef int year = parts[<int>YEARS], month = parts[<int>MONTHS], week = parts[<int>WEEKS]
    cdef int weekday = parts[<int>WEEKDAY], start = fields.week_start or 1
    cdef int into_week = (weekday + 7 - start) % 7 if weekday >= 0 else 0
    if parts[<int>DAYS] < 0 and parts[<int>DAY_OF_YEAR] >= 0:
        day[0] = day_number(year, 1) + parts[<int>DAY_OF_YEAR] - 1
        return date_of(day[0]).year == year
    if parts[<int>DAYS] < 0 and fields.week_start:
        day[0] = day_number(year, 1)
        day[0] += (start + 7 - iso_weekday(day[0])) % 7 + 7 * (week - 1) + into_week
        day[0] = day[0] if weekday >= 0 else max(day[0], day_number(year, 1))
        return week <= 53
    if parts[<int>DAYS] < 0 and max(week, parts[<int>ISO_YEAR]) >= 0:
        year = parts[<int>ISO_YEAR] if parts[<int>ISO_YEAR] >= 0 else year
        day[0] = start_of_iso_year(year) + 7 * (abs(week) - 1) + into_week
        return week != 0 and day[0] < start_of_iso_year(year + 1)
    day[0] = day_number(year, month) + abs(parts[<int>DAYS]) - 1
    return is_date(year, month, abs(parts[<int>DAYS]))


cdef uint8_t read_time(Text text, Text program, uint8_t target, int64_t* word) noexcept nogil:
    """`target`, or why the text gives no time."""
    cdef Reader reader = reader_of(text)
    cdef Fields fields
    cdef int* parts = fields.parts
    cdef Py_ssize_t i
    cdef bint spaced = False
    cdef int day = 0
    memset(&fields, 0, sizeof(Fields))
    parts[<int>YEARS], parts[<int>MONTHS] = 1900, 1
    parts[<int>DAYS] = parts[<int>WEEKS] = parts[<int>WEEKDAY] = fields.half = -1
    parts[<int>DAY_OF_YEAR] = parts[<int>ISO_YEAR] = -1
    skip_spaces(&reader)
    for i in range(0, program.size, 2):
        if program.data[i] == 0 and is_space(program.data[i + 1]):  # Any run matches any other.
            reader.failed |= not skip_spaces(&reader) and not spaced and i > 0
            spaced = True
            continue
        spaced = False
        if program.data[i]:
            read_field(&reader, program.data[i], program.data[i + 1] % UNPADDED, &fields)
        else:
            expect(&reader, program.data[i + 1])
    skip_spaces(&reader)
    cdef int hour = parts[<int>HOURS], nanos = parts[<int>NANOSECONDS]
    if fields.half >= 0:
        reader.failed |= hour > 12
        hour = hour % 12 + 12 * fields.half
    reader.failed |= hour > 23 or parts[<int>MINUTES] > 59 or parts[<int>SECONDS] > 59
    if reader.failed or reader.at != reader.end or not find_day(&fields, &day):
        return NOT_CONVERTIBLE
    if fields.names_other_zone:
        return WRONG_KIND
    cdef int64_t micros = (hour * 3600 + parts[<int>MINUTES] * 60 + parts[<int>SECONDS]) * SECOND
    micros += day * DAY + nanos // 1000 + fields.offset
    return target if word_for(target, Moment(micros, nanos % 1000), word) else NOT_CONVERTIBLE


def parse_times(bytes program not None, uint8_t target, bint lenient, Vector texts not None):
    """A zone's name other than UTC fails as WRONG_KIND, even if `lenient`."""
    cdef Vector out = result_of(texts, texts, 1 << target | lenient << NIL)
    cdef Text text, steps = text_in(program)
    cdef Py_ssize_t i
    with nogil:
        for i in range(out.size):
            if texts.tags[i] != STRING:
                out.tags[i] = no_value(texts.tags[i], NIL)
                continue
            read_text(texts, i, &text)
            out.tags[i] = read_time(text, steps, target, out.words + i)
            if out.tags[i] == NOT_CONVERTIBLE and lenient:
                out.tags[i] = NIL
            elif out.tags[i] != target:
                fail_row(out, i, out.tags[i])
    return out
