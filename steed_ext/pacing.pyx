"""Long loops call back into Python now and then, where Ctrl-C or a timeout can stop them."""

from posix.time cimport CLOCK_MONOTONIC_COARSE, clock_gettime, timespec


cdef int64_t NANOSECONDS_BETWEEN_CALLS = 20_000_000
cdef object checkpoint = int


def set_checkpoint(function):
    global checkpoint
    checkpoint = function


cdef int look_up(Pace* pace) except -1 nogil:
    cdef timespec clock
    clock_gettime(CLOCK_MONOTONIC_COARSE, &clock)
    cdef int64_t now = clock.tv_sec * 1_000_000_000LL + clock.tv_nsec
    pace.work = 0
    if now >= pace.due:
        if pace.due:
            with gil:
                checkpoint()
        pace.due = now + NANOSECONDS_BETWEEN_CALLS
    return 0
