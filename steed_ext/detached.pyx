"""Copies of vectors that refer to no part."""

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from steed_ext.kinds cimport MISSING, STRING
from steed_ext.memory cimport Buffer, Rows, Text, append, new_buffer, new_rows, release
from steed_ext.vector cimport Container, emit_row, new_vector, push, reference


# The places in every detached vector's sources.
cdef enum:
    STRINGS_AT = 0
    NEXT_LEVEL_AT = 1


@cython.final
cdef class Level:
    cdef Vector values
    cdef Vector keys
    cdef Buffer offsets

    def __cinit__(self):
        cdef int32_t start = 0
        self.values = new_vector(0, 0)
        self.keys = new_vector(0, 0)
        self.offsets = new_buffer(0)
        append(&self.offsets.run, &start, 4)


cdef inline PyObject* current(VectorWriter writer) noexcept nogil:
    return (<PyObject**>writer.level_at.data)[writer.depth]


@cython.final
cdef class VectorWriter(Writer):
    def __cinit__(self):
        self.levels = []
        self.strings = Strings()
        self.add_level()

    def __dealloc__(self):
        release(self.level_at.data)

    cdef int add_level(self) except -1 with gil:
        level = Level()
        cdef PyObject* pointer = <PyObject*>level
        self.levels.append(level)
        return append(&self.level_at, &pointer, sizeof(PyObject*))

    cdef int put(self, uint8_t tag, int64_t word) except -1 nogil:
        cdef PyObject* level = current(self)
        push((<Level>level).values, tag, word)
        if self.depth and (<Level>level).keys.size < (<Level>level).values.size:
            push((<Level>level).keys, MISSING, 0)
        return 0

    cdef int scalar(self, uint8_t tag, int64_t word) except -1 nogil:
        return self.put(tag, word)

    cdef int text(self, uint8_t tag, Text text) except -1 nogil:
        return self.put(tag, reference(STRINGS_AT, self.strings.add(text)))

    cdef int key(self, Text name) except -1 nogil:
        cdef int64_t word = reference(STRINGS_AT, self.strings.add(name))
        return push((<Level>current(self)).keys, STRING, word)

    cdef int begin(self, uint8_t tag) except -1 nogil:
        self.depth += 1
        if self.depth * sizeof(PyObject*) == self.level_at.size:
            self.add_level()
        return 0

    cdef int end(self, uint8_t tag) except -1 nogil:
        cdef Bytes* offsets = &(<Level>current(self)).offsets.run
        cdef int32_t size = (<Level>current(self)).values.size
        append(offsets, &size, 4)
        self.depth -= 1
        return self.put(tag, reference(NEXT_LEVEL_AT, offsets.size // 4 - 2))

    cdef Vector finish(self):
        cdef Level level
        return link(
            self.strings,
            [(level.values, level.keys, rows_from(level.offsets)) for level in self.levels],
        )


cdef Vector link(Strings strings, list levels):
    cdef Vector values, keys
    cdef tuple sources = (strings,)
    for values, keys, offsets in reversed(levels):
        values.set_sources(sources)
        keys.set_sources((strings,))
        sources = (strings, Container(offsets, values, keys))
    return values


cdef Rows rows_from(data):
    cdef bytes raw = bytes(data)
    cdef Rows rows = new_rows(len(raw) // 4)
    memcpy(rows.at, <const char*>raw, len(raw))
    return rows


cpdef Vector detach(Vector values):
    """The same values, with every object and array in a container and nothing in a part."""
    cdef VectorWriter writer = VectorWriter()
    cdef Py_ssize_t i
    with nogil:
        for i in range(values.size):
            emit_row(values, i, writer)
    cdef Vector out = writer.finish()
    out.constant = values.constant
    return out
