from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t

from steed_ext.intrinsics cimport as_word, likely, load64, trailing_zeros
from steed_ext.kinds cimport DECIMAL, INTEGER


cdef extern from "<charconv>" namespace "std" nogil:
    cdef enum class errc:
        result_out_of_range

    cdef enum class chars_format:
        scientific

    cdef struct to_chars_result:
        char* ptr

    cdef struct from_chars_result:
        errc ec

    to_chars_result narrow_to_chars "std::to_chars"(
        char* first, char* last, float value, chars_format style
    )
    to_chars_result float_to_chars "std::to_chars"(char* first, char* last, double value)
    to_chars_result shortest_to_chars "std::to_chars"(
        char* first, char* last, double value, chars_format style
    )
    to_chars_result digits_to_chars "std::to_chars"(
        char* first, char* last, double value, chars_format style, int precision
    )
    from_chars_result from_chars(const char* first, const char* last, double& value)


cdef enum:
    NUMBER_TEXT_SIZE = 32  # Room for any integer or float as text.
    MAX_EXPONENT_DIGITS = 9

cdef struct Number:
    uint8_t tag  # INTEGER, FLOAT or DECIMAL. A decimal's value is the scanned text.
    int64_t word

cdef const uint8_t* scan_fraction(
    const uint8_t* start, const uint8_t* p, uint64_t mantissa, Number* out
) noexcept nogil

# Writes the number as JSON and Python spell it, and returns the length.
cdef Py_ssize_t format_number(uint8_t tag, int64_t word, uint8_t* out) noexcept nogil
cdef Py_ssize_t format_unsigned(uint64_t value, uint8_t* out) noexcept nogil

# The double with the same shortest digits, so that a 32-bit 0.1 equals the literal 0.1.
cdef double widen_float(float value) noexcept nogil


cdef inline bint is_digit(uint8_t c) noexcept nogil:
    return <uint8_t>(c - c'0') < 10


cdef inline int leading_digits(const uint8_t* p, uint64_t* value) noexcept nogil:
    """How many of eight bytes are digits before one is not, and what those are worth."""
    cdef uint64_t eight = load64(p) ^ 0x3030303030303030ULL
    cdef uint64_t others = ((eight + 0x7676767676767676ULL) | eight) & 0x8080808080808080ULL
    cdef int count = trailing_zeros(others) >> 3 if others else 8
    eight = eight << 32 - 4 * count << 32 - 4 * count  # In halves, as it may be by 64.
    eight = (eight * 10 + (eight >> 8)) & 0x00FF00FF00FF00FFULL
    eight = (eight * 100 + (eight >> 16)) & 0x0000FFFF0000FFFFULL
    value[0] = (eight * 10000 + (eight >> 32)) & 0xFFFFFFFFULL
    return count


cdef inline const uint8_t* scan_digits(const uint8_t* p, uint64_t* value) noexcept nogil:
    """Shift a run of digits into `value`, which wraps past 19 of them."""
    cdef uint64_t eight, total = value[0]
    while leading_digits(p, &eight) == 8:
        total = total * 100000000 + eight
        p += 8
    while is_digit(p[0]):
        total = total * 10 + (p[0] - c'0')
        p += 1
    value[0] = total
    return p


cdef inline const uint8_t* scan_number(const uint8_t* start, Number* out) noexcept nogil:
    """Read a JSON number from padded, terminated text. Returns its end, or NULL if malformed."""
    cdef bint negative = start[0] == c'-'
    cdef const uint8_t* digits = start + negative
    cdef uint64_t value = 0
    cdef const uint8_t* p = digits + leading_digits(digits, &value)
    if p == digits + 8:
        p = scan_digits(p, &value)
    if p == digits or (digits[0] == c'0' and p - digits > 1):
        return NULL
    if p[0] == c'.' or p[0] | 0x20 == c'e':
        return scan_fraction(start, p, value, out)
    if likely(p - digits < 19) or (p - digits == 19 and value <= <uint64_t>INT64_MAX + negative):
        out.tag = INTEGER
        out.word = <int64_t>(-value if negative else value)
    else:
        out.tag = DECIMAL
    return p


cdef inline bint is_whole(double value) noexcept nogil:
    """Whether an int64 has exactly this value."""
    return -9223372036854775808.0 <= value < 9223372036854775808.0 and <int64_t>value == value


cdef inline int64_t canonical_float(double value) noexcept nogil:
    """The bits of a float, alike for both zeros and for all NaNs."""
    return 0x7FF8000000000000LL if value != value else as_word(value + 0.0)
