cimport cython

from steed_ext.memory cimport Rows


# The distinct rows of keys that have few possible values, found with no hashing.
@cython.final
cdef class Codes:
    cdef Rows firsts  # The first row of each distinct key.
    cdef Rows codes  # One for each row.
    cdef Rows places  # One for each possible code.

    cdef Rows spread(self, Rows numbers)  # From one for each of `firsts`. It ends the use.


cdef Codes find_codes(list vectors, Py_ssize_t size)  # None for other keys.
