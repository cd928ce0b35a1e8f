"""The loop that most scalar functions share: it reads operands, and sees to nulls and errors."""

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint32_t

from steed_ext.kinds cimport ARRAY, ARRAYS, NIL, bit_of, is_text, is_value, no_value
from steed_ext.memory cimport Buffer, Rows, check_row_count, new_buffer, new_rows
from steed_ext.pacing cimport Pace, keep_pace
from steed_ext.vector cimport Container, Strings, Vector, new_vector, read_text, whole_vector

from steed_ext.errors import LimitError


cdef int refuse_size() except -1 with gil:
    raise LimitError("a function makes more than the limit of 2 GiB of text for one batch of rows")


def check_text_size(size_t size):
    check_size(size)


cdef struct Operand:
    PyObject* vector
    const uint8_t* tags
    const int64_t* words
    int place


cdef inline int load(Row* row, Operand* operand, Py_ssize_t i, uint8_t tag) except -1 nogil:
    """Gives `tag`, or if the operand has no value there, what the row's result is instead."""
    cdef uint8_t own = operand.tags[i]
    row.tags[operand.place] = own
    row.words[operand.place] = operand.words[i]
    if is_text(own):
        read_text(<Vector>operand.vector, i, &row.texts[operand.place])
    return tag if is_value(own) else no_value(tag, own)


@cython.final
cdef class RowKernel:
    def __call__(self, *operands):
        cdef Operand[MAX_OPERANDS] inputs
        cdef Py_ssize_t i, j, size = 1, varying = 0
        cdef Vector operand
        cdef Row row
        cdef uint8_t tag, of_constants = 0
        if len(operands) > MAX_OPERANDS:
            raise ValueError("too many operands")
        for j, operand in enumerate(operands):
            inputs[varying] = Operand(<PyObject*>operand, operand.tags, operand.words, j)
            if operand.constant:
                of_constants = load(&row, &inputs[varying], 0, of_constants)
            else:
                size = operand.size
                varying += 1

        cdef Strings strings = Strings()
        cdef Buffer scratch = new_buffer(0)
        cdef Vector out = new_vector(size, 0)
        cdef Rows offsets = new_rows(size + 1)
        cdef uint32_t kinds = 0
        cdef Step step = self.step
        cdef Pace pace = Pace(0, 0)
        cdef uint8_t* tags = out.tags
        cdef int64_t* words = out.words
        row.option = self.option
        row.out = &strings.data
        row.ends = &strings.offsets
        row.scratch = &scratch.run
        offsets.at[0] = 0
        with nogil:
            for i in range(size):
                tag = of_constants
                for j in range(varying):
                    tag = load(&row, &inputs[j], i, tag)
                if tag < NIL:
                    keep_pace(&pace, row.texts[0].size + 1 if is_text(row.tags[0]) else 1)
                    tag = step(&row)
                    words[i] = row.word
                    if is_text(tag):
                        append_word(row.ends, row.out.size)
                        words[i] = strings.size
                        strings.size += 1
                    elif tag == ARRAY:
                        words[i] = i
                        strings.size = strings.offsets.size // 8 - 1
                    else:  # A step that fails may have written part of a result.
                        strings.data.size = (<int64_t*>strings.offsets.data)[strings.size]
                    check_size(strings.data.size + strings.offsets.size)
                tags[i] = tag
                offsets.at[i + 1] = strings.size
                kinds |= bit_of(tag)
        out.kinds = kinds
        out.constant = varying == 0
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
