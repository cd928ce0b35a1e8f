"""Lists of row pairs, for joins and `unnest`."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from steed_ext.kinds cimport INTEGER
from steed_ext.memory cimport Rows, filled_rows, new_rows
from steed_ext.vector cimport Vector


def bucket(Rows ids not None, Py_ssize_t count):
    """(offsets, rows): the rows of each of `count` IDs lie together, in their first order."""
    cdef Rows offsets = filled_rows(count + 2, 0)
    cdef Rows rows = new_rows(ids.size)
    cdef int32_t* at = offsets.at
    cdef int32_t* out = rows.at
    cdef const int32_t* id = ids.at
    cdef Py_ssize_t i, wanted, found = 0, size = ids.size
    with nogil:
        if count <= 4:  # A pass for each ID beats waiting on so few counters.
            for wanted in range(count):
                for i in range(size):
                    out[found] = i
                    found += id[i] == wanted
                at[wanted + 1] = found
        else:
            for i in range(size):
                at[id[i] + 2] += 1
            for i in range(count):
                at[i + 2] += at[i + 1]
            for i in range(size):
                out[at[id[i] + 1]] = i
                at[id[i] + 1] += 1
    offsets.size = count + 1
    return offsets, rows


def pair_up(Rows ids not None, Rows offsets not None, Py_ssize_t start, Py_ssize_t enough):
    """Pair each row from `start` with each member of the run that its ID names; -1 names none.

    Stops between rows once it has `enough` pairs. Returns (rows, members, the next row).
    """
    cdef Py_ssize_t stop = start, size = ids.size, total = 0, count = 0, i, member, run, found
    cdef const int32_t* id = ids.at
    cdef const int32_t* at = offsets.at
    cdef Rows memory = new_rows(size - start)
    cdef int32_t* matched = memory.at
    with nogil:
        while stop < size and total < enough:
            found = count
            for i in range(stop, min(stop + 1024, size)):
                matched[found] = i
                run = max(id[i], 0)
                found += (id[i] >= 0) & (at[run + 1] > at[run])
            stop = min(stop + 1024, size)
            while count < found and total < enough:
                run = id[matched[count]]
                total += at[run + 1] - at[run]
                count += 1
            if count < found:
                stop = matched[count]
    cdef Rows rows = new_rows(total)
    cdef Rows members = new_rows(total)
    total = 0
    with nogil:
        for i in range(count):
            run = id[matched[i]]
            # Most runs are short, and the blocks' padding lets a few be written with no branch.
            for member in range(4):
                rows.at[total + member] = matched[i]
                members.at[total + member] = at[run] + member
            for member in range(4, at[run + 1] - at[run]):
                rows.at[total + member] = matched[i]
                members.at[total + member] = at[run] + member
            total += at[run + 1] - at[run]
    return rows, members, stop


def pad_unmatched(Rows rows not None, Py_ssize_t start, Py_ssize_t stop):
    """Add to the sorted `rows` each row from `start` to `stop` that they lack.

    Returns (the padded rows, each one's place in `rows` or -1).
    """
    cdef Rows padded = new_rows(rows.size + stop - start)
    cdef Rows places = new_rows(padded.size)
    cdef Py_ssize_t row, place = 0, size = 0
    with nogil:
        for row in range(start, stop):
            if place == rows.size or rows.at[place] != row:
                padded.at[size] = row
                places.at[size] = -1
                size += 1
            while place < rows.size and rows.at[place] == row:
                padded.at[size] = row
                places.at[size] = place
                place += 1
                size += 1
    padded.size = places.size = size
    return padded, places


def integer_rows(Vector values not None):
    """A vector of small integers as a list of rows; anything else is -1."""
    cdef Rows rows = new_rows(values.size)
    cdef const uint8_t* tags = values.tags
    cdef const int64_t* words = values.words
    cdef int32_t* at = rows.at
    cdef Py_ssize_t i, size = values.size
    for i in range(size):
        at[i] = <int32_t>words[i] | -<int32_t>(tags[i] != INTEGER)
    return rows
