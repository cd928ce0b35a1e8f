"""Conversions between kinds. A row that cannot convert fails."""

from libc.math cimport isfinite, nearbyint, round
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport strlen

from steed_ext.intrinsics cimport as_double, as_word
from steed_ext.kinds cimport (
    BOOLEANS, DECIMAL, FALSE, FLOAT, INTEGER, NIL, NOT_CONVERTIBLE, STRING, TRUE, is_time,
    is_value, no_value,
)
from steed_ext.memory cimport Buffer, Bytes, Text, append, append_byte, new_buffer
from steed_ext.numbers cimport Number, is_digit, is_whole, scan_number
from steed_ext.ordering cimport KeyWriter, nearest_double, to_double
from steed_ext.times cimport Moment, moment_of, parse_time, word_for
from steed_ext.vector cimport Strings, Vector, fail_row, read_text, result_of


cdef extern from "<strings.h>" nogil:
    int strncasecmp(const char* a, const char* b, size_t size)


cdef inline bint is_word(Text text, const char* word) noexcept nogil:
    return <size_t>text.size == strlen(word) and not strncasecmp(<char*>text.data, word, text.size)


cdef Text trimmed(Text text) noexcept nogil:
    while text.size and text.data[0] in b" \t\r\n":
        text = Text(text.data + 1, text.size - 1)
    while text.size and text.data[text.size - 1] in b" \t\r\n":
        text.size -= 1
    return text


cdef int tidy_number(Text text, Bytes* out) except -1 nogil:
    """Respell a number as people type it (`+5`, `007`, `.5`, `5.`) as JSON does."""
    text = trimmed(text)
    cdef const uint8_t* p = text.data
    cdef const uint8_t* end = p + text.size
    if p + 1 < end and (p[0] == c'+' or p[0] == c'-') and p[1] != c'-':
        append(out, p, p[0] == c'-')
        p += 1
    while p + 1 < end and p[0] == c'0' and is_digit(p[1]):
        p += 1
    if p + 1 < end and p[0] == c'.':
        append_byte(out, c'0')
    return append(out, p, end - p - (p + 1 < end and (end - 1)[0] == c'.'))


def parse_numbers(Vector values not None, bint as_written=False):
    """The number that each string spells; null for other strings and rows.

    `as_written` makes decimals of what would be floats, so that they round by their digits.
    """
    cdef Strings decimals = Strings()
    cdef Vector out = result_of(values, values, 1 << NIL)
    cdef Buffer scratch = new_buffer(0)
    cdef Bytes* digits = &scratch.run
    cdef Py_ssize_t i
    cdef Text text, name
    cdef Number number
    cdef bint negative
    out.set_sources((decimals,))
    with nogil:
        for i in range(out.size):
            out.tags[i] = no_value(values.tags[i], NIL)
            if values.tags[i] != STRING:
                continue
            read_text(values, i, &text)
            digits.size = 0
            tidy_number(text, digits)
            append_byte(digits, 0)
            text = Text(digits.data, digits.size - 1)
            if scan_number(text.data, &number) != text.data + text.size:
                negative = text.data[0] == c'-'
                name = Text(text.data + negative, text.size - negative)
                if not (is_word(name, "nan") or is_word(name, "inf") or is_word(name, "infinity")):
                    continue
                number = Number(FLOAT, as_word(nearest_double(text)))
            elif as_written and number.tag == FLOAT:
                number.tag = DECIMAL
            out.tags[i] = number.tag
            out.words[i] = decimals.add(text) if number.tag == DECIMAL else number.word
            out.kinds |= 1 << number.tag
    return out


def cast_number(Vector values not None, uint8_t target, int64_t low, int64_t high, bint to_even):
    """Booleans and numbers as FLOAT, as FALSE (boolean), or as INTEGER between two bounds.

    A half rounds to the even integer if `to_even`, else away from zero.
    """
    cdef Vector out = result_of(values, values, BOOLEANS if target == FALSE else 1 << target)
    cdef KeyWriter keys = KeyWriter()
    cdef Py_ssize_t i
    cdef Number number
    cdef Text digits
    cdef double value
    cdef bint fits
    with nogil:
        for i in range(out.size):
            number = Number(values.tags[i], values.words[i])
            if not is_value(number.tag):
                out.tags[i] = no_value(number.tag, NIL)
                continue
            fits = number.tag <= FLOAT or number.tag == DECIMAL
            if number.tag <= TRUE:
                number = Number(INTEGER, number.tag == TRUE)
            elif number.tag == DECIMAL:
                keys.narrow(values, i, &number)
                if number.tag == DECIMAL:
                    read_text(values, i, &digits)
                    value = nearest_double(digits)
                    number = Number(FLOAT, as_word(value))
                    # Past 2^53 the nearest float is no guide to the nearest integer.
                    fits = -9e15 < value < 9e15 if target == INTEGER else isfinite(value)
            out.tags[i] = target
            if target == FLOAT:
                out.words[i] = as_word(to_double(number.tag, number.word))
            elif target == FALSE:
                out.tags[i] += to_double(number.tag, number.word) != 0
            else:
                if number.tag == FLOAT:
                    value = as_double(number.word)
                    value = nearbyint(value) if to_even else round(value)
                    fits = fits and is_whole(value)
                    number.word = <int64_t>value if fits else 0
                out.words[i] = number.word
                fits = fits and low <= number.word <= high
            if not fits:
                fail_row(out, i, NOT_CONVERTIBLE)
    return out


def parse_booleans(Vector values not None):
    """The boolean that each string names; null for other strings and rows."""
    cdef Vector out = result_of(values, values, BOOLEANS | 1 << NIL)
    cdef Py_ssize_t i
    cdef Text text
    with nogil:
        for i in range(out.size):
            out.tags[i] = no_value(values.tags[i], NIL)
            if values.tags[i] == STRING:
                read_text(values, i, &text)
                if is_word(text, "true") or is_word(text, "yes") or (
                    text.size == 1 and text.data[0] in b"tTyY1"
                ):
                    out.tags[i] = TRUE
                elif is_word(text, "false") or is_word(text, "no") or (
                    text.size == 1 and text.data[0] in b"fFnN0"
                ):
                    out.tags[i] = FALSE
    return out


def cast_time(Vector values not None, uint8_t target):
    """Strings and times as TIMESTAMP, DATE or NANOTIME."""
    cdef Vector out = result_of(values, values, 1 << target)
    cdef Py_ssize_t i
    cdef Text text
    cdef Moment moment
    cdef bint converts
    with nogil:
        for i in range(out.size):
            moment = moment_of(values.tags[i], values.words[i])
            converts = is_time(values.tags[i])
            if values.tags[i] == STRING:
                read_text(values, i, &text)
                converts = parse_time(text, &moment)
            if converts and word_for(target, moment, out.words + i):
                out.tags[i] = target
            elif is_value(values.tags[i]):
                fail_row(out, i, NOT_CONVERTIBLE)
            else:
                out.tags[i] = no_value(values.tags[i], NIL)
    return out
