"""Matches *chains*: regular expressions that are a row of repeated classes, such as `@(\\w+)`.

Each link takes all it can and never gives any back. The caller has checked that this is right for
the pattern, that it takes linear time, and that no match is empty.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from steed_ext.memory cimport Text, append_byte
from steed_ext.rowwise cimport Row, check_size, give_text, give_truth, row_kernel
from steed_ext.scanning cimport Place, end_of, find, next_character
from steed_ext.text cimport text_in


cpdef enum:
    MAX_LINKS = 64
    MAX_GROUPS = 10  # With the whole match.

cdef struct Link:
    uint8_t takes[256]  # All bytes past ASCII are alike.
    int64_t least
    int64_t most  # -1 for no limit.

cdef struct Program:
    Link links[MAX_LINKS]
    int size
    int groups[MAX_GROUPS][2]  # The first link of each, and the one after its last.
    Text prefix  # What every match starts with.
    bint at_start
    bint at_end


cdef inline Place follow(const Link* link, Place p, Place end) noexcept nogil:
    """NULL if there is too little."""
    cdef Place start = p
    cdef int64_t count = 0
    if link.most < 0 and link.least <= 1:
        while p < end and link.takes[p[0]]:
            p += 1
        count = p - start
    else:
        while count != link.most and p < end and link.takes[p[0]]:
            p = next_character(p, end)
            count += 1
    return p if count >= link.least else NULL


cdef bint search(Program* chain, Text text, Place p, Place* places) noexcept nogil:
    """The first match from `p` on. `places` gets where each link starts, and the last ends."""
    cdef Place end = end_of(text)
    cdef const Link* first = chain.links
    cdef int i
    while p < end:
        if chain.at_start:
            if p != text.data:
                return False
        elif chain.prefix.size:
            p = find(p, end, chain.prefix)
            if p == NULL:
                return False
        elif first.least:
            while p < end and not first.takes[p[0]]:
                p += 1
        places[0] = p
        for i in range(chain.size):
            places[i + 1] = follow(chain.links + i, places[i], end)
            if places[i + 1] == NULL:
                break
        else:
            if not chain.at_end or places[chain.size] == end:
                return True
        # A later start within an unlimited first link would fail in the same way.
        p = places[1] if first.most < 0 and places[1] > p else next_character(p, end)
    return False


cdef inline int give_group(Row* row, Place* places, int group) except -1 nogil:
    cdef int* links = (<Program*>row.option).groups[group]
    return give_text(row, places[links[0]], places[links[1]])


cdef int test_step(Row* row) except -1 nogil:
    cdef Place[MAX_LINKS + 1] places
    return give_truth(search(<Program*>row.option, row.texts[0], row.texts[0].data, places))


cdef int extract_step(Row* row) except -1 nogil:
    cdef Place[MAX_LINKS + 1] places
    if search(<Program*>row.option, row.texts[0], row.texts[0].data, places):
        return give_group(row, places, row.words[1])
    return give_text(row, NULL, NULL)


cdef int rewrite_step(Row* row) except -1 nogil:
    cdef Program* chain = <Program*>row.option
    cdef Place[MAX_LINKS + 1] places
    cdef Place new, p = row.texts[0].data
    cdef int64_t left = row.words[2]
    while left and search(chain, row.texts[0], p, places):
        left -= 1
        give_text(row, p, places[0])
        new = row.texts[1].data
        while new < end_of(row.texts[1]):
            if new[0] != c'\\' or new[1] == c'\\':
                append_byte(row.out, new[0])
            else:
                give_group(row, places, new[1] - c'0')
            check_size(row.out.size)
            new += 1 + (new[0] == c'\\')
        p = places[chain.size]
    return give_text(row, p, end_of(row.texts[0]))


@cython.final
cdef class Chain:
    """Groups, and the escapes of a replacement, must have been checked."""

    cdef Program program
    cdef bytes prefix

    def __cinit__(self, list links, list groups, bytes prefix, bint at_start, bint at_end):
        cdef bytes takes
        cdef Py_ssize_t i
        if not 0 < len(links) <= MAX_LINKS:
            raise ValueError("a chain has too many links, or none")
        for i, (takes, least, most) in enumerate(links):
            memcpy(self.program.links[i].takes, <const char*>takes, min(len(takes), 256))
            self.program.links[i].least = least
            self.program.links[i].most = most
        for i, group in enumerate(groups[:MAX_GROUPS]):
            self.program.groups[i] = group
        self.prefix = prefix
        self.program.prefix = text_in(prefix)
        self.program.size = len(links)
        self.program.at_start = at_start
        self.program.at_end = at_end

    def test(self, values):
        return row_kernel(test_step, &self.program)(values)

    def extract(self, values, group):
        """A group of the first match, or an empty string."""
        return row_kernel(extract_step, &self.program)(values, group)

    def rewrite(self, values, replacement, most):
        """Replaces the first `most` matches, or with -1 all."""
        return row_kernel(rewrite_step, &self.program)(values, replacement, most)
