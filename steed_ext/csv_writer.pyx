"""Writes rows as CSV or Markdown, in UTF-8. A value that is no string has its JSON text."""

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


cdef Buffer pointers_to(list columns):
    cdef Buffer memory = new_buffer(0)
    cdef Vector column
    cdef void* pointer
    for column in columns:
        pointer = <void*>column
        append(&memory.run, &pointer, sizeof(void*))
    return memory


cdef inline int read_cell(
    Vector column, Py_ssize_t row, JsonWriter scratch, Text* text
) except -1 nogil:
    if column.tags[row] == STRING:
        read_text(column, row, text)
        return 0
    scratch.out.run.size = 0
    emit_row(column, row, scratch)
    text[0] = Text(scratch.out.run.data, scratch.out.run.size - 1)
    if text.data[0] == c'"':  # A time, or bytes.
        text[0] = Text(text.data + 1, text.size - 2)
    return 0


def csv_lines(list columns not None, uint8_t delimiter, bint escape_formulas):
    """(a buffer with a line for each row, how many formulas got a leading quote).

    The delimiter must be no part of a number or a boolean, and no column may be a constant.
    """
    cdef JsonWriter lines = JsonWriter(), nested = JsonWriter()
    cdef Bytes* run = &lines.out.run
    cdef Buffer memory = pointers_to(columns)
    cdef void* pointer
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
                    read_cell(<Vector>pointer, row, nested, &text)
                    as_text = escape_formulas and is_formula(text)
                    escaped += as_text
                    put_cell(run, text, delimiter, as_text)
                append_byte(run, delimiter)
            run.data[run.size - 1] = c'\n'
    return lines.out, escaped


cdef inline bint is_alphanumeric(uint8_t c) noexcept nogil:
    return c'0' <= c <= c'9' or c'a' <= c | 0x20 <= c'z'


cdef int put_markdown(Bytes* run, Text text) except -1 nogil:
    cdef const char* digits = b"0123456789abcdef"
    cdef Py_ssize_t i = 0
    cdef uint8_t c
    while i < text.size:
        c = text.data[i]
        if c == c'<':
            append(run, b"&lt;", 4)
        elif c == c'>':
            append(run, b"&gt;", 4)
        elif c == c'&':
            append(run, b"&amp;", 5)
        elif c == c'\n':
            append(run, b"<br>", 4)
        elif c < 0x20 or c == 0x7F:
            append(run, b"\\u00", 4)
            append_byte(run, digits[c >> 4])
            append_byte(run, digits[c & 15])
        elif c == 0xED and is_surrogate(text.data + i):
            append(run, b"\xef\xbf\xbd", 3)
            i += 2
        else:
            # Within a word, an underscore is no emphasis.
            if c in b"\\`*[]|~$" or c == c'_' and not (
                0 < i < text.size - 1
                and is_alphanumeric(text.data[i - 1])
                and is_alphanumeric(text.data[i + 1])
            ):
                append_byte(run, c'\\')
            append_byte(run, c)
        i += 1
    return 0


def markdown_lines(list columns not None):
    """A buffer with a table's line for each row, in which no value acts as markup."""
    cdef JsonWriter scratch = JsonWriter()
    cdef Buffer lines = new_buffer(0), memory = pointers_to(columns)
    cdef Py_ssize_t row, i, width = len(columns), size = columns[0].size
    cdef void* pointer
    cdef Text text
    with nogil:
        for row in range(size):
            for i in range(width):
                pointer = (<void**>memory.run.data)[i]
                append(&lines.run, b"| ", 2)
                if is_value((<Vector>pointer).tags[row]):
                    read_cell(<Vector>pointer, row, scratch, &text)
                    put_markdown(&lines.run, text)
                else:
                    append(&lines.run, b"NULL", 4)
                append_byte(&lines.run, c' ')
            append(&lines.run, b"|\n", 2)
    return lines
