"""Numbers to a given count of decimal places: rounded or cast."""

from libc cimport math
from libc.stdint cimport int64_t, uint8_t
from libc.stdio cimport snprintf
from libc.stdlib cimport strtoll
from libc.string cimport memset

from steed_ext.intrinsics cimport as_double, as_word, wide_void
from steed_ext.kinds cimport (
    ABSENT, DECIMAL, FLOAT, INTEGER, NIL, NOT_CONVERTIBLE, OUT_OF_RANGE, TRUE,
)
from steed_ext.memory cimport Text, append, append_byte, extend
from steed_ext.numbers cimport NUMBER_TEXT_SIZE, Number, format_number, is_digit, scan_number
from steed_ext.ordering cimport to_double
from steed_ext.rowwise cimport Row, give_integer, row_kernel
from steed_ext.vector cimport Vector, result_of


cdef enum:
    HALF_AWAY, HALF_EVEN, TO_ZERO, DOWN, UP

cdef enum:
    MAX_PLACES = 10_000  # On either side of the point, as in exact arithmetic.

cdef double TENS[310]
TENS[:] = [float(f"1e{n}") for n in range(310)]


cdef inline double round_float(int mode, double value) noexcept nogil:
    if mode == HALF_AWAY:
        return math.round(value)
    if mode == HALF_EVEN:
        return math.nearbyint(value)
    if mode == TO_ZERO:
        return math.trunc(value)
    return math.floor(value) if mode == DOWN else math.ceil(value)


cdef inline double scaled(int mode, double value, double scale) noexcept nogil:
    """The product. One that is a half only by rounding moves to the side where it truly lies."""
    cdef double error, product = value * scale
    if mode > HALF_EVEN or product - math.floor(product) != 0.5:
        return product
    error = math.fma(value, scale, -product)
    return product + math.copysign(0.5, error) if error else product


cdef inline bint grows(int mode, bint negative, bint odd, int digit, bint more) noexcept nogil:
    """Whether what is kept moves away from zero, given the first digit dropped and any after it."""
    if mode == HALF_AWAY:
        return digit >= 5
    if mode == HALF_EVEN:
        return digit > 5 or (digit == 5 and (more or odd))
    return mode != TO_ZERO and negative == (mode == DOWN) and (digit or more)


cdef inline Text digits_of(Row* row, uint8_t* room) noexcept nogil:
    if row.tags[0] == DECIMAL:
        return row.texts[0]
    return Text(room, format_number(row.tags[0], row.words[0], room))


cdef int round_digits(
    Row* row, Text text, int mode, int64_t places, int64_t max_whole
) except -1 nogil:
    """Round a number as it is written, and read the result as the JSON parser would."""
    row.scratch.size = 0
    append(row.scratch, text.data, text.size)
    append_byte(row.scratch, 0)

    # In place, leave just the significant digits. `whole` of them come before the point.
    cdef uint8_t* digits = row.scratch.data
    cdef bint negative = digits[0] == c'-', after_point = False
    cdef int64_t i = negative, count = 0, whole = 0
    while is_digit(digits[i]) or digits[i] == c'.':
        if digits[i] == c'.':
            after_point = True
        elif count or digits[i] != c'0':
            digits[count] = digits[i]
            count += 1
            whole += not after_point
        else:
            whole -= after_point
        i += 1
    if digits[i] and count:
        whole += strtoll(<char*>digits + i + 1, NULL, 10)
    while count and digits[count - 1] == c'0':
        count -= 1

    cdef int64_t kept = whole + places
    if count and kept < count:
        i = digits[kept] - c'0' if kept >= 0 else 0
        if grows(mode, negative, kept > 0 and digits[kept - 1] & 1, i, kept + 1 < count):
            count = max(kept, 0)
            while count and digits[count - 1] == c'9':
                count -= 1
            if count:
                digits[count - 1] += 1
            else:
                digits[0] = c'1'
                count = 1
                whole = max(whole, -places) + 1
        else:
            count = max(kept, 0)
    if count == 0:
        whole = negative = 0
    if whole > max_whole:
        return OUT_OF_RANGE

    cdef size_t start = row.out.size
    append(row.out, b"-", negative)
    append(row.out, b"0", whole <= 0)
    for i in range(min(whole, 0), whole + max(places, 0)):
        append(row.out, b".", i == whole)
        append_byte(row.out, digits[i] if 0 <= i < count else c'0')
    memset(extend(row.out, 1), 0, 1)
    row.out.size -= 1
    cdef Number number
    scan_number(row.out.data + start, &number)
    row.word = number.word
    return number.tag


