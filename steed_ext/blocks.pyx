"""Rows as self-contained blocks of bytes, for temporary files and for other processes.

A block starts with its rows and its size, in 8 bytes each. Then for each column: one tag for all
rows, or MIXED and a tag for each; and a word for each, if any may need one. The word of a
reference is a size, and those bytes follow the words. An array or an object is a *tape*: its
members end to end, each a key if it has one, a tag, and a word or else a size and those bytes.

The reader trusts its input.
"""

cimport cython
from libc.stdint cimport SIZE_MAX, UINT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from steed_ext.intrinsics cimport load64, prefetch
from steed_ext.kinds cimport (
    ARRAY, FAILED, FAILURES, INTEGER, MISSING, NIL, OBJECT, REFERENCES, bit_of, is_reference,
)
from steed_ext.memory cimport (
    Buffer, Bytes, Rows, Text, append, append_byte, append_word, check_row_count, extend,
    new_buffer, new_rows,
)
from steed_ext.pacing cimport Pace, keep_pace
from steed_ext.text cimport encode_text, same_text, text_in
from steed_ext.vector cimport (
    Container, Source, Strings, Vector, Writer, index_in, new_vector, push, read_string, read_text,
    reference, source_in, stride_of,
)

from array import array

from steed_ext.errors import LimitError


class Overweight(Exception):
    """The rows take more bytes than `pack` was allowed."""


cdef enum:
    MIXED = 16  # No row has this tag.
    LONG = 255  # In place of a size that takes the next four bytes.
    AHEAD = 12

# The places in the sources of a vector that has been read.
cdef enum:
    STRINGS_AT = 0
    TAPES_AT = 1


cdef inline bint has_word(uint8_t tag) noexcept nogil:
    return INTEGER <= tag < FAILED


cdef inline bint is_nested(uint8_t tag) noexcept nogil:
    return tag == ARRAY or tag == OBJECT


cdef inline int put_text(Bytes* out, Text text) except -1 nogil:
    cdef uint32_t size = text.size
    append_byte(out, min(size, <uint32_t>LONG))
    if size >= LONG:
        append(out, &size, 4)
    return append(out, text.data, text.size)


cdef inline Text take_text(const uint8_t** at) noexcept nogil:
    cdef uint32_t size = at[0][0]
    at[0] += 1
    if size == LONG:
        memcpy(&size, at[0], 4)
        at[0] += 4
    at[0] += size
    return Text(at[0] - size, size)


# A value on a tape. The text of a word is its bytes.
cdef struct Member:
    uint8_t tag
    Text text


cdef inline Member take_member(const uint8_t** at) noexcept nogil:
    cdef uint8_t tag = at[0][0]
    at[0] += 1
    if is_reference(tag):
        return Member(tag, take_text(at))
    at[0] += 8 * has_word(tag)
    return Member(tag, Text(at[0] - 8 * has_word(tag), 8))


cdef int too_large() except -1 with gil:
    raise LimitError("a value of more than 4 GiB cannot be set aside")


@cython.final
cdef class TapeWriter(Writer):
    """Writes the members of the outermost value."""

    cdef Bytes* out
    cdef Buffer starts  # Of the members of each container that is open.

    def __cinit__(self):
        self.starts = new_buffer(0)

    cdef int scalar(self, uint8_t tag, int64_t word) except -1 nogil:
        append_byte(self.out, tag)
        return append_word(self.out, word) if has_word(tag) else 0

    cdef int text(self, uint8_t tag, Text text) except -1 nogil:
        append_byte(self.out, tag)
        return put_text(self.out, text)

    cdef int key(self, Text name) except -1 nogil:
        return put_text(self.out, name)

    cdef int begin(self, uint8_t tag) except -1 nogil:
        if self.starts.run.size:
            append_byte(self.out, tag)
            extend(self.out, 5)[0] = LONG
        return append_word(&self.starts.run, self.out.size)

    cdef int end(self, uint8_t tag) except -1 nogil:
        self.starts.run.size -= 8
        cdef size_t start = load64(self.starts.run.data + self.starts.run.size)
        cdef uint32_t size = self.out.size - start
        if self.out.size - start > UINT32_MAX:
            too_large()
        if self.starts.run.size:
            memcpy(self.out.data + start - 4, &size, 4)
        return 0


cdef int play(uint8_t tag, Text tape, Writer out) except -1 nogil:
    cdef const uint8_t* at = tape.data
    cdef Member member
    out.begin(tag)
    while at < tape.data + tape.size:
        if tag == OBJECT:
            out.key(take_text(&at))
        member = take_member(&at)
        if is_nested(member.tag):
            play(member.tag, member.text, out)
        elif is_reference(member.tag):
            out.text(member.tag, member.text)
        else:
            out.scalar(member.tag, load64(member.text.data))
    return out.end(tag)


