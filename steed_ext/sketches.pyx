"""HyperLogLog sketches, one for each group.

A *code* is a register's number over a rank. A group starts with just its codes in a list that all
groups share, and gets a table of registers once it uses many, so that a small group stays small.
"""

cimport cython
from libc.math cimport llround, log
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from steed_ext.accumulators cimport groups_in, widen_cells
from steed_ext.intrinsics cimport fold_multiply, leading_zeros
from steed_ext.kinds cimport INTEGER
from steed_ext.memory cimport (
    Buffer, Rows, check_row_count, extend, filled_rows, new_buffer, reserve, zeroed_buffer,
)
from steed_ext.vector cimport Vector, filled_vector


cdef enum:
    REGISTERS = 1 << 14  # A sketch of this size errs by about 0.8%.
    RANK_BITS = 6
    RANKS = (1 << RANK_BITS) - 1
    MOST_LISTED = 256  # Registers in use, so a table takes at most 64 bytes for each.
    FEWEST_TO_TIDY = 4096

cdef struct Entry:
    int32_t group
    int32_t code


def codes_of(Vector hashes not None):
    """A null has code 0, which changes no sketch."""
    cdef Vector codes = filled_vector(hashes.size, INTEGER)
    cdef uint64_t hash
    cdef Py_ssize_t i
    with nogil:
        for i in range(hashes.size):
            hash = fold_multiply(hashes.words[i], 0xA0761D6478BD642FULL)
            hash = (hash & (REGISTERS - 1)) << RANK_BITS | leading_zeros(hash | REGISTERS) + 1
            codes.words[i] = hash if hashes.tags[i] == INTEGER else 0
    return codes


cdef inline void raise_register(uint8_t* table, int32_t code) noexcept nogil:
    table[code >> RANK_BITS] = max(table[code >> RANK_BITS], <uint8_t>(code & RANKS))


@cython.final
cdef class Sketches:
    cdef Buffer listed  # Entries.
    cdef Buffer tables  # A byte for each register.
    cdef Buffer numbers  # Of each group's table, from 1; or 0.
    cdef size_t tidy_bytes  # Of the list, when it was last tidied.

    def __cinit__(self):
        self.listed, self.tables, self.numbers = new_buffer(0), new_buffer(0), new_buffer(0)

    cdef inline uint8_t* table(self, int32_t number) noexcept nogil:
        return self.tables.run.data + (number - 1) * <Py_ssize_t>REGISTERS

    def add(self, Rows groups, Py_ssize_t size, Vector codes not None):
        cdef const int32_t* numbers = <int32_t*>widen_cells(self.numbers, size, 4)
        cdef const int32_t* group = groups_in(groups)
        cdef const int64_t* words = codes.words
        reserve(&self.listed.run, codes.size * sizeof(Entry))
        cdef Entry* end = <Entry*>(self.listed.run.data + self.listed.run.size)
        cdef Py_ssize_t i
        cdef int32_t g
        with nogil:
            for i in range(codes.size):
                g = group[i] if group else 0
                if numbers[g]:
                    raise_register(self.table(numbers[g]), words[i])
                else:
                    end[0] = Entry(g, words[i])
                    end += words[i] != 0
        self.listed.run.size = <uint8_t*>end - self.listed.run.data
        if self.listed.run.size > 3 * self.tidy_bytes + (4 * size + FEWEST_TO_TIDY) * sizeof(Entry):
            self.tidy(size)

    cdef int tidy(self, Py_ssize_t size) except -1:
        """Leave in the list, in order of group, one code for each register of the small groups."""
        cdef int32_t* numbers = <int32_t*>widen_cells(self.numbers, size, 4)
        cdef Entry* entries = <Entry*>self.listed.run.data
        cdef Py_ssize_t g, i, first, start = 0, kept = 0
        cdef Py_ssize_t count = self.listed.run.size // sizeof(Entry)
        check_row_count(count)
        cdef Rows ends = filled_rows(size + 1, 0)
        cdef Buffer memory = new_buffer(4 * count), scratch = zeroed_buffer(REGISTERS)
        cdef int32_t* codes = <int32_t*>memory.run.data
        cdef uint8_t* ranks = scratch.run.data
        with nogil:
            for i in range(count):
                ends.at[entries[i].group + 1] += 1
            for g in range(size):
                ends.at[g + 1] += ends.at[g]
            for i in range(count):
                codes[ends.at[entries[i].group]] = entries[i].code
                ends.at[entries[i].group] += 1
            for g in range(size):
                first = kept
                for i in range(start, ends.at[g]):
                    entries[kept] = Entry(g, codes[i] >> RANK_BITS)
                    kept += ranks[codes[i] >> RANK_BITS] == 0
                    raise_register(ranks, codes[i])
                start = ends.at[g]
                if kept - first > MOST_LISTED:
                    memcpy(extend(&self.tables.run, REGISTERS), ranks, REGISTERS)
                    memset(ranks, 0, REGISTERS)
                    numbers[g], kept = self.tables.run.size // REGISTERS, first
                for i in range(first, kept):
                    entries[i].code = entries[i].code << RANK_BITS | ranks[entries[i].code]
                    ranks[entries[i].code >> RANK_BITS] = 0
        self.listed.run.size = self.tidy_bytes = kept * sizeof(Entry)
        return 0

    def codes(self, Py_ssize_t size):
        """(offsets, codes): for each group, one for each register that it uses."""
        self.tidy(size)
        cdef const int32_t* numbers = <int32_t*>self.numbers.run.data
        cdef const Entry* entry = <Entry*>self.listed.run.data
        cdef const Entry* end = entry + self.listed.run.size // sizeof(Entry)
        cdef Py_ssize_t g, i, found = 0, count = end - entry
        cdef const uint8_t* ranks = self.tables.run.data
        with nogil:
            for i in range(<Py_ssize_t>self.tables.run.size):
                count += ranks[i] != 0
        check_row_count(count)
        cdef Rows offsets = filled_rows(size + 1, 0)
        cdef Vector out = filled_vector(count + 1, INTEGER)  # With room to write without a branch.
        cdef int64_t* words = out.words
        with nogil:
            for g in range(size):
                while entry < end and entry.group == g:
                    words[found] = entry.code
                    found += 1
                    entry += 1
                if numbers[g]:
                    ranks = self.table(numbers[g])
                    for i in range(REGISTERS):
                        words[found] = i << RANK_BITS | ranks[i]
                        found += ranks[i] != 0
                offsets.at[g + 1] = found
        out.size = count
        return offsets, out


cdef double weight_of_unused(double share) noexcept nogil:
    """Ertl's series, which keeps the estimate unbiased while many registers are unused."""
    cdef double total = share, before = -1, scale = 1
    while total != before:
        before = total
        share *= share
        total += share * scale
        scale *= 2
    return total


def estimate_distinct(Rows offsets not None, Vector codes not None):
    """Each group's count, from what `Sketches.codes` gives."""
    cdef Vector out = filled_vector(offsets.size - 1, INTEGER)
    cdef double weight, registers = REGISTERS
    cdef Py_ssize_t g, i, used
    with nogil:
        for g in range(out.size):
            used = offsets.at[g + 1] - offsets.at[g]
            out.words[g] = 0
            if used:
                weight = registers * weight_of_unused(1 - used / registers)
                for i in range(offsets.at[g], offsets.at[g + 1]):
                    weight += 1.0 / (<int64_t>1 << (codes.words[i] & RANKS))
                out.words[g] = llround(registers * registers / (2 * log(2) * weight))
    return out
