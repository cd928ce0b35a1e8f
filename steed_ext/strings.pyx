"""Functions of strings. Positions and lengths count code points."""

from libc.stdint cimport int64_t, uint8_t

from steed_ext.json_string cimport hex_digit
from steed_ext.json_writer cimport JsonWriter
from steed_ext.kinds cimport (
    BOOLEANS, BYTES, FAILURES, FALSE, INTEGER, INTERVAL, NIL, NOT_CONVERTIBLE, STRING, is_time,
    is_value, no_value,
)
from steed_ext.memory cimport Text, append, append_byte
from steed_ext.text cimport characters_in
from steed_ext.times cimport TIME_TEXT_SIZE, format_time
from steed_ext.vector cimport (
    Strings, Vector, emit_row, fail_row, read_text, result_of, stride_of,
)


cdef extern from "<string.h>" nogil:
    void* memmem(const void* haystack, size_t size, const void* needle, size_t needle_size)


cdef inline const uint8_t* next_character(const uint8_t* p, const uint8_t* end) noexcept nogil:
    p += 1
    while p < end and p[0] & 0xC0 == 0x80:
        p += 1
    return p


cdef int matches(Text text, Text pattern, int escape) noexcept nogil:
    """1 or 0; -1 if the match reaches an escape that ends the pattern."""
    cdef const uint8_t* t = text.data
    cdef const uint8_t* p = pattern.data
    cdef const uint8_t* text_end = t + text.size
    cdef const uint8_t* pattern_end = p + pattern.size
    cdef const uint8_t* after_star = NULL  # Only the last % ever needs to give way.
    cdef const uint8_t* star_end = NULL
    cdef Py_ssize_t plain
    cdef bint escaped
    while True:
        if p == pattern_end:
            if t == text_end or p == after_star:
                return True
        elif p[0] == c'%' and escape != c'%':
            p += 1
            after_star = p
            star_end = t
            plain = 0
            while p + plain < pattern_end and p[plain] not in (c'%', c'_', escape):
                plain += 1
            if plain:
                star_end = t = <const uint8_t*>memmem(t, text_end - t, p, plain)
                if t == NULL:
                    return False
            continue
        elif t < text_end:
            escaped = p[0] == escape
            if escaped and p + 1 == pattern_end:
                return -1
            if p[0] == c'_' and not escaped:
                t = next_character(t, text_end)
                p += 1
                continue
            if p[escaped] == t[0]:
                t += 1
                p += 1 + escaped
                continue
        if after_star == NULL or star_end == text_end:
            return False
        t = next_character(star_end, text_end)
        p = after_star - 1


def like(Vector values not None, Vector patterns not None, int escape=-1):
    cdef Vector out = result_of(values, patterns, BOOLEANS)
    cdef Py_ssize_t i, v, p
    cdef Text text, pattern
    cdef int found
    with nogil:
        for i in range(out.size):
            v = i * stride_of(values)
            p = i * stride_of(patterns)
            if values.tags[v] != STRING or patterns.tags[p] != STRING:
                out.tags[i] = no_value(values.tags[v], patterns.tags[p])
                continue
            read_text(values, v, &text)
            read_text(patterns, p, &pattern)
            found = matches(text, pattern, escape)
            out.tags[i] = FALSE + found
            if found < 0:
                fail_row(out, i, NOT_CONVERTIBLE)
    return out


cdef int append_plain(
    Strings strings, JsonWriter json, Vector values, Py_ssize_t i
) except -1 nogil:
    """Add a value's text to the string being built: JSON, but with no quotes around it."""
    cdef Text text
    cdef uint8_t[TIME_TEXT_SIZE] time
    cdef bint quoted = values.tags[i] == BYTES
    if values.tags[i] == STRING:
        read_text(values, i, &text)
    elif is_time(values.tags[i]) or values.tags[i] == INTERVAL:
        text = Text(&time[0], format_time(values.tags[i], values.words[i], False, time))
    else:
        json.out.run.size = 0
        emit_row(values, i, json)
        text = Text(json.out.run.data + quoted, json.out.run.size - 1 - 2 * quoted)
    return append(&strings.data, text.data, text.size)


