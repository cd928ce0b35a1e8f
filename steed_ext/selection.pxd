from libc.stdint cimport int64_t

from steed_ext.intrinsics cimport int128


cdef inline Py_ssize_t quantile_rank(
    Py_ssize_t count, int64_t above, int64_t below, bint descending, bint continuous, double* weight
) noexcept nogil:
    """Where `above / below` falls among `count` rising values, and how far on toward the next."""
    cdef Py_ssize_t rank
    cdef int128 scaled
    if continuous:
        scaled = <int128>(count - 1) * (below - above if descending else above)
        rank = scaled // below
        weight[0] = <double><int64_t>(scaled - <int128>rank * below) / below
        return rank
    rank = max(<Py_ssize_t>((<int128>count * above + below - 1) // below) - 1, 0)
    weight[0] = 0
    return count - 1 - rank if descending else rank
