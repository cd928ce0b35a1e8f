"""Numbers to and from JSON text."""

from libc.math cimport isinf, isnan
from libc.string cimport memcpy, strlen

from steed_ext.intrinsics cimport as_double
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


cdef Py_ssize_t format_number(uint8_t tag, int64_t word, uint8_t* out) noexcept nogil:
    cdef char* first = <char*>out
    cdef char* last = first + NUMBER_TEXT_SIZE
    cdef double value = as_double(word)
    cdef const char* name
    cdef Py_ssize_t size, i
    if tag == INTEGER:
        return to_chars(first, last, word).ptr - first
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


cdef Py_ssize_t format_unsigned(uint64_t value, uint8_t* out) noexcept nogil:
    return unsigned_to_chars(<char*>out, <char*>out + <int>NUMBER_TEXT_SIZE, value).ptr - <char*>out


cdef double widen_float(float value) noexcept nogil:
    cdef char[NUMBER_TEXT_SIZE] digits
    cdef double wide = value
    cdef char* last = &digits[0] + <int>NUMBER_TEXT_SIZE
    from_chars(digits, narrow_to_chars(digits, last, value, chars_format.scientific).ptr, wide)
    return wide if <float>wide == value else <double>value


def widened(float value):
    """A 32-bit float as the decoder would store it."""
    return widen_float(value)
