"""Arithmetic on numbers. Operands of other kinds must have been failed already."""

from libc.math cimport NAN, fmod, isfinite, isinf
from libc.stdint cimport INT64_MIN, int64_t, uint8_t

from steed_ext.intrinsics cimport add_overflows, as_word, multiply_overflows, subtract_overflows
from steed_ext.kinds cimport (
    DECIMAL, DIVISION_BY_ZERO, FAILED, FAILURES, FLOAT, INTEGER, NIL, OUT_OF_RANGE, is_value,
    no_value,
)
from steed_ext.memory cimport Text
from steed_ext.ordering cimport is_word_number, nearest_double, to_double
from steed_ext.vector cimport Vector, read_text, result_of, stride_of


cpdef enum:
    ADD, SUBTRACT, MULTIPLY, DIVIDE, QUOTIENT, REMAINDER


cdef inline uint8_t on_integers(int operation, int64_t a, int64_t b, int64_t* out) noexcept nogil:
    cdef bint overflows
    if operation == ADD:
        overflows = add_overflows(a, b, out)
    elif operation == SUBTRACT:
        overflows = subtract_overflows(a, b, out)
    elif operation == MULTIPLY:
        overflows = multiply_overflows(a, b, out)
    elif b == 0:
        return DIVISION_BY_ZERO
    else:
        overflows = a == INT64_MIN and b == -1
        if not overflows:
            out[0] = a // b if operation == QUOTIENT else a % b
    return INTEGER + (OUT_OF_RANGE - INTEGER) * overflows


cdef inline uint8_t on_floats(int operation, double a, double b, int64_t* out) noexcept nogil:
    cdef double value
    if operation == ADD:
        value = a + b
    elif operation == SUBTRACT:
        value = a - b
    elif operation == MULTIPLY:
        value = a * b
    elif operation == REMAINDER:
        value = fmod(a, b)
    elif operation == QUOTIENT and b == 0:
        return DIVISION_BY_ZERO
    else:
        value = a / b
    out[0] = as_word(value)
    if isinf(value) and isfinite(a) and isfinite(b) and b != 0:
        return OUT_OF_RANGE
    return FLOAT


cdef inline int read_double(Vector values, Py_ssize_t row, double* out) except -1 nogil:
    """Returns whether the number is within a float's range."""
    cdef Text digits
    if values.tags[row] != DECIMAL:
        out[0] = to_double(values.tags[row], values.words[row])
        return True
    read_text(values, row, &digits)
    out[0] = nearest_double(digits)
    return isfinite(out[0]) != 0


def calculate(int operation, Vector a not None, Vector b not None):
    """Rows that need exact decimal arithmetic are left null, for the caller to fill in."""
    cdef bint floats = operation == DIVIDE or (a.kinds | b.kinds) & 1 << FLOAT
    cdef Vector out = result_of(a, b, floats << FLOAT)
    cdef Py_ssize_t i, row_a, row_b, stride_a = stride_of(a), stride_b = stride_of(b)
    cdef uint8_t x, y, tag, exact_tag, worst = 0
    cdef int64_t whole, exact = 0, rounded = 0
    cdef bint mixed = floats and operation <= MULTIPLY and a.kinds & b.kinds & 1 << INTEGER
    cdef double left = NAN, right = NAN
    if operation != DIVIDE:
        out.kinds |= a.kinds & b.kinds & 1 << INTEGER
        out.kinds |= ((a.kinds | b.kinds) >> DECIMAL & 1) << NIL
    with nogil:
        for i in range(out.size):
            row_a = i * stride_a
            row_b = i * stride_b
            x = a.tags[row_a]
            y = b.tags[row_b]
            if mixed and is_word_number(x) & is_word_number(y):
                # Work out both answers and pick one, as a branch on the kinds would be a coin toss.
                tag = on_floats(
                    operation, to_double(x, a.words[row_a]), to_double(y, b.words[row_b]), &rounded
                )
                exact_tag = on_integers(operation, a.words[row_a], b.words[row_b], &exact)
                whole = -<int64_t>((x == INTEGER) & (y == INTEGER))
                tag ^= (tag ^ exact_tag) & whole
                out.words[i] = rounded ^ (rounded ^ exact) & whole
            elif x == INTEGER and y == INTEGER and operation != DIVIDE:
                tag = on_integers(operation, a.words[row_a], b.words[row_b], out.words + i)
            elif not is_value(x) or not is_value(y):
                tag = no_value(x, y)
            elif x != FLOAT and y != FLOAT and operation != DIVIDE:
                tag = NIL
            elif read_double(a, row_a, &left) and read_double(b, row_b, &right):
                tag = on_floats(operation, left, right, out.words + i)
            else:
                tag = OUT_OF_RANGE
            out.tags[i] = tag
            worst = max(worst, tag)
    if worst >= FAILED:
        out.kinds |= FAILURES
    return out
