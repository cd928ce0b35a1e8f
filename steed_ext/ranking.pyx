"""Kernels on rows that are sorted into partitions, each of which is a run of `offsets`."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from steed_ext.intrinsics cimport as_word
from steed_ext.kinds cimport ABSENT, FLOAT, INTEGER, NIL, OUT_OF_RANGE, TIMESTAMP
from steed_ext.memory cimport Buffer, Rows, new_rows, zeroed_buffer
from steed_ext.ordering cimport KeyWriter
from steed_ext.vector cimport Vector, fail_row, filled_vector, new_vector, stride_of


cpdef enum:
    RANK, DENSE, PERCENT, CUMULATIVE


cdef int mark_changes(Vector keys, uint8_t* changes) except -1:
    cdef KeyWriter writer = KeyWriter()
    cdef const uint8_t* tags = keys.tags
    cdef const int64_t* words = keys.words
    cdef bint plain = keys.kinds & ~ABSENT in (1 << INTEGER, 1 << TIMESTAMP)
    cdef Py_ssize_t i, size = keys.size
    with nogil:
        if plain:
            for i in range(1, size):
                changes[i] |= ((tags[i] > NIL) != (tags[i - 1] > NIL)) | (
                    (tags[i] > NIL) & (words[i] != words[i - 1])
                )
        else:
            for i in range(1, size):
                if changes[i] or tags[i] < INTEGER or tags[i - 1] < INTEGER:
                    changes[i] |= max(tags[i], NIL) != max(tags[i - 1], NIL)
                elif tags[i] != tags[i - 1] or words[i] != words[i - 1]:
                    changes[i] = writer.compare(keys, i - 1, keys, i) != 0
    return 0


def find_peers(Rows offsets not None, list keys not None):
    """The offsets of the runs of rows that are in one partition and tie on all the keys."""
    cdef Py_ssize_t i, found = 0, size = offsets.at[offsets.size - 1]
    cdef Buffer memory = zeroed_buffer(size + 1)
    cdef uint8_t* changes = memory.run.data
    cdef Rows peers = new_rows(size + 1)
    cdef int32_t* at = peers.at
    for i in range(offsets.size):
        changes[offsets.at[i]] = True
    for key in keys:
        mark_changes(key, changes)
    with nogil:
        for i in range(size + 1):
            at[found] = i
            found += changes[i]
    peers.size = found
    return peers


def ranks(int measure, Rows offsets not None, Rows peers not None, outside=(0, 0, 0, 0, 0)):
    """`outside` is for a stretch of one partition: see `steed.model.windows.Outside`."""
    cdef int64_t before, after, ties_before, ties_after, runs_before
    before, after, ties_before, ties_after, runs_before = outside
    cdef Py_ssize_t size = offsets.at[offsets.size - 1]
    cdef Vector out = filled_vector(size, INTEGER if measure <= DENSE else FLOAT)
    cdef int64_t* words = out.words
    cdef const int32_t* bounds = offsets.at
    cdef const int32_t* runs = peers.at
    cdef Py_ssize_t i, partition = 0, run = 0, first_run = 0, start, rows, ahead, stop
    cdef bint opens
    with nogil:
        for i in range(size):  # With no branch on the runs' lengths, which follow no pattern.
            run += i == runs[run + 1]
            opens = i == bounds[partition + 1]
            partition += opens
            first_run += (run - first_run) * opens
            start = bounds[partition] - before
            rows = bounds[partition + 1] + after - start
            ahead = runs[run] - start - ties_before * (run == 0)
            if measure == RANK:
                words[i] = ahead + 1
            elif measure == DENSE:
                words[i] = runs_before + run - first_run + 1
            elif measure == PERCENT:
                words[i] = as_word(<double>ahead / max(rows - 1, 1))
            else:
                stop = runs[run + 1] + ties_after * (runs[run + 1] == size)
                words[i] = as_word(<double>(stop - start) / rows)
    return out


def tiles(Rows offsets not None, Vector counts not None, int64_t before=0, int64_t after=0):
    """ntile: the longer tiles come first. A count below 1 fails its row.

    For a stretch of one partition, so many of its rows come `before` and `after`.
    """
    cdef Vector out = new_vector(offsets.at[offsets.size - 1], 1 << INTEGER | 1 << NIL)
    cdef Py_ssize_t i, partition, stride = stride_of(counts)
    cdef int64_t count, rows, place, length, in_longer
    with nogil:
        for partition in range(offsets.size - 1):
            rows = before + offsets.at[partition + 1] - offsets.at[partition] + after
            for place in range(before, rows - after):
                i = offsets.at[partition] + place - before
                count = min(counts.words[i * stride], rows)
                if counts.tags[i * stride] != INTEGER:
                    out.tags[i] = NIL
                elif count < 1:
                    fail_row(out, i, OUT_OF_RANGE)
                else:
                    length = rows // count
                    in_longer = rows % count * (length + 1)
                    out.tags[i] = INTEGER
                    if place < in_longer:
                        out.words[i] = 1 + place // (length + 1)
                    else:
                        out.words[i] = 1 + rows % count + (place - in_longer) // length
    return out