@cython.final
cdef class Tapes(Source):
    """Arrays and objects that stay as bytes, so that passing them on again is a copy."""

    cdef Strings tapes

    def __cinit__(self):
        self.tapes = Strings()
        self.by_row = True

    cdef int emit(self, uint8_t tag, uint32_t index, Writer out) except -1 nogil:
        cdef Text tape
        read_string(self.tapes, index, &tape)
        return play(tag, tape, out)

    def field_of(self, Rows rows not None, tuple names not None):
        cdef list keys = [encode_text(name) for name in names]
        cdef Buffer memory = new_buffer(len(keys) * sizeof(Text))
        cdef Text* steps = <Text*>memory.run.data
        cdef Py_ssize_t i, step, count = len(keys)
        cdef Reader reader = Reader(rows.size)
        cdef Member found
        for step in range(count):
            steps[step] = text_in(keys[step])
        with nogil:
            for i in range(rows.size):
                found.tag = OBJECT
                read_string(self.tapes, rows.at[i], &found.text)
                for step in range(count):
                    found = member_named(found, steps[step])
                reader.add(found)
        return reader.finish()

    def container_of(self, Rows rows not None):
        cdef Rows offsets = new_rows(rows.size + 1)
        cdef Reader reader = Reader(0)
        cdef const uint8_t* at
        cdef Text tape
        cdef Py_ssize_t i
        offsets.at[0] = 0
        with nogil:
            for i in range(rows.size):
                read_string(self.tapes, rows.at[i], &tape)
                at = tape.data
                while at < tape.data + tape.size:
                    reader.add(take_member(&at))
                offsets.at[i + 1] = reader.values.size
        return Container(offsets, reader.finish())


cdef inline Member member_named(Member parent, Text name) noexcept nogil:
    cdef const uint8_t* at = parent.text.data
    cdef Text key
    cdef Member member
    while parent.tag == OBJECT and at < parent.text.data + parent.text.size:
        key = take_text(&at)
        member = take_member(&at)
        if same_text(key, name):
            return member
    return Member(MISSING, parent.text)


@cython.final
cdef class Reader:
    """Makes a vector, with its own copy of the bytes."""

    cdef Vector values
    cdef Strings strings
    cdef Tapes nested

    def __cinit__(self, Py_ssize_t expected):
        self.values = new_vector(expected, 0)
        self.values.size = 0
        self.strings, self.nested = Strings(), Tapes()

    cdef inline int64_t keep(self, uint8_t tag, Text text) except -1 nogil:
        if is_nested(tag):
            return reference(TAPES_AT, self.nested.tapes.add(text))
        return reference(STRINGS_AT, self.strings.add(text))

    cdef inline int add(self, Member member) except -1 nogil:
        if is_reference(member.tag):
            return push(self.values, member.tag, self.keep(member.tag, member.text))
        return push(self.values, member.tag, load64(member.text.data))

    cdef const uint8_t* read_column(self, const uint8_t* at, Py_ssize_t size) except NULL nogil:
        """It returns where the column ends."""
        cdef uint8_t* tags = self.values.tags + self.values.size
        cdef int64_t* words = self.values.words + self.values.size
        cdef uint8_t common = at[0]
        cdef uint32_t kinds = 0
        cdef Py_ssize_t i
        at += 1
        if common == MIXED:
            memcpy(tags, at, size)
            at += size
            for i in range(size):
                kinds |= bit_of(tags[i])
        else:
            memset(tags, common, size)
            kinds = bit_of(common)
        if common == MIXED or has_word(common):
            memcpy(words, at, 8 * size)
            at += 8 * size
        else:
            memset(words, 0, 8 * size)
        if kinds & REFERENCES:
            for i in range(size):
                if is_reference(tags[i]):
                    at += words[i]
                    words[i] = self.keep(tags[i], Text(at - words[i], words[i]))
        self.values.kinds |= kinds
        self.values.size += size
        return at

    cdef Vector finish(self):
        check_row_count(self.values.size)
        if self.nested.tapes.size:
            self.values.set_sources((self.strings, self.nested))
        elif self.strings.size:
            self.values.set_sources((self.strings,))
        return self.values


cdef int overweight() except -1 with gil:
    raise Overweight


