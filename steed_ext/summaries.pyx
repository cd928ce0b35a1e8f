"""Counts the rows of each run that pass a test."""

from libc.stdint cimport int32_t

from steed_ext.kinds cimport INTEGER, TRUE
from steed_ext.memory cimport Buffer, Rows, zeroed_buffer
from steed_ext.vector cimport Vector, filled_vector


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
