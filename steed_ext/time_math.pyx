"""Arithmetic on times and intervals, and their parts. Each kernel is a step run for every row."""

from libc.math cimport rint, trunc
from libc.stdint cimport INT64_MIN, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from steed_ext.civil cimport (
    DAYS, EPOCH, EPOCH_MICROS, EPOCH_MILLIS, EPOCH_NANOS, HOURS, ISO_YEAR, JULIAN, MINUTES, MONTHS,
    SECONDS, WEEKS, ZONE_OFFSET, Date, calendar_part, clock_part, date_of, day_number, floor_divide,
    is_date, month_length, size_of_unit, start_of_iso_year,
)
from steed_ext.intrinsics cimport (
    add_overflows, as_double, as_word, multiply_overflows, subtract_overflows, wide_void,
)
from steed_ext.kinds cimport (
    ARRAY, ARRAYS, DATE, DIVISION_BY_ZERO, FLOAT, INTEGER, INTERVAL, NANOTIME, NOT_CONVERTIBLE,
    OUT_OF_RANGE, TIMESTAMP, WRONG_KIND, bit_of, is_time, is_value, no_value,
)
from steed_ext.memory cimport Rows, new_rows
from steed_ext.numbers cimport Number
from steed_ext.ordering cimport is_word_number, to_double
from steed_ext.times cimport DAY, END_OF_TIME, FIRST_TIME, Moment, moment_of, word_for
from steed_ext.vector cimport Container, Vector, new_vector, push, result_of, stride_of

from steed_ext.maths import MAX_RANGE, refuse_ranges


# From an option and two values, a value; or as its tag, why there is none.
ctypedef Number (*Step)(int64_t option, Number a, Number b) noexcept nogil

cdef enum:
    MONDAY = 10_959  # 2000-01-03, from which buckets are counted.
    ALL_MONTHS = 120_000

cpdef enum:
    MAX_SERIES = 1 << 24  # Times in one row's range.


cdef inline Vector run(Step step, int64_t option, Vector a, Vector b):
    cdef Vector out = result_of(a, b, 0)
    cdef const uint8_t* a_tags = a.tags
    cdef const uint8_t* b_tags = b.tags
    cdef const int64_t* a_words = a.words
    cdef const int64_t* b_words = b.words
    cdef uint8_t* tags = out.tags
    cdef int64_t* words = out.words
    cdef Py_ssize_t i, size = out.size, a_stride = stride_of(a), b_stride = stride_of(b)
    cdef uint32_t kinds = 0
    cdef Number x, y
    with nogil:
        for i in range(size):
            x = Number(a_tags[i * a_stride], a_words[i * a_stride])
            y = Number(b_tags[i * b_stride], b_words[i * b_stride])
            if is_value(x.tag) and is_value(y.tag):
                x = step(option, x, y)
            else:
                x = Number(no_value(x.tag, y.tag), 0)
            tags[i] = x.tag
            words[i] = x.word
            kinds |= bit_of(x.tag)
    out.kinds |= kinds
    return out


cdef inline Number checked(uint8_t tag, bint overflows, int64_t word) noexcept nogil:
    return Number(<uint8_t>OUT_OF_RANGE if overflows else tag, word)


cdef inline Number time_at(uint8_t tag, int64_t micros, int nanos) noexcept nogil:
    cdef int64_t word = 0
    cdef bint fits = word_for(tag, Moment(micros, nanos), &word)
    return checked(tag, not fits, word)


cdef inline Number moved_to(Number time, int64_t micros) noexcept nogil:
    """A date becomes a timestamp, and nanoseconds stay."""
    cdef uint8_t tag = NANOTIME if time.tag == NANOTIME else TIMESTAMP
    return time_at(tag, micros, moment_of(time.tag, time.word).nanos)


cdef inline int64_t micros_of(Number time) noexcept nogil:
    return moment_of(time.tag, time.word).micros


cdef inline int64_t month_of(int64_t micros) noexcept nogil:
    """Counted from January of year 0."""
    cdef Date date = date_of(floor_divide(micros, DAY))
    return date.year * 12 + date.month - 1


cdef inline Number rounded(uint8_t tag, double value) noexcept nogil:
    cdef bint fits = -9.2e18 < value < 9.2e18
    return checked(tag, not fits, <int64_t>rint(value) if fits else 0)


