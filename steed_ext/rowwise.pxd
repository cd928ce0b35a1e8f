cimport cython
from libc.stdint cimport int64_t, uint8_t

from steed_ext.kinds cimport FALSE, INTEGER, STRING
from steed_ext.memory cimport Bytes, Text, append, append_word


cdef enum:
    MAX_OPERANDS = 3

# The operands of one row, none of them null, and the place for its result.
cdef struct Row:
    uint8_t tags[MAX_OPERANDS]
    int64_t words[MAX_OPERANDS]
    Text texts[MAX_OPERANDS]  # Of strings, bytes and decimals. They are padded.
    void* option  # Whatever tells apart the kernels that share a step.
    int64_t word  # A result that is a number.
    Bytes* out  # Any other is appended here.
    Bytes* ends  # Where each piece of `out` ends.
    Bytes* scratch

# Returns the result's tag, or why the row fails. An ARRAY is of the pieces that it has ended.
ctypedef int (*Step)(Row* row) except -1 nogil


# A kernel that runs a step on each row. A null operand gives null, and errors pass through.
@cython.final
cdef class RowKernel:
    cdef Step step
    cdef void* option


cdef RowKernel row_kernel(Step step, void* option=*)
cdef int refuse_size() except -1 with gil


cdef inline int check_size(size_t size) except -1 nogil:
    """Of the text that a function has made for one batch."""
    return refuse_size() if size > (<size_t>1 << 31) else 0


cdef inline int give_truth(bint truth) noexcept nogil:
    return FALSE + (truth != 0)


cdef inline int give_integer(Row* row, int64_t value) noexcept nogil:
    row.word = value
    return INTEGER


cdef inline int give_text(Row* row, const uint8_t* start, const uint8_t* end) except -1 nogil:
    append(row.out, start, end - start)
    return STRING


cdef inline int give_piece(Row* row, const uint8_t* start, const uint8_t* end) except -1 nogil:
    append(row.out, start, end - start)
    return append_word(row.ends, row.out.size)
