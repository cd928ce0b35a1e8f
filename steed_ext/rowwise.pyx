"""The loop that most scalar functions share: it reads operands, and sees to nulls and errors."""

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport uint32_t

from steed_ext.intrinsics cimport unlikely
from steed_ext.kinds cimport ARRAY, ARRAYS, NIL, bit_of, is_text, is_value, no_value
from steed_ext.memory cimport Buffer, Rows, check_row_count, new_buffer, new_rows
from steed_ext.vector cimport (
    Container, Strings, Vector, new_vector, read_text, stride_of, whole_vector,
)

from steed_ext.errors import LimitError


cdef int refuse_size() except -1 with gil:
    raise LimitError("a function makes more than the limit of 2 GiB of text for one batch of rows")


def check_text_size(size_t size):
    check_size(size)


@cython.final
cdef class RowKernel:
    def __call__(self, *operands):
        cdef PyObject* inputs[MAX_OPERANDS]
        cdef Py_ssize_t i, j, at, size = 1, count = len(operands)
        cdef Vector operand
        cdef bint constant = True
        if count > MAX_OPERANDS:
            raise ValueError("too many operands")
        for j, operand in enumerate(operands):
            inputs[j] = <PyObject*>operand
            if not operand.constant:
                size, constant = operand.size, False

        cdef Strings strings = Strings()
        cdef Buffer scratch = new_buffer(0)
        cdef Vector out = new_vector(size, 0)
        cdef Rows offsets = new_rows(size + 1)
        cdef Row row
        cdef uint32_t kinds = 0
        cdef uint8_t tag
        row.option = self.option
        row.out = &strings.data
        row.ends = &strings.offsets
        row.scratch = &scratch.run
        offsets.at[0] = 0
        with nogil:
            for i in range(size):
                tag = 0
                for j in range(count):
                    at = i * stride_of(<Vector>inputs[j])
                    row.tags[j] = (<Vector>inputs[j]).tags[at]
                    row.words[j] = (<Vector>inputs[j]).words[at]
                    if is_text(row.tags[j]):
                        read_text(<Vector>inputs[j], at, &row.texts[j])
                    elif unlikely(not is_value(row.tags[j])):
                        tag = no_value(tag, row.tags[j])
                if tag < NIL:
                    tag = self.step(&row)
                    out.words[i] = row.word
                    if is_text(tag):
                        append_word(row.ends, row.out.size)
                        out.words[i] = strings.size
                        strings.size += 1
                    elif tag == ARRAY:
                        out.words[i] = i
                        strings.size = strings.offsets.size // 8 - 1
                    else:  # A step that fails may have written part of a result.
                        strings.data.size = (<int64_t*>strings.offsets.data)[strings.size]
                    check_size(strings.data.size + strings.offsets.size)
                out.tags[i] = tag
                offsets.at[i + 1] = strings.size
                kinds |= bit_of(tag)
        out.kinds = kinds
        out.constant = constant
        if kinds & ARRAYS:
            check_row_count(strings.size)
            out.set_sources((Container(offsets, whole_vector(strings, STRING, strings.size)),))
        elif strings.size:
            out.set_sources((strings,))
        return out


cdef RowKernel row_kernel(Step step, void* option=NULL):
    cdef RowKernel kernel = RowKernel.__new__(RowKernel)
    kernel.step = step
    kernel.option = option
    return kernel
