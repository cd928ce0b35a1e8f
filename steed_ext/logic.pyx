"""Kernels on tags alone: three-valued logic, tests of kind, error marks and row selection."""

from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from steed_ext.intrinsics cimport equal_bits, trailing_zeros
from steed_ext.kinds cimport (
    BOOLEANS, FAILED, FAILURES, LABELLED, NIL, TRUE, VALUES, bit_of, no_value,
)
from steed_ext.memory cimport Rows, new_rows
from steed_ext.vector cimport Vector, new_vector, result_of, stride_of


def retag(Vector values not None, uint32_t kinds, uint8_t inside, int outside=-1):
    """Give rows whose tag is in `kinds` the tag `inside`; the rest get `outside`, or stay.

    The new tags must need no word. Errors stay unless `kinds` names them.
    """
    if outside < 0 and not values.kinds & kinds:
        return values
    cdef Vector out = new_vector(values.size, 0, values.sources if outside < 0 else ())
    cdef uint8_t[256] table
    cdef Py_ssize_t i
    cdef const uint8_t* tags = values.tags
    cdef uint8_t* out_tags = out.tags
    for i in range(256):
        table[i] = inside if kinds & bit_of(i) else i if outside < 0 or i >= FAILED else outside
        if values.kinds & bit_of(i):
            out.kinds |= bit_of(table[i])
    out.constant = values.constant
    with nogil:
        for i in range(out.size):
            out_tags[i] = table[tags[i]]
        if outside < 0 and out.kinds & VALUES & ~BOOLEANS:
            memcpy(out.words, values.words, 8 * out.size)
    return out


def label_failures(Vector values not None, label):
    """In place, replace each cause that a kernel has just set with `label(cause)`."""
    cdef uint8_t[LABELLED] labels
    cdef Py_ssize_t i
    cdef uint8_t tag
    memset(labels, 0, LABELLED)
    for i in range(values.size):
        tag = values.tags[i]
        if FAILED <= tag < LABELLED:
            if labels[tag] == 0:
                labels[tag] = label(tag, i)
            values.tags[i] = labels[tag]


def negate(Vector values not None):
    cdef Vector out = result_of(values, values, BOOLEANS)
    cdef Py_ssize_t i
    cdef uint8_t tag
    with nogil:
        for i in range(out.size):
            tag = values.tags[i]
            out.tags[i] = tag ^ 1 if tag | 1 == TRUE else no_value(tag, tag)
    return out


cdef inline uint8_t join_truths(uint8_t decisive, uint8_t a, uint8_t b) noexcept nogil:
    """AND if `decisive` is false, OR if it is true. That value wins even over an error."""
    if a == decisive or b == decisive:
        return decisive
    return a if a == b and a | 1 == TRUE else no_value(a, b)


def combine(uint8_t decisive, Vector a not None, Vector b not None):
    cdef Vector out = result_of(a, b, BOOLEANS)
    cdef const uint8_t* x = a.tags
    cdef const uint8_t* y = b.tags
    cdef uint8_t* tags = out.tags
    cdef Py_ssize_t i, size = out.size
    with nogil:
        if a.constant or b.constant:
            for i in range(size):
                tags[i] = join_truths(decisive, x[i * stride_of(a)], y[i * stride_of(b)])
        else:
            for i in range(size):
                tags[i] = join_truths(decisive, x[i], y[i])
    return out


def combine_runs(uint8_t decisive, Rows offsets not None, Vector truths not None):
    """`combine` over each run of truths: ANY or ALL."""
    cdef Vector out = new_vector(offsets.size - 1, BOOLEANS | 1 << NIL | truths.kinds & FAILURES)
    cdef Py_ssize_t i, row
    cdef uint8_t truth
    with nogil:
        for i in range(out.size):
            truth = decisive ^ 1
            for row in range(offsets.at[i], offsets.at[i + 1]):
                truth = join_truths(decisive, truth, truths.tags[row])
            out.tags[i] = truth
    return out


# For each byte, the positions of its set bits, and how many there are.
cdef int32_t BIT_POSITIONS[256][8]
cdef uint8_t BIT_COUNTS[256]
for _byte in range(256):
    for _bit in range(8):
        BIT_POSITIONS[_byte][BIT_COUNTS[_byte]] = _bit
        BIT_COUNTS[_byte] += _byte >> _bit & 1


cdef inline int32_t* put_positions(int32_t* out, uint8_t bits, int32_t first) noexcept nogil:
    cdef int32_t[8] positions
    cdef int i
    for i in range(8):
        positions[i] = first + BIT_POSITIONS[bits][i]
    memcpy(out, positions, sizeof(positions))
    return out + BIT_COUNTS[bits]


def select(Vector values not None, uint32_t kinds):
    """The rows whose tag is in `kinds`."""
    cdef Rows rows = new_rows(values.size)
    cdef int32_t* out = rows.at
    cdef const uint8_t* tags = values.tags
    cdef Py_ssize_t i, done = 0, size = values.size
    cdef uint32_t bits
    cdef uint8_t tag
    kinds &= values.kinds
    with nogil:
        if kinds and kinds & (kinds - 1) == 0 and kinds != FAILURES:
            tag = trailing_zeros(kinds)
            while done + 16 <= size:  # No branch depends on the data.
                bits = equal_bits(tags + done, tag)
                out = put_positions(put_positions(out, bits & 255, done), bits >> 8, done + 8)
                done += 16
        if kinds:
            for i in range(done, size):
                out[0] = i
                out += kinds & bit_of(tags[i]) != 0
    rows.size = out - rows.at
    return rows


def rows_before(Rows rows not None, Rows offsets not None):
    """The offsets of some runs once only `rows`, a rising list, are left of their members."""
    cdef Rows out = new_rows(offsets.size)
    cdef Py_ssize_t i, kept = 0
    with nogil:
        for i in range(offsets.size):
            while kept < rows.size and rows.at[kept] < offsets.at[i]:
                kept += 1
            out.at[i] = kept
    return out
