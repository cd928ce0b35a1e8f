"""Arithmetic on numbers. Operands of other kinds must have been failed already."""

from libc.math cimport NAN, fmod, isfinite, isinf
from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from steed_ext.intrinsics cimport (
    add_overflows, as_word, multiply_overflows, subtract_overflows, wide_void,
)
from steed_ext.kinds cimport (
    ABSENT, DECIMAL, DIVISION_BY_ZERO, FAILED, FAILURES, FLOAT, INTEGER, NIL, OUT_OF_RANGE,
    is_value, no_value,
)
from steed_ext.memory cimport Text
from steed_ext.ordering cimport is_word_number, nearest_double, to_double
from steed_ext.vector cimport Vector, read_text, result_of, stride_of


cpdef enum:
    ADD, SUBTRACT, MULTIPLY, DIVIDE, QUOTIENT, REMAINDER

cdef enum:
    BLOCK = 256
    FEW_ROWS = 4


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


cdef inline const double* floats_in(
    Vector values, Py_ssize_t start, Py_ssize_t size, double* room
) noexcept nogil:
    cdef const int64_t* words = values.words + start
    cdef Py_ssize_t i
    if values.kinds >> FLOAT & 1:
        return <const double*>words
    for i in range(size):
        room[i] = <double>words[i]
    return room


cdef wide_void on_all_floats(int operation, Vector a, Vector b, Vector out) noexcept nogil:
    """For operands that each have one kind, and a result that is a float. Sets the words, and
    FAILURES in the kinds if any is infinite, which may mean an overflow."""
    cdef double[BLOCK] left, right
    cdef const double* x = left
    cdef const double* y = right
    cdef Py_ssize_t i, size, start = 0
    cdef int64_t* words
    cdef int64_t infinite = 0
    for i in range(BLOCK):  # A constant is a block of itself.
        left[i] = to_double(a.tags[0], a.words[0])
        right[i] = to_double(b.tags[0], b.words[0])
    while start < out.size:
        size, words = min(out.size - start, <Py_ssize_t>BLOCK), out.words + start
        if not a.constant:
            x = floats_in(a, start, size, left)
        if not b.constant:
            y = floats_in(b, start, size, right)
        if operation == ADD:
            for i in range(size):
                words[i] = as_word(x[i] + y[i])
        elif operation == SUBTRACT:
            for i in range(size):
                words[i] = as_word(x[i] - y[i])
        elif operation == MULTIPLY:
            for i in range(size):
                words[i] = as_word(x[i] * y[i])
        else:
            for i in range(size):
                words[i] = as_word(x[i] / y[i])
        for i in range(size):
            infinite |= -<int64_t>(words[i] & INT64_MAX == 0x7FF0000000000000LL)
        start += size
    out.kinds |= FAILURES & infinite


cdef void on_all_integers(int operation, Vector a, Vector b, Vector out) noexcept nogil:
    """Sets the words, and FAILURES in the kinds if any may have failed."""
    cdef const int64_t* x = a.words
    cdef const int64_t* y = b.words
    cdef int64_t* words = out.words
    cdef Py_ssize_t i, size = out.size, x_step = stride_of(a), y_step = stride_of(b)
    cdef bint overflows = False
    if operation == ADD:
        for i in range(size):
            overflows |= add_overflows(x[i * x_step], y[i * y_step], words + i)
    elif operation == SUBTRACT:
        for i in range(size):
            overflows |= subtract_overflows(x[i * x_step], y[i * y_step], words + i)
    else:
        for i in range(size):
            overflows |= multiply_overflows(x[i * x_step], y[i * y_step], words + i)
    out.kinds |= FAILURES * overflows


cdef bint on_one_kind(int operation, Vector a, Vector b, Vector out) noexcept nogil:
    """Works on every row's word, absent or not, with no branch. False if that will not do."""
    cdef uint32_t x = a.kinds & ~ABSENT, y = b.kinds & ~ABSENT, kinds = out.kinds
    cdef uint8_t tag = FLOAT if operation == DIVIDE or (x | y) >> FLOAT & 1 else INTEGER
    if operation > DIVIDE or out.size < FEW_ROWS:
        return False
    if x != 1 << INTEGER and x != 1 << FLOAT or y != 1 << INTEGER and y != 1 << FLOAT:
        return False
    if tag == FLOAT:
        on_all_floats(operation, a, b, out)
    else:
        on_all_integers(operation, a, b, out)
    if out.kinds != kinds:
        out.kinds = kinds
        return False
    memset(out.tags, tag, out.size)
    keep_nulls(a, out)
    keep_nulls(b, out)
    return True


cdef inline void keep_nulls(Vector operand, Vector out) noexcept nogil:
    cdef const uint8_t* given = operand.tags
    cdef uint8_t* tags = out.tags
    cdef Py_ssize_t i, size = out.size
    if operand.constant:
        memset(tags, NIL, size * (given[0] <= NIL))
    elif operand.kinds & ABSENT:
        for i in range(size):
            tags[i] = tags[i] if given[i] > NIL else <uint8_t>NIL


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
        for i in range(0 if on_one_kind(operation, a, b, out) else out.size):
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
