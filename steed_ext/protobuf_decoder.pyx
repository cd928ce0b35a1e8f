"""The Protobuf decoder: from the wire format into column builders, without the GIL.

A message is first scanned for where its fields lie, and only then written. So whatever order they
come in, the last scalar and the last member of a oneof win, and split messages merge.
"""

cimport cython
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from steed_ext.builder cimport Builder, Column, add_word
from steed_ext.interner cimport Interner
from steed_ext.intrinsics cimport (
    as_word, high_bits, likely, load32, load64, prefetch, trailing_zeros, unlikely,
)
from steed_ext.json_string cimport utf8_size
from steed_ext.kinds cimport (
    ARRAY, BYTES, DECIMAL, FALSE, FLOAT, INTEGER, MAX_DEPTH, NANOTIME, NIL, OBJECT, STRING,
    TIMESTAMP,
)
from steed_ext.memory cimport Buffer, Bytes, Text, append, append_word, extend, new_buffer, release
from steed_ext.numbers cimport NUMBER_TEXT_SIZE, format_number, format_unsigned, widen_float
from steed_ext.refill cimport BuilderWriter, next_column, put_fixed_key, put_word
from steed_ext.text cimport decode_text
from steed_ext.times cimport Moment, word_for
from steed_ext.wire cimport (
    ANY_VALUE, FIXED32, FIXED64, GROUP_END, GROUP_START, LENGTH, ORDINARY, SMALL_NUMBERS,
    T_BOOL, T_BYTES, T_DOUBLE, T_ENUM, T_FIXED32, T_FIXED64, T_FLOAT, T_INT32, T_SFIXED32,
    T_SINT32, T_SINT64, T_STRING, T_UINT32, T_UINT64, TIME, VARINT, WRAPPER, FieldType, MessageType,
    MessageTypes, is_message, masked_crc, read_varint,
)

from steed_ext.errors import ParseError


ctypedef const uint8_t* Position

# One field as it lies on the wire.
cdef struct Occurrence:
    Position start  # Of its tag.
    Position data  # Of the bytes of a length-delimited field or a group; else its end.
    uint64_t value  # Its bits, or how many bytes it has.
    int32_t field  # Its place in the type. After the last come UNKNOWN, then SUPERSEDED.
    uint8_t wire

cdef enum:
    UNKNOWN = 0x7FFFFFFE
    SUPERSEDED = 0x7FFFFFFF

# A run of the stack of occurrences.
cdef struct Span:
    size_t first
    size_t stop


cdef int by_field(const void* left, const void* right) noexcept nogil:
    cdef const Occurrence* a = <Occurrence*>left
    cdef const Occurrence* b = <Occurrence*>right
    if a.field != b.field:
        return 1 if a.field > b.field else -1
    return (a.start > b.start) - (a.start < b.start)


cdef inline int32_t place_of(const MessageType* type, uint32_t number) noexcept nogil:
    cdef int32_t middle, low = 0, high = type.field_count
    if likely(number < SMALL_NUMBERS):
        return <int32_t>type.places[number] if type.places[number] >= 0 else <int32_t>UNKNOWN
    while low < high:
        middle = (low + high) // 2
        if type.fields[middle].number < number:
            low = middle + 1
        else:
            high = middle
    return low if low < type.field_count and type.fields[low].number == number else UNKNOWN


cdef inline bint is_utf8(Position p, Position end) noexcept nogil:
    cdef int size
    cdef uint32_t high
    while p < end:
        high = high_bits(p)
        if high == 0:
            p += 16
            continue
        p += trailing_zeros(high)
        while p < end and p[0] >= 0x80:
            size = utf8_size(p)
            if size == 0 or size > end - p:
                return False
            p += size
    return True


cdef inline int put_string(BuilderWriter out, Text padded) except -1 nogil:
    cdef Column* column = next_column(out, STRING)
    cdef uint8_t* end = extend(&column.text, padded.size)
    if padded.size <= 32:
        memcpy(end, padded.data, 32)
    else:
        memcpy(end, padded.data, padded.size)
    return add_word(column, out.slot, column.text.size)


