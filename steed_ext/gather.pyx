"""Kernels that build one vector from the rows of several. They move references, never values."""

cimport cython
from libc.string cimport memcpy, memset

from steed_ext.intrinsics cimport prefetch, trailing_zeros
from steed_ext.kinds cimport BOOLEANS, FAILED, FAILURES, REFERENCES, TRUE, VALUES, bit_of
from steed_ext.memory cimport Rows, new_rows, zeroed_buffer
from steed_ext.vector cimport common_size, new_vector, stride_of


cdef enum:
    AHEAD = 24
    WORTH_RELEASING = 8192  # Rows to copy, for the GIL.


@cython.final
cdef class Gatherer:
    def __cinit__(self, list vectors not None):
        """`vectors` may hold None, for inputs that no row will read."""
        cdef dict places = {}
        cdef Vector vector
        cdef Rows moved
        cdef Py_ssize_t i, j
        cdef bint in_place
        self.table = zeroed_buffer(len(vectors) * sizeof(Cells))
        self.cells = <Cells*>self.table.run.data
        self.held = [vectors]
        for i, vector in enumerate(vectors):
            if vector is None:
                continue
            self.kinds |= vector.kinds
            self.cells[i] = Cells(vector.tags, vector.words, NULL, stride_of(vector))
            if vector.kinds & REFERENCES:
                moved = new_rows(len(vector.sources))
                in_place = True
                for j, source in enumerate(vector.sources):
                    moved.at[j] = places.setdefault(source, len(places))
                    in_place = in_place and moved.at[j] == j
                if not in_place:
                    self.held.append(moved)
                    self.cells[i].moved = moved.at
        self.sources = tuple(places)


cpdef list sources_in_use(Vector vector, uint8_t tag):
    """The vector's sources, with None for each that no row with this tag points into."""
    if not vector.kinds & bit_of(tag):
        return [None] * len(vector.sources)
    if len(vector.sources) == 1:
        return list(vector.sources) if vector.has_tag(tag) else [None]
    cdef Buffer used = zeroed_buffer(len(vector.sources))
    cdef Py_ssize_t i
    with nogil:
        for i in range(vector.size):
            if vector.tags[i] == tag:
                used.run.data[source_in(vector.words[i])] = True
    return [source if used.run.data[i] else None for i, source in enumerate(vector.sources)]


cpdef Vector pick(Vector references, uint8_t tag, list vectors, uint8_t otherwise):
    """Follow each reference with this tag into `vectors`, which has one entry for each source.

    Other rows become `otherwise`, but errors stay.
    """
    if references.whole and vectors[0] is not None:
        return vectors[0]
    cdef Gatherer inputs = Gatherer(vectors)
    cdef Vector out = new_vector(references.size, inputs.kinds, inputs.sources)
    cdef const uint8_t* tags = references.tags
    cdef const int64_t* words = references.words
    cdef Py_ssize_t i
    if references.kinds != bit_of(tag):
        out.kinds |= bit_of(otherwise) | references.kinds & FAILURES
    out.constant = references.constant
    cdef Cells cells = inputs.cells[0] if vectors else Cells(NULL, NULL, NULL, 0)
    cdef uint8_t* out_tags = out.tags
    cdef int64_t* out_words = out.words
    cdef Py_ssize_t size = out.size
    cdef bint is_plain = len(vectors) == 1 and references.kinds == bit_of(tag)
    cdef bint is_scattered = len(vectors) > 1  # As after a join or a sort.
    cdef bint is_one_tag = out.kinds & (out.kinds - 1) == 0 and out.kinds & VALUES != 0
    cdef const Cells* ahead
    with nogil:
        if is_plain and cells.moved == NULL:  # As after a filter on one part.
            if out.kinds & (out.kinds - 1) == 0 and out.kinds != FAILURES and size:
                memset(out_tags, cells.tags[0], size)
            else:
                for i in range(size):
                    out_tags[i] = cells.tags[index_in(words[i])]
            if out.kinds & VALUES & ~BOOLEANS:
                for i in range(size):
                    out_words[i] = cells.words[index_in(words[i])]
        elif references.kinds == bit_of(tag) and is_one_tag and size:
            memset(out_tags, trailing_zeros(out.kinds), size)
            pick_words(words, size, inputs.cells, out_words)
        else:
            for i in range(size):
                if is_scattered and i + AHEAD < size and tags[i + AHEAD] == tag:
                    ahead = inputs.cells + source_in(words[i + AHEAD])
                    prefetch(ahead.tags + index_in(words[i + AHEAD]))
                    prefetch(ahead.words + index_in(words[i + AHEAD]))
                if tags[i] == tag:
                    copy_cell(out, i, inputs.cells + source_in(words[i]), index_in(words[i]))
                else:
                    out_tags[i] = tags[i] if tags[i] >= FAILED else otherwise
    return out