cdef int round_step(Row* row) except -1 nogil:
    cdef int mode = <size_t>row.option
    cdef int64_t places = max(min(row.words[1], <int64_t>MAX_PLACES), -<int64_t>MAX_PLACES)
    cdef double scale, value = as_double(row.words[0])
    cdef uint8_t[NUMBER_TEXT_SIZE] room
    if row.tags[0] == INTEGER and places >= 0:
        return give_integer(row, row.words[0])
    if row.tags[0] != FLOAT:
        return round_digits(row, digits_of(row, room), mode, places, MAX_PLACES)
    scale = TENS[min(places if places >= 0 else -places, 309)]
    if places >= 0:
        value = round_float(mode, scaled(mode, value, scale)) / scale
    elif math.isfinite(value):
        value = round_float(mode, value / scale)
        value = value * scale if value else value
        if math.isinf(value):
            return OUT_OF_RANGE
    row.word = as_word(value) if math.isfinite(value) else row.words[0]
    return FLOAT


cdef int decimal_step(Row* row) except -1 nogil:
    """The operands are a value, a precision and a scale."""
    cdef int64_t precision = row.words[1], scale = row.words[2]
    cdef double units
    cdef uint8_t[64] room
    cdef Text text = Text(&room[0], 0)
    cdef int tag
    if row.tags[0] <= TRUE:
        row.words[0] = row.tags[0] == TRUE
        row.tags[0] = INTEGER
    if row.tags[0] == INTEGER or row.tags[0] == FLOAT:
        units = math.round(to_double(row.tags[0], row.words[0]) * TENS[scale]) + 0.0
        if not math.isfinite(units):
            return NOT_CONVERTIBLE
        if math.fabs(units) < 1e15 and scale <= 22:  # All exact, so the quotient is the nearest.
            if math.fabs(units) >= TENS[precision]:
                return NOT_CONVERTIBLE
            row.word = as_word(units / TENS[scale]) if scale else <int64_t>units
            return FLOAT if scale else INTEGER
        if row.tags[0] == FLOAT and scale == 0 and math.fabs(units) < 1e40:
            # The shortest digits of a large float are those of another integer.
            text.size = snprintf(<char*>room, 64, "%.0f", units)
    elif row.tags[0] != DECIMAL:
        return NOT_CONVERTIBLE
    text = text if text.size else digits_of(row, room)
    tag = round_digits(row, text, HALF_AWAY, scale, precision - scale)
    return NOT_CONVERTIBLE if tag == OUT_OF_RANGE else tag


cdef wide_void round_floats(int mode, Vector values, Vector out) noexcept nogil:
    cdef const double* numbers = <double*>values.words
    cdef double* rounded = <double*>out.words
    cdef Py_ssize_t i, size = values.size
    for i in range(size):
        rounded[i] = round_float(mode, numbers[i])
    for i in range(size):
        out.tags[i] = max(values.tags[i], <uint8_t>NIL)


cdef object rounding(size_t mode):
    by_row = row_kernel(round_step, <void*>mode)

    def kernel(Vector values not None, Vector places not None):
        cdef bint to_whole = places.constant and places.tags[0] == INTEGER and places.words[0] == 0
        if not to_whole or values.kinds & ~(ABSENT | 1 << FLOAT):
            return by_row(values, places)
        cdef Vector out = result_of(values, places, 1 << FLOAT)
        with nogil:
            round_floats(mode, values, out)
        return out

    return kernel


round_half_away = rounding(HALF_AWAY)
round_half_even = rounding(HALF_EVEN)
round_to_zero = rounding(TO_ZERO)
round_down = rounding(DOWN)
round_up = rounding(UP)
to_decimal = row_kernel(decimal_step)
