"""Encodings of integers and of sets of positions. docs/format.md has the bytes."""

cimport cython
from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdint cimport INT64_MAX, INT64_MIN, uint64_t
from libc.string cimport memcpy, memset

from steed_ext.intrinsics cimport leading_zeros, load64, trailing_zeros, wide_void
from steed_ext.memory cimport append, new_buffer, new_rows, release, reserve

from steed_ext.errors import CorruptDataError


cdef enum:
    # A run this long gets pages of its own, and so its own entropy code. Shorter ones share.
    OWN_PAGE_SIZE = 4 << 10
    SHARED_PAGE_SIZE = 32 << 10

cdef packed struct Frame:
    uint8_t bits
    uint8_t is_delta
    int64_t base


@cython.final
cdef class PageWriter:
    def __cinit__(self, write_page):
        self.write_page = write_page

    def __dealloc__(self):
        release(self.pending.data)
        release(self.words.data)
        release(self.plane.data)

    cdef int write(self, const void* data, size_t size) except -1 nogil:
        cdef size_t done = 0
        self.position += size
        if size < OWN_PAGE_SIZE:
            append(&self.pending, data, size)
            return self.flush() if self.pending.size >= SHARED_PAGE_SIZE else 0
        self.flush()
        while done < size:
            self.emit(<const uint8_t*>data + done, min(size - done, <size_t>PAGE_SIZE))
            done += PAGE_SIZE
        return 0

    cdef int flush(self) except -1 nogil:
        if self.pending.size:
            self.emit(self.pending.data, self.pending.size)
            self.pending.size = 0
        return 0

    cdef int emit(self, const uint8_t* data, size_t size) except -1 with gil:
        view = PyMemoryView_FromMemory(<char*>data, size, PyBUF_READ)
        try:
            self.write_page(view)
        finally:
            view.release()  # A traceback may outlive the bytes.
        return 0


cdef int corrupt(const char* what) except -1 with gil:
    raise CorruptDataError(what.decode("ascii"))


cdef const uint8_t* take_bytes(Cursor* cursor, size_t size) except NULL nogil:
    if size > <size_t>(cursor.end - cursor.at):
        corrupt("a column is cut short")
    cursor.at += size
    return cursor.at - size


cdef int width_of(uint64_t span) noexcept nogil:
    """0, 1, 2 or 4 bits, or whole bytes: widths that leave zstd byte patterns to find."""
    if span == 0:
        return 0
    cdef int bits = 64 - leading_zeros(span)
    return bits if bits <= 2 else 4 if bits <= 4 else (bits + 7) // 8 * 8


cdef struct Extent:
    int64_t low
    int64_t high
    int64_t low_step  # Between neighbours.
    int64_t high_step


cdef wide_void measure(const int64_t* values, size_t size, Extent* out) noexcept nogil:
    cdef int64_t low = values[0], high = values[0], low_step = INT64_MAX, high_step = INT64_MIN
    cdef size_t i
    for i in range(1, size):
        low = min(low, values[i])
        high = max(high, values[i])
        low_step = min(low_step, values[i] - values[i - 1])
        high_step = max(high_step, values[i] - values[i - 1])
    out[0] = Extent(low, high, low_step, high_step)


cdef wide_void fill_plane(
    uint8_t* plane, const int64_t* values, size_t size, Frame frame, int shift
) noexcept nogil:
    cdef size_t i
    if frame.is_delta:
        for i in range(size):
            plane[i] = <uint64_t>(values[i + 1] - values[i] - frame.base) >> shift
    else:
        for i in range(size):
            plane[i] = <uint64_t>(values[i] - frame.base) >> shift


cdef int pack_integers(PageWriter out, const int64_t* values, size_t size) except -1 nogil:
    cdef Extent extent
    cdef Frame frame
    cdef int shift
    if size == 0:
        return 0
    measure(values, size, &extent)
    frame = Frame(width_of(extent.high - extent.low), False, extent.low)
    if size > 8 and width_of(extent.high_step - extent.low_step) < frame.bits:
        frame = Frame(width_of(extent.high_step - extent.low_step), True, extent.low_step)
    out.write(&frame, sizeof(Frame))
    if frame.is_delta:
        out.write(values, 8)
        size -= 1
    if frame.bits == 0:
        return 0

    reserve(&out.plane, size)
    cdef uint8_t* plane = out.plane.data
    for shift in range(0, frame.bits, 8):
        fill_plane(plane, values, size, frame, shift)
        out.write(plane, size if frame.bits >= 8 else squeeze(plane, size, frame.bits))
    return 0