@cython.final
cdef class Packer:
    """Writes one column of each block."""

    cdef Vector values
    cdef TapeWriter writer
    cdef Rows is_tapes  # For each source.
    cdef size_t most_bytes

    def __cinit__(self, Vector values not None, size_t most_bytes):
        self.values = values
        self.most_bytes = most_bytes
        self.writer = TapeWriter()
        self.is_tapes = Rows([isinstance(source, Tapes) for source in values.sources])

    cdef int write(self, const int32_t* rows, Py_ssize_t size, Bytes* out) except -1 nogil:
        cdef const uint8_t* tags = self.values.tags
        cdef const int64_t* words = self.values.words
        cdef Py_ssize_t i, stride = stride_of(self.values)
        cdef uint8_t common = tags[rows[0] * stride], others = 0
        cdef uint8_t* own = extend(out, 1 + size)
        for i in range(size):
            own[1 + i] = tags[rows[i] * stride]
            others |= own[1 + i] ^ common
        own[0] = <uint8_t>MIXED if others else common
        if not others:
            out.size -= size
            if not has_word(common):
                return 0
        own = extend(out, 8 * size)
        for i in range(size):
            memcpy(own + 8 * i, words + rows[i] * stride, 8)
        if self.values.kinds & REFERENCES:
            self.write_references(rows, size, out)
        return 0

    cdef int write_references(
        self, const int32_t* rows, Py_ssize_t size, Bytes* out
    ) except -1 nogil:
        cdef size_t words = out.size - 8 * size
        cdef Py_ssize_t i, row, stride = stride_of(self.values)
        cdef int64_t word, before
        cdef uint8_t tag
        cdef Text text
        cdef void* source
        self.writer.out = out
        for i in range(size):
            row = rows[i] * stride
            tag, word, before = self.values.tags[row], self.values.words[row], out.size
            if not is_reference(tag):
                continue
            source = self.values.source_at[source_in(word)]
            if i + AHEAD < size and not is_nested(tag):
                self.fetch_ahead(rows[i + AHEAD] * stride, rows[i + AHEAD // 2] * stride)
            if not is_nested(tag):
                read_text(self.values, row, &text)
                append(out, text.data, text.size)
            elif self.is_tapes.at[source_in(word)]:
                read_string((<Tapes>source).tapes, index_in(word), &text)
                append(out, text.data, text.size)
            else:
                (<Source>source).emit(tag, index_in(word), self.writer)
            if out.size > self.most_bytes:
                overweight()
            word = out.size - before
            memcpy(out.data + words + 8 * i, &word, 8)
        return 0

    cdef inline void fetch_ahead(self, Py_ssize_t far, Py_ssize_t near) noexcept nogil:
        """The offset of one string, and the bytes of another, whose offset has come by now."""
        if self.is_text(far):
            prefetch(self.offset_of(far))
        if self.is_text(near):
            prefetch((<Strings>self.source_of(near)).data.data + self.offset_of(near)[0])

    cdef inline bint is_text(self, Py_ssize_t row) noexcept nogil:
        return is_reference(self.values.tags[row]) and not is_nested(self.values.tags[row])

    cdef inline void* source_of(self, Py_ssize_t row) noexcept nogil:
        return self.values.source_at[source_in(self.values.words[row])]

    cdef inline const int64_t* offset_of(self, Py_ssize_t row) noexcept nogil:
        cdef uint32_t index = index_in(self.values.words[row])
        return <int64_t*>(<Strings>self.source_of(row)).offsets.data + index


cdef Buffer pointers_to(list items):
    """For use without the GIL. The list keeps them alive."""
    cdef Buffer pointers = new_buffer(len(items) * sizeof(void*))
    for i, item in enumerate(items):
        (<void**>pointers.run.data)[i] = NULL if item is None else <void*>item
    return pointers


def pack(
    list vectors not None, Rows rows not None, Rows offsets not None, size_t most_bytes=SIZE_MAX
):
    """A block for each run of `rows`, end to end; and where each starts, and the last ends.

    A run of no rows takes no bytes. None stands for a column of nulls. It raises Overweight at the
    first string, array or object that ends past `most_bytes`.
    """
    cdef list packers = [None if each is None else Packer(each, most_bytes) for each in vectors]
    cdef Buffer pointers = pointers_to(packers), out = new_buffer(0)
    cdef void** packer = <void**>pointers.run.data
    cdef Py_ssize_t run, column, size, width = len(vectors)
    cdef Pace pace = Pace(0, 0)
    places = array("q", bytes(8 * offsets.size))
    cdef int64_t[::1] place = places
    with nogil:
        for run in range(offsets.size - 1):
            size = offsets.at[run + 1] - offsets.at[run]
            if size:
                keep_pace(&pace, size * width)
                append_word(&out.run, size)
                append_word(&out.run, 0)
                for column in range(width):
                    if packer[column] == NULL:
                        append_byte(&out.run, NIL)
                    else:
                        (<Packer>packer[column]).write(rows.at + offsets.at[run], size, &out.run)
                size = out.run.size - place[run]
                memcpy(out.run.data + place[run] + 8, &size, 8)
            place[run + 1] = out.run.size
    return out, places


def unpack(const uint8_t[::1] blocks not None, Py_ssize_t width):
    """(the number of rows, a vector for each column) of any blocks that lie end to end."""
    cdef Py_ssize_t start = 0, total = 0, column, size
    cdef const uint8_t* at
    while start < blocks.shape[0]:
        total += load64(&blocks[start])
        start += load64(&blocks[start + 8])
    cdef list readers = [Reader(total) for _ in range(width)]
    cdef Buffer pointers = pointers_to(readers)
    cdef void** reader = <void**>pointers.run.data
    start = 0
    with nogil:
        while start < blocks.shape[0]:
            size, at = load64(&blocks[start]), &blocks[start] + 16
            for column in range(width):
                at = (<Reader>reader[column]).read_column(at, size)
            start = at - &blocks[0]
    return total, [(<Reader>each).finish() for each in readers]


def relabel(Vector values not None, bytes tags not None):
    """In place, give each failed row of a vector that has just been read the tag `tags[tag]`."""
    cdef Py_ssize_t i
    if values.kinds & FAILURES:
        for i in range(values.size):
            values.tags[i] = tags[values.tags[i]]
