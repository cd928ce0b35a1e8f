cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from steed_ext.builder cimport Builder
from steed_ext.interner cimport Interner
from steed_ext.intrinsics cimport unlikely
from steed_ext.memory cimport Bytes, Text
from steed_ext.vector cimport Writer


ctypedef const uint8_t* Position


# Parses single values. The input is padded, and ends in a zero byte. A ParseError's offset
# counts from `start`; after one, the builder must be rolled back.
@cython.final
cdef class JsonParser:
    cdef Builder builder
    cdef Writer writer  # For `send_value`, in place of a builder.
    cdef const Text* path  # The one key to send of an object that has 0, 1... objects around it.
    cdef Py_ssize_t path_left
    cdef Position start
    cdef int64_t repeated_keys
    cdef uint64_t objects  # A serial number for each object parsed.
    cdef Bytes key  # The last key that was not predicted, unescaped.
    cdef Interner overflow_keys  # Those of this document, scoped by object...
    cdef Bytes overflow_uses  # ...and where each was last used.
    cdef Bytes superseded  # Positions of keys that their object repeats later.
    cdef Position* skip  # On a replay, the next of those; else NULL.


# Each returns the position after what it read.

# Stores the object at `p`; or, given a `wrap` with data, any value under that key.
cdef Position parse_document(JsonParser parser, Position p, Text wrap) except NULL nogil
cdef Position check_value(JsonParser parser, Position p) except NULL nogil
# Sends any value to the writer. If it repeats a key, it is then sent again, as it should be.
cdef Position send_value(JsonParser parser, Position p) except NULL nogil
cdef Position read_key(JsonParser parser, Position p) except NULL nogil  # And its colon.
cdef Position fail(JsonParser parser, Position p, const char* cause) except NULL with gil


cdef inline Position skip_space(Position p) noexcept nogil:
    while unlikely(p[0] <= c' ') and p[0] in b" \n\r\t":
        p += 1
    return p