cdef inline Number add_step(int64_t sign, Number a, Number b) noexcept nogil:
    cdef int64_t word = 0
    cdef bint overflows
    if is_time(b.tag) and sign > 0:
        a, b = b, a
    if a.tag == DATE and b.tag == INTEGER:
        if multiply_overflows(b.word, sign * DAY, &word):
            return Number(OUT_OF_RANGE, 0)
        return time_at(DATE, a.word + word, 0)  # A sum that wraps is far out of range.
    if is_time(a.tag) and b.tag == INTERVAL:
        return moved_to(a, micros_of(a) + sign * b.word)
    if is_time(a.tag) and is_time(b.tag) and sign < 0:
        word = micros_of(a) - micros_of(b)
        return Number(INTEGER, word // DAY) if a.tag == b.tag == DATE else Number(INTERVAL, word)
    if a.tag != INTERVAL or b.tag != INTERVAL:
        return Number(WRONG_KIND, 0)
    if sign > 0:
        overflows = add_overflows(a.word, b.word, &word)
    else:
        overflows = subtract_overflows(a.word, b.word, &word)
    return checked(INTERVAL, overflows, word)


def add(int sign, Vector a not None, Vector b not None):
    """`a + b` if `sign` is 1, and `a - b` if it is -1."""
    return run(add_step, sign, a, b)


cdef inline Number scale_step(int64_t divides, Number a, Number b) noexcept nogil:
    cdef int64_t word = 0
    cdef bint overflows
    if b.tag == INTERVAL and not divides:
        a, b = b, a
    if a.tag != INTERVAL or not is_word_number(b.tag):
        return Number(WRONG_KIND, 0)
    cdef double factor = to_double(b.tag, b.word)
    if not divides and b.tag == INTEGER:
        overflows = multiply_overflows(a.word, b.word, &word)
        return checked(INTERVAL, overflows, word)
    if not divides:
        return rounded(INTERVAL, a.word * factor)
    return rounded(INTERVAL, a.word / factor) if factor else Number(DIVISION_BY_ZERO, 0)


def scale(bint divides, Vector a not None, Vector b not None):
    """An interval times a number, or over one, to the nearest microsecond."""
    return run(scale_step, divides, a, b)


cdef inline Number whole_step(int64_t _, Number a, Number b) noexcept nogil:
    return rounded(INTEGER, trunc(as_double(a.word))) if a.tag == FLOAT else a


def whole(Vector numbers not None):
    """Floats as integers, less their fractions."""
    return run(whole_step, 0, numbers, numbers)


cdef inline int64_t months_later(int64_t micros, int64_t months) noexcept nogil:
    """A day that the new month lacks becomes its last. INT64_MIN if there is no such month."""
    cdef int day = floor_divide(micros, DAY)
    cdef Date date = date_of(day)
    months += date.year * 12 + date.month - 1
    if not 0 <= months < ALL_MONTHS:
        return INT64_MIN
    cdef int year = months // 12, month = months % 12 + 1
    cdef int later = day_number(year, month) + min(date.day, month_length(year, month)) - 1
    return micros + (later - day) * DAY


cdef inline Number add_months_step(int64_t sign, Number time, Number months) noexcept nogil:
    return moved_to(time, months_later(micros_of(time), sign * months.word))


def add_months(int sign, Vector times not None, Vector months not None):
    return run(add_months_step, sign, times, months)


cdef inline Number part_step(int64_t part, Number a, Number _) noexcept nogil:
    cdef Moment moment = moment_of(a.tag, a.word)
    cdef int64_t word = moment.micros
    cdef int64_t day = word // DAY if a.tag == INTERVAL else floor_divide(word, DAY)
    cdef bint overflows
    if part <= HOURS:
        return Number(INTEGER, clock_part(part, word - day * DAY, moment.nanos))
    if part < ZONE_OFFSET:
        if a.tag == INTERVAL:
            return Number(INTEGER, day if part == DAYS else day // 7 if part == WEEKS else 0)
        return Number(INTEGER, calendar_part(part, day, date_of(day)))
    if part == EPOCH:
        return Number(FLOAT, as_word(word / 1e6 + moment.nanos / 1e9))
    if part == JULIAN:
        return Number(FLOAT, as_word(day + 2_440_588 + (word - day * DAY) / <double>DAY))
    if part == EPOCH_MILLIS:  # DuckDB rounds a time, and cuts an interval.
        word += 0 if a.tag == INTERVAL else -500 if word < 0 else 500
        return Number(INTEGER, word // 1000)
    if part == EPOCH_NANOS and a.tag != NANOTIME:
        overflows = multiply_overflows(word, 1000, &word)
        return checked(INTEGER, overflows, word)
    return Number(INTEGER, word if part == EPOCH_MICROS else a.word if part == EPOCH_NANOS else 0)


cdef inline Vector clock_count(Vector times, uint64_t unit, uint32_t cycle):
    """Of timestamps alone. Inlined, it divides only by constants."""
    cdef Vector out = result_of(times, times, 1 << INTEGER)
    cdef const int64_t* words = times.words
    cdef int64_t* counts = out.words
    cdef Py_ssize_t i, size = out.size
    with nogil:
        memset(out.tags, INTEGER, size)
        for i in range(size):
            counts[i] = <uint64_t>(words[i] - FIRST_TIME) // unit % cycle
    return out


def part_of(int part, Vector values not None):
    if values.kinds == 1 << TIMESTAMP and part == HOURS:
        return clock_count(values, DAY // 24, 24)
    if values.kinds == 1 << TIMESTAMP and part == MINUTES:
        return clock_count(values, DAY // (24 * 60), 60)
    return run(part_step, part, values, values)


cdef inline Number floor_step(int64_t _, Number a, Number width) noexcept nogil:
    if width.word <= 0:
        return Number(NOT_CONVERTIBLE, 0)
    if a.tag == INTERVAL:
        return Number(INTERVAL, a.word - a.word % width.word)
    cdef int64_t micros = micros_of(a), into = (micros - <int>MONDAY * DAY) % width.word
    return time_at(TIMESTAMP, micros - into - (width.word if into < 0 else 0), 0)


def floor_time(Vector values not None, Vector widths not None):
    """The start of each time's bucket. An interval is cut towards zero."""
    return run(floor_step, 0, values, widths)


cdef inline Number floor_months_step(int64_t year, Number time, Number width) noexcept nogil:
    if width.word <= 0:
        return Number(NOT_CONVERTIBLE, 0)
    cdef int64_t month = month_of(micros_of(time))
    if width.word > 1:
        month = floor_divide(month - 12 * year, width.word) * width.word + 12 * year
    if month < 12:
        return Number(OUT_OF_RANGE, 0)
    return Number(TIMESTAMP, day_number(month // 12, month % 12 + 1) * DAY)


def floor_months(int year, Vector times not None, Vector widths not None):
    """The same for buckets of whole months, one of which opens `year`."""
    return run(floor_months_step, year, times, widths)


cdef inline Number iso_year_step(int64_t _, Number year, Number b) noexcept nogil:
    return Number(TIMESTAMP, start_of_iso_year(year.word) * DAY)


def floor_iso_year(Vector times not None):
    cdef Vector years = part_of(ISO_YEAR, times)
    return run(iso_year_step, 0, years, years)


cdef inline Number crossed_step(int64_t unit, Number a, Number b) noexcept nogil:
    cdef int64_t size = size_of_unit(unit), start = micros_of(a), end = micros_of(b)
    if unit == ISO_YEAR:
        return Number(INTEGER, part_step(unit, b, b).word - part_step(unit, a, a).word)
    if unit == WEEKS:  # DuckDB counts whole weeks between the dates, whatever their weekdays.
        return Number(INTEGER, (floor_divide(end, DAY) - floor_divide(start, DAY)) // 7)
    if unit >= MONTHS:
        start, end = month_of(start), month_of(end)
    return Number(INTEGER, floor_divide(end, size) - floor_divide(start, size))


def units_crossed(int unit, Vector starts not None, Vector ends not None):
    return run(crossed_step, unit, starts, ends)


cdef inline Number between_step(int64_t unit, Number a, Number b) noexcept nogil:
    cdef int64_t start = micros_of(a), end = micros_of(b), months
    if unit <= WEEKS:
        return Number(INTEGER, (end - start) // size_of_unit(unit))
    cdef int sign = 1 if start <= end else -1
    start, end = min(start, end), max(start, end)
    months = month_of(end) - month_of(start)
    months -= months_later(start, months) > end
    return Number(INTEGER, sign * months // size_of_unit(unit))


def units_between(int unit, Vector starts not None, Vector ends not None):
    """How many whole units fit."""
    return run(between_step, unit, starts, ends)


cdef inline Number field_step(int64_t unit, Number a, Number b) noexcept nogil:
    cdef double count = to_double(b.tag, b.word)
    cdef Date date
    if unit == MONTHS and is_date(a.word, b.word, 1):
        return Number(DATE, day_number(a.word, b.word) * DAY)
    if unit == DAYS:
        date = date_of(a.word // DAY)
        if is_date(date.year, date.month, b.word):
            return Number(DATE, a.word + (b.word - 1) * DAY)
    if SECONDS <= unit <= HOURS:
        if 0 <= count <= (23 if unit == HOURS else 59 if unit == MINUTES else 60):
            return time_at(TIMESTAMP, a.word + <int64_t>rint(count * size_of_unit(unit)), 0)
    return Number(NOT_CONVERTIBLE, 0)


def make_time(Vector years not None, *fields):
    """From years, months and days, dates; with hours, minutes and seconds too, timestamps."""
    cdef Vector made = years
    for unit, counts in zip((MONTHS, DAYS, HOURS, MINUTES, SECONDS), fields):
        made = run(field_step, unit, made, <Vector?>counts)
    return made


cdef inline Number count_step(int64_t unit, Number count, Number _) noexcept nogil:
    if unit == 0:
        return Number(NANOTIME, count.word)
    count = scale_step(False, Number(INTERVAL, unit), count)
    return time_at(TIMESTAMP, count.word, 0) if count.tag == INTERVAL else count


cdef wide_void scale_counts(int64_t unit, Vector counts, int64_t* out, bint* fit) noexcept nogil:
    cdef const int64_t* words = counts.words
    cdef int64_t least = FIRST_TIME // unit, most = (END_OF_TIME - 1) // unit, outside = 0
    cdef Py_ssize_t i, size = counts.size
    for i in range(size):
        outside |= (words[i] < least) | (words[i] > most)
        out[i] = <uint64_t>words[i] * unit
    fit[0] = not outside


def from_epoch(int64_t unit, Vector counts not None):
    """The times that lie so many units after 1970. A unit is in microseconds; 0 is a nanosecond."""
    cdef Vector out
    cdef bint fit
    if unit and counts.kinds == 1 << INTEGER:
        out = result_of(counts, counts, 1 << TIMESTAMP)
        with nogil:
            memset(out.tags, TIMESTAMP, out.size)
            scale_counts(unit, counts, out.words, &fit)
        if fit:
            return out
    return run(count_step, unit, counts, counts)


cdef inline Number last_day_step(int64_t _, Number time, Number b) noexcept nogil:
    cdef Date date = date_of(floor_divide(micros_of(time), DAY))
    return Number(DATE, (day_number(date.year, date.month + 1) - 1) * DAY)


def last_day(Vector times not None):
    return run(last_day_step, 0, times, times)


cdef inline Number round_step(int64_t unit, Number time, Number _) noexcept nogil:
    cdef int64_t micros = micros_of(time)
    return time_at(TIMESTAMP, (micros + (-unit if micros < 0 else unit) // 2) // unit * unit, 0)


def round_time(int64_t unit, Vector times not None):
    return run(round_step, unit, times, times)


def series(
    bint inclusive, Vector starts not None, Vector stops not None, Vector months not None,
    Vector lengths not None,
):
    """For each row, a list of times, each a step after the last. No operand is a constant."""
    cdef Vector out = new_vector(starts.size, ARRAYS), times = new_vector(0, 0)
    cdef Rows offsets = new_rows(starts.size + 1)
    cdef Py_ssize_t i
    cdef int64_t micros = 0, stop = 0, sign, most = MAX_RANGE
    cdef Vector operand
    memset(out.tags, ARRAY, out.size)
    for operand in (starts, stops, months, lengths):
        for i in range(out.size):
            if not is_value(operand.tags[i]):
                out.tags[i] = no_value(operand.tags[i], out.tags[i])
    offsets.at[0] = 0
    for i in range(out.size):
        sign = 1 if max(months.words[i], lengths.words[i]) > 0 else -1
        if out.tags[i] == ARRAY and (min(months.words[i], lengths.words[i]) < 0) == (sign > 0):
            out.tags[i] = NOT_CONVERTIBLE
        if out.tags[i] == ARRAY:
            micros = micros_of(Number(starts.tags[i], starts.words[i]))
            stop = micros_of(Number(stops.tags[i], stops.words[i]))
            if not months.words[i] and (stop - micros) // lengths.words[i] >= <int>MAX_SERIES:
                out.tags[i] = OUT_OF_RANGE
        if out.tags[i] == ARRAY:
            while FIRST_TIME <= micros < END_OF_TIME and sign * (stop - micros) + inclusive > 0:
                if times.size == most:
                    refuse_ranges()
                push(times, TIMESTAMP, micros)
                if months.words[i]:
                    micros = months_later(micros, months.words[i])
                if micros == INT64_MIN or add_overflows(micros, lengths.words[i], &micros):
                    break
        out.words[i] = i
        out.kinds |= bit_of(out.tags[i])
        offsets.at[i + 1] = times.size
    out.set_sources((Container(offsets, times),))
    return out
