from libc.stdint cimport int64_t

from steed_ext.intrinsics cimport unlikely


cdef enum:
    WORK_BETWEEN_LOOKS = 4096  # At the clock.

# Lets a long loop be stopped. It starts as all zeros.
cdef struct Pace:
    int64_t work
    int64_t due

cdef int look_up(Pace* pace) except -1 nogil


cdef inline int keep_pace(Pace* pace, int64_t work) except -1 nogil:
    """Count some rows, or bytes. It raises whatever the checkpoint does."""
    pace.work += work
    return look_up(pace) if unlikely(pace.work > WORK_BETWEEN_LOOKS) else 0
