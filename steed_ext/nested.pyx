"""Steps into objects and arrays, a whole vector at a time.

A source of objects is a Container or has `field(names)`; a source of arrays has `container()`.
Both give their answer for all of the source's values, and the kernels pick from it. A source
that goes `by_row` has `field_of` and `container_of` instead, which answer for a list of its values.
"""

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t

from steed_ext.gather cimport Cells, Gatherer, copy_cell, pick, sources_in_use
from steed_ext.kinds cimport (
    ARRAY, ARRAYS, FAILED, FAILURES, INTEGER, MISSING, NIL, OBJECT, STRING, bit_of,
)
from steed_ext.memory cimport (
    Buffer, Rows, Text, check_row_count, filled_rows, new_rows, zeroed_buffer,
)
from steed_ext.text cimport encode_text, same_text, text_in
from steed_ext.vector cimport (
    Source, filled_vector, index_in, new_vector, read_text, reference, source_in, stride_of,
    whole_vector,
)

from steed_ext.memory import row_range


cpdef Vector field(Vector objects, tuple names):
    """The value under a run of keys. Anything that is no object gives missing."""
    if not names:
        return objects
    cdef list found = sources_in_use(objects, OBJECT)
    objects, asked = ask_by_row(objects, OBJECT, found)
    for i, source in enumerate(found):
        if asked[i] is not None:
            found[i] = source.field_of(asked[i], names)
        elif isinstance(source, Container):
            known = (<Container>source).fields
            if names not in known:
                first = known.get(names[:1]) or member(source, names[0])
                known[names] = field(first, names[1:])
            found[i] = known[names]
        elif source is not None:
            found[i] = source.field(names)
    return pick(objects, OBJECT, found, MISSING)


cdef tuple ask_by_row(Vector vector, uint8_t tag, list sources):
    """List the values that rows refer to in each source that goes by row; None for the others.

    Returns the vector with those references changed into places in the lists, and the lists.
    """
    cdef Source source
    cdef list asked = [None] * len(sources)
    cdef Py_ssize_t i
    for source in sources:
        if source is not None and source.by_row:
            break
    else:
        return vector, asked
    if vector.whole:
        return vector, [row_range(0, vector.size)]
    cdef Buffer memory = zeroed_buffer(len(sources) * sizeof(int32_t*))
    cdef int32_t** lists = <int32_t**>memory.run.data
    cdef Rows counts = filled_rows(len(sources), 0)
    cdef Vector out = vector.with_sources(vector.sources)
    cdef int32_t place
    for i in range(vector.size):
        if vector.tags[i] == tag:
            counts.at[source_in(vector.words[i])] += 1
    for i, source in enumerate(sources):
        if source is not None and source.by_row:
            asked[i] = new_rows(counts.at[i])
            lists[i] = (<Rows>asked[i]).at
        counts.at[i] = 0
    with nogil:
        for i in range(vector.size):
            place = source_in(vector.words[i])
            if vector.tags[i] == tag and lists[place]:
                lists[place][counts.at[place]] = index_in(vector.words[i])
                out.words[i] = reference(place, counts.at[place])
                counts.at[place] += 1
    return out, asked


cdef Vector member(Container objects, str name):
    """The value under one key, for each of a container's objects."""
    cdef bytes key = encode_text(name)
    cdef Text wanted = text_in(key)
    cdef Vector values = objects.values
    cdef Vector out = filled_vector(objects.offsets.size - 1, MISSING)
    cdef Py_ssize_t i, row
    cdef Text text
    out.kinds |= values.kinds
    out.set_sources(values.sources)
    with nogil:
        for i in range(out.size):
            for row in range(objects.offsets.at[i], objects.offsets.at[i + 1]):
                if objects.keys.tags[row] != STRING:
                    break  # An array that shares the container.
                read_text(objects.keys, row, &text)
                if same_text(text, wanted):
                    out.tags[i] = values.tags[row]
                    out.words[i] = values.words[row]
                    break
    return out


cdef struct Span:
    const Cells* cells
    Py_ssize_t start
    Py_ssize_t size


