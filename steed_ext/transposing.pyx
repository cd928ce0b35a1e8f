"""Text of one width, such as IDs, hashes and times, as planes of bytes.

That gathers what the values share into long runs. zstd then has no short matches to chase, so it
is several times as quick, and the pages are smaller.
"""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from steed_ext.intrinsics cimport load64
from steed_ext.packing cimport PAGE_SIZE


cdef inline void exchange(uint64_t* a, uint64_t* b, int shift, uint64_t mask) noexcept nogil:
    cdef uint64_t change = (a[0] >> shift ^ b[0]) & mask
    a[0] ^= change << shift
    b[0] ^= change


cdef inline void transpose_tile(
    const uint8_t* data, size_t columns, uint8_t* out, size_t rows
) noexcept nogil:
    """Eight rows of eight bytes."""
    cdef uint64_t[8] tile
    cdef size_t i
    for i in range(8):
        tile[i] = load64(data + i * columns)
    for i in range(4):
        exchange(&tile[2 * i], &tile[2 * i + 1], 8, 0x00FF00FF00FF00FFULL)
    for i in range(4):
        exchange(&tile[i + (i & 2)], &tile[i + (i & 2) + 2], 16, 0x0000FFFF0000FFFFULL)
    for i in range(4):
        exchange(&tile[i], &tile[i + 4], 32, 0x00000000FFFFFFFFULL)
    for i in range(8):
        memcpy(out + i * rows, &tile[i], 8)


cdef void transpose(
    const uint8_t* data, size_t size, size_t rows, size_t columns, uint8_t* out
) noexcept nogil:
    cdef size_t i, j, row, column
    memcpy(out + rows * columns, data + rows * columns, size - rows * columns)
    if rows < 8 or columns < 8:
        for i in range(rows * columns):
            out[i % columns * rows + i // columns] = data[i]
        return
    # The inner loop goes the long way, so that it has only eight lines of the cache under way.
    for i in range((min(rows, columns) + 7) // 8):
        for j in range((max(rows, columns) + 7) // 8):
            row = min(8 * (j if rows > columns else i), rows - 8)  # The last tiles overlap.
            column = min(8 * (i if rows > columns else j), columns - 8)
            transpose_tile(data + row * columns + column, columns, out + column * rows + row, rows)


cdef void to_planes(const uint8_t* data, size_t size, size_t width, uint8_t* out) noexcept nogil:
    transpose(data, size, size // width, width, out)


cdef bytes from_planes(bytes planes, size_t width):
    cdef size_t page, size = len(planes)
    cdef bytes text = PyBytes_FromStringAndSize(NULL, size)
    cdef const uint8_t* data = planes
    cdef const uint8_t* out = text
    with nogil:
        while size:
            page = min(size, <size_t>PAGE_SIZE)
            transpose(data, page, width, page // width, <uint8_t*>out)
            data, out, size = data + page, out + page, size - page
    return text
