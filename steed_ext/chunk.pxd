from libc.stdint cimport int64_t


# A part's layout is a set of these.
cpdef enum:
    COLUMNS = 1
    ROWS = 2

cdef enum:
    EXTREME_WORDS = 3  # Enough for a time as text, down to its seconds.

# A node's entry in its part's directory. Its three sections lie end to end from `start`.
# The root's sections are the row layout's: its text is the records, which open the stream, and its
# values are their sizes.
cdef struct Chunk:
    int64_t start
    int64_t structure_size
    int64_t values_size
    int64_t text_size
    int64_t entries  # Repeated nodes: elements. Text nodes: distinct values.
    int64_t low[EXTREME_WORDS]  # The extremes. A number takes one word, and a string's start all.
    int64_t high[EXTREME_WORDS]
    int64_t general  # 1 if its structure is in Dremel levels: its own, or its first leaf's.
