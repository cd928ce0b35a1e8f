"""Writes values as compact JSON text in UTF-8."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from steed_ext.intrinsics cimport likely, special_bits, trailing_zeros, unlikely
from steed_ext.kinds cimport (
    ABSENT, ARRAY, BYTES, DECIMAL, FAILURES, FALSE, FLOAT, INTEGER, INTERVAL, NANOTIME, STRING,
    TRUE, is_time, is_value,
)
from steed_ext.memory cimport Bytes, Text, append, append_byte, extend, new_buffer, reserve
from steed_ext.numbers cimport NUMBER_TEXT_SIZE, format_number
from steed_ext.pacing cimport Pace, keep_pace
from steed_ext.text cimport is_surrogate
from steed_ext.times cimport TIME_TEXT_SIZE, format_time, moment_of, word_for
from steed_ext.vector cimport Strings, Vector, emit_row, new_vector


cdef uint8_t* put_escape(uint8_t* out, uint32_t code) noexcept nogil:
    cdef const char* digits = "0123456789abcdef"
    cdef int i
    out[0] = c'\\'
    if code == c'"' or code == c'\\':
        out[1] = code
    elif code == c'\n':
        out[1] = c'n'
    elif code == c'\t':
        out[1] = c't'
    elif code == c'\r':
        out[1] = c'r'
    else:
        out[1] = c'u'
        for i in range(4):
            out[2 + i] = digits[code >> (12 - 4 * i) & 15]
        return out + 6
    return out + 2


cdef inline int put_string(Bytes* run, Text text, uint8_t after) except -1 nogil:
    """Plain text keeps its size, so what follows need not wait for its bytes to be fetched."""
    cdef Py_ssize_t done = 0
    reserve(run, text.size + 3)
    cdef uint8_t* out = run.data + run.size + 1
    while text.size - done > 16:
        if unlikely(special_bits(text.data + done)):
            return put_any_string(run, text, done, after)
        memcpy(out + done, text.data + done, 16)
        done += 16
    if unlikely(special_bits(text.data + done) & ((1U << text.size - done) - 1)):
        return put_any_string(run, text, done, after)
    memcpy(out + done, text.data + done, 16)
    run.size += text.size + 3
    (out - 1)[0] = out[text.size] = c'"'
    out[text.size + 1] = after
    return 0


cdef int put_any_string(Bytes* run, Text text, Py_ssize_t done, uint8_t after) except -1 nogil:
    """Finish what `put_string` began."""
    cdef const uint8_t* p = text.data + done
    cdef const uint8_t* end = text.data + text.size
    cdef uint32_t plain
    cdef uint8_t* out = run.data + run.size
    out[0] = c'"'
    out += 1 + done
    while p < end:
        memcpy(out, p, 16)
        plain = min(<Py_ssize_t>trailing_zeros(special_bits(p) | 0x10000), end - p)
        p += plain
        out += plain
        if plain == 16 or p == end:
            continue
        if p[0] >= 0x80 and not is_surrogate(p):
            while p < end and p[0] >= 0x80 and not is_surrogate(p):
                out[0] = p[0]
                p += 1
                out += 1
            continue
        run.size = out - run.data
        reserve(run, end - p + 8)
        out = run.data + run.size
        if p[0] < 0x80:
            out = put_escape(out, p[0])
            p += 1
        else:  # A lone surrogate has no UTF-8 form.
            out = put_escape(out, 0xD000 | (p[1] & 0x3F) << 6 | p[2] & 0x3F)
            p += 3
    out[0] = c'"'
    out[1] = after
    run.size = out + 2 - run.data
    return 0


cdef int put_base64(Bytes* run, Text data) except -1 nogil:
    cdef const char* digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
    cdef Py_ssize_t i, j, left, groups = (data.size + 2) // 3
    cdef uint8_t* out = extend(run, 4 * groups + 3)
    cdef uint32_t bits
    out[0] = c'"'
    for i in range(groups):
        left = data.size - 3 * i
        bits = 0
        for j in range(3):
            bits = bits << 8 | (data.data[3 * i + j] if j < left else 0)
        for j in range(4):
            out[1 + 4 * i + j] = digits[bits >> (18 - 6 * j) & 63] if j <= left else c'='
    memcpy(out + 1 + 4 * groups, b'",', 2)
    return 0


cdef int put_word(Bytes* run, uint8_t tag, int64_t word) except -1 nogil:
    """A scalar that is no number."""
    cdef int64_t nanos
    cdef bint iso
    if is_time(tag) or tag == INTERVAL:
        # A Protobuf time is a NANOTIME, unless it lies beyond the reach of one.
        iso = tag == NANOTIME or not word_for(NANOTIME, moment_of(tag, word), &nanos)
        reserve(run, TIME_TEXT_SIZE + 1)
        append_byte(run, c'"')
        run.size += format_time(tag, word, iso, run.data + run.size)
        return append(run, b'",', 2)
    if tag == FALSE:
        return append(run, b"false,", 6)
    if tag == TRUE:
        return append(run, b"true,", 5)
    return append(run, b"null,", 5)


@cython.final
cdef class JsonWriter(Writer):
    def __cinit__(self):
        self.out = new_buffer(0)

    cdef int scalar(self, uint8_t tag, int64_t word) except -1 nogil:
        cdef Bytes* run = &self.out.run
        if tag != INTEGER and tag != FLOAT:
            return put_word(run, tag, word)
        reserve(run, NUMBER_TEXT_SIZE)
        cdef uint8_t* out = run.data + run.size
        out += format_number(tag, word, out)
        run.size = out + 1 - run.data
        out[0] = c','
        return 0

    cdef int text(self, uint8_t tag, Text text) except -1 nogil:
        if tag == BYTES:
            return put_base64(&self.out.run, text)
        if tag != DECIMAL:
            return put_string(&self.out.run, text, c',')
        append(&self.out.run, text.data, text.size)
        return append_byte(&self.out.run, c',')

    cdef int key(self, Text name) except -1 nogil:
        return put_string(&self.out.run, name, c':')

    cdef int begin(self, uint8_t tag) except -1 nogil:
        return append_byte(&self.out.run, c'[' if tag == ARRAY else c'{')

    cdef int end(self, uint8_t tag) except -1 nogil:
        cdef Bytes* run = &self.out.run
        if likely(run.data[run.size - 1] == c','):
            run.size -= 1
        return append(run, <const char*>"]," if tag == ARRAY else <const char*>"},", 2)

    cdef void end_line(self) noexcept nogil:
        self.out.run.data[self.out.run.size - 1] = c'\n'


def json_lines(Vector values not None):
    """A buffer with a line of JSON for each row."""
    cdef JsonWriter writer = JsonWriter()
    cdef Py_ssize_t i
    with nogil:
        for i in range(values.size):
            emit_row(values, i, writer)
            writer.end_line()
    return writer.out


def json_strings(Vector values not None):
    """Each value's JSON text, as a string. Null and missing stay as they are."""
    cdef JsonWriter writer = JsonWriter()
    cdef Strings strings = Strings()
    cdef uint32_t kinds = 1 << STRING | values.kinds & (ABSENT | FAILURES)
    cdef Vector out = new_vector(values.size, kinds, (strings,))
    cdef Py_ssize_t i
    cdef Pace pace = Pace(0, 0)
    out.constant = values.constant
    with nogil:
        for i in range(values.size):
            keep_pace(&pace, 16)
            out.tags[i] = STRING if is_value(values.tags[i]) else values.tags[i]
            if out.tags[i] == STRING:
                writer.out.run.size = 0
                emit_row(values, i, writer)
                out.words[i] = strings.add(Text(writer.out.run.data, writer.out.run.size - 1))
    return out