def join_text(Vector a not None, Vector b not None):
    """The text of `a`, then that of `b`."""
    cdef Strings strings = Strings()
    cdef JsonWriter json = JsonWriter()
    cdef Vector out = result_of(a, b, 1 << STRING)
    cdef Py_ssize_t i, row_a, row_b
    out.set_sources((strings,))
    with nogil:
        for i in range(out.size):
            row_a = i * stride_of(a)
            row_b = i * stride_of(b)
            if is_value(a.tags[row_a]) and is_value(b.tags[row_b]):
                append_plain(strings, json, a, row_a)
                append_plain(strings, json, b, row_b)
                out.tags[i] = STRING
                out.words[i] = strings.add(Text(NULL, 0))
            else:
                out.tags[i] = no_value(a.tags[row_a], b.tags[row_b])
    return out


def count_characters(Vector values not None):
    """The code points in each string; null for other rows."""
    cdef Vector out = result_of(values, values, 1 << INTEGER | 1 << NIL)
    cdef Py_ssize_t i
    cdef Text text
    with nogil:
        for i in range(out.size):
            out.tags[i] = no_value(values.tags[i], NIL)
            if values.tags[i] == STRING:
                read_text(values, i, &text)
                out.tags[i] = INTEGER
                out.words[i] = characters_in(text)
    return out


cdef Text cut(Text text, int64_t position, int64_t length) noexcept nogil:
    cdef int64_t size = characters_in(text)
    cdef const uint8_t* end = text.data + text.size
    cdef int64_t limit = <int64_t>1 << 40  # Beyond any string, and safe to add.
    position = max(min(position, limit), -limit)
    length = max(min(length, limit), -limit)
    cdef int64_t start = position - 1 if position >= 0 else size + position
    cdef int64_t first = max(min(start, start + length), 0)
    cdef int64_t last = min(max(start, start + length), size)
    cdef const uint8_t* p = text.data
    for _ in range(min(first, size)):
        p = next_character(p, end)
    text.data = p
    for _ in range(last - first):
        p = next_character(p, end)
    return Text(text.data, p - text.data)


def substring(Vector values not None, Vector positions not None, Vector lengths not None):
    """From a position counted from 1, or back from -1. A negative length reaches backward.

    No operand is a constant.
    """
    cdef Strings strings = Strings()
    cdef Vector out = result_of(values, positions, 1 << STRING | 1 << NIL)
    cdef Py_ssize_t i
    cdef Text text
    out.kinds |= lengths.kinds & FAILURES
    out.set_sources((strings,))
    with nogil:
        for i in range(out.size):
            if values.tags[i] == STRING and positions.tags[i] == lengths.tags[i] == INTEGER:
                read_text(values, i, &text)
                out.tags[i] = STRING
                out.words[i] = strings.add(cut(text, positions.words[i], lengths.words[i]))
            else:
                out.tags[i] = no_value(values.tags[i], max(positions.tags[i], lengths.tags[i]))
    return out


def recode_hex(Vector values not None, uint8_t target):
    """Bytes or strings as hex digits if `target` is STRING; hex digits as bytes if it is BYTES."""
    cdef Strings strings = Strings()
    cdef Vector out = result_of(values, values, 1 << target)
    cdef const char* digits = "0123456789ABCDEF"
    cdef Py_ssize_t i, j
    cdef int byte
    cdef Text text
    out.set_sources((strings,))
    with nogil:
        for i in range(out.size):
            if not is_value(values.tags[i]):
                out.tags[i] = no_value(values.tags[i], NIL)
                continue
            read_text(values, i, &text)
            out.tags[i] = target
            byte = 0
            for j in range(text.size):
                if target == STRING:
                    append_byte(&strings.data, digits[text.data[j] >> 4])
                    append_byte(&strings.data, digits[text.data[j] & 15])
                elif hex_digit(text.data[j]) < 0:
                    fail_row(out, i, NOT_CONVERTIBLE)
                else:
                    byte = (byte << 4 | hex_digit(text.data[j])) & 255
                    if (text.size - j) & 1:
                        append_byte(&strings.data, byte)
            out.words[i] = strings.add(Text(NULL, 0))
    return out
