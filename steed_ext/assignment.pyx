"""Sets paths in documents, as these are sent to a writer."""

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from steed_ext.kinds cimport NIL, OBJECT
from steed_ext.memory cimport Buffer, Rows, Text, append, new_buffer, new_rows
from steed_ext.text cimport same_text
from steed_ext.vector cimport Source, Vector, Writer, emit_row, read_text, whole_vector

from steed_ext.errors import KindError
from steed_ext.objects import from_objects


# A key in the tree that the paths make. Step 0 is the document.
cdef struct Step:
    Text name
    PyObject* values  # If a path ends here.
    int32_t parent
    int32_t first_child  # 0 ends the list.
    int32_t next_sibling
    bint met  # In the object that is open.


@cython.final
cdef class Editor(Writer):
    """Passes a document on to `out`, with row `row` of each path's values in its place."""

    cdef Writer out
    cdef Py_ssize_t row
    cdef Step* steps
    cdef list paths  # To each step.
    cdef tuple held
    cdef int32_t at  # The innermost open object that a path goes through.
    cdef int32_t coming  # The step whose value is next, or -1.
    cdef int inside  # Containers open within `at`.
    cdef bint dropping  # An old value is going by.

    def __cinit__(self, list paths, list values):
        cdef Buffer table = new_buffer(0)
        cdef Step step = Step(Text(NULL, 0), NULL, 0, 0, 0, False)
        cdef int32_t i
        numbers = {(): 0}
        for path in paths:
            for i in range(len(path)):
                numbers.setdefault(path[:i + 1], len(numbers))
        self.paths = list(numbers)
        cdef Vector names = from_objects([p[len(p) - 1] if p else "" for p in self.paths])
        for i in range(names.size):
            read_text(names, i, &step.name)
            append(&table.run, &step, sizeof(Step))
        self.steps = <Step*>table.run.data
        for i in range(names.size - 1, 0, -1):
            path = self.paths[i]
            self.steps[i].parent = numbers[path[:len(path) - 1]]
            self.steps[i].next_sibling = self.steps[self.steps[i].parent].first_child
            self.steps[self.steps[i].parent].first_child = i
        for path, vector in zip(paths, values):
            self.steps[<int32_t>numbers[path]].values = <PyObject*><Vector?>vector
        self.held = table, names, tuple(values)

    cdef int make(self, int32_t step) except -1 nogil:
        """Write the step's value, where the document has nothing to keep."""
        if self.steps[step].values:
            return emit_row(<Vector>self.steps[step].values, self.row, self.out)
        self.out.begin(OBJECT)
        return self.complete(step)

    cdef int complete(self, int32_t step) except -1 nogil:
        """End the step's object, with the keys that it lacked."""
        cdef int32_t child = self.steps[step].first_child
        while child:
            if not self.steps[child].met:
                self.out.key(self.steps[child].name)
                self.make(child)
            self.steps[child].met = False
            child = self.steps[child].next_sibling
        return self.out.end(OBJECT)

    cdef int passes(self, uint8_t tag) except -1 nogil:
        """Whether a value that is no container goes on as it is."""
        cdef int32_t step = self.coming
        if self.dropping:
            self.dropping = self.inside > 0
            return False
        if step < 0:
            return True
        if tag != NIL:
            with gil:
                raise KindError(self.paths[step], tag)
        self.coming = -1
        self.make(step)
        return False

    cdef int scalar(self, uint8_t tag, int64_t word) except -1 nogil:
        return self.out.scalar(tag, word) if self.passes(tag) else 0

    cdef int text(self, uint8_t tag, Text text) except -1 nogil:
        return self.out.text(tag, text) if self.passes(tag) else 0

    cdef int key(self, Text name) except -1 nogil:
        if self.dropping:
            return 0
        self.out.key(name)
        cdef int32_t child = 0 if self.inside else self.steps[self.at].first_child
        while child and not same_text(self.steps[child].name, name):
            child = self.steps[child].next_sibling
        if child:
            self.steps[child].met = True
            if self.steps[child].values:
                self.dropping = True
                return self.make(child)
            self.coming = child
        return 0

    cdef int begin(self, uint8_t tag) except -1 nogil:
        if self.coming < 0:
            self.inside += 1
            return 0 if self.dropping else self.out.begin(tag)
        if tag != OBJECT:
            return self.passes(tag)
        self.at, self.coming = self.coming, -1
        return self.out.begin(tag)

    cdef int end(self, uint8_t tag) except -1 nogil:
        cdef int32_t step = self.at
        if self.inside:
            self.inside -= 1
            return self.out.end(tag) if self.passes(tag) else 0
        self.at = self.steps[step].parent
        return self.complete(step)


@cython.final
cdef class Assigned(Source):
    cdef Vector documents
    cdef Rows places  # Of each document among the values; -1 if it stays as it is.
    cdef Editor editor

    cdef int emit(self, uint8_t tag, uint32_t index, Writer out) except -1 nogil:
        if self.places.at[index] < 0:
            return emit_row(self.documents, index, out)
        if self.editor.out is not out:
            with gil:
                self.editor.out = out
        self.editor.row = self.places.at[index]
        self.editor.coming = 0
        return emit_row(self.documents, index, self.editor)


def assigned(Vector documents not None, Rows rows not None, list paths, list values):
    """The documents, with each path set in those at `rows`, from a vector with a value for each.

    No path may lead to another. Missing and null parents become objects; any other raises
    KindError(its path, its tag). The result is only for sending to writers, on one thread.
    """
    cdef Assigned source = Assigned()
    cdef Py_ssize_t i
    if any(vector.size != rows.size for vector in values):
        raise ValueError("each row needs one value")
    source.documents = documents
    source.editor = Editor(paths, values)
    source.places = new_rows(documents.size)
    for i in range(documents.size):
        source.places.at[i] = -1
    for i in range(rows.size):
        if not 0 <= rows.at[i] < documents.size:
            raise IndexError(rows.at[i])
        source.places.at[rows.at[i]] = i
    return whole_vector(source, OBJECT, documents.size)
