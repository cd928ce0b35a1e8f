"""Bytes and integers to and from the ways that text spells them."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr

from steed_ext.json_string cimport hex_digit, utf8_size
from steed_ext.kinds cimport BYTES, INTEGER, NOT_CONVERTIBLE, STRING
from steed_ext.memory cimport Text, append, append_byte
from steed_ext.numbers cimport is_digit
from steed_ext.rowwise cimport Row, give_text, row_kernel
from steed_ext.scanning cimport Place, end_of


cdef const char* DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
cdef const char* BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"


cdef inline int put_hex(Row* row, uint8_t byte) except -1 nogil:
    append_byte(row.out, DIGITS[byte >> 4])
    return append_byte(row.out, DIGITS[byte & 15])


cdef inline int hex_pair(Place p, Place end) noexcept nogil:
    """The byte that two digits spell, or a negative number."""
    return hex_digit(p[0]) * 16 | hex_digit(p[1]) if p + 2 <= end else -1


cdef int put_digits(Row* row, uint64_t value, uint64_t base) except -1 nogil:
    if value >= base:
        put_digits(row, value // base, base)
    append_byte(row.out, DIGITS[value % base])
    return STRING


cdef int base_step(Row* row) except -1 nogil:
    if row.words[0] < 0 or not 2 <= row.words[1] <= 36:
        return NOT_CONVERTIBLE
    return put_digits(row, row.words[0], row.words[1])


cdef int binary_step(Row* row) except -1 nogil:
    return put_digits(row, row.words[0], 2)


cdef int hex_step(Row* row) except -1 nogil:
    cdef Py_ssize_t i
    if row.tags[0] == INTEGER:
        return put_digits(row, row.words[0], 16)
    for i in range(row.texts[0].size):
        put_hex(row, row.texts[0].data[i])
    return STRING


cdef int unhex_step(Row* row) except -1 nogil:
    cdef Text text = row.texts[0]
    cdef Py_ssize_t i
    cdef uint8_t byte = 0
    for i in range(text.size):
        if hex_digit(text.data[i]) < 0:
            return NOT_CONVERTIBLE
        byte = byte << 4 | hex_digit(text.data[i])
        if (text.size - i) & 1:
            append_byte(row.out, byte)
    return BYTES


cdef int unbase64_step(Row* row) except -1 nogil:
    cdef Text text = row.texts[0]
    cdef Py_ssize_t i
    cdef uint32_t bits = 0
    cdef const char* found
    if text.size & 3:
        return NOT_CONVERTIBLE
    for _ in range(2):
        text.size -= text.size > 0 and text.data[text.size - 1] == c'='
    for i in range(text.size):
        found = <const char*>memchr(BASE64, text.data[i], 64)
        if found == NULL:
            return NOT_CONVERTIBLE
        bits = bits << 6 | (found - BASE64)
        if i & 3:
            append_byte(row.out, bits >> (6 - 2 * (i & 3)))
    return BYTES


cdef int as_string(Row* row, size_t start) noexcept nogil:
    """The result written from `start` on, if it is UTF-8."""
    cdef Place p = row.out.data + start, end = row.out.data + row.out.size
    cdef int size
    while p < end:
        size = 1 if p[0] < 0x80 else utf8_size(p)
        if size == 0 or p + size > end:
            return NOT_CONVERTIBLE
        p += size
    return STRING


cdef int encode_step(Row* row) except -1 nogil:
    append(row.out, row.texts[0].data, row.texts[0].size)
    return BYTES


cdef int decode_step(Row* row) except -1 nogil:
    cdef size_t start = row.out.size
    give_text(row, row.texts[0].data, end_of(row.texts[0]))
    return as_string(row, start)


cdef int blob_step(Row* row) except -1 nogil:
    """ASCII, with other bytes written as a backslash, `x` and two digits."""
    cdef Place p = row.texts[0].data, end = end_of(row.texts[0])
    cdef int byte
    if row.tags[0] != STRING:
        return encode_step(row) if row.tags[0] == BYTES else NOT_CONVERTIBLE
    while p < end:
        byte = p[0] if p[0] < 0x80 else -1
        if byte == c'\\':
            byte = hex_pair(p + 2, end) if p[1] == c'x' else -1
            p += 3
        if byte < 0:
            return NOT_CONVERTIBLE
        append_byte(row.out, byte)
        p += 1
    return BYTES


cdef int url_encode_step(Row* row) except -1 nogil:
    cdef Py_ssize_t i
    cdef uint8_t byte
    for i in range(row.texts[0].size):
        byte = row.texts[0].data[i]
        if is_digit(byte) or c'a' <= byte | 32 <= c'z' or byte in b"-_.~":
            append_byte(row.out, byte)
        else:
            append_byte(row.out, c'%')
            put_hex(row, byte)
    return STRING


cdef int url_decode_step(Row* row) except -1 nogil:
    cdef Place p = row.texts[0].data, end = end_of(row.texts[0])
    cdef size_t start = row.out.size
    cdef int byte
    while p < end:
        byte = hex_pair(p + 1, end) if p[0] == c'%' else -1
        append_byte(row.out, p[0] if byte < 0 else byte)
        p += 1 if byte < 0 else 3
    return as_string(row, start)


cdef int uuid_step(Row* row) except -1 nogil:
    """Version 4, from two random words."""
    cdef int64_t[2] words = [row.words[0], row.words[1]]
    cdef uint8_t* data = <uint8_t*>words
    cdef int i
    data[6] = data[6] & 0x0F | 0x40
    data[8] = data[8] & 0x3F | 0x80
    for i in range(16):
        if i in (4, 6, 8, 10):
            append_byte(row.out, c'-')
        put_hex(row, data[i])
    return STRING


to_base = row_kernel(base_step)
to_binary = row_kernel(binary_step)
to_hex = row_kernel(hex_step)
from_hex = row_kernel(unhex_step)
from_base64 = row_kernel(unbase64_step)
encode = row_kernel(encode_step)
decode = row_kernel(decode_step)
to_blob = row_kernel(blob_step)
url_encode = row_kernel(url_encode_step)
url_decode = row_kernel(url_decode_step)
to_uuid = row_kernel(uuid_step)
