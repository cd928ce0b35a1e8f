"""JSON that strings hold."""

cimport cython
from libc.stdint cimport int64_t, uint8_t

from steed_ext.detached cimport VectorWriter
from steed_ext.json_parser cimport JsonParser, Position, fail, send_value, skip_space
from steed_ext.kinds cimport ARRAY, FAILED, NIL, NOT_CONVERTIBLE, STRING
from steed_ext.memory cimport Buffer, Rows, Text, append, append_byte, filled_rows, new_buffer
from steed_ext.text cimport encode_text, text_in
from steed_ext.vector cimport Vector, Writer, fail_row, read_text

from steed_ext.errors import ParseError


@cython.final
cdef class Counter(Writer):
    """Passes values on to a vector, and counts those that are complete."""

    cdef VectorWriter out
    cdef Py_ssize_t count

    cdef int scalar(self, uint8_t tag, int64_t word) except -1 nogil:
        self.count += self.out.depth == 0
        return self.out.scalar(tag, word)

    cdef int text(self, uint8_t tag, Text text) except -1 nogil:
        self.count += self.out.depth == 0
        return self.out.text(tag, text)

    cdef int key(self, Text name) except -1 nogil:
        return self.out.key(name)

    cdef int begin(self, uint8_t tag) except -1 nogil:
        return self.out.begin(tag)

    cdef int end(self, uint8_t tag) except -1 nogil:
        self.count += self.out.depth == 1
        return self.out.end(tag)


def parse_json(Vector values not None, tuple keys=()):
    """The value that each string spells, or a failure; null for other rows.

    Objects keep only what lies along `keys`, which step through any arrays between them.
    """
    cdef list names = [encode_text(key) for key in keys]
    cdef Buffer path = new_buffer(len(keys) * sizeof(Text))
    cdef JsonParser parser = JsonParser(None)
    cdef Counter writer = Counter()
    cdef Buffer copy = new_buffer(0)
    cdef Rows places = filled_rows(values.size, -1)  # Bad text leaves values that no row takes.
    cdef Py_ssize_t j, i = 0
    cdef Text text
    cdef Position end
    for j, name in enumerate(names):
        (<Text*>path.run.data)[j] = text_in(name)
    writer.out = VectorWriter()
    parser.writer = writer
    while i < values.size:
        parser.path = <Text*>path.run.data
        parser.path_left = len(names)
        try:
            with nogil:
                while i < values.size:
                    if values.tags[i] == STRING:
                        read_text(values, i, &text)
                        copy.run.size = 0
                        append(&copy.run, text.data, text.size)
                        append_byte(&copy.run, 0)
                        parser.start = copy.run.data
                        end = skip_space(send_value(parser, skip_space(parser.start)))
                        if end != parser.start + text.size:
                            fail(parser, end, "text after the value")
                        places.at[i] = writer.count - 1
                    i += 1
        except ParseError:
            while writer.out.depth:
                writer.scalar(NIL, 0)  # For a key that has no value yet.
                writer.end(ARRAY)
            i += 1
    cdef Vector out = writer.out.finish().take(places)
    out.constant = values.constant
    for i in range(values.size):
        if values.tags[i] >= FAILED:
            fail_row(out, i, values.tags[i])
        elif values.tags[i] == STRING and places.at[i] < 0:
            fail_row(out, i, NOT_CONVERTIBLE)
    return out
