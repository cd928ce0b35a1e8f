"""Comparisons."""

from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t, uint8_t, uint32_t, uint64_t

from steed_ext.intrinsics cimport wide_void
from steed_ext.kinds cimport (
    ABSENT, BOOLEANS, DATE, FALSE, INTEGER, INTERVALS, NANOTIME, NIL, STRING, STRINGS,
    TIMESTAMP, WORD_NUMBERS, WRONG_KIND, is_time, is_value, no_value,
)
from steed_ext.memory cimport Text
from steed_ext.ordering cimport KeyWriter, compare_numbers, is_word_number, rank_of, to_double
from steed_ext.text_blocks cimport compare_padded, same_padded
from steed_ext.times cimport Moment, moment_of
from steed_ext.vector cimport Vector, fail_row, read_text, result_of, stride_of


# An operator is the set of outcomes that make it true.
cpdef enum:
    LESS = 1
    EQUAL = 2
    GREATER = 4

cdef enum:
    IN_MICROSECONDS = 1 << TIMESTAMP | 1 << DATE


cdef inline bint words_compare(uint32_t kinds) noexcept:
    """Whether values of these kinds are in the order of their words, as integers."""
    kinds &= ~ABSENT
    return not kinds & ~IN_MICROSECONDS or kinds in (1 << INTEGER, 1 << NANOTIME, INTERVALS)


def compare(int outcomes, Vector a not None, Vector b not None):
    """Values of unlike domains are unequal, and fail any test of order."""
    if a.constant and not b.constant:
        a, b = b, a
        outcomes = outcomes & EQUAL | (outcomes & LESS) << 2 | outcomes >> 2
    cdef Vector out = result_of(a, b, BOOLEANS)
    cdef KeyWriter keys = KeyWriter()
    cdef bint equality = outcomes == EQUAL or outcomes == LESS | GREATER
    cdef Py_ssize_t i, j, stride = stride_of(b)
    cdef uint8_t x, y
    cdef int order
    cdef double value
    cdef Text left, right
    cdef Moment moment
    if b.constant and is_time(b.tags[0]) and not a.kinds & ~(ABSENT | IN_MICROSECONDS):
        moment = moment_of(b.tags[0], b.words[0])
        if moment.nanos == 0:
            with nogil:
                compare_to_integer(outcomes, a, moment.micros, out.tags)
            return out
    if words_compare(a.kinds | b.kinds):
        if not b.constant:
            with nogil:
                compare_words(outcomes, a, b, out.tags)
            return out
        if is_value(b.tags[0]):
            with nogil:
                compare_to_integer(outcomes, a, b.words[0], out.tags)
            return out
    if b.constant and is_word_number(b.tags[0]) and not a.kinds & ~(ABSENT | WORD_NUMBERS):
        value = to_double(b.tags[0], b.words[0])
        if -9e15 < value < 9e15:  # No integer rounds onto it, or across it.
            with nogil:
                if a.kinds & 1 << INTEGER:
                    compare_to_float(outcomes, a, value, out.tags)
                else:
                    compare_floats(outcomes, a, value, out.tags)
            return out
    if b.constant and b.tags[0] == STRING and not a.kinds & ~(ABSENT | STRINGS):
        with nogil:
            read_text(b, 0, &right)
            compare_to_text(outcomes, a, right, out.tags)
        return out
    with nogil:
        for i in range(out.size):
            j = i * stride
            x = a.tags[i]
            y = b.tags[j]
            if is_word_number(x) and is_word_number(y):
                order = compare_numbers(x, a.words[i], y, b.words[j])
            elif not is_value(x) or not is_value(y):
                out.tags[i] = no_value(x, y)
                continue
            elif equality and x == STRING and y == STRING:
                read_text(a, i, &left)
                read_text(b, j, &right)
                order = not same_padded(left, right)
            elif x | 1 == y | 1 == FALSE | 1:
                order = x - y
            elif rank_of(x) == rank_of(y):
                order = keys.compare(a, i, b, j)
            elif equality:
                order = 1
            else:
                fail_row(out, i, WRONG_KIND)
                continue
            out.tags[i] = FALSE + (outcomes >> (order + 1) & 1)
    return out


cdef wide_void compare_to_integer(
    int outcomes, Vector a, int64_t value, uint8_t* out
) noexcept nogil:
    # Every operator is one range test, or its opposite.
    cdef uint8_t inside = FALSE + (outcomes & EQUAL != 0)
    if not outcomes & EQUAL:
        outcomes = ~outcomes
    cdef int64_t low = INT64_MIN if outcomes & LESS else value
    cdef uint64_t span = (INT64_MAX if outcomes & GREATER else value) - low
    cdef const int64_t* words = a.words
    cdef const uint8_t* tags = a.tags
    cdef Py_ssize_t i, size = a.size
    cdef uint8_t truth
    for i in range(size):
        truth = inside ^ (<uint64_t>(words[i] - low) > span)
        out[i] = truth if tags[i] > NIL else <uint8_t>NIL


cdef wide_void compare_words(int outcomes, Vector a, Vector b, uint8_t* out) noexcept nogil:
    cdef const int64_t* x = a.words
    cdef const int64_t* y = b.words
    cdef const uint8_t* x_tags = a.tags
    cdef const uint8_t* y_tags = b.tags
    cdef Py_ssize_t i, size = a.size
    cdef uint8_t truth
    for i in range(size):
        truth = FALSE + (outcomes >> (1 + (x[i] > y[i]) - (x[i] < y[i])) & 1)
        out[i] = truth if min(x_tags[i], y_tags[i]) > NIL else <uint8_t>NIL


cdef int compare_to_text(int outcomes, Vector a, Text value, uint8_t* out) except -1 nogil:
    cdef bint equality = outcomes == EQUAL or outcomes == LESS | GREATER
    cdef const uint8_t* tags = a.tags
    cdef Py_ssize_t i
    cdef Text text
    cdef int order
    for i in range(a.size):
        if tags[i] == STRING:
            read_text(a, i, &text)
            order = not same_padded(text, value) if equality else compare_padded(text, value)
            out[i] = FALSE + (outcomes >> (order + 1) & 1)
        else:
            out[i] = NIL
    return 0


cdef wide_void compare_floats(int outcomes, Vector a, double value, uint8_t* out) noexcept nogil:
    cdef const double* numbers = <double*>a.words
    cdef const uint8_t* tags = a.tags
    cdef Py_ssize_t i, size = a.size
    cdef uint8_t truth
    for i in range(size):
        truth = truth_of(outcomes, numbers[i], value)
        out[i] = truth if tags[i] > NIL else <uint8_t>NIL


cdef inline uint8_t truth_of(int outcomes, double number, double value) noexcept nogil:
    return FALSE + (outcomes >> (2 - (number < value) - (number <= value)) & 1)  # NaN is last.


cdef void compare_to_float(int outcomes, Vector a, double value, uint8_t* out) noexcept nogil:
    cdef const int64_t* words = a.words
    cdef const uint8_t* tags = a.tags
    cdef Py_ssize_t i, size = a.size
    cdef uint8_t truth
    for i in range(size):
        truth = truth_of(outcomes, to_double(tags[i], words[i]), value)
        out[i] = NIL + (truth - NIL) * (tags[i] > NIL)
