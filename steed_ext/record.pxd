# A container in the row layout: its members' values, then their node IDs, then where each value
# ends, then their number, then a byte of widths. It is read from its end.

from libc.stdint cimport uint8_t, uint32_t

from steed_ext.intrinsics cimport load32


cdef enum:
    WIDE_IDS = 4  # In the byte of widths, above the log of an offset's size: IDs take 4 bytes.

cdef struct Trailer:
    const uint8_t* values
    const uint8_t* ids
    const uint8_t* ends
    uint32_t count
    uint32_t id_mask
    uint32_t end_mask
    int id_shift
    int end_shift


cdef inline uint32_t mask_for(int shift) noexcept nogil:
    return 0xFFFFFFFFu >> (32 - (8 << shift))


cdef inline uint32_t id_at(const Trailer* trailer, uint32_t i) noexcept nogil:
    return load32(trailer.ids + (<size_t>i << trailer.id_shift)) & trailer.id_mask


cdef inline uint32_t end_at(const Trailer* trailer, uint32_t i) noexcept nogil:
    return load32(trailer.ends + (<size_t>i << trailer.end_shift)) & trailer.end_mask
