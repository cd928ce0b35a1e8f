"""MD5, as RFC 1321 defines it; SHA-1 and SHA-256, as FIPS 180-4 does."""

from libc.math cimport cbrt, fabs, sin, sqrt
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from steed_ext.intrinsics cimport load32, swap_bytes
from steed_ext.kinds cimport STRING
from steed_ext.memory cimport Text, extend
from steed_ext.rowwise cimport Row, row_kernel


ctypedef void (*Absorb)(uint32_t* digest, const uint8_t* block) noexcept nogil

_PRIMES = [n for n in range(2, 312) if all([n % divisor for divisor in range(2, n)])]

cdef uint32_t CUBE_ROOTS[64]
cdef uint32_t SQUARE_ROOTS[8]
cdef uint32_t SINES[64]
cdef uint32_t COUNTING[5]
CUBE_ROOTS[:] = [int(cbrt(n) * 4294967296.0) % 2**32 for n in _PRIMES]
SQUARE_ROOTS[:] = [int(sqrt(n) * 4294967296.0) % 2**32 for n in _PRIMES[:8]]
COUNTING[:] = [0x67452301u, 0xEFCDAB89u, 0x98BADCFEu, 0x10325476u, 0xC3D2E1F0u]
SINES[:] = [int(fabs(sin(n + 1)) * 4294967296.0) for n in range(64)]


cdef inline uint32_t rotated(uint32_t word, int left) noexcept nogil:
    return word << left | word >> (32 - left)


cdef inline uint32_t swapped(uint32_t word) noexcept nogil:
    return swap_bytes(word) >> 32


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
    state[0], state[1], state[2], state[3] = d, b + rotated(mixed, shift), b, c


cdef inline void run_round(
    uint32_t* state, const uint8_t* block, int first, uint32_t shifts
) noexcept nogil:
    """`shifts` has a byte for each of four steps in turn."""
    cdef int i, j
    for i in range(4):
        for j in range(4):
            advance(state, block, first + 4 * i + j, shifts >> (24 - 8 * j) & 255)


cdef void absorb_md5(uint32_t* digest, const uint8_t* block) noexcept nogil:
    cdef uint32_t[4] state
    cdef int i
    memcpy(state, digest, 16)
    run_round(state, block, 0, 0x070C1116)
    run_round(state, block, 16, 0x05090E14)
    run_round(state, block, 32, 0x040B1017)
    run_round(state, block, 48, 0x060A0F15)
    for i in range(4):
        digest[i] += state[i]


cdef inline void advance_sha1(uint32_t* s, uint32_t* words, int step) noexcept nogil:
    """`words` holds the last 16 of the schedule."""
    cdef uint32_t mixed, word = words[step & 15]
    if step >= 16:
        word ^= words[(step - 3) & 15] ^ words[(step - 8) & 15] ^ words[(step - 14) & 15]
        word = words[step & 15] = rotated(word, 1)
    if step < 20:
        mixed = (s[3] ^ (s[1] & (s[2] ^ s[3]))) + 0x5A827999u
    elif 40 <= step < 60:
        mixed = (s[1] & s[2] | s[3] & (s[1] | s[2])) + 0x8F1BBCDCu
    else:
        mixed = (s[1] ^ s[2] ^ s[3]) + (0x6ED9EBA1u if step < 40 else 0xCA62C1D6u)
    mixed += rotated(s[0], 5) + s[4] + word
    s[0], s[1], s[2], s[3], s[4] = mixed, s[0], rotated(s[1], 30), s[2], s[3]


cdef inline void run_sha1_round(uint32_t* state, uint32_t* words, int first) noexcept nogil:
    cdef int i, j
    for i in range(4):
        for j in range(5):  # Few enough that the compiler unrolls them.
            advance_sha1(state, words, first + 5 * i + j)


cdef void absorb_sha1(uint32_t* digest, const uint8_t* block) noexcept nogil:
    cdef uint32_t[5] state
    cdef uint32_t[16] words
    cdef int i
    memcpy(state, digest, 20)
    for i in range(16):
        words[i] = swapped(load32(block + 4 * i))
    run_sha1_round(state, words, 0)
    run_sha1_round(state, words, 20)
    run_sha1_round(state, words, 40)
    run_sha1_round(state, words, 60)
    for i in range(5):
        digest[i] += state[i]


cdef void absorb_sha256(uint32_t* digest, const uint8_t* block) noexcept nogil:
    cdef uint32_t[64] words
    cdef uint32_t a = digest[0], b = digest[1], c = digest[2], d = digest[3]
    cdef uint32_t e = digest[4], f = digest[5], g = digest[6], h = digest[7], x, y
    cdef int i
    for i in range(64):
        if i < 16:
            words[i] = swapped(load32(block + 4 * i))
        else:
            x, y = words[i - 15], words[i - 2]
            x = rotated(x, 25) ^ rotated(x, 14) ^ x >> 3
            y = rotated(y, 15) ^ rotated(y, 13) ^ y >> 10
            words[i] = words[i - 16] + words[i - 7] + x + y
        x = h + CUBE_ROOTS[i] + words[i] + (g ^ (e & (f ^ g)))
        x += rotated(e, 26) ^ rotated(e, 21) ^ rotated(e, 7)
        y = (rotated(a, 30) ^ rotated(a, 19) ^ rotated(a, 10)) + (a & b | c & (a | b))
        a, b, c, d, e, f, g, h = x + y, a, b, c, d + x, e, f, g
    cdef uint32_t[8] state = [a, b, c, d, e, f, g, h]
    for i in range(8):
        digest[i] += state[i]


cdef inline int give_digest(
    Row* row, Absorb absorb, const uint32_t* first, int size, bint big_endian
) except -1 nogil:
    """In hex. The digest has `size` words, which start as `first`."""
    cdef const char* digits = "0123456789abcdef"
    cdef Text text = row.texts[0]
    cdef Py_ssize_t i, left = text.size % 64, blocks = 1 + (left >= 56)
    cdef uint64_t bits = swap_bytes(8 * text.size) if big_endian else 8 * text.size
    cdef uint32_t[8] digest
    cdef uint8_t[128] tail
    memcpy(digest, first, 4 * size)
    for i in range(text.size // 64):
        absorb(digest, text.data + 64 * i)
    memset(tail, 0, 128)
    memcpy(tail, text.data + text.size - left, left)
    tail[left] = 0x80
    memcpy(&tail[64 * blocks - 8], &bits, 8)
    for i in range(blocks):
        absorb(digest, &tail[64 * i])
    for i in range(size * big_endian):
        digest[i] = swapped(digest[i])
    cdef uint8_t* out = extend(row.out, 8 * size)
    for i in range(8 * size):
        out[i] = digits[(<uint8_t*>digest)[i >> 1] >> (0 if i & 1 else 4) & 15]
    return STRING


cdef int md5_step(Row* row) except -1 nogil:
    return give_digest(row, absorb_md5, COUNTING, 4, False)


cdef int sha1_step(Row* row) except -1 nogil:
    return give_digest(row, absorb_sha1, COUNTING, 5, True)


cdef int sha256_step(Row* row) except -1 nogil:
    return give_digest(row, absorb_sha256, SQUARE_ROOTS, 8, True)


md5 = row_kernel(md5_step)
sha1 = row_kernel(sha1_step)
sha256 = row_kernel(sha256_step)