cdef void pick_words(
    const int64_t* references, Py_ssize_t size, const Cells* inputs, int64_t* out
) noexcept nogil:
    """Where all tags are alike. Then an input's sources have moved only if it holds references."""
    cdef const Cells* cells
    cdef int64_t word
    cdef Py_ssize_t i
    for i in range(size):
        word = references[min(i + <int>AHEAD, size - 1)]
        prefetch(inputs[source_in(word)].words + index_in(word))
        cells = inputs + source_in(references[i])
        word = cells.words[index_in(references[i])]
        out[i] = reference(cells.moved[source_in(word)], index_in(word)) if cells.moved else word


cpdef Vector concat(list vectors):
    """The rows of all the vectors, in order."""
    if len(vectors) == 1:
        return vectors[0]
    cdef Gatherer inputs = Gatherer(vectors)
    cdef Vector vector
    cdef Vector out = new_vector(
        sum([vector.size for vector in vectors]), inputs.kinds, inputs.sources
    )
    cdef Py_ssize_t i, start = 0
    for i, vector in enumerate(vectors):
        if vector.size > WORTH_RELEASING:
            with nogil:
                copy_cells(out, start, inputs.cells[i], vector.size)
        else:
            copy_cells(out, start, inputs.cells[i], vector.size)
        start += vector.size
    return out


cdef void copy_cells(Vector out, Py_ssize_t start, Cells cells, Py_ssize_t size) noexcept nogil:
    cdef int64_t* words = out.words + start
    cdef Py_ssize_t i
    memcpy(out.tags + start, cells.tags, size)
    memcpy(words, cells.words, 8 * size)
    for i in range(size if cells.moved else 0):
        if is_reference(cells.tags[i]):
            words[i] = reference(cells.moved[source_in(words[i])], index_in(words[i]))


def interleave(list vectors not None, Py_ssize_t size):
    """Row 0 of each vector, then row 1 of each, and so on for `size` rows."""
    cdef Gatherer inputs = Gatherer(vectors)
    cdef Py_ssize_t i, j, width = len(vectors)
    cdef Vector out = new_vector(size * width, inputs.kinds, inputs.sources)
    with nogil:
        for i in range(size):
            for j in range(width):
                copy_cell(out, i * width + j, inputs.cells + j, i * inputs.cells[j].stride)
    return out


cpdef Vector choose(Vector condition, Vector if_true, Vector otherwise):
    """Row by row, `if_true` where the condition is true; the condition's errors stay."""
    cdef Gatherer inputs = Gatherer([otherwise, if_true])
    cdef Py_ssize_t size = common_size(condition, otherwise if if_true.constant else if_true)
    cdef Vector out = new_vector(size, inputs.kinds | condition.kinds & FAILURES, inputs.sources)
    cdef Py_ssize_t i, stride = stride_of(condition)
    cdef const Cells* cells
    cdef uint8_t tag
    out.constant = condition.constant and if_true.constant and otherwise.constant
    with nogil:
        for i in range(size):
            tag = condition.tags[i * stride]
            cells = inputs.cells + (tag == TRUE)
            copy_cell(out, i, cells, i * cells.stride)
            if tag >= FAILED:
                out.tags[i] = tag
    return out


def patch(Vector base not None, Rows rows not None, Vector values not None):
    """`base` with `values` in place of the given rows."""
    cdef Gatherer inputs = Gatherer([base, values])
    cdef Vector out = new_vector(base.size, inputs.kinds, inputs.sources)
    cdef Py_ssize_t i
    out.constant = base.constant
    with nogil:
        for i in range(base.size):
            copy_cell(out, i, inputs.cells, i)
        for i in range(rows.size):
            copy_cell(out, rows.at[i], inputs.cells + 1, i * inputs.cells[1].stride)
    return out
