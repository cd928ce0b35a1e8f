"""Numbers to and from JSON text."""

from libc.math cimport fabs, isinf, isnan
from libc.string cimport memcpy, strlen

from steed_ext.intrinsics cimport as_double, leading_zeros, trailing_zeros
from steed_ext.kinds cimport FLOAT


cdef double POWERS_OF_TEN[23]  # The ones that a double holds exactly.
POWERS_OF_TEN[:] = [float(10 ** <object>n) for n in range(23)]


cdef Py_ssize_t significant_digits(const uint8_t* p, const uint8_t* end) noexcept nogil:
    cdef Py_ssize_t count = 0
    while p < end and not c'1' <= p[0] <= c'9':
        p += 1
    while p < end and not c'1' <= (end - 1)[0] <= c'9':
        end -= 1
    while p < end:
        count += p[0] != c'.'
        p += 1
    return count


cdef const uint8_t* scan_fraction(
    const uint8_t* start, const uint8_t* p, uint64_t mantissa, Number* out
) noexcept nogil:
    """Finish a number whose whole part, worth `mantissa`, ends at `p`."""
    cdef const uint8_t* mark
    cdef const uint8_t* mantissa_end
    cdef int64_t exponent = 0
    cdef uint64_t written = 0
    cdef bint shrinks
    cdef double value = 0
    if p[0] == c'.':
        mark = p + 1
        p = scan_digits(mark, &mantissa)
        if p == mark:
            return NULL
        exponent = mark - p
    mantissa_end = p
    if p[0] | 0x20 == c'e':
        shrinks = p[1] == c'-'
        mark = p + 1 + (shrinks or p[1] == c'+')
        while mark[0] == c'0' and is_digit(mark[1]):
            mark += 1
        p = scan_digits(mark, &written)
        if p == mark or p - mark > MAX_EXPONENT_DIGITS:
            return NULL
        exponent += -<int64_t>written if shrinks else <int64_t>written

    out.tag = FLOAT
    if mantissa_end - start <= 19 and mantissa < 1ULL << 53 and -22 <= exponent <= 0:
        # Both operands are exact, so one division rounds correctly.
        value = <double>mantissa / POWERS_OF_TEN[-exponent]
        out.word = as_word(-value if start[0] == c'-' else value)
    elif mantissa_end - start > 17 and significant_digits(start, mantissa_end) > 17:
        out.tag = DECIMAL
    elif from_chars(<const char*>start, <const char*>p, value).ec == errc.result_out_of_range:
        out.tag = DECIMAL
    else:
        out.word = as_word(value)
    return p


cdef inline uint64_t eight_digits(uint64_t value) noexcept nogil:
    """A byte from 0 to 9 for each digit of a number below 10 ** 8, the first lowest."""
    cdef uint64_t fours = value // 10000 | value % 10000 << 32
    cdef uint64_t high = fours * 10486 >> 20 & 0x0000007F0000007FULL
    cdef uint64_t twos = high | (fours - 100 * high) << 16
    high = twos * 103 >> 10 & 0x000F000F000F000FULL
    return high | (twos - 10 * high) << 8


cdef inline uint8_t* put_digits(uint8_t* out, uint64_t digits, int count) noexcept nogil:
    digits |= 0x3030303030303030ULL
    memcpy(out, &digits, 8)
    return out + count


cdef inline uint8_t* put_short(uint8_t* out, uint64_t value) noexcept nogil:
    """A number below 10 ** 8."""
    cdef uint64_t tens = value * 103 >> 10
    if value < 100:
        return put_digits(out, tens | (value - 10 * tens) << 8 if tens else value, 1 + (tens > 0))
    cdef uint64_t digits = eight_digits(value)
    cdef int zeros = trailing_zeros(digits | 1ULL << 56) // 8
    return put_digits(out, digits >> 8 * zeros, 8 - zeros)


cdef Py_ssize_t format_unsigned(uint64_t value, uint8_t* out) noexcept nogil:
    if value < 100_000_000:
        return put_short(out, value) - out
    cdef uint8_t* rest = out + format_unsigned(value // 100_000_000, out)
    return put_digits(rest, eight_digits(value % 100_000_000), 8) - out


cdef inline Py_ssize_t format_plain_float(double value, uint8_t* out) noexcept nogil:
    """Most floats were written with few places. It returns 0 for any other.

    No two numbers of 15 digits have the same double, so digits that read back are the shortest.
    """
    cdef double magnitude = fabs(value)
    if not 0.001 <= magnitude < 1e7:
        return 0
    cdef uint64_t scaled = <int64_t>(magnitude * 1e8 + 0.5)
    cdef uint64_t places = eight_digits(scaled % 100_000_000)
    # A large round number is shorter with an exponent.
    if <int64_t>scaled / 1e8 != magnitude or (places == 0 and magnitude >= 1e5):
        return 0
    out[0] = c'-'
    cdef uint8_t* point = put_short(out + (value < 0), scaled // 100_000_000)
    point[0] = c'.'
    return put_digits(point + 1, places, 8 - leading_zeros(places | 1) // 8) - out


cdef Py_ssize_t format_number(uint8_t tag, int64_t word, uint8_t* out) noexcept nogil:
    cdef char* first = <char*>out
    cdef char* last = first + NUMBER_TEXT_SIZE
    cdef double value = as_double(word)
    cdef const char* name
    cdef Py_ssize_t size, i
    if tag == INTEGER:
        out[0] = c'-'
        return (word < 0) + format_unsigned(-word if word < 0 else word, out + (word < 0))
    size = format_plain_float(value, out)
    if size:
        return size
    if isnan(value) or isinf(value):
        name = "-Infinity"
        if isnan(value):
            name = "NaN"
        elif value > 0:
            name += 1
        memcpy(out, name, strlen(name))
        return strlen(name)
    if not -1e16 < value < 1e16:
        # Written out in full it could pass 17 digits, and would read back as a decimal.
        return shortest_to_chars(first, last, value, chars_format.scientific).ptr - first
    size = float_to_chars(first, last, value).ptr - first
    for i in range(size):
        if out[i] == c'.' or out[i] == c'e':
            return size
    memcpy(out + size, b".0", 2)
    return size + 2


cdef double widen_float(float value) noexcept nogil:
    cdef char[NUMBER_TEXT_SIZE] digits
    cdef double wide = value
    cdef char* last = &digits[0] + <int>NUMBER_TEXT_SIZE
    from_chars(digits, narrow_to_chars(digits, last, value, chars_format.scientific).ptr, wide)
    return wide if <float>wide == value else <double>value


def widened(float value):
    """A 32-bit float as the decoder would store it."""
    return widen_float(value)
