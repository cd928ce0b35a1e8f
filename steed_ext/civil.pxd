# The Gregorian calendar, from year 0 on. A day is numbered from 1970-01-01.

from libc.stdint cimport int64_t, uint32_t

from steed_ext.times cimport DAY, SECOND


# The parts of a time. Those up to MILLENNIA are also units, and up to WEEKS have exact lengths.
cpdef enum:
    NANOSECONDS, MICROSECONDS, MILLISECONDS, SECONDS, MINUTES, HOURS
    DAYS, WEEKS, MONTHS, QUARTERS, YEARS, DECADES, CENTURIES, MILLENNIA
    ISO_YEAR, WEEKDAY, ISO_WEEKDAY, DAY_OF_YEAR, YEAR_WEEK, DAYS_IN_MONTH, ERA
    ZONE_OFFSET, EPOCH, JULIAN, EPOCH_MILLIS, EPOCH_MICROS, EPOCH_NANOS

cdef enum:
    SHIFT = 865_565  # Days to 1970 from 1 March of the year -400, so that no count is negative.

cdef struct Date:
    int year
    int month
    int day


cdef inline int day_number(int year, int month) noexcept nogil:
    """The first of a month; month 13 is the next January."""
    # Years start in March here, so that the leap day comes last.
    cdef uint32_t y = year + 400 - (month <= 2), m = month + 9 if month <= 2 else month - 3
    return <int>(y * 365 + y // 4 - y // 100 + y // 400 + (153 * m + 2) // 5) - <int>SHIFT


cdef inline int month_length(int year, int month) noexcept nogil:
    if month == 2:
        return 28 + (year % 4 == 0 and (year % 100 != 0 or year % 400 == 0))
    return 30 + ((month ^ month >> 3) & 1)


cdef inline bint is_date(int64_t year, int64_t month, int64_t day) noexcept nogil:
    return 1 <= year <= 9999 and 1 <= month <= 12 and 1 <= day and (
        day <= 28 or day <= month_length(year, month)
    )


cdef inline Date date_of(int number) noexcept nogil:
    cdef uint32_t quarter_days = 4 * <uint32_t>(number + <int>SHIFT) + 3
    cdef uint32_t in_century = quarter_days % 146_097u | 3
    cdef uint32_t fifths = in_century % 1461 // 4 * 5 + 461
    cdef int year = quarter_days // 146_097u * 100 + in_century // 1461, month = fifths // 153
    return Date(year - 400 + (month > 12), month - 12 * (month > 12), fifths % 153 // 5 + 1)


cdef inline int64_t floor_divide(int64_t a, int64_t b) noexcept nogil:
    """`b` is positive."""
    return a // b - (a % b < 0)


cdef inline int iso_weekday(int number) noexcept nogil:
    return <uint32_t>(number + 7 * <int>SHIFT + 3) % 7 + 1


cdef inline int start_of_iso_year(int year) noexcept nogil:
    cdef int fourth = day_number(year, 1) + 3
    return fourth + 1 - iso_weekday(fourth)


cdef inline int64_t size_of_unit(int unit) noexcept nogil:
    """In microseconds up to WEEKS, and then in months."""
    if unit <= SECONDS:
        return SECOND if unit == SECONDS else 1000 if unit == MILLISECONDS else 1
    if unit <= HOURS:
        return 3600 * SECOND if unit == HOURS else 60 * SECOND
    if unit <= WEEKS:
        return 7 * DAY if unit == WEEKS else DAY
    if unit <= YEARS:
        return 12 if unit == YEARS else 3 if unit == QUARTERS else 1
    return 120 if unit == DECADES else 1200 if unit == CENTURIES else 12_000


cdef inline int64_t clock_part(int part, int64_t clock, int nanos) noexcept nogil:
    """A part up to HOURS, of the microseconds since midnight. Fractions include the seconds."""
    if part == HOURS:
        return clock // (3600 * SECOND)
    if part == MINUTES:
        return clock // (60 * SECOND) % 60
    clock %= 60 * SECOND
    if part == SECONDS:
        return clock // SECOND
    if part == MILLISECONDS:
        return clock // 1000
    return clock if part == MICROSECONDS else clock * 1000 + nanos


cdef inline int calendar_part(int part, int number, Date date) noexcept nogil:
    """A part from DAYS to ERA, of the day with this number and date."""
    if part == YEARS:
        return date.year
    if part == MONTHS:
        return date.month
    if part == DAYS:
        return date.day
    if part == QUARTERS:
        return (date.month + 2) // 3
    if part == WEEKDAY or part == ISO_WEEKDAY:
        return iso_weekday(number) % 7 if part == WEEKDAY else iso_weekday(number)
    if part == DAY_OF_YEAR:
        return number - day_number(date.year, 1) + 1
    if part == DAYS_IN_MONTH:
        return month_length(date.year, date.month)
    if part == DECADES:
        return date.year // 10
    if part == CENTURIES or part == MILLENNIA:
        return (date.year - 1) // (100 if part == CENTURIES else 1000) + 1
    if part == ERA:
        return 1
    # An ISO week belongs to the year of its Thursday.
    cdef int thursday = number + 4 - iso_weekday(number), year = date_of(thursday).year
    cdef int week = (thursday - day_number(year, 1)) // 7 + 1
    return year if part == ISO_YEAR else week if part == WEEKS else year * 100 + week
