# Protobuf's wire format, and message types in the form that the decoder and the writer read.

cimport cython
from libc.stdint cimport int8_t, int32_t, uint8_t, uint32_t, uint64_t

from steed_ext.interner cimport Interner
from steed_ext.memory cimport Buffer, Bytes, Text, extend


cdef enum:
    VARINT = 0
    FIXED64 = 1
    LENGTH = 2
    GROUP_START = 3
    GROUP_END = 4
    FIXED32 = 5

# The types of fields, numbered as in descriptor.proto.
cpdef enum:
    T_DOUBLE = 1
    T_FLOAT, T_INT64, T_UINT64, T_INT32, T_FIXED64, T_FIXED32, T_BOOL, T_STRING, T_GROUP
    T_MESSAGE, T_BYTES, T_UINT32, T_ENUM, T_SFIXED32, T_SFIXED64, T_SINT32, T_SINT64

# Well-known types that read as plain values.
cpdef enum:
    ORDINARY, TIME, WRAPPER, STRUCT, LIST_VALUE, ANY_VALUE

cpdef enum:
    VARINT_FRAMES, U32BE_FRAMES, U32LE_FRAMES, TFRECORD_FRAMES, NO_FRAMES

cdef struct FieldType:
    Text name
    uint32_t number
    int32_t target  # The message or enum type.
    int32_t oneof  # -1 outside any.
    uint8_t type
    uint8_t wire
    bint repeated
    bint is_packed
    bint required
    bint is_map
    bint must_be_utf8

cdef enum:
    SMALL_NUMBERS = 128

cdef struct MessageType:
    Text name
    FieldType* fields  # By rising number.
    int32_t field_count
    int32_t oneof_count
    int32_t required_count
    uint8_t role
    int8_t places[SMALL_NUMBERS]  # Of the fields with small numbers; -1 for no field.


@cython.final
cdef class MessageTypes:
    cdef MessageType* messages
    cdef Buffer memory
    cdef Interner names  # Writers need their text padded, which this is.
    cdef Interner field_ids  # (message, name) to a field's place among all fields.
    cdef Interner enum_names  # (enum, name) to a value's place in `enum_values`...
    cdef Interner enum_numbers  # ...and (enum, number) to a place in `enum_first_names`.
    cdef Buffer enum_values, enum_first_names
    cdef Text unknown_key  # The key under which unknown fields are kept.

    cdef Text keep(self, str name) except *
    cdef bint enum_name(self, int32_t kind, int32_t number, Text* name) noexcept nogil
    cdef bint enum_number(self, int32_t kind, Text name, int32_t* number) noexcept nogil
    cdef const FieldType* field_named(self, int32_t message, Text name) noexcept nogil


cdef uint32_t masked_crc(const uint8_t* data, size_t size) noexcept nogil  # TFRecord's CRC-32C.


cdef inline bint is_message(const FieldType* field) noexcept nogil:
    return field.type == T_MESSAGE or field.type == T_GROUP


cdef inline const uint8_t* read_varint(
    const uint8_t* p, const uint8_t* end, uint64_t* out
) noexcept nogil:
    """Returns the position after it; NULL if it runs past `end` or past ten bytes."""
    cdef uint64_t value = 0
    cdef int shift = 0
    while p < end and shift < 70:
        value |= <uint64_t>(p[0] & 0x7F) << shift
        p += 1
        if (p - 1)[0] < 0x80:
            out[0] = value
            return p
        shift += 7
    return NULL


cdef inline int varint_size(uint64_t value) noexcept nogil:
    cdef int size = 1
    while value >= 0x80:
        value >>= 7
        size += 1
    return size


cdef inline void set_varint(uint8_t* out, uint64_t value) noexcept nogil:
    while value >= 0x80:
        out[0] = value | 0x80
        value >>= 7
        out += 1
    out[0] = value


cdef inline int append_varint(Bytes* run, uint64_t value) except -1 nogil:
    set_varint(extend(run, varint_size(value)), value)
    return 0
