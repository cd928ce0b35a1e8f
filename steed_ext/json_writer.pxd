cimport cython

from steed_ext.memory cimport Buffer
from steed_ext.vector cimport Writer


# Follows each value with a comma, which whatever comes next may overwrite.
@cython.final
cdef class JsonWriter(Writer):
    cdef Buffer out

    cdef void end_line(self) noexcept nogil
