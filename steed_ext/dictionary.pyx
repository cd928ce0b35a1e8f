"""Dictionary codes for a whole column. Knowing all the values beforehand, it sizes its table once
and fetches slots ahead of their use, which an Interner cannot."""

cimport cython
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy, memset

from steed_ext.interner cimport hash_bytes
from steed_ext.intrinsics cimport leading_zeros, prefetch, same_bits
from steed_ext.memory cimport release, reserve


cdef enum:
    AHEAD = 16


cdef inline bint same_bytes(const uint8_t* a, const uint8_t* b, int64_t size) noexcept nogil:
    """For padded text. Most values are too short to repay a call to memcmp."""
    while size > 16:
        if same_bits(a, b) != 0xFFFF:
            return False
        a, b, size = a + 16, b + 16, size - 16
    return ~same_bits(a, b) & ((1U << size) - 1) == 0


cdef inline void copy_bytes(uint8_t* out, const uint8_t* p, int64_t size) noexcept nogil:
    """Likewise; it writes into the padding."""
    cdef int64_t done = 0
    while done < size:
        memcpy(out + done, p + done, 32)
        done += 32


@cython.final
cdef class Dictionary:
    def __dealloc__(self):
        release(self.starts.data)
        release(self.slots.data)
        release(self.copied.data)

    cdef int encode(self, const Column* column, int64_t* codes) except -1 nogil:
        cdef const uint8_t* values = column.text.data
        cdef const int64_t* ends = column.words
        cdef size_t i, count = column.count
        cdef int64_t size, start = 0
        for i in range(count):
            codes[i] = hash_bytes(values + start, ends[i] - start, 0)
            start = ends[i]

        # A slot is zero, or a place from 1 under as many bits of the hash as are left.
        cdef uint32_t places = 0xFFFFFFFFU >> (leading_zeros(count) - 32)
        cdef int shift = leading_zeros(2 * count - 1)
        cdef size_t at, last = ~(<uint64_t>0) >> shift
        reserve(&self.slots, 4 * (last + 1))
        reserve(&self.starts, 8 * (count + 1))
        cdef uint32_t* slots = <uint32_t*>memset(self.slots.data, 0, 4 * (last + 1))
        cdef int64_t* starts = <int64_t*>self.starts.data
        cdef uint8_t* text = column.text.data
        cdef uint32_t mark, code, known = 0
        starts[0] = start = 0
        for i in range(count):
            prefetch(slots + (<uint64_t>codes[min(i + AHEAD, count - 1)] >> shift))
            at, mark, size = <uint64_t>codes[i] >> shift, codes[i] & ~places, ends[i] - start
            while slots[at]:
                code = slots[at] ^ mark
                if code <= places and starts[code] - starts[code - 1] == size and same_bytes(
                    text + starts[code - 1], values + start, size
                ):
                    break
                at = (at + 1) & last
            else:
                if known < i:  # Until a value repeats, the column's own text will do.
                    if text == values:
                        reserve(&self.copied, column.text.size)
                        text = <uint8_t*>memcpy(self.copied.data, values, starts[known])
                    copy_bytes(text + starts[known], values + start, size)
                starts[known + 1] = starts[known] + size
                known += 1
                slots[at] = mark | known
                code = 0
            codes[i] = code
            start = ends[i]
        self.size = known
        self.text = Text(text, starts[known])
        return 0
