cimport cython
from libc.stdint cimport int64_t, uint8_t

from steed_ext.memory cimport Bytes
from steed_ext.vector cimport Strings, Vector, Writer


# Copies values into vectors that depend on nothing else: one container for each level of
# nesting, and one pool of strings.
@cython.final
cdef class VectorWriter(Writer):
    cdef list levels
    cdef Bytes level_at  # Borrowed pointers to the items of `levels`.
    cdef Py_ssize_t depth
    cdef Strings strings

    cdef int add_level(self) except -1 with gil
    cdef int put(self, uint8_t tag, int64_t word) except -1 nogil
    cdef Vector finish(self)


cpdef Vector detach(Vector values)