cdef class Members:
    """Where the members of each row of a vector lie."""

    cdef Vector rows
    cdef uint8_t tag
    cdef Gatherer inputs  # One for each source, then the rows themselves if they can be members.
    cdef Buffer offsets  # int32*, for each source.
    cdef Py_ssize_t source_count
    cdef uint32_t singles
    cdef list containers
    cdef list vectors  # The members in each.

    def __cinit__(self, Vector rows, uint8_t tag, uint32_t singles, bint keys):
        cdef Container container
        sources = sources_in_use(rows, tag)
        self.rows, asked = ask_by_row(rows, tag, sources)
        self.tag = tag
        self.singles = singles & rows.kinds & ~bit_of(tag)
        self.containers = [
            source and (source.container() if listed is None else source.container_of(listed))
            for source, listed in zip(sources, asked)
        ]
        self.source_count = len(self.containers)
        self.offsets = zeroed_buffer(self.source_count * sizeof(int32_t*))
        self.vectors = vectors = []
        for container in self.containers:
            if container is None:
                vectors.append(None)
            else:
                (<int32_t**>self.offsets.run.data)[len(vectors)] = container.offsets.at
                vectors.append(container.keys if keys else container.values)
        self.inputs = Gatherer([*vectors, rows if self.singles else None])

    cdef inline Span span(self, Py_ssize_t row) noexcept nogil:
        cdef int64_t word = self.rows.words[row]
        cdef uint8_t tag = self.rows.tags[row]
        cdef const int32_t* offset
        if tag != self.tag:
            return Span(self.inputs.cells + self.source_count, row, self.singles & bit_of(tag) != 0)
        offset = (<int32_t**>self.offsets.run.data)[source_in(word)] + index_in(word)
        return Span(self.inputs.cells + source_in(word), offset[0], offset[1] - offset[0])

    cdef Py_ssize_t take_each(
        self, const int64_t* positions, Py_ssize_t stride, Vector out
    ) noexcept nogil:
        """For arrays of one source. It returns the first row that has no such position."""
        cdef const int32_t* starts = (<int32_t**>self.offsets.run.data)[0]
        cdef const uint8_t* kinds = self.rows.tags
        cdef const int64_t* arrays = self.rows.words
        cdef Cells cells = self.inputs.cells[0]
        cdef uint8_t* tags = out.tags
        cdef int64_t* words = out.words
        cdef Py_ssize_t i, size = out.size
        cdef const int32_t* start
        cdef int64_t position
        if cells.moved:
            return 0
        for i in range(size):
            if kinds[i] != ARRAY:
                return i
            start, position = starts + index_in(arrays[i]), positions[i * stride]
            if <uint64_t>position >= <uint64_t>(start[1] - start[0]):
                return i
            tags[i], words[i] = cells.tags[start[0] + position], cells.words[start[0] + position]
        return size

    cdef tuple all_in_order(self):
        """As in a whole part, where the members need no copy. None for other rows."""
        cdef Vector members = self.vectors[0]
        if members is None or (members.kinds & ARRAYS and not (members.whole and members.size)):
            return None
        cdef const int32_t* starts = (<int32_t**>self.offsets.run.data)[0]
        cdef const uint8_t* tags = self.rows.tags
        cdef const int64_t* words = self.rows.words
        cdef Py_ssize_t i, size = self.rows.size, count = self.containers[0].offsets.size - 1
        cdef Rows offsets = new_rows(size + 1)
        cdef int32_t* at = offsets.at
        cdef uint32_t mask, seen = 0, differ = 0
        cdef uint8_t tag = self.tag
        with nogil:
            for i in range(size):
                mask = -<uint32_t>(tags[i] == tag)
                differ |= (index_in(words[i]) ^ seen) & mask
                if differ:
                    break
                at[i] = starts[seen]
                seen -= mask
        if differ or seen != count or starts[0] or starts[count] != members.size:
            return None
        at[size] = members.size
        return offsets, members

    cdef tuple gather(self, int64_t first, int64_t last):
        """(offsets, members) of the slice [first:last] of each row."""
        if self.source_count == 1 and not self.singles and (first, last) == (0, INT32_MAX):
            if found := self.all_in_order():
                return found
        cdef Rows offsets = new_rows(self.rows.size + 1)
        cdef Py_ssize_t i, j, total = 0
        cdef Span span
        with nogil:
            for i in range(self.rows.size):
                offsets.at[i] = total
                total += sliced(self.span(i), first, last).size
        check_row_count(total)
        offsets.at[self.rows.size] = total
        cdef Vector out = new_vector(total, 0, self.inputs.sources)
        with nogil:
            for i in range(self.rows.size):
                if offsets.at[i] < offsets.at[i + 1]:
                    span = sliced(self.span(i), first, last)
                    for j in range(span.size):
                        copy_cell(out, offsets.at[i] + j, span.cells, span.start + j)
        # Exact, so that flattening can tell when no array is left.
        out.kinds = self.inputs.kinds
        if out.kinds & ARRAYS:
            out.kinds = out.exact_kinds()
        return offsets, out


cdef inline Span sliced(Span span, int64_t first, int64_t last) noexcept nogil:
    first = max(span.size + first, 0) if first < 0 else min(first, span.size)
    last = max(span.size + last, 0) if last < 0 else min(last, span.size)
    return Span(span.cells, span.start + first, max(last - first, 0))