@cython.final
cdef class ProtobufDecoder:
    cdef MessageTypes types
    cdef BuilderWriter out
    cdef Position base
    cdef Bytes stack  # Occurrences of the messages that are open.
    cdef Bytes scratch
    cdef Interner map_keys  # Of this document, scoped by map.
    cdef int64_t maps
    cdef readonly int64_t known_fields  # At the top level of documents.
    cdef readonly int64_t unknown_fields
    cdef readonly Py_ssize_t reached  # The span that the last call stopped at.

    def __cinit__(self, MessageTypes types not None, Builder builder not None):
        self.types = types
        self.out = BuilderWriter(builder)
        self.map_keys = Interner()

    def __dealloc__(self):
        release(self.stack.data)
        release(self.scratch.data)

    def decode(
        self,
        int32_t type,
        Buffer data not None,
        Buffer spans not None,
        Py_ssize_t first,
        Py_ssize_t stop,
        bint checksummed,
    ):
        """Add the messages at these spans. A ParseError leaves the ones before `reached`."""
        cdef Builder builder = self.out.builder
        cdef uint32_t documents = builder.root.count
        cdef int64_t unknown_before = self.unknown_fields
        cdef Span fields
        self.reached = first
        try:
            with nogil:
                while self.reached < stop:
                    documents = builder.root.count
                    unknown_before = self.unknown_fields
                    self.open_span(type, data, spans, checksummed, &fields)
                    if self.map_keys.size:
                        self.map_keys.clear(0)
                    self.known_fields += fields.first < fields.stop and (
                        self.at(fields.first).field != UNKNOWN
                    )
                    self.put_fields(self.types.messages + type, fields, self.at(0).start)
                    self.reached += 1
        except BaseException:
            builder.roll_back(documents)
            self.out.depth = 0
            self.unknown_fields = unknown_before
            raise

    def spans_under(
        self,
        int32_t type,
        int32_t field,
        bint may_repeat,
        Buffer data not None,
        Buffer spans not None,
        Py_ssize_t first,
        Py_ssize_t stop,
        bint checked,
    ):
        """The spans of one message field, in the messages at these spans."""
        cdef Buffer found = new_buffer(0)
        cdef Span fields
        cdef size_t i, before
        with nogil:
            self.reached = first
            while self.reached < stop:
                self.open_span(type, data, spans, checked, &fields)
                before = found.run.size
                for i in range(fields.first, fields.stop):
                    if self.at(i).field != field:
                        continue
                    if found.run.size > before and not may_repeat:
                        self.fail(self.at(i).start, "a message on the root path is split in two")
                    append_word(&found.run, self.at(i).data - self.base)
                    append_word(&found.run, self.at(i).data - self.base + <int64_t>self.at(i).value)
                self.reached += 1
        return found

    cdef int open_span(
        self, int32_t type, Buffer data, Buffer spans, bint checked, Span* fields
    ) except -1 nogil:
        cdef const int64_t* span = <int64_t*>spans.run.data + 2 * self.reached
        cdef Position start = data.run.data + span[0]
        cdef size_t size = span[1] - span[0]
        cdef size_t line
        self.base = data.run.data
        # The scan hops from field to field, which the hardware does not read ahead for.
        for line in range(min(size, <size_t>8192) // 64 + 1):
            prefetch(start + size + 2048 + 64 * line)
        if checked and load32(start + size) != masked_crc(start, size):
            self.fail(start, "the record's checksum does not match")
        self.stack.size = 0
        cdef Occurrence whole = Occurrence(start, start, size, 0, LENGTH)
        append(&self.stack, &whole, sizeof(Occurrence))
        return self.collect(self.types.messages + type, Span(0, 1), fields)

    cdef inline Occurrence* at(self, size_t i) noexcept nogil:
        return <Occurrence*>self.stack.data + i

    cdef inline size_t height(self) noexcept nogil:
        return self.stack.size // sizeof(Occurrence)

    cdef int fail(self, Position p, const char* cause) except -1 with gil:
        raise ParseError(cause.decode("ascii"), p - self.base)

    cdef int fail_in(self, Position p, Text name, const char* cause) except -1 with gil:
        raise ParseError(cause.decode("ascii").format(decode_text(name)), p - self.base, "message")

    cdef inline Position read_field(
        self, Position p, Position end, Occurrence* out, uint32_t* number, int depth
    ) except NULL nogil:
        cdef uint64_t tag = p[0]
        out.start = p
        p = p + 1 if likely(tag < 0x80) else read_varint(p, end, &tag)
        if unlikely(p == NULL or tag < 8 or tag >> 32):
            self.fail(out.start, "a field's tag is malformed")
        number[0] = tag >> 3
        out.wire = tag & 7
        if out.wire == GROUP_START:
            return self.read_group(p, end, out, number[0], depth + 1)
        if out.wire == VARINT or out.wire == LENGTH:
            out.value = p[0]
            p = p + 1 if likely(p[0] < 0x80) else read_varint(p, end, &out.value)
        elif out.wire == FIXED64 or out.wire == FIXED32:
            out.value = load64(p) if out.wire == FIXED64 else load32(p)
            p += 8 if out.wire == FIXED64 else 4
        elif out.wire != GROUP_END or depth == 0:
            self.fail(out.start, "a field's tag is malformed")
        if unlikely(p == NULL or p > end or (out.wire == LENGTH and out.value > <size_t>(end - p))):
            self.fail(out.start, "a field runs past the end of its message")
        out.data = p
        return p + out.value if out.wire == LENGTH else p

    cdef Position read_group(
        self, Position p, Position end, Occurrence* out, uint32_t number, int depth
    ) except NULL nogil:
        cdef Occurrence inner = Occurrence(p, p, 0, 0, 0)
        cdef uint32_t inner_number = 0
        if depth > MAX_DEPTH:
            self.fail(p, "the message is nested more than 512 levels deep")
        out.data = p
        while p < end:
            p = self.read_field(p, end, &inner, &inner_number, depth)
            if inner.wire == GROUP_END:
                if inner_number != number:
                    break
                out.value = inner.start - out.data
                return p
        self.fail(out.start, "a group has no matching end")

    cdef int collect(self, const MessageType* type, Span pieces, Span* out) except -1 nogil:
        """Push the fields of the message that lies in these pieces, in the order of the type."""
        cdef Span fields = Span(self.height(), 0)
        cdef Occurrence* found
        cdef const FieldType* field
        cdef Position p
        cdef Position end
        cdef uint32_t number = 0
        cdef int32_t last = 0, in_oneofs = 0
        cdef bint in_order = True
        cdef size_t i
        for i in range(pieces.first, pieces.stop):
            p = self.at(i).data
            end = p + self.at(i).value
            while p < end:
                found = <Occurrence*>extend(&self.stack, sizeof(Occurrence))
                p = self.read_field(p, end, found, &number, 0)
                found.field = place_of(type, number)
                if unlikely(found.field == UNKNOWN):
                    found.data, found.value = found.start, p - found.start
                else:
                    field = type.fields + found.field
                    in_oneofs += field.oneof >= 0
                    if unlikely(found.wire != field.wire) and not (
                        field.repeated and found.wire == LENGTH and field.wire != GROUP_START
                    ):
                        self.fail_in(found.start, field.name, 'field "{}" has the wrong wire type')
                in_order &= found.field >= last
                last = found.field
        fields.stop = self.height()
        if in_oneofs > 1:
            in_order &= not self.settle_oneofs(type, fields)
        if not in_order:
            qsort(self.at(fields.first), fields.stop - fields.first, sizeof(Occurrence), by_field)
            while self.at(fields.stop - 1).field == SUPERSEDED:
                fields.stop -= 1
        out[0] = fields
        return 0

    cdef int settle_oneofs(self, const MessageType* type, Span fields) except -1 nogil:
        """Supersede all of each oneof but its last run of one member. Returns whether any went."""
        self.scratch.size = 0
        cdef int32_t* winners = <int32_t*>extend(&self.scratch, 4 * type.oneof_count)
        cdef Occurrence* found
        cdef int32_t* winner
        cdef bint changed = False
        cdef size_t i
        memset(winners, 0xFF, 4 * type.oneof_count)
        for i in range(fields.stop - fields.first):
            found = self.at(fields.stop - 1 - i)
            if found.field == UNKNOWN or type.fields[found.field].oneof < 0:
                continue
            winner = winners + type.fields[found.field].oneof
            if winner[0] < 0:
                winner[0] = found.field
            elif winner[0] != found.field:
                winner[0] = found.field = SUPERSEDED
                changed = True
        return changed

    cdef inline Span run_of(self, int32_t field, size_t first, size_t stop) noexcept nogil:
        """The occurrences of `field` that come next from `first`."""
        cdef size_t last = first
        while last < stop and self.at(last).field == field:
            last += 1
        return Span(first, last)

    cdef inline int begin(self, uint8_t tag, Position p) except -1 nogil:
        if unlikely(self.out.depth >= MAX_DEPTH):
            self.fail(p, "the message is nested more than 512 levels deep")
        return self.out.begin(tag)

    cdef int put_fields(self, const MessageType* type, Span fields, Position p) except -1 nogil:
        cdef Span run = Span(0, fields.first)
        cdef const FieldType* field
        cdef int32_t required = 0
        self.begin(OBJECT, p)
        while run.stop < fields.stop:
            run = self.run_of(self.at(run.stop).field, run.stop, fields.stop)
            if unlikely(self.at(run.first).field == UNKNOWN):
                self.put_unknown(run)
                break
            field = type.fields + self.at(run.first).field
            required += field.required
            put_fixed_key(self.out, field.name)
            self.put_field(field, run, p)
        if unlikely(required < type.required_count):
            self.fail_unset(type, fields, p)
        return self.out.end(OBJECT)

    cdef int fail_unset(self, const MessageType* type, Span fields, Position p) except -1 nogil:
        cdef Span run = Span(0, fields.first)
        cdef int32_t i
        for i in range(type.field_count):
            run = self.run_of(i, run.stop, fields.stop)
            if type.fields[i].required and run.first == run.stop:
                self.fail_in(p, type.fields[i].name, 'the required field "{}" is missing')
        return 0

    cdef int put_unknown(self, Span run) except -1 nogil:
        cdef size_t i
        self.scratch.size = 0
        for i in range(run.first, run.stop):
            append(&self.scratch, self.at(i).data, self.at(i).value)
        self.unknown_fields += run.stop - run.first
        self.out.key(self.types.unknown_key)
        return self.out.text(BYTES, Text(self.scratch.data, self.scratch.size))

    cdef inline int put_field(self, const FieldType* field, Span run, Position p) except -1 nogil:
        cdef size_t i
        if likely(not field.repeated):
            return self.put_single(field, run, p)
        if field.is_map:
            return self.put_map(self.types.messages + field.target, run, p)
        self.begin(ARRAY, p)
        for i in range(run.first, run.stop):
            if self.at(i).wire == field.wire:
                self.put_single(field, Span(i, i + 1), self.at(i).start)
            else:
                self.put_packed(field, self.at(i)[0])
        return self.out.end(ARRAY)

    cdef int put_packed(self, const FieldType* field, Occurrence found) except -1 nogil:
        cdef Position p = found.data
        cdef Position end = p + found.value
        cdef uint64_t bits = 0
        while p < end:
            if field.wire == VARINT:
                p = read_varint(p, end, &bits)
            else:
                bits = load64(p) if field.wire == FIXED64 else load32(p)
                p += 8 if field.wire == FIXED64 else 4
            if p == NULL or p > end:
                self.fail_in(found.start, field.name, 'the packed field "{}" is malformed')
            self.put_number(field, bits)
        return 0

    cdef inline int put_single(self, const FieldType* field, Span run, Position p) except -1 nogil:
        """The value of a field that occurs in `run`; if that is empty, its type's zero."""
        cdef Occurrence found = Occurrence(p, p, 0, 0, 0)
        if is_message(field):
            return self.put_message(self.types.messages + field.target, run, p)
        if likely(run.first < run.stop):
            found = self.at(run.stop - 1)[0]
        if field.wire != LENGTH:
            return self.put_number(field, found.value)
        if field.type == T_STRING and is_utf8(found.data, found.data + found.value):
            return put_string(self.out, Text(found.data, found.value))
        if field.type != T_BYTES and field.must_be_utf8:
            self.fail_in(found.start, field.name, 'the string in field "{}" is not UTF-8')
        return self.out.text(BYTES, Text(found.data, found.value))

    cdef inline int put_number(self, const FieldType* field, uint64_t bits) except -1 nogil:
        cdef uint8_t[NUMBER_TEXT_SIZE] digits
        cdef float narrow
        cdef Text name
        if field.type == T_BOOL:
            return put_word(self.out, FALSE, bits != 0)
        if field.type == T_DOUBLE:
            return self.out.scalar(FLOAT, bits)
        if field.type == T_FLOAT:
            memcpy(&narrow, &bits, 4)
            return self.out.scalar(FLOAT, as_word(widen_float(narrow)))
        if field.type == T_ENUM and self.types.enum_name(field.target, <int32_t>bits, &name):
            return self.out.text(STRING, name)
        if unlikely(is_too_large(field, bits)):
            return self.out.text(DECIMAL, Text(&digits[0], format_unsigned(bits, digits)))
        return put_word(self.out, INTEGER, integer_in(field, bits))

    cdef int put_message(self, const MessageType* type, Span pieces, Position p) except -1 nogil:
        cdef size_t height = self.stack.size
        if pieces.first < pieces.stop:
            p = self.at(pieces.first).start
        cdef Span fields
        self.collect(type, pieces, &fields)
        if likely(type.role == ORDINARY) or not self.put_well_known(type, fields, p):
            self.put_fields(type, fields, p)
        self.stack.size = height
        return 0

    cdef int put_well_known(self, const MessageType* type, Span fields, Position p) except -1 nogil:
        """Write the message as a plain value; or return false if that would lose something."""
        cdef int32_t place = self.at(fields.stop - 1).field if fields.first < fields.stop else 0
        if place == UNKNOWN:
            if type.role == TIME or type.role == WRAPPER:
                return False
            self.fail_in(p, type.name, "a {} has an unknown field")
        if type.role == TIME:
            return self.put_time(fields)
        if type.role == ANY_VALUE and place == 0:
            self.out.scalar(NIL, 0)
        else:
            self.put_field(type.fields + place, fields, p)
        return True

    cdef int put_time(self, Span fields) except -1 nogil:
        cdef int64_t seconds = 0, word = 0
        cdef int32_t nanos = 0
        cdef size_t i
        for i in range(fields.first, fields.stop):
            if self.at(i).field == 0:
                seconds = self.at(i).value
            else:
                nanos = <int32_t>self.at(i).value
        if not (0 <= nanos < 1_000_000_000 and -(1LL << 40) < seconds < 1LL << 40):
            return False
        cdef Moment moment = Moment(seconds * 1_000_000 + nanos // 1000, nanos % 1000)
        if word_for(NANOTIME, moment, &word):
            self.out.scalar(NANOTIME, word)
        elif moment.nanos == 0 and word_for(TIMESTAMP, moment, &word):
            self.out.scalar(TIMESTAMP, word)
        else:
            return False
        return True

    cdef int put_map(self, const MessageType* entry, Span run, Position p) except -1 nogil:
        cdef size_t i, height = self.stack.size
        cdef uint8_t[NUMBER_TEXT_SIZE] digits
        cdef int32_t known
        cdef Span value
        cdef Text key
        self.maps += 1
        cdef int64_t scope = self.maps
        # The last entry for a key wins, so first go back through them.
        for i in range(run.stop - run.first if run.stop - run.first > 1 else 0):
            self.open_entry(entry, run.stop - 1 - i, digits, &key, &value)
            self.stack.size = height
            known = self.map_keys.size
            if self.map_keys.intern(scope, key) < known:
                self.at(run.stop - 1 - i).field = SUPERSEDED
        self.begin(OBJECT, p)
        for i in range(run.first, run.stop):
            if self.at(i).field != SUPERSEDED:
                self.open_entry(entry, i, digits, &key, &value)
                self.out.key(key)
                self.put_single(entry.fields + 1, value, self.at(i).start)
                self.stack.size = height
        return self.out.end(OBJECT)

    cdef int open_entry(
        self, const MessageType* entry, size_t i, uint8_t* digits, Text* key, Span* value
    ) except -1 nogil:
        """Read a map entry's key, as text, and find the occurrences of its value."""
        cdef Span fields
        self.collect(entry, Span(i, i + 1), &fields)
        cdef Span keys = self.run_of(0, fields.first, fields.stop)
        value[0] = self.run_of(1, keys.stop, fields.stop)
        cdef Occurrence found = Occurrence(self.at(i).start, self.at(i).start, 0, 0, 0)
        cdef int64_t whole
        if value.stop < fields.stop:
            self.fail_in(found.start, entry.name, "a {} has an unknown field")
        if keys.first < keys.stop:
            found = self.at(keys.stop - 1)[0]
        if entry.fields.type == T_STRING:
            key[0] = Text(found.data, found.value)
            if not is_utf8(key.data, key.data + key.size):
                self.fail_in(found.start, entry.name, "the key of a {} is not UTF-8")
        elif entry.fields.type == T_BOOL:
            memcpy(digits, b"false", 5)
            if found.value:
                memcpy(digits, b"true", 4)
            key[0] = Text(digits, 5 - (found.value != 0))
        elif is_too_large(entry.fields, found.value):
            key[0] = Text(digits, format_unsigned(found.value, digits))
        else:
            whole = integer_in(entry.fields, found.value)
            key[0] = Text(digits, format_number(INTEGER, whole, digits))
        return 0


cdef inline bint is_too_large(const FieldType* field, uint64_t bits) noexcept nogil:
    return bits > <uint64_t>INT64_MAX and (field.type == T_UINT64 or field.type == T_FIXED64)


cdef inline int64_t integer_in(const FieldType* field, uint64_t bits) noexcept nogil:
    if field.type == T_INT32 or field.type == T_SFIXED32 or field.type == T_ENUM:
        return <int32_t>bits
    if field.type == T_UINT32 or field.type == T_FIXED32 or field.type == T_SINT32:
        bits = <uint32_t>bits
    if field.type == T_SINT32 or field.type == T_SINT64:
        return bits >> 1 ^ -(bits & 1)
    return bits