cdef size_t squeeze(uint8_t* plane, size_t size, int bits) noexcept nogil:
    """Pack bytes of `bits` bits each in place, and return the packed size."""
    cdef size_t i
    while bits < 8:
        plane[size] = 0
        size = (size + 1) // 2
        for i in range(size):
            plane[i] = plane[2 * i] | plane[2 * i + 1] << bits
        bits *= 2
    return size


cdef int unpack_integers(Cursor* cursor, int64_t* values, size_t size) except -1 nogil:
    cdef Frame frame
    cdef const uint8_t* plane
    cdef size_t i
    cdef int shift
    if size == 0:
        return 0
    memcpy(&frame, take_bytes(cursor, sizeof(Frame)), sizeof(Frame))
    cdef int bits = frame.bits
    cdef int64_t base = frame.base
    if bits > 64 or (bits & 7 and bits != 1 and bits != 2 and bits != 4):
        corrupt("a column has an unknown integer width")
    if frame.is_delta:
        values[0] = load64(take_bytes(cursor, 8))
        values += 1
        size -= 1
    if 0 < bits < 8:
        plane = take_bytes(cursor, (size * bits + 7) // 8)
        for i in range(size):
            values[i] = base + (plane[i * bits >> 3] >> (i * bits & 7) & ((1 << bits) - 1))
    else:
        for i in range(size):
            values[i] = base
        for shift in range(0, bits, 8):
            plane = take_bytes(cursor, size)
            for i in range(size):
                values[i] += <int64_t>(<uint64_t>plane[i] << shift)
    if frame.is_delta:
        for i in range(size):
            values[i] += (values - 1)[i]
    return 0


cdef Buffer read_integers(Cursor* cursor, size_t size):
    cdef Buffer values = new_buffer(8 * size)
    with nogil:
        unpack_integers(cursor, <int64_t*>values.run.data, size)
    return values


cdef int pack_positions(
    PageWriter out, const uint32_t* positions, size_t size, size_t limit
) except -1 nogil:
    cdef size_t i
    if size == limit:
        return 0
    if size * SPARSE < limit:
        reserve(&out.words, 8 * size)
        for i in range(size):
            (<int64_t*>out.words.data)[i] = positions[i]
        return pack_integers(out, <int64_t*>out.words.data, size)
    reserve(&out.plane, limit // 8 + 1)
    cdef uint8_t* bitmap = out.plane.data
    memset(bitmap, 0, limit // 8 + 1)
    for i in range(size):
        bitmap[positions[i] >> 3] |= 1 << (positions[i] & 7)
    return out.write(bitmap, (limit + 7) // 8)


cdef Rows read_positions(Cursor* cursor, size_t size, size_t limit):
    if size == limit:
        return None
    cdef Rows rows = new_rows(size)
    cdef Buffer listed
    cdef const uint8_t* bitmap
    cdef int64_t position, previous = -1
    cdef uint64_t bits
    cdef size_t i, found = 0
    if size * SPARSE < limit:
        listed = read_integers(cursor, size)
        for i in range(size):
            position = (<int64_t*>listed.run.data)[i]
            if not previous < position < <int64_t>limit:
                corrupt("a column's positions are out of order")
            rows.at[i] = previous = position
        return rows
    with nogil:
        bitmap = take_bytes(cursor, (limit + 7) // 8)
        for i in range((limit + 63) // 64):
            bits = 0
            memcpy(&bits, bitmap + 8 * i, min(<size_t>8, (limit + 7) // 8 - 8 * i))
            while bits and found < size:
                rows.at[found] = 64 * i + trailing_zeros(bits)
                found += 1
                bits &= bits - 1
        if found != size or (size and <size_t>rows.at[size - 1] >= limit):
            corrupt("a column's bitmap disagrees with its count")
    return rows
