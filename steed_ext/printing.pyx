"""Prints numbers for `format` and `printf`."""

cimport cython
from libc.math cimport fabs, isfinite, isnan, signbit
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdio cimport snprintf
from libc.string cimport memset

from steed_ext.kinds cimport DECIMAL, FLOAT, INTEGER, NOT_CONVERTIBLE, STRING, TRUE
from steed_ext.memory cimport Text, append, append_byte, extend
from steed_ext.numbers cimport format_number, is_digit
from steed_ext.ordering cimport nearest_double, to_double
from steed_ext.rowwise cimport Row, row_kernel


cdef extern from "<charconv>" namespace "std" nogil:
    cdef enum class chars_format:
        fixed

    cdef struct to_chars_result:
        char* ptr

    to_chars_result in_base "std::to_chars"(char* first, char* last, uint64_t value, int base)
    to_chars_result in_places "std::to_chars"(
        char* first, char* last, double value, chars_format style, int places
    )


cdef enum:
    MAX_PRECISION = 999
    ROOM = 1400  # For the largest float at that precision.

cdef struct Style:
    char conversion  # As in C, or `v` for the digits that a cast to text gives.
    int precision  # -1 for the usual.
    int width  # To be reached with zeros.
    int base  # 0 unless it takes only integers.
    char plus  # These two are 0 for none.
    char separator
    bint alternate
    bint wraps  # A negative number in another base shows as its 64 bits.


cdef inline Py_ssize_t whole_digits(Text text) noexcept nogil:
    cdef Py_ssize_t count = 0
    while count < text.size and is_digit(text.data[count]):
        count += 1
    return count


cdef Text magnitude(Row* row, Style* style, char* room, bint* negative) noexcept nogil:
    """The number without its sign. No text if the conversion cannot take it."""
    cdef uint8_t tag = row.tags[0]
    cdef int64_t word = row.words[0]
    cdef Text text = Text(<uint8_t*>room, 0)
    cdef uint64_t bits
    cdef double value
    cdef char[8] spec
    if tag <= TRUE:
        tag, word = INTEGER, tag == TRUE
    if tag != INTEGER and tag != FLOAT and tag != DECIMAL:
        return text
    if style.base and tag == INTEGER:
        negative[0] = word < 0 and not (style.wraps and style.base != 10)
        bits = -word if negative[0] else word
        text.size = in_base(room, room + 64, bits, style.base).ptr - room
    elif style.base or style.conversion == c'v':
        text.size = 0 if tag == DECIMAL else format_number(tag, word, <uint8_t*>room)
        text = row.texts[0] if tag == DECIMAL else text
        negative[0] = text.data[0] == c'-'
        text = Text(text.data + negative[0], text.size - negative[0])
        if style.base and (style.base != 10 or whole_digits(text) < text.size):
            text.size = 0
    else:
        value = nearest_double(row.texts[0]) if tag == DECIMAL else to_double(tag, word)
        negative[0] = signbit(value) and not isnan(value)
        if tag == DECIMAL and not isfinite(value):
            return text
        if style.conversion == c'f' and not style.alternate:  # Far quicker than snprintf.
            text.size = in_places(
                room, room + <int>ROOM, fabs(value), chars_format.fixed, style.precision
            ).ptr - room
        else:
            snprintf(spec, 8, "%%#.*%c" if style.alternate else "%%.*%c", style.conversion)
            text.size = snprintf(room, ROOM, spec, style.precision, fabs(value))
    return text


cdef int print_step(Row* row) except -1 nogil:
    cdef Style* style = <Style*>row.option
    cdef char[ROOM] room
    cdef bint negative = False
    cdef Text text = magnitude(row, style, room, &negative)
    cdef Py_ssize_t i, zeros, start = row.out.size, whole = 0
    if text.size == 0:
        return NOT_CONVERTIBLE
    if negative or style.plus:
        append_byte(row.out, c'-' if negative else style.plus)
    if style.alternate and style.base == 16:
        append(row.out, b"0X" if style.conversion == c'X' else b"0x", 2)
    elif style.alternate and style.base == 8 and text.data[0] != c'0':
        append_byte(row.out, c'0')
    if style.separator:
        whole = text.size if style.base else whole_digits(text)
    zeros = style.width - (<Py_ssize_t>row.out.size - start) - text.size - max(whole - 1, 0) // 3
    if style.base:
        zeros = max(zeros, style.precision - text.size)
    if zeros > 0:
        memset(extend(row.out, zeros), c'0' if style.base or is_digit(text.data[0]) else 32, zeros)
    for i in range(text.size):
        if 0 < i < whole and (whole - i) % 3 == 0:
            append_byte(row.out, style.separator)
        append_byte(row.out, text.data[i] - 32 * (style.conversion == c'X' and text.data[i] > c'9'))
    return STRING


@cython.final
cdef class NumberFormat:
    """A kernel for one conversion. A value that it cannot take fails its row."""

    cdef Style style

    def __cinit__(
        self, str conversion, int precision, str flags, int width, str separator, bint wraps
    ):
        if conversion not in list("vdixXofFeEgG") or precision > <int>MAX_PRECISION:
            raise ValueError("no such conversion")
        self.style.conversion = ord(conversion)
        self.style.base = {"d": 10, "i": 10, "x": 16, "X": 16, "o": 8}.get(conversion, 0)
        self.style.precision = 6 if precision < 0 and not self.style.base else precision
        self.style.width = width
        self.style.plus = c'+' if "+" in flags else c' ' if " " in flags else 0
        self.style.separator = ord(separator or "\0")
        self.style.alternate = "#" in flags
        self.style.wraps = wraps

    def __call__(self, values):
        return row_kernel(print_step, &self.style)(values)
