"""Dremel's repetition and definition levels, to and from presence and offsets.

Levels stay run-length encoded throughout, so a rare path costs by its runs, not by the documents.
"""

from steed_ext.intrinsics cimport load64
from steed_ext.memory cimport new_buffer, new_rows, reserve
from steed_ext.packing cimport corrupt, pack_integers, take_bytes, unpack_integers
from steed_ext.vector cimport Vector, integer_vector


cdef inline Run* first_run(Bytes* runs) noexcept nogil:
    return <Run*>runs.data


cdef inline Py_ssize_t run_count(Bytes* runs) noexcept nogil:
    return runs.size // sizeof(Run)


cdef void define_all(Bytes* runs, Depth depth) noexcept nogil:
    cdef Run* run = first_run(runs)
    cdef Py_ssize_t i
    for i in range(run_count(runs)):
        run[i].definition += run[i].definition >= depth.definition


cdef int define(
    Bytes* runs, Depth depth, const uint32_t* slots, uint32_t count, Bytes* out
) except -1 nogil:
    cdef uint32_t slot = 0, instance = 0, end, present, streak
    cdef Run run
    for run in first_run(runs)[:run_count(runs)]:
        if run.definition < depth.definition:
            add_run(out, run.repetition, run.definition, run.length)
            continue
        end = slot + run.length
        while instance < count:
            present = slots[instance] if slots else instance
            if present >= end:
                break
            streak = 1 if slots else min(count, end) - instance
            while instance + streak < count and present + streak < end and (
                slots[instance + streak] == present + streak
            ):
                streak += 1
            add_run(out, run.repetition, run.definition, present - slot)
            add_run(out, run.repetition, run.definition + 1, streak)
            slot = present + streak
            instance += streak
        add_run(out, run.repetition, run.definition, end - slot)
        slot = end
    return 0


cdef int repeat(Bytes* runs, Depth depth, const int64_t* ends, Bytes* out) except -1 nogil:
    cdef int64_t start = 0, end
    cdef Run run
    for run in first_run(runs)[:run_count(runs)]:
        if run.definition <= depth.definition:
            add_run(out, run.repetition, run.definition, run.length)
            continue
        for end in ends[:run.length]:
            add_run(out, run.repetition, run.definition + (end > start), 1)
            if end - start > 1:
                add_run(out, depth.repetition + 1, run.definition + 1, end - start - 1)
            start = end
        ends += run.length
    return 0


cdef int pack_runs(PageWriter out, Bytes* runs) except -1 nogil:
    cdef int64_t size = run_count(runs)
    cdef Run* run = first_run(runs)
    cdef Py_ssize_t i
    reserve(&out.words, 8 * size)
    cdef int64_t* words = <int64_t*>out.words.data
    out.write(&size, 8)
    for i in range(size):
        words[i] = run[i].repetition
    pack_integers(out, words, size)
    for i in range(size):
        words[i] = run[i].definition
    pack_integers(out, words, size)
    for i in range(size):
        words[i] = run[i].length
    return pack_integers(out, words, size)


cdef Buffer read_runs(Cursor* cursor, size_t most):
    cdef size_t size = load64(take_bytes(cursor, 8))
    if size > most:
        corrupt("a column has too many levels")
    cdef Buffer scratch = new_buffer(8 * size), runs = new_buffer(size * sizeof(Run))
    cdef int64_t* words = <int64_t*>scratch.run.data
    cdef Run* run = first_run(&runs.run)
    cdef size_t i
    with nogil:
        unpack_integers(cursor, words, size)
        for i in range(size):
            run[i].repetition = words[i]
        unpack_integers(cursor, words, size)
        for i in range(size):
            run[i].definition = words[i]
        unpack_integers(cursor, words, size)
        for i in range(size):
            run[i].length = words[i]
    return runs


cdef Rows positions_in(Buffer runs, Depth depth, Py_ssize_t count, Py_ssize_t slots):
    cdef Rows positions = new_rows(count)
    cdef Py_ssize_t slot = 0, found = 0, i
    cdef Run run
    with nogil:
        for run in first_run(&runs.run)[:run_count(&runs.run)]:
            if run.repetition > depth.repetition or run.definition < depth.definition:
                continue  # More of the same slot, or a missing ancestor.
            if run.definition > depth.definition:
                for i in range(min(<Py_ssize_t>run.length, count - found)):
                    positions.at[found + i] = slot + i
                found += run.length
            slot += run.length
        if found != count or slot != slots:
            corrupt("a column's levels disagree with its count")
    return positions


cdef Rows offsets_in(Buffer runs, Depth depth, Py_ssize_t count, Py_ssize_t elements):
    cdef Rows offsets = new_rows(count + 1)
    cdef Py_ssize_t element = 0, found = 0, i
    cdef bint has_element
    cdef Run run
    with nogil:
        for run in first_run(&runs.run)[:run_count(&runs.run)]:
            if run.repetition > depth.repetition + 1 or run.definition <= depth.definition:
                continue
            has_element = run.definition > depth.definition + 1
            if run.repetition <= depth.repetition:
                for i in range(min(<Py_ssize_t>run.length, count - found)):
                    offsets.at[found + i] = element + i * has_element
                found += run.length
            element += run.length * has_element
        if found != count or element != elements:
            corrupt("a column's levels disagree with its count")
        offsets.at[count] = elements
    return offsets


cdef class Levels:
    """Follows a path down from the documents, to show the levels of its column."""

    cdef Buffer runs
    cdef Depth depth  # Of the last node reached.
    cdef int defined  # The level of an entry that has got all the way.

    def __cinit__(self, uint32_t documents):
        self.runs = new_buffer(0)
        add_run(&self.runs.run, 0, 0, documents)

    def descend(self, Rows positions not None):
        """Step to a node that is in these slots."""
        cdef Buffer out = new_buffer(0)
        self.depth.definition = self.defined
        define(&self.runs.run, self.depth, <uint32_t*>positions.at, positions.size, &out.run)
        self.runs = out
        self.defined += 1

    def enter(self, Rows offsets not None):
        """Step to the elements of the array just reached."""
        cdef Buffer out = new_buffer(0)
        cdef Vector ends = integer_vector(offsets)
        repeat(&self.runs.run, self.depth, ends.words + 1, &out.run)
        self.runs = out
        self.depth.repetition += 1
        self.defined += 1

    def entries(self):
        """Each entry's repetition level, its definition level, and its value's number or -1."""
        cdef Run run
        cdef Py_ssize_t size = 0, i, values = 0
        for run in first_run(&self.runs.run)[:run_count(&self.runs.run)]:
            size += run.length
        cdef Rows repetitions = new_rows(size), definitions = new_rows(size)
        cdef Rows places = new_rows(size)
        size = 0
        for run in first_run(&self.runs.run)[:run_count(&self.runs.run)]:
            for i in range(size, size + run.length):
                repetitions.at[i] = run.repetition
                definitions.at[i] = run.definition
                places.at[i] = values if run.definition == self.defined else -1
                values += run.definition == self.defined
            size += run.length
        return repetitions, definitions, places
