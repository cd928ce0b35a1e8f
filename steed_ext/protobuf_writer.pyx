"""Writes the documents of a Protobuf table back in the wire format."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove

from steed_ext.intrinsics cimport as_double, swap_bytes
from steed_ext.kinds cimport (
    ARRAY, DECIMAL, FALSE, FLOAT, MAX_DEPTH, NIL, OBJECT, STRING, TRUE, is_time,
)
from steed_ext.memory cimport Buffer, Bytes, Text, append, extend, new_buffer, release
from steed_ext.packing cimport corrupt
from steed_ext.text cimport same_text
from steed_ext.times cimport Moment, moment_of
from steed_ext.vector cimport Vector, Writer, emit_row
from steed_ext.wire cimport (
    ANY_VALUE, FIXED32, FIXED64, GROUP_END, GROUP_START, LENGTH, ORDINARY, T_BOOL, T_ENUM, T_FLOAT,
    T_SINT32, T_SINT64, T_STRING, TFRECORD_FRAMES, TIME, U32BE_FRAMES, U32LE_FRAMES, VARINT_FRAMES,
    WRAPPER, FieldType, MessageType, MessageTypes, append_varint, is_message, masked_crc,
    set_varint, varint_size,
)


# A field whose length, or whose group's end, is still to be written.
cdef struct Unclosed:
    size_t start  # Of its bytes; the byte before them is kept for the length.
    uint32_t group  # Its number, if it is a group.

# An open object or array.
cdef struct Frame:
    int32_t message  # Its type, if it is a message; else -1.
    const FieldType* field  # Else the map or repeated field.
    size_t outside  # How many bytes of `unclosed` there were before it...
    size_t inside  # ...and are between its members.


cdef int misfit() except -1 nogil:
    return corrupt("a document does not fit its message type")


@cython.final
cdef class ProtobufWriter(Writer):
    cdef MessageTypes types
    cdef int32_t root
    cdef Buffer out
    cdef Bytes unclosed
    cdef Frame[MAX_DEPTH + 1] frames
    cdef int depth
    cdef const FieldType* field  # Of the next value; NULL for unknown fields.
    cdef bint is_whole  # That value is all of its field, and not one element.

    def __dealloc__(self):
        release(self.unclosed.data)

    cdef int open(self, const FieldType* field, uint8_t wire) except -1 nogil:
        if field != NULL:
            append_varint(&self.out.run, <uint64_t>field.number << 3 | wire)
        if wire != GROUP_START:
            extend(&self.out.run, 1)
        cdef uint32_t group = field.number if wire == GROUP_START else 0
        cdef Unclosed opened = Unclosed(self.out.run.size, group)
        return append(&self.unclosed, &opened, sizeof(Unclosed))

    cdef int close_to(self, size_t size) except -1 nogil:
        cdef Bytes* run = &self.out.run
        cdef Unclosed last
        cdef size_t length
        cdef int more
        while self.unclosed.size > size:
            self.unclosed.size -= sizeof(Unclosed)
            last = (<Unclosed*>(self.unclosed.data + self.unclosed.size))[0]
            if last.group:
                append_varint(run, <uint64_t>last.group << 3 | GROUP_END)
                continue
            length = run.size - last.start
            more = varint_size(length) - 1
            if more:
                extend(run, more)
                memmove(run.data + last.start + more, run.data + last.start, length)
            set_varint(run.data + last.start - 1, length)
        return 0

    cdef const FieldType* holder_of(self, uint8_t tag) except NULL nogil:
        """The field that a value with this tag goes in, once any well-known types are opened."""
        cdef const Frame* frame = &self.frames[self.depth]
        cdef const FieldType* field = self.field
        cdef const MessageType* type
        if frame.message < 0 and not frame.field.is_map:
            field, self.is_whole = frame.field, False
        if field == NULL:
            misfit()
        while is_message(field) and not (self.is_whole and field.repeated):
            type = self.types.messages + field.target
            if type.role in (ORDINARY, TIME) or (type.role == WRAPPER and tag == OBJECT):
                break
            self.open(field, field.wire)
            field, self.is_whole = type.fields, True
            if type.role == ANY_VALUE:  # null, number, string, bool, struct, list
                field += (
                    (tag == FLOAT) + 2 * (tag == STRING) + 3 * (tag == FALSE or tag == TRUE)
                    + 4 * (tag == OBJECT) + 5 * (tag == ARRAY)
                )
        return field

    cdef int put_bits(self, const FieldType* field, uint64_t bits, bint tagged) except -1 nogil:
        cdef float narrow
        if tagged:
            append_varint(&self.out.run, <uint64_t>field.number << 3 | field.wire)
        if field.type == T_FLOAT:
            narrow = <float>as_double(bits)
            return append(&self.out.run, &narrow, 4)
        if field.wire == FIXED64 or field.wire == FIXED32:
            return append(&self.out.run, &bits, 8 if field.wire == FIXED64 else 4)
        if field.type == T_SINT32 or field.type == T_SINT64:
            bits = bits << 1 ^ <int64_t>bits >> 63
        return append_varint(&self.out.run, bits)

    cdef int put_bytes(self, const FieldType* field, Text data) except -1 nogil:
        append_varint(&self.out.run, <uint64_t>field.number << 3 | LENGTH)
        append_varint(&self.out.run, data.size)
        return append(&self.out.run, data.data, data.size)

    cdef int scalar(self, uint8_t tag, int64_t word) except -1 nogil:
        cdef const FieldType* field = self.holder_of(tag)
        cdef const FieldType* parts
        cdef Moment moment
        cdef int64_t micros
        if is_time(tag):
            if not (is_message(field) and self.types.messages[field.target].role == TIME):
                misfit()
            moment = moment_of(tag, word)
            micros = (moment.micros % 1_000_000 + 1_000_000) % 1_000_000
            parts = self.types.messages[field.target].fields
            self.open(field, field.wire)
            self.put_bits(parts, (moment.micros - micros) // 1_000_000, True)
            self.put_bits(parts + 1, micros * 1000 + moment.nanos, True)
        else:
            self.put_bits(field, tag == TRUE if NIL <= tag <= TRUE else word, not field.is_packed)
        return self.close_to(self.frames[self.depth].inside)

    cdef int text(self, uint8_t tag, Text text) except -1 nogil:
        if self.field == NULL and self.frames[self.depth].message >= 0:
            return append(&self.out.run, text.data, text.size)
        cdef const FieldType* field = self.holder_of(tag)
        cdef int32_t number = 0
        if tag == DECIMAL:
            self.put_bits(field, integer_of(text), not field.is_packed)
        elif field.type != T_ENUM:
            self.put_bytes(field, text)
        elif self.types.enum_number(field.target, text, &number):
            self.put_bits(field, <int64_t>number, not field.is_packed)
        else:
            corrupt("a document has an enum value that its type lacks")
        return self.close_to(self.frames[self.depth].inside)

    cdef int key(self, Text name) except -1 nogil:
        cdef const Frame* frame = &self.frames[self.depth]
        cdef const FieldType* key
        self.is_whole = True
        if frame.message >= 0:
            self.field = self.types.field_named(frame.message, name)
            if self.field == NULL and not same_text(name, self.types.unknown_key):
                corrupt("a document has a key that its message type lacks")
            return 0
        key = self.types.messages[frame.field.target].fields
        self.field = key + 1
        self.open(frame.field, LENGTH)
        if key.type == T_STRING:
            return self.put_bytes(key, name)
        return self.put_bits(key, name.size == 4 if key.type == T_BOOL else integer_of(name), True)

    cdef int begin(self, uint8_t tag) except -1 nogil:
        cdef Frame frame = Frame(self.root, NULL, self.unclosed.size, 0)
        if self.depth == MAX_DEPTH:
            corrupt("a document is nested too deeply")
        if self.depth:
            frame = Frame(-1, self.holder_of(tag), self.frames[self.depth].inside, 0)
            if not (self.is_whole and frame.field.repeated):
                if not is_message(frame.field) or tag != OBJECT:
                    misfit()
                frame.message = frame.field.target
                self.open(frame.field, frame.field.wire)
            elif (tag == OBJECT) != frame.field.is_map:
                misfit()
            elif frame.field.is_packed:
                self.open(frame.field, LENGTH)
        frame.inside = self.unclosed.size
        self.depth += 1
        self.frames[self.depth] = frame
        return 0

    cdef int end(self, uint8_t tag) except -1 nogil:
        self.depth -= 1
        return self.close_to(self.frames[self.depth + 1].outside)

    cdef int put_framed(self, Vector documents, Py_ssize_t row, int framing) except -1 nogil:
        cdef Bytes* run = &self.out.run
        cdef size_t header = 4 * (framing == U32BE_FRAMES or framing == U32LE_FRAMES)
        cdef size_t start = run.size
        cdef uint32_t crc
        header += 12 * (framing == TFRECORD_FRAMES)
        extend(run, header)
        if framing == VARINT_FRAMES:
            self.open(NULL, LENGTH)
        emit_row(documents, row, self)
        self.close_to(0)
        cdef uint64_t size = run.size - start - header
        cdef uint64_t length = swap_bytes(size << 32) if framing == U32BE_FRAMES else size
        memcpy(run.data + start, &length, min(header, <size_t>8))
        if framing == TFRECORD_FRAMES:
            crc = masked_crc(run.data + start, 8)
            memcpy(run.data + start + 8, &crc, 4)
            crc = masked_crc(run.data + start + header, size)
            append(run, &crc, 4)
        return 0


cdef uint64_t integer_of(Text digits) noexcept nogil:
    cdef bint negative = digits.size > 0 and digits.data[0] == c'-'
    cdef uint64_t value = 0
    cdef Py_ssize_t i
    for i in range(negative, digits.size):
        value = value * 10 + (digits.data[i] - c'0')
    return -value if negative else value


def framed_messages(
    MessageTypes types not None, int32_t root, int framing, Vector documents not None
):
    """A buffer with each document as a message of the type `root`."""
    cdef ProtobufWriter writer = ProtobufWriter()
    cdef Py_ssize_t i
    writer.types = types
    writer.root = root
    writer.out = new_buffer(0)
    with nogil:
        for i in range(documents.size):
            writer.put_framed(documents, i, framing)
    return writer.out
