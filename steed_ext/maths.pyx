"""Mathematical functions, operations on bits, and sequences of numbers."""

cimport cython
from libc cimport math
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t

from steed_ext.intrinsics cimport (
    as_word, count_bits, fold_multiply, int128, multiply_overflows, unlikely,
)
from steed_ext.kinds cimport DECIMAL, FALSE, FLOAT, INTEGER, OUT_OF_RANGE, TRUE
from steed_ext.memory cimport Rows, new_rows
from steed_ext.ordering cimport nearest_double, to_double
from steed_ext.rowwise cimport Row, give_integer, row_kernel
from steed_ext.vector cimport Vector, filled_vector

from steed_ext.errors import LimitError


cdef extern from "<fenv.h>" nogil:
    const int FE_OVERFLOW
    int feclearexcept(int flags)
    int fetestexcept(int flags)

cdef extern from "<math.h>" nogil:
    double lgamma_r(double x, int* sign)


cpdef enum:
    MAX_RANGE = 1 << 27  # Elements, of one row and of one batch.

ctypedef double (*Unary)(double) noexcept nogil
ctypedef double (*Binary)(double, double) noexcept nogil


cdef inline double evaluate(Row* row, double* operands, int count) noexcept nogil:
    if count == 1:
        return (<Unary>row.option)(operands[0])
    return (<Binary>row.option)(operands[0], operands[1])


cdef inline int on_floats(Row* row, int count) noexcept nogil:
    cdef double[2] operands
    cdef int i
    for i in range(count):
        operands[i] = to_double(row.tags[i], row.words[i])
        if unlikely(row.tags[i] == DECIMAL):
            operands[i] = nearest_double(row.texts[i])
            if math.isinf(operands[i]):
                return OUT_OF_RANGE
    cdef double value = evaluate(row, operands, count)
    if unlikely(math.isinf(value)):  # Right for ln(0), but an overflow for exp(1000).
        feclearexcept(FE_OVERFLOW)
        value = evaluate(row, operands, count)
        if fetestexcept(FE_OVERFLOW):
            return OUT_OF_RANGE
    row.word = as_word(value)
    return FLOAT


cdef int unary_step(Row* row) except -1 nogil:
    return on_floats(row, 1)


cdef int binary_step(Row* row) except -1 nogil:
    return on_floats(row, 2)


@cython.final
cdef class UnaryKernel:
    """Takes a batch in one tight loop, unless it has a null, a decimal or an infinite result."""

    cdef Unary function

    def __call__(self, Vector values not None):
        cdef Vector out
        if not values.kinds & ~(1 << INTEGER | 1 << FLOAT):
            out = filled_vector(values.size, FLOAT)
            out.constant = values.constant
            if apply_all(self.function, values.tags, values.words, out.words, out.size):
                return out
        return row_kernel(unary_step, <void*>self.function)(values)


cdef bint apply_all(
    Unary function, const uint8_t* tags, const int64_t* words, int64_t* out, Py_ssize_t size
) noexcept:
    cdef Py_ssize_t i
    cdef double value
    with nogil:
        for i in range(size):
            value = function(to_double(tags[i], words[i]))
            if unlikely(math.isinf(value)):
                return False
            out[i] = as_word(value)
    return True


cdef object unary(Unary function):
    cdef UnaryKernel kernel = UnaryKernel.__new__(UnaryKernel)
    kernel.function = function
    return kernel


cdef object binary(Binary function):
    return row_kernel(binary_step, <void*>function)


cdef double cotangent(double x) noexcept nogil:
    return 1 / math.tan(x)


cdef double degrees(double x) noexcept nogil:
    return x * (180 / math.M_PI)


cdef double radians(double x) noexcept nogil:
    return x * (math.M_PI / 180)


cdef double log_gamma(double x) noexcept nogil:
    cdef int sign
    return lgamma_r(x, &sign)


cdef double logarithm(double base, double x) noexcept nogil:
    return math.log10(x) / math.log10(base)


