"""Encodings of integers and of sets of positions. docs/format.md has the bytes."""

cimport cython
from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdint cimport INT64_MAX, INT64_MIN, uint64_t
from libc.string cimport memcpy, memset

from steed_ext.intrinsics cimport leading_zeros, load32, load64, trailing_zeros, wide_void
from steed_ext.memory cimport append, new_buffer, new_rows, release, reserve

from steed_ext.errors import CorruptDataError


cdef enum:
    # A run this long gets pages of its own, and so its own entropy code. Shorter ones share.
    OWN_PAGE_SIZE = 4 << 10
    SHARED_PAGE_SIZE = 32 << 10
    LONGEST_LAG = 4  # Flat lists of points have two to four members for each.
    SAMPLES = 32
    STRETCH = 2048  # Values that stay in the cache while their planes are added up.

cdef packed struct Frame:
    uint8_t bits
    uint8_t lag  # If not 0, each value is a difference from the one this far before it.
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


cdef inline int64_t offset_at(const int64_t* values, size_t i, size_t lag) noexcept nogil:
    """The ith of what is packed."""
    return values[i + lag] - values[i] if lag else values[i]


cdef wide_void measure(const int64_t* values, size_t size, size_t lag, Frame* out) noexcept nogil:
    cdef int64_t low = INT64_MAX, high = INT64_MIN
    cdef size_t i
    for i in range(size - lag):
        low = min(low, offset_at(values, i, lag))
        high = max(high, offset_at(values, i, lag))
    out[0] = Frame(width_of(high - low), lag, low)


cdef inline int bits_between(int64_t a, int64_t b) noexcept nogil:
    return 64 - leading_zeros(max(a, b) - min(a, b) | 1)


cdef int telling_lag(const int64_t* values, size_t size) noexcept nogil:
    """The lag at which values are much nearer than distant ones are, by a sample; or 0.

    Such differences compress well even if a few jumps make them as wide as the values.
    """
    cdef size_t i, at, lag, stride = (size - LONGEST_LAG) // SAMPLES
    cdef int saved, best = 0, most = 4 * SAMPLES
    for lag in range(1, <size_t>LONGEST_LAG + 1):
        saved = 0
        for i in range(<size_t>SAMPLES):
            at = i * stride
            if values[at] != values[at + lag]:  # Repeats compress well as they are.
                saved += bits_between(values[at], values[(at + size // 3) % size])
                saved -= bits_between(values[at], values[at + lag])
        if saved > most:
            best, most = lag, saved + SAMPLES
    return best


cdef Frame choose_frame(const int64_t* values, size_t size) noexcept nogil:
    cdef Frame plain, steps
    measure(values, size, 0, &plain)
    if size <= 8 or plain.bits == 0:
        return plain
    cdef int lag = telling_lag(values, size) if plain.bits > 8 and size > 8 * SAMPLES else 0
    measure(values, min(size, <size_t>SAMPLES), 1, &steps)
    if lag or steps.bits < plain.bits:
        measure(values, size, max(lag, 1), &steps)
    return steps if lag or steps.bits < plain.bits else plain


cdef wide_void fill_plane(
    uint8_t* plane, const int64_t* values, size_t size, Frame frame, int shift
) noexcept nogil:
    cdef size_t i
    for i in range(size):
        plane[i] = <uint64_t>(offset_at(values, i, frame.lag) - frame.base) >> shift


cdef int pack_integers(PageWriter out, const int64_t* values, size_t size) except -1 nogil:
    cdef int shift
    if size == 0:
        return 0
    cdef Frame frame = choose_frame(values, size)
    out.write(&frame, sizeof(Frame))
    out.write(values, 8 * frame.lag)
    size -= frame.lag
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
    cdef uint64_t eight
    memset(plane + size, 0, 8)
    for i in range((size + 7) // 8):
        eight = load64(plane + 8 * i)
        eight = (eight | eight >> (8 - bits)) & 0x00FF00FF00FF00FFULL
        eight = (eight | eight >> (16 - 2 * bits)) & 0x0000FFFF0000FFFFULL
        eight = (eight | eight >> (32 - 4 * bits)) & 0xFFFFFFFFULL
        memcpy(plane + bits * i, &eight, 4)
    return (size * bits + 7) // 8


cdef wide_void spread_bits(
    int64_t* values, const uint8_t* packed, size_t size, Frame frame
) noexcept nogil:
    cdef size_t i, j, bits = frame.bits
    cdef uint64_t eight, mask = (1 << bits) - 1
    cdef size_t eights = size // 8 - min(size // 8, <size_t>3)  # Each load takes four bytes.
    for i in range(eights):
        eight = load32(packed + i * bits)
        for j in range(8):
            values[8 * i + j] = frame.base + (eight >> j * bits & mask)
    for i in range(8 * eights, size):
        values[i] = frame.base + (packed[i * bits >> 3] >> (i * bits & 7) & mask)


cdef wide_void add_planes(
    int64_t* values, const uint8_t* planes, size_t size, Frame frame
) noexcept nogil:
    cdef size_t i, plane, stop, start = 0
    while start < size:
        stop = min(start + STRETCH, size)
        for i in range(start, stop):
            values[i] = frame.base
        for plane in range(<size_t>frame.bits // 8):
            for i in range(start, stop):
                values[i] += <int64_t>(<uint64_t>planes[plane * size + i] << 8 * plane)
        start = stop


cdef int unpack_integers(Cursor* cursor, int64_t* values, size_t size) except -1 nogil:
    cdef Frame frame
    cdef size_t i
    if size == 0:
        return 0
    memcpy(&frame, take_bytes(cursor, sizeof(Frame)), sizeof(Frame))
    cdef size_t bits = frame.bits, lag = frame.lag
    if bits > 64 or (bits & 7 and bits != 1 and bits != 2 and bits != 4):
        corrupt("a column has an unknown integer width")
    if lag > min(size, <size_t>LONGEST_LAG):
        corrupt("a column's differences reach too far back")
    memcpy(values, take_bytes(cursor, 8 * lag), 8 * lag)
    cdef const uint8_t* packed = take_bytes(cursor, ((size - lag) * bits + 7) // 8)
    if 0 < bits < 8:
        spread_bits(values + lag, packed, size - lag, frame)
    else:
        add_planes(values + lag, packed, size - lag, frame)
    if lag == 1:  # The compiler keeps this sum in a register.
        for i in range(1, size):
            values[i] += values[i - 1]
    elif lag:
        for i in range(lag, size):
            values[i] += values[i - lag]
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
