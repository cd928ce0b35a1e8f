"""MD5, as RFC 1321 defines it."""

from libc.math cimport fabs, sin
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from steed_ext.intrinsics cimport load32
from steed_ext.kinds cimport STRING
from steed_ext.memory cimport Text, extend
from steed_ext.rowwise cimport Row, row_kernel


cdef uint32_t SINES[64]
SINES[:] = [int(fabs(sin(n + 1)) * 4294967296.0) for n in range(64)]


cdef inline void advance(
    uint32_t* state, const uint8_t* block, int step, int shift
) noexcept nogil:
    cdef uint32_t mixed, b = state[1], c = state[2], d = state[3]
    cdef int word
    if step < 16:
        mixed, word = d ^ (b & (c ^ d)), step
    elif step < 32:
        mixed, word = c ^ (d & (b ^ c)), 5 * step + 1
    elif step < 48:
        mixed, word = b ^ c ^ d, 3 * step + 5
    else:
        mixed, word = c ^ (b | ~d), 7 * step
    mixed += state[0] + SINES[step] + load32(block + 4 * (word & 15))
    state[0], state[1], state[2], state[3] = d, b + (mixed << shift | mixed >> (32 - shift)), b, c


cdef inline void run_round(
    uint32_t* state, const uint8_t* block, int first, uint32_t shifts
) noexcept nogil:
    """`shifts` has a byte for each of four steps in turn."""
    cdef int i, j
    for i in range(4):
        for j in range(4):
            advance(state, block, first + 4 * i + j, shifts >> (24 - 8 * j) & 255)


cdef void absorb(uint32_t* digest, const uint8_t* block) noexcept nogil:
    cdef uint32_t[4] state
    cdef int i
    memcpy(state, digest, 16)
    run_round(state, block, 0, 0x070C1116)
    run_round(state, block, 16, 0x05090E14)
    run_round(state, block, 32, 0x040B1017)
    run_round(state, block, 48, 0x060A0F15)
    for i in range(4):
        digest[i] += state[i]


cdef int md5_step(Row* row) except -1 nogil:
    cdef uint32_t[4] digest = [0x67452301u, 0xEFCDAB89u, 0x98BADCFEu, 0x10325476u]
    cdef const char* digits = "0123456789abcdef"
    cdef Text text = row.texts[0]
    cdef Py_ssize_t i, left = text.size % 64, blocks = 1 + (left >= 56)
    cdef uint64_t bits = 8 * text.size
    cdef uint8_t[128] tail
    for i in range(text.size // 64):
        absorb(digest, text.data + 64 * i)
    memset(tail, 0, 128)
    memcpy(tail, text.data + text.size - left, left)
    tail[left] = 0x80
    memcpy(&tail[64 * blocks - 8], &bits, 8)
    for i in range(blocks):
        absorb(digest, &tail[64 * i])
    cdef uint8_t* out = extend(row.out, 32)
    for i in range(32):
        out[i] = digits[(<uint8_t*>digest)[i >> 1] >> (0 if i & 1 else 4) & 15]
    return STRING


md5 = row_kernel(md5_step)
