"""Vectors as the buffers of Arrow arrays."""

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memchr, memcpy

from steed_ext.intrinsics cimport count_bits, load64
from steed_ext.kinds cimport BYTES, DATE, FLOAT, STRING, STRINGS, bit_of, is_value
from steed_ext.memory cimport Buffer, append, new_buffer, zeroed_buffer
from steed_ext.ordering cimport to_double
from steed_ext.text cimport is_surrogate
from steed_ext.text_blocks cimport MOST_TEXTS, TextBlock, read_block
from steed_ext.vector cimport Vector


def bitmap(Vector values not None, uint32_t kinds):
    """(a bit for each row whose tag is in `kinds`, how many rows are not)."""
    cdef Buffer out = zeroed_buffer((values.size + 63) // 64 * 8)
    cdef Py_ssize_t i, count = 0
    with nogil:
        for i in range(values.size):
            out.run.data[i >> 3] |= (kinds & bit_of(values.tags[i]) != 0) << (i & 7)
        for i in range(<Py_ssize_t>out.run.size // 8):
            count += count_bits(load64(out.run.data + 8 * i))
    return out, values.size - count


def fixed_width(Vector values not None, uint8_t kind):
    """The rows as float64 for FLOAT, as date32 for DATE, else as int64."""
    cdef Buffer out = zeroed_buffer((4 if kind == DATE else 8) * values.size)
    cdef Py_ssize_t i
    with nogil:
        for i in range(values.size):
            if not is_value(values.tags[i]):
                continue
            if kind == FLOAT:
                (<double*>out.run.data)[i] = to_double(values.tags[i], values.words[i])
            elif kind == DATE:
                (<int32_t*>out.run.data)[i] = values.words[i] // 86_400_000_000LL
            else:
                (<int64_t*>out.run.data)[i] = values.words[i]
    return out


def variable_width(Vector values not None):
    """(offsets, bytes) of strings or bytes, with 64-bit offsets only if 32 bits are too few.

    Arrow cannot hold a lone surrogate, so each becomes U+FFFD.
    """
    cdef Buffer offsets = new_buffer(8 * (values.size + 1))
    cdef Buffer data = new_buffer(0)
    cdef int64_t* ends = <int64_t*>offsets.run.data
    cdef Py_ssize_t i, n, stop, start = 0
    cdef TextBlock block
    cdef uint8_t* p
    with nogil:
        ends[0] = 0
        while start < values.size:
            stop, n = min(start + <int>MOST_TEXTS, values.size), 0
            read_block(values, start, stop, &block, STRINGS | 1 << BYTES)
            for i in range(start, stop):
                if n < block.size and block.rows[n] == i:
                    append(&data.run, block.texts[n].data, block.texts[n].size)
                    n += 1
                ends[i + 1] = data.run.size
            start = stop
        p = <uint8_t*>memchr(data.run.data, 0xED, data.run.size)
        while p and values.kinds & 1 << STRING:
            if is_surrogate(p):
                memcpy(p, b"\xef\xbf\xbd", 3)
            p = <uint8_t*>memchr(p + 1, 0xED, data.run.data + data.run.size - p - 1)
        if data.run.size <= <size_t>INT32_MAX:
            for i in range(values.size + 1):
                (<int32_t*>ends)[i] = ends[i]
            offsets.run.size //= 2
    return offsets, data
