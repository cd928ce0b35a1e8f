from libc.stdint cimport uint8_t, uint32_t


# A row's tag, and a tree node's kind. The numbers are part of the stored format.
cpdef enum:
    MISSING = 0
    NIL = 1
    FALSE = 2  # A boolean is all in its tag. As a node's kind, FALSE means boolean.
    TRUE = 3
    INTEGER = 4
    FLOAT = 5
    TIMESTAMP = 6  # Microseconds since 1970, in UTC.
    DATE = 7  # The same, at midnight.
    NANOTIME = 8  # Nanoseconds, which reach only from 1678 to 2262.
    INTERVAL = 9  # An exact duration in microseconds; a day is 24 hours.
    DECIMAL = 10
    STRING = 11
    BYTES = 12
    ARRAY = 13
    OBJECT = 14
    OVERFLOW = 15  # Nodes only: the repeated (key, value) child of an object.
    KEY = 16  # Nodes only: the keys of an OVERFLOW node.
    FAILED = 17  # Rows only: this tag and all above it are errors, told apart by number.

# Why a kernel failed a row. The evaluator then renumbers it, from LABELLED up, to say where.
cpdef enum:
    WRONG_KIND = 17
    OUT_OF_RANGE = 18
    DIVISION_BY_ZERO = 19
    NOT_CONVERTIBLE = 20
    SPELLED_OTHERWISE = 21
    INSIDE_ARRAY = 22
    REPEATED_KEY = 23
    LABELLED = 28

# Sets of tags, as bit masks.
cpdef enum:
    ABSENT = (1 << MISSING) | (1 << NIL)
    BOOLEANS = (1 << FALSE) | (1 << TRUE)
    WORD_NUMBERS = (1 << INTEGER) | (1 << FLOAT)
    NUMBERS = WORD_NUMBERS | (1 << DECIMAL)
    TIMES = (1 << TIMESTAMP) | (1 << DATE) | (1 << NANOTIME)
    INTERVALS = 1 << INTERVAL
    STRINGS = 1 << STRING
    BLOBS = 1 << BYTES
    ARRAYS = 1 << ARRAY
    OBJECTS = 1 << OBJECT
    FAILURES = 1 << FAILED
    VALUES = BOOLEANS | NUMBERS | TIMES | INTERVALS | STRINGS | BLOBS | ARRAYS | OBJECTS
    REFERENCES = (1 << DECIMAL) | STRINGS | BLOBS | ARRAYS | OBJECTS

cpdef enum:
    MAX_DEPTH = 512  # Levels of nesting in one document.


cdef inline uint32_t bit_of(uint8_t tag) noexcept nogil:
    return 1u << (tag if tag < FAILED else <uint8_t>FAILED)


cdef inline bint is_reference(uint8_t tag) noexcept nogil:
    return DECIMAL <= tag <= OBJECT


cdef inline bint is_value(uint8_t tag) noexcept nogil:
    return NIL < tag < FAILED


cdef inline bint is_time(uint8_t tag) noexcept nogil:
    return TIMESTAMP <= tag <= NANOTIME


cdef inline bint is_repeated(uint8_t kind) noexcept nogil:
    return kind == ARRAY or kind == OVERFLOW


cdef inline bint is_text(uint8_t kind) noexcept nogil:
    return DECIMAL <= kind <= BYTES or kind == KEY


cdef inline uint8_t no_value(uint8_t a, uint8_t b) noexcept nogil:
    """The result when an operand is no value: its error if it has one, else null."""
    cdef uint8_t worst = max(a, b)
    return worst if worst >= FAILED else <uint8_t>NIL
