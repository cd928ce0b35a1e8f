cimport cython
from libc.stdint cimport int32_t


cdef enum:
    MOST_SPANS = 3  # Before what EXCLUDE leaves out, the row itself, and after.

# For each row, the rows from `starts[i]` up to `stops[i]`, which is never less.
cdef struct Span:
    const int32_t* starts
    const int32_t* stops


# The frame of each row, as spans that are in order and do not overlap. Never changes once made.
@cython.final
cdef class Frames:
    cdef readonly Py_ssize_t size
    cdef readonly list bounds  # The (starts, stops) that `spans` point into.
    cdef Py_ssize_t span_count
    cdef Span spans[MOST_SPANS]


cdef inline Py_ssize_t frame_size(Frames frames, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t j, size = 0
    for j in range(frames.span_count):
        size += frames.spans[j].stops[row] - frames.spans[j].starts[row]
    return size