ON_FLOATS = {
    "sqrt": unary(math.sqrt), "cbrt": unary(math.cbrt), "exp": unary(math.exp),
    "ln": unary(math.log), "log2": unary(math.log2), "log10": unary(math.log10),
    "sin": unary(math.sin), "cos": unary(math.cos), "tan": unary(math.tan),
    "asin": unary(math.asin), "acos": unary(math.acos), "atan": unary(math.atan),
    "sinh": unary(math.sinh), "cosh": unary(math.cosh), "tanh": unary(math.tanh),
    "asinh": unary(math.asinh), "acosh": unary(math.acosh), "atanh": unary(math.atanh),
    "cot": unary(cotangent), "degrees": unary(degrees), "radians": unary(radians),
    "gamma": unary(math.tgamma), "lgamma": unary(log_gamma),
    "pow": binary(math.pow), "atan2": binary(math.atan2), "log": binary(logarithm),
}


cdef uint64_t common_divisor(int64_t a, int64_t b) noexcept nogil:
    cdef uint64_t x = -a if a < 0 else a, y = -b if b < 0 else b
    while y:
        x, y = y, x % y
    return x


cdef int integer_step(Row* row) except -1 nogil:
    cdef int64_t a = row.words[0], b = row.words[1]
    cdef uint8_t sign = <size_t>row.option
    cdef bint fails = False
    if sign == c'&':
        row.word = a & b
    elif sign == c'|':
        row.word = a | b
    elif sign == c'^':
        row.word = a ^ b
    elif sign == c'#':
        row.word = count_bits(a)
    elif sign == c'>':
        row.word = a >> b if 0 <= b < 64 else 0
    elif sign == c'<':
        fails = a < 0 or b < 0 or a > INT64_MAX >> min(b, 63)
        row.word = a << (b & 63)
    else:
        row.word = common_divisor(a, b)
        if sign == c'm' and row.word > 0:
            fails = multiply_overflows(a // row.word, b, &row.word)
            row.word = -row.word if row.word < 0 else row.word
        fails = fails or row.word < 0
    return OUT_OF_RANGE if fails else give_integer(row, row.word)


cdef object on_integers(size_t sign):
    return row_kernel(integer_step, <void*>sign)


ON_INTEGERS = {
    "&": on_integers(c'&'), "|": on_integers(c'|'), "xor": on_integers(c'^'),
    "<<": on_integers(c'<'), ">>": on_integers(c'>'), "bit_count": on_integers(c'#'),
    "gcd": on_integers(c'd'), "lcm": on_integers(c'm'),
}


def random_words(uint64_t seed, Py_ssize_t size, uint8_t tag):
    """Random integers, or floats from 0 up to 1."""
    cdef Vector out = filled_vector(size, tag)
    cdef Py_ssize_t i
    cdef uint64_t bits
    for i in range(size):
        seed += 0x9E3779B97F4A7C15ULL
        bits = fold_multiply(fold_multiply(seed, 0xD6E8FEB86659FD93ULL), 0x9E3779B97F4A7C15ULL)
        out.words[i] = as_word(math.ldexp(bits >> 11, -53)) if tag == FLOAT else <int64_t>bits
    return out


def refuse_ranges():
    raise LimitError(
        f"the ranges for one batch of rows have more than the limit of {<int>MAX_RANGE:,} elements"
    )


def ranges(bint inclusive, Vector starts not None, Vector stops not None, Vector steps not None):
    """(offsets, integers, which rows are too long) for each row's range. No operand is constant.

    A range is empty where an operand is null, or where it is too long.
    """
    cdef Vector too_long = filled_vector(starts.size, FALSE)
    cdef Rows offsets = new_rows(starts.size + 1)
    cdef Py_ssize_t i, j
    cdef int128 reach, step, total = 0
    offsets.at[0] = 0
    for i in range(starts.size):
        step = steps.words[i]
        if starts.tags[i] == stops.tags[i] == steps.tags[i] == INTEGER and step != 0:
            reach = <int128>stops.words[i] - <int128>starts.words[i]
            if step < 0:
                reach, step = -reach, -step
            reach -= not inclusive
            if reach // step >= <int>MAX_RANGE:
                too_long.tags[i] = TRUE
                too_long.kinds |= 1 << TRUE
            elif reach >= 0:
                total += reach // step + 1
        if total > <int>MAX_RANGE:
            refuse_ranges()
        offsets.at[i + 1] = total
    cdef Vector out = filled_vector(total, INTEGER)
    with nogil:
        for i in range(starts.size):
            for j in range(offsets.at[i + 1] - offsets.at[i]):
                out.words[offsets.at[i] + j] = starts.words[i] + j * steps.words[i]
    return offsets, out, too_long
