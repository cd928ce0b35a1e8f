"""The writer that fills a builder: for Protobuf, a change of layout, and the rows of a query."""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from steed_ext.builder cimport add_instance, add_overflow_key, add_word
from steed_ext.interner cimport interned
from steed_ext.intrinsics cimport same_bits
from steed_ext.kinds cimport FALSE, MISSING, NIL, OBJECT, TRUE
from steed_ext.memory cimport Text, append
from steed_ext.text cimport same_text
from steed_ext.vector cimport Vector, emit_row

from steed_ext.errors import LimitError


cdef inline bint is_field(Builder builder, Field* field, Column* owner, Text name) noexcept nogil:
    if field == NULL or field.owner != owner:
        return False
    cdef Text known = interned(builder.names, field.name)
    if known.size != name.size or name.size > 32:
        return same_text(known, name)
    cdef uint64_t same = same_bits(known.data, name.data)
    same |= <uint64_t>same_bits(known.data + 16, name.data + 16) << 16
    return ~same & ((<uint64_t>1 << name.size) - 1) == 0


@cython.final
cdef class BuilderWriter(Writer):
    def __cinit__(self, Builder builder not None):
        self.builder = builder

    cdef int scalar(self, uint8_t tag, int64_t word) except -1 nogil:
        cdef Column* column
        if tag == FALSE or tag == TRUE:
            return put_word(self, FALSE, tag == TRUE)
        if tag != NIL and tag != MISSING:  # A computed array may have a missing element.
            return put_word(self, tag, word)
        column = next_column(self, NIL)
        return add_instance(column, self.slot)

    cdef int text(self, uint8_t tag, Text text) except -1 nogil:
        cdef Column* column = next_column(self, tag)
        append(&column.text, text.data, text.size)
        return add_word(column, self.slot, column.text.size)

    cdef int key(self, Text name) except -1 nogil:
        cdef Open* parent = &self.stack[self.depth]
        cdef Column* overflow
        cdef Field** guess = guess_for(self.builder, parent.column, name)
        if not is_field(self.builder, guess[0], parent.column, name):
            self.builder.find_field(parent.column, name, guess)
        self.field = guess[0]
        self.slot = parent.column.count - 1
        if self.field == NULL:
            overflow = add_overflow_key(self.builder, parent.column, name)
            parent.overflows = True
            self.field = overflow.inner
            self.slot = overflow.elements - 1
        return 0

    cdef int begin(self, uint8_t tag) except -1 nogil:
        cdef Column* column = self.builder.root
        if self.depth == MAX_DEPTH:
            with gil:
                raise LimitError(f"a document is nested more than {<int>MAX_DEPTH} levels deep")
        if self.depth:
            column = next_column(self, tag)
        else:
            self.slot = column.count
        if tag == OBJECT:
            add_instance(column, self.slot)
        self.depth += 1
        self.stack[self.depth] = Open(column, self.slot, False)
        return 0

    cdef int end(self, uint8_t tag) except -1 nogil:
        cdef Open done = self.stack[self.depth]
        self.depth -= 1
        if tag != OBJECT:
            return add_word(done.column, done.slot, done.column.elements)
        if done.overflows:
            add_word(done.column.extra, done.column.count - 1, done.column.extra.elements)
        return 0


def refill(Builder builder not None, Vector documents not None):
    """Add documents, all of them objects, to the builder."""
    cdef BuilderWriter writer = BuilderWriter(builder)
    cdef Py_ssize_t i
    with nogil:
        for i in range(documents.size):
            emit_row(documents, i, writer)


def filled_bytes(Builder builder not None):
    """About how much memory the builder's documents take."""
    cdef Column* column
    cdef size_t total = 0
    for column in (<Column**>builder.columns.data)[:builder.columns.size // sizeof(Column*)]:
        total += 8 * <size_t>column.count + column.text.size
    return total
