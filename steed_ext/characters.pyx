"""Functions that need Unicode's tables. Those are Python's, copied a block at a time when met."""

from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy

from steed_ext.intrinsics cimport high_bits, is_published, publish, trailing_zeros, unlikely
from steed_ext.json_string cimport put_code_point
from steed_ext.kinds cimport STRING
from steed_ext.memory cimport extend, reserve
from steed_ext.rowwise cimport Row, row_kernel
from steed_ext.scanning cimport Place, code_at, end_of, next_character

import unicodedata


cdef enum:
    LOWER, UPPER, PLAIN

cdef enum:
    BLOCKS = 0x2000  # Of 256 codes: all that four bytes can spell.
    JOINER = 0x200D
    DROPPED = -1

# Never touched, and so never resident, beyond the blocks in use.
cdef int32_t MAPPED[3][BLOCKS][256]
cdef uint8_t FILLED[3][BLOCKS]


cdef int32_t work_out(int table, str old) except -2:
    """One character for one, so a change of case never lengthens a string."""
    if table == LOWER:
        return ord(old.lower()[0])
    if table == UPPER:
        choices = "\u1e9e" if old == "\xdf" else old.upper(), old.title(), old
        return ord([new for new in choices if len(new) == 1][0])
    parts = unicodedata.normalize("NFD", old)
    kept = "".join([part for part in parts if unicodedata.category(part)[0] != "M"])
    return ord(unicodedata.normalize("NFC", kept)[0]) if kept else DROPPED


cdef int fill(int table, uint32_t block) except -1 with gil:
    cdef uint32_t code
    for code in range(block << 8, (block + 1) << 8):
        MAPPED[table][block][code & 255] = work_out(table, chr(code)) if code < 0x110000 else -1
    publish(&FILLED[table][block])
    return 0


cdef inline int32_t mapped(int table, uint32_t code) except -2 nogil:
    if unlikely(not is_published(&FILLED[table][code >> 8])):
        fill(table, code >> 8)
    return MAPPED[table][code >> 8][code & 255]


cdef int map_step(Row* row) except -1 nogil:
    cdef int i, plain, table = <size_t>row.option
    cdef Place p = row.texts[0].data, end = end_of(row.texts[0])
    cdef uint8_t first = c'A' if table == LOWER else c'a', flip = 0 if table == PLAIN else 32
    cdef uint8_t[16] block
    cdef int32_t code
    reserve(row.out, 4 * row.texts[0].size)
    cdef uint8_t* out = row.out.data + row.out.size
    while p < end:
        if p[0] < 0x80:
            for i in range(16):
                block[i] = p[i] ^ (flip if <uint8_t>(p[i] - first) < 26 else 0)
            memcpy(out, block, 16)
            plain = min(<Py_ssize_t>trailing_zeros(high_bits(p) | 0x10000), end - p)
            p += plain
            out += plain
        else:
            code = mapped(table, code_at(p))
            if code != DROPPED:
                out = put_code_point(out, code)
            p = next_character(p, end)
    row.out.size = out - row.out.data
    return STRING


cdef inline bint is_flag_half(uint32_t code) noexcept nogil:
    return 0x1F1E6 <= code <= 0x1F1FF


cdef Place cluster_end(Place p, Place end) except NULL nogil:
    """Past a character and its marks, skin tones and tags, or a flag, or joined emoji."""
    cdef uint32_t code, before = code_at(p)
    cdef bint opens_flag = is_flag_half(before)
    p = next_character(p, end)
    while p < end and p[0] >= 0x80:
        code = code_at(p)
        if not (
            code == JOINER
            or (before == JOINER and code >= 0x2600)
            or (opens_flag and is_flag_half(code))
            or 0x1F3FB <= code <= 0x1F3FF
            or 0xE0020 <= code <= 0xE007F
            or mapped(PLAIN, code) == DROPPED
        ):
            break
        before = code
        opens_flag = False
        p = next_character(p, end)
    return p


cdef int reverse_step(Row* row) except -1 nogil:
    cdef Place p = row.texts[0].data, end = end_of(row.texts[0]), after
    cdef uint8_t* out = extend(row.out, end - p)
    while p < end:
        after = cluster_end(p, end)
        memcpy(out + (end - after), p, after - p)
        p = after
    return STRING


lower = row_kernel(map_step, <void*>LOWER)
upper = row_kernel(map_step, <void*>UPPER)
strip_accents = row_kernel(map_step, <void*>PLAIN)
reverse = row_kernel(reverse_step)
