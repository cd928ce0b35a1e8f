"""Counts of groups: of the rows that pass a test, and by a sketch of distinct values."""

cimport cython
from libc.math cimport llround, log
from libc.stdint cimport int32_t, uint8_t, uint64_t

from steed_ext.accumulators cimport groups_in, widen_cells
from steed_ext.intrinsics cimport fold_multiply, leading_zeros
from steed_ext.kinds cimport INTEGER, TRUE
from steed_ext.memory cimport Buffer, Rows, new_rows, zeroed_buffer
from steed_ext.vector cimport Vector, filled_vector


cdef enum:
    REGISTER_BITS = 14  # A HyperLogLog sketch of this size errs by about 0.8%.
    SIEVED_GROUPS = 128


def count_true(Rows offsets not None, Vector truths not None):
    """How many of each run are true."""
    cdef Vector out = filled_vector(offsets.size - 1, INTEGER)
    cdef Buffer memory = zeroed_buffer(4 * (truths.size + 1))
    cdef int32_t* before = <int32_t*>memory.run.data
    cdef Py_ssize_t i
    cdef int32_t count = 0
    with nogil:  # By a running count, as a loop over each short run would be mispredicted.
        for i in range(truths.size):
            count += truths.tags[i] == TRUE
            before[i + 1] = count
        for i in range(out.size):
            out.words[i] = before[offsets.at[i + 1]] - before[offsets.at[i]]
    return out


@cython.final
cdef class Sieve:
    """Turns hashes into updates of sketches, less those of the first groups that change nothing."""

    cdef Buffer ranks  # A byte for each register.

    def __cinit__(self):
        self.ranks = zeroed_buffer(0)

    def updates(self, Rows groups, Py_ssize_t size, Vector hashes not None):
        """(rows, their registers, their ranks)"""
        cdef Py_ssize_t i, g, count = 0, sieved = min(size, <Py_ssize_t>SIEVED_GROUPS)
        cdef uint8_t* known = <uint8_t*>widen_cells(self.ranks, sieved, 1 << REGISTER_BITS)
        cdef const int32_t* group = groups_in(groups)
        cdef Rows rows = new_rows(hashes.size)
        cdef Vector registers = filled_vector(hashes.size, INTEGER)
        cdef Vector ranks = filled_vector(hashes.size, INTEGER)
        cdef uint64_t hash, place
        cdef uint8_t rank
        with nogil:
            for i in range(hashes.size):
                if hashes.tags[i] != INTEGER:
                    continue
                g = group[i] if group else 0
                hash = fold_multiply(hashes.words[i], 0xA0761D6478BD642FULL)
                place, rank = hash & ((1 << REGISTER_BITS) - 1), leading_zeros(hash | 1) + 1
                if g < sieved:
                    if rank <= known[g << REGISTER_BITS | place]:
                        continue
                    known[g << REGISTER_BITS | place] = rank
                rows.at[count], registers.words[count], ranks.words[count] = i, place, rank
                count += 1
        rows.size = registers.size = ranks.size = count
        return rows, registers, ranks


cdef struct Sketch:
    double used
    double weight


cdef double weight_of_unused(double share) noexcept nogil:
    """Ertl's series, which keeps the estimate unbiased while many registers are unused."""
    cdef double total = share, before = -1, scale = 1
    while total != before:
        before = total
        share *= share
        total += share * scale
        scale *= 2
    return total


def estimate_distinct(Rows groups not None, Py_ssize_t size, Vector ranks not None):
    """Each group's count, from the highest rank in each register that it has used."""
    cdef Vector out = filled_vector(size, INTEGER)
    cdef Buffer memory = zeroed_buffer(size * sizeof(Sketch))
    cdef Sketch* sketches = <Sketch*>memory.run.data
    cdef double weight, registers = 1 << REGISTER_BITS
    cdef Py_ssize_t i
    with nogil:
        for i in range(ranks.size):
            sketches[groups.at[i]].used += 1
            sketches[groups.at[i]].weight += 1.0 / (<uint64_t>1 << min(ranks.words[i], 63))
        for i in range(size):
            out.words[i] = 0
            if sketches[i].used:
                weight = registers * weight_of_unused(1 - sketches[i].used / registers)
                weight += sketches[i].weight
                out.words[i] = llround(registers * registers / (2 * log(2) * weight))
    return out
