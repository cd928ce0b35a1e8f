# JSON string literals: one pass scans, validates, unescapes and copies. The input is padded,
# and ends in a control character.

from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy

from steed_ext.intrinsics cimport likely, special_bits, trailing_zeros, unlikely
from steed_ext.memory cimport Bytes, grow


cdef inline int32_t hex_digit(uint8_t c) noexcept nogil:
    """The digit's value, or a negative number."""
    cdef bint valid = (<uint8_t>(c - c'0') < 10) | (<uint8_t>((c | 0x20) - c'a') < 6)
    return ((c & 15) + 9 * (c >> 6)) | (<int32_t>valid - 1)


cdef inline int32_t hex_unit(const uint8_t* p) noexcept nogil:
    return hex_digit(p[0]) * 4096 | hex_digit(p[1]) * 256 | hex_digit(p[2]) * 16 | hex_digit(p[3])


cdef inline uint8_t* put_code_point(uint8_t* out, uint32_t code) noexcept nogil:
    if code < 0x80:
        out[0] = code
        return out + 1
    if code < 0x800:
        out[0] = 0xC0 | code >> 6
        out[1] = 0x80 | code & 0x3F
        return out + 2
    if code < 0x10000:
        out[0] = 0xE0 | code >> 12
        out[1] = 0x80 | code >> 6 & 0x3F
        out[2] = 0x80 | code & 0x3F
        return out + 3
    out[0] = 0xF0 | code >> 18
    out[1] = 0x80 | code >> 12 & 0x3F
    out[2] = 0x80 | code >> 6 & 0x3F
    out[3] = 0x80 | code & 0x3F
    return out + 4


cdef inline int utf8_size(const uint8_t* p) noexcept nogil:
    """The length of the multi-byte character at `p`, or 0 if it is not well-formed UTF-8."""
    cdef uint8_t lead = p[0]
    if p[1] & 0xC0 != 0x80:
        return 0
    if lead < 0xE0:
        return 2 if lead >= 0xC2 else 0
    if p[2] & 0xC0 != 0x80:
        return 0
    if lead < 0xF0:
        return 0 if (lead == 0xE0 and p[1] < 0xA0) or (lead == 0xED and p[1] >= 0xA0) else 3
    if p[3] & 0xC0 != 0x80 or lead > 0xF4:
        return 0
    return 0 if (lead == 0xF0 and p[1] < 0x90) or (lead == 0xF4 and p[1] >= 0x90) else 4


cdef inline uint8_t unescape(uint8_t c) noexcept nogil:
    """The byte that a one-letter escape stands for, or 0."""
    if c == c'/' or c == c'"' or c == c'\\':
        return c
    if c == c'n':
        return c'\n'
    if c == c't':
        return c'\t'
    if c == c'r':
        return c'\r'
    if c == c'b':
        return c'\b'
    return c'\f' if c == c'f' else 0


cdef inline const uint8_t* copy_string(const uint8_t* p, Bytes* text) except NULL nogil:
    """Append the string that starts at `p`, just inside its quote.

    Returns the closing quote or, if the string is malformed, the offending byte.
    """
    cdef uint8_t* out = text.data + text.size
    cdef uint8_t* limit = text.data + text.capacity
    cdef uint32_t bits
    cdef int32_t code, low
    cdef int size
    while True:
        # One round writes at most 20 bytes, which the block's padding can take.
        if unlikely(out >= limit):
            text.size = out - text.data
            grow(text, 16)
            out = text.data + text.size
            limit = text.data + text.capacity
        memcpy(out, p, 16)
        bits = special_bits(p)
        if bits == 0:
            p += 16
            out += 16
            continue
        p += trailing_zeros(bits)
        out += trailing_zeros(bits)
        if likely(p[0] == c'"'):
            break
        if p[0] >= 0x80:
            while p[0] >= 0x80 and out < limit:
                size = utf8_size(p)
                if size == 0:
                    return p
                memcpy(out, p, 4)
                p += size
                out += size
        elif p[0] != c'\\':
            return p
        elif p[1] != c'u':
            out[0] = unescape(p[1])
            if out[0] == 0:
                return p
            p += 2
            out += 1
        else:
            while p[0] == c'\\' and p[1] == c'u' and out < limit:
                code = hex_unit(p + 2)
                if code < 0:
                    return p
                p += 6
                if 0xD800 <= code < 0xDC00 and p[0] == c'\\' and p[1] == c'u':
                    low = hex_unit(p + 2)
                    if 0xDC00 <= low < 0xE000:
                        code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00)
                        p += 6
                out = put_code_point(out, code)
    text.size = out - text.data
    return p