def elements(Vector arrays not None, uint32_t singles, int64_t first=0, int64_t last=INT32_MAX):
    """(offsets, elements) of each row, or of a slice of it.

    A row that is no array is its own one element if its tag is in `singles`, else has none.
    """
    return Members(arrays, ARRAY, singles, False).gather(first, last)


def members(Vector objects not None):
    """(offsets, keys, values) of objects whose sources are all containers."""
    offsets, keys = Members(objects, OBJECT, 0, True).gather(0, INT32_MAX)
    return offsets, keys, Members(objects, OBJECT, 0, False).gather(0, INT32_MAX)[1]


def element_at(Vector arrays not None, Vector positions not None):
    """Each array's element at a position from 0, or back from -1; otherwise missing."""
    cdef Members found = Members(arrays, ARRAY, 0, False)
    cdef Py_ssize_t size = positions.size if arrays.constant else arrays.size
    cdef Vector out = new_vector(size, found.inputs.kinds | 1 << MISSING, found.inputs.sources)
    cdef Py_ssize_t i, a, p, done = 0
    cdef int64_t position
    cdef uint8_t worst
    cdef Span span
    out.kinds |= (arrays.kinds | positions.kinds) & FAILURES
    out.constant = arrays.constant and positions.constant
    cdef bint is_plain = found.source_count == 1 and found.vectors[0] is not None
    with nogil:
        if is_plain and not arrays.constant and positions.kinds == 1 << INTEGER:
            done = found.take_each(positions.words, stride_of(positions), out)
        for i in range(done, size):
            a = i * stride_of(arrays)
            p = i * stride_of(positions)
            span = found.span(a)
            position = positions.words[p]
            if positions.tags[p] == INTEGER and -span.size <= position < span.size:
                copy_cell(out, i, span.cells, span.start + position + span.size * (position < 0))
            else:
                worst = max(arrays.tags[a], positions.tags[p])
                out.tags[i] = worst if worst >= FAILED else <uint8_t>MISSING
    return out


def array_sizes(Vector arrays not None):
    """The number of elements of each array; null for other rows."""
    cdef Members found = Members(arrays, ARRAY, 0, False)
    cdef Vector out = new_vector(arrays.size, 1 << INTEGER | 1 << NIL)
    cdef Py_ssize_t i
    out.constant = arrays.constant
    with nogil:
        for i in range(arrays.size):
            out.tags[i] = INTEGER if arrays.tags[i] == ARRAY else NIL
            out.words[i] = found.span(i).size
    return out


def make_nested(uint8_t tag, Rows offsets not None, Vector values not None, Vector keys=None):
    """An array or object for each run of members. One that holds an error is that error."""
    cdef Vector out = whole_vector(Container(offsets, values, keys), tag, offsets.size - 1)
    cdef Py_ssize_t i, row
    if values.first_failure():
        out.whole = False
        out.kinds |= FAILURES
        for i in range(out.size):
            for row in range(offsets.at[i], offsets.at[i + 1]):
                out.tags[i] = max(out.tags[i], values.tags[row] * (values.tags[row] >= FAILED))
    return out


def note_fields(Vector objects not None, dict fields not None):
    """Tell objects that have just been made what is under some keys, to spare a search for it."""
    (<Container?>objects.sources[0]).fields.update(fields)


def even_offsets(Py_ssize_t size, Py_ssize_t width):
    """The offsets of `size` runs of `width` members each."""
    check_row_count(size * width)
    cdef Rows offsets = new_rows(size + 1)
    cdef Py_ssize_t i
    for i in range(size + 1):
        offsets.at[i] = i * width
    return offsets


def owners(Rows offsets not None):
    """For each member, the run that it is in."""
    cdef Rows out = filled_rows(offsets.at[offsets.size - 1] + 1, 0)
    cdef int32_t* at = out.at
    cdef Py_ssize_t i
    cdef int32_t owner = 0
    out.size -= 1
    with nogil:  # No branch depends on a run's length.
        for i in range(offsets.size - 1):
            at[offsets.at[i]] = i
        for i in range(out.size):
            at[i] = owner = max(owner, at[i])
    return out


def ordinals(Rows offsets not None):
    """For each member, its number in its run, from 1."""
    cdef Vector out = filled_vector(offsets.at[offsets.size - 1], INTEGER)
    cdef Py_ssize_t i, row
    with nogil:
        for i in range(offsets.size - 1):
            for row in range(offsets.at[i], offsets.at[i + 1]):
                out.words[row] = row - offsets.at[i] + 1
    return out


def identities(Vector values not None, uint8_t tag):
    """An integer that rows with this tag share only if they refer to the same value; else null."""
    cdef Vector out = values.with_sources(values.sources)
    cdef Py_ssize_t i
    out.kinds = 1 << INTEGER | 1 << NIL
    for i in range(out.size):
        out.tags[i] = INTEGER if values.tags[i] == tag else NIL
    return out
