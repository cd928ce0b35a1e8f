"""Writes rows as CSV in UTF-8. A value that is no string has its JSON text."""

from libc.stdint cimport uint8_t
from libc.string cimport memchr, memcpy

from steed_ext.json_writer cimport JsonWriter
from steed_ext.kinds cimport DECIMAL, FLOAT, STRING, is_value
from steed_ext.memory cimport Buffer, Bytes, Text, append, append_byte, new_buffer, reserve
from steed_ext.text cimport is_surrogate
from steed_ext.vector cimport Vector, emit_row, read_text


cdef bint is_formula(Text text) noexcept nogil:
    """Whether a spreadsheet would run the text. A plain number with a sign is only a number."""
    cdef Py_ssize_t i, points = 0
    if text.size == 0 or text.data[0] not in b"=@+-\t\r\n":
        return False
    if text.data[0] not in b"+-":
        return True
    for i in range(1, text.size):
        points += text.data[i] == c'.'
        if not (c'0' <= text.data[i] <= c'9' or text.data[i] == c'.'):
            return True
    return points > 1


cdef int put_cell(Bytes* run, Text text, uint8_t delimiter, bint as_text) except -1 nogil:
    cdef Py_ssize_t i
    cdef uint8_t c, quoted = text.size == 0, has_surrogate = False  # An empty cell is NULL.
    for i in range(text.size):
        c = text.data[i]
        quoted |= (c == delimiter) | (c == c'"') | (c == c'\n') | (c == c'\r')
        has_surrogate |= c == 0xED
    reserve(run, 2 * text.size + 3)
    cdef uint8_t* start = run.data + run.size
    cdef uint8_t* out = start
    out[0] = c'"'
    out += quoted
    out[0] = c"'"
    out += as_text
    if quoted and memchr(text.data, c'"', text.size):
        for i in range(text.size):
            c = text.data[i]
            out[0] = c
            out[1] = c'"'
            out += 1 + (c == c'"')
    else:
        memcpy(out, text.data, text.size)
        out += text.size
    while has_surrogate and start < out:  # A lone one has no UTF-8 form.
        if is_surrogate(start):
            memcpy(start, b"\xef\xbf\xbd", 3)
        start += 1
    out[0] = c'"'
    run.size = out + quoted - run.data
    return 0


def csv_lines(list columns not None, uint8_t delimiter, bint escape_formulas):
    """(a buffer with a line for each row, how many formulas got a leading quote).

    The delimiter must be no part of a number or a boolean, and no column may be a constant.
    """
    cdef JsonWriter lines = JsonWriter(), nested = JsonWriter()
    cdef Bytes* run = &lines.out.run
    cdef Buffer memory = new_buffer(0)
    cdef Vector column
    cdef void* pointer
    for column in columns:
        pointer = <void*>column
        append(&memory.run, &pointer, sizeof(void*))
    cdef Py_ssize_t row, i, escaped = 0, width = len(columns), size = columns[0].size
    cdef uint8_t tag
    cdef bint as_text
    cdef Text text
    with nogil:
        for row in range(size):
            for i in range(width):
                pointer = (<void**>memory.run.data)[i]
                tag = (<Vector>pointer).tags[row]
                if not is_value(tag):
                    pass
                elif tag <= FLOAT or tag == DECIMAL:
                    emit_row(<Vector>pointer, row, lines)
                    run.size -= 1
                else:
                    if tag == STRING:
                        read_text(<Vector>pointer, row, &text)
                    else:
                        nested.out.run.size = 0
                        emit_row(<Vector>pointer, row, nested)
                        text = Text(nested.out.run.data, nested.out.run.size - 1)
                        if text.data[0] == c'"':  # A time, or bytes.
                            text = Text(text.data + 1, text.size - 2)
                    as_text = escape_formulas and is_formula(text)
                    escaped += as_text
                    put_cell(run, text, delimiter, as_text)
                append_byte(run, delimiter)
            run.data[run.size - 1] = c'\n'
    return lines.out, escaped
