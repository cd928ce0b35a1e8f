"""Kernels that move rows between batches and the shares of a hash partitioning.

Each does a whole column in one call, as threads that often pass the GIL gain nothing on one.
"""

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from steed_ext.gather cimport Cells, Gatherer, copy_cell
from steed_ext.memory cimport Rows, new_rows
from steed_ext.vector cimport Vector, new_vector


def invert(Rows rows not None):
    """Where each row is in `rows`, which holds every row once."""
    cdef Rows places = new_rows(rows.size)
    cdef int32_t* place = places.at
    cdef const int32_t* at = rows.at
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.size):
            place[at[i]] = i
    return places


def splice(list vectors not None, Rows starts not None, Rows stops not None):
    """From each vector in turn, the rows from its start up to its stop."""
    cdef Gatherer inputs = Gatherer(vectors)
    cdef Py_ssize_t i, row, size, done = 0
    cdef const Cells* cells
    for i in range(starts.size):
        done += stops.at[i] - starts.at[i]
    cdef Vector out = new_vector(done, inputs.kinds, inputs.sources)
    done = 0
    with nogil:
        for i in range(starts.size):
            cells, size = inputs.cells + i, stops.at[i] - starts.at[i]
            if cells.moved == NULL:
                memcpy(out.tags + done, cells.tags + starts.at[i], size)
                memcpy(out.words + done, cells.words + starts.at[i], 8 * size)
            else:
                for row in range(size):
                    copy_cell(out, done + row, cells, starts.at[i] + row)
            done += size
    return out
