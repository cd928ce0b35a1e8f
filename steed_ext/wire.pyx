"""Message types for the Protobuf kernels, and the framing of messages in a stream."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memset

from steed_ext.interner cimport interned
from steed_ext.intrinsics cimport load32, load64, prefetch, swap_bytes
from steed_ext.memory cimport append, append_word, new_buffer, reserve, zeroed_buffer
from steed_ext.text cimport encode_text, text_in

from steed_ext.errors import ParseError


UNKNOWN_KEY = "$unknown"


cdef uint8_t wire_of(uint8_t type) noexcept:
    if type in (T_DOUBLE, T_FIXED64, T_SFIXED64):
        return FIXED64
    if type in (T_FLOAT, T_FIXED32, T_SFIXED32):
        return FIXED32
    if type in (T_STRING, T_BYTES, T_MESSAGE):
        return LENGTH
    return GROUP_START if type == T_GROUP else VARINT


cdef list all_names(dict messages, dict enums):
    fields = [field.name for message in messages.values() for field in message.fields]
    return [UNKNOWN_KEY, *messages, *fields, *[name for names in enums.values() for name in names]]


@cython.final
cdef class MessageTypes:
    """`messages` maps names to types, whose fields are as in `steed.model.messages`; the kernels
    number them in that order. `enums` maps names to {value's name: number}."""

    def __cinit__(self, dict messages not None, dict enums not None):
        cdef int32_t id, number, count = sum([len(m.fields) for m in messages.values()])
        self.names = Interner()
        # Room for every name at once, so that none moves.
        reserve(&self.names.text, 4 * sum([len(name) for name in all_names(messages, enums)]))
        self.unknown_key = self.keep(UNKNOWN_KEY)
        self.memory = zeroed_buffer(len(messages) * sizeof(MessageType) + count * sizeof(FieldType))
        self.messages = <MessageType*>self.memory.run.data
        cdef MessageType* type
        cdef FieldType* field = <FieldType*>(self.messages + len(messages))
        places = {name: i for names in (messages, enums) for i, name in enumerate(names)}
        self.field_ids = Interner()
        for id, (name, message) in enumerate(messages.items()):
            oneofs = sorted({f.oneof for f in message.fields if f.oneof})
            type = self.messages + id
            type.name = self.keep(name)
            type.fields = field
            type.field_count = len(message.fields)
            type.oneof_count = len(oneofs)
            type.required_count = sum([f.required for f in message.fields])
            type.role = message.role
            memset(type.places, 0xFF, SMALL_NUMBERS)
            for f in message.fields:
                if f.number < SMALL_NUMBERS:
                    type.places[f.number] = field - type.fields
                field.name = self.keep(f.name)
                field.number = f.number
                field.target = places[f.target] if f.target else -1
                field.oneof = oneofs.index(f.oneof) if f.oneof else -1
                field.type = f.type
                field.wire = wire_of(f.type)
                field.repeated = f.repeated
                field.is_packed = f.packed
                field.required = f.required
                field.is_map = f.is_map
                field.must_be_utf8 = f.must_be_utf8
                self.field_ids.intern(id, field.name)
                field += 1

        self.enum_names, self.enum_numbers = Interner(), Interner()
        self.enum_values, self.enum_first_names = new_buffer(0), new_buffer(0)
        for id, values in enumerate(enums.values()):
            for name, number in values.items():
                count = self.enum_names.intern(id, self.keep(name))
                append(&self.enum_values.run, &number, 4)
                if self.enum_numbers.find(id, Text(<uint8_t*>&number, 4)) < 0:
                    self.enum_numbers.intern(id, Text(<uint8_t*>&number, 4))
                    append(&self.enum_first_names.run, &count, 4)

    cdef Text keep(self, str name) except *:
        encoded = encode_text(name)
        return interned(self.names, self.names.intern(0, text_in(encoded)))

    cdef bint enum_name(self, int32_t kind, int32_t number, Text* name) noexcept nogil:
        cdef int32_t id = self.enum_numbers.find(kind, Text(<uint8_t*>&number, 4))
        if id >= 0:
            name[0] = interned(self.enum_names, (<int32_t*>self.enum_first_names.run.data)[id])
        return id >= 0

    cdef bint enum_number(self, int32_t kind, Text name, int32_t* number) noexcept nogil:
        cdef int32_t id = self.enum_names.find(kind, name)
        if id >= 0:
            number[0] = (<int32_t*>self.enum_values.run.data)[id]
        return id >= 0

    cdef const FieldType* field_named(self, int32_t message, Text name) noexcept nogil:
        cdef int32_t id = self.field_ids.find(message, name)
        return self.messages[0].fields + id if id >= 0 else <FieldType*>NULL


cdef uint32_t CRC_TABLES[8][256]


cdef void fill_crc_tables() noexcept:
    cdef uint32_t crc, byte
    cdef int i
    for byte in range(256):
        crc = byte
        for i in range(64):
            crc = crc >> 1 ^ 0x82F63B78u & -(crc & 1)
            if i % 8 == 7:
                CRC_TABLES[i // 8][byte] = crc


fill_crc_tables()


cdef uint32_t masked_crc(const uint8_t* data, size_t size) noexcept nogil:
    cdef uint32_t crc = 0xFFFFFFFFu
    cdef uint64_t eight
    cdef size_t i, j
    for i in range(size // 8):
        eight = load64(data + 8 * i) ^ crc
        crc = 0
        for j in range(8):
            crc ^= CRC_TABLES[7 - j][eight >> 8 * j & 255]
    for i in range(size - size % 8, size):
        crc = crc >> 8 ^ CRC_TABLES[0][(crc ^ data[i]) & 255]
    crc = ~crc
    return (crc >> 15 | crc << 17) + 0xA282EAD8u


def find_frames(Buffer buffer not None, size_t stop, int framing, uint64_t largest):
    """Find the whole messages in `buffer[:stop]`.

    Returns (the start and stop of each, as int64; where they end; a ParseError there, or None).
    """
    cdef const uint8_t* data = buffer.run.data
    cdef const uint8_t* p = data
    cdef const uint8_t* end = data + min(stop, buffer.run.size)
    cdef const uint8_t* body
    cdef const char* cause = NULL
    cdef Buffer spans = new_buffer(0)
    cdef uint64_t line, size = 0
    cdef int trailer = 4 * (framing == TFRECORD_FRAMES)
    with nogil:
        while p < end:
            for line in range(min(size, <uint64_t>1024) // 64 + 1):  # The hardware cannot tell.
                prefetch(p + 4096 + 64 * line)
            if framing == VARINT_FRAMES:
                body = read_varint(p, end, &size)
                if body == NULL and end - p >= 10:
                    cause = "a message's length is malformed"
            elif framing == TFRECORD_FRAMES:
                body, size = p + 12, load64(p)
                if body <= end and load32(p + 8) != masked_crc(p, 8):
                    cause = "the checksum of a record's length does not match"
            else:
                body = p + 4
                size = load32(p) if framing == U32LE_FRAMES else swap_bytes(load64(p)) >> 32
            if cause or body == NULL or body > end:
                break
            if size > largest:
                cause = "a message's length is past the limit"
            if cause or size + trailer > <uint64_t>(end - body):
                break
            append_word(&spans.run, body - data)
            append_word(&spans.run, body - data + <int64_t>size)
            p = body + size + trailer
    return spans, p - data, ParseError(cause.decode("ascii"), p - data) if cause else None
