"""The JSON parser: one pass from bytes into column builders, without the GIL."""

cimport cython
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcmp, memcpy
from libcpp.algorithm cimport sort

from steed_ext.builder cimport (
    KEEP_NONE, SPELLING_SIZE, Column, Field, add_instance, add_overflow_key, add_word, column_of,
)
from steed_ext.intrinsics cimport as_word, likely, same_bits
from steed_ext.json_string cimport copy_string
from steed_ext.kinds cimport ARRAY, DECIMAL, FALSE, FLOAT, INTEGER, MAX_DEPTH, NIL, OBJECT, STRING
from steed_ext.memory cimport append, release
from steed_ext.numbers cimport Number, is_digit, scan_number
from steed_ext.text cimport same_text

from steed_ext.errors import ParseError


# The grammar is compiled once for each sink. Except under Store, fields and columns are NULL.
cdef struct Store:
    char unused

cdef struct Discard:
    char unused

cdef struct Send:
    char unused

ctypedef fused Sink:
    Store
    Discard
    Send

cdef Store* STORE = NULL
cdef Discard* DISCARD = NULL
cdef Send* SEND = NULL

cdef double POWERS[16]
POWERS[:] = [float(10 ** <object>n) for n in range(16)]


@cython.final
cdef class JsonParser:
    def __cinit__(self, Builder builder):
        self.builder = builder
        self.overflow_keys = Interner()

    def __dealloc__(self):
        release(self.key.data)
        release(self.overflow_uses.data)
        release(self.superseded.data)


cdef Position fail(JsonParser parser, Position p, const char* cause) except NULL with gil:
    raise ParseError(cause.decode("ascii"), p - parser.start)


cdef Position fail_too_deep(JsonParser parser, Position p) except NULL with gil:
    raise ParseError(
        f"the document is nested more than {<int>MAX_DEPTH} levels deep", p - parser.start
    )


cdef Position fail_in_string(JsonParser parser, Position p) except NULL with gil:
    if p[0] >= 0x80:
        raise ParseError("the text is not valid UTF-8", p - parser.start, "encoding")
    if p[0] == c'\\':
        return fail(parser, p, "invalid escape in a string")
    if p[0] == c'\n' or p[0] == c'\r':
        return fail(parser, p, "the line ends inside a string")
    return fail(parser, p, "unescaped control character in a string")


cdef inline int forget_keys(JsonParser parser) except -1 nogil:
    parser.skip = NULL
    parser.superseded.size = 0
    if parser.overflow_keys.size:
        parser.overflow_keys.clear(0)
        parser.overflow_uses.size = 0
    return 0


cdef int prepare_replay(JsonParser parser) except -1 nogil:
    """The last use of a repeated key wins. That is rare, so parse again and skip the others."""
    cdef Position end = NULL
    cdef size_t repeats = parser.superseded.size // sizeof(Position)
    parser.repeated_keys += repeats
    append(&parser.superseded, &end, sizeof(Position))
    parser.skip = <Position*>parser.superseded.data
    sort(parser.skip, parser.skip + repeats)
    return 0


cdef Position parse_document(JsonParser parser, Position p, Text wrap) except NULL nogil:
    forget_keys(parser)
    cdef Position after = parse_root(parser, p, wrap)
    if likely(parser.superseded.size == 0):
        return after
    prepare_replay(parser)
    parser.builder.roll_back(parser.builder.root.count - 1)
    return parse_root(parser, p, wrap)


cdef Position send_value(JsonParser parser, Position p) except NULL nogil:
    forget_keys(parser)
    cdef Position after = parse_value(SEND, parser, p, NULL, 0, 0)
    if likely(parser.superseded.size == 0):
        return after
    prepare_replay(parser)
    return parse_value(SEND, parser, p, NULL, 0, 0)


cdef inline Position parse_root(JsonParser parser, Position p, Text wrap) except NULL nogil:
    cdef Column* root = parser.builder.root
    cdef Field* field
    if wrap.data == NULL:
        return parse_object(STORE, parser, p, root, root.count, 1)
    parser.builder.find_field(root, wrap, &field)
    add_instance(root, root.count)
    return parse_value(STORE, parser, p, field, root.count - 1, 1)


cdef Position check_value(JsonParser parser, Position p) except NULL nogil:
    return parse_value(DISCARD, parser, p, NULL, 0, 0)


cdef inline Position parse_string(JsonParser parser, Position p, Bytes* text) except NULL nogil:
    p = copy_string(p + 1, text)
    return p + 1 if likely(p[0] == c'"') else fail_in_string(parser, p)


cdef inline Position parse_value(
    Sink* sink, JsonParser parser, Position p, Field* field, uint32_t slot, int depth
) except NULL nogil:
    cdef uint8_t first = p[0]
    cdef Column* column = NULL
    cdef Number number
    cdef Position end
    if first == c'"':
        if Sink is not Store:
            parser.key.size = 0
            p = parse_string(parser, p, &parser.key)
            if Sink is Send:
                parser.writer.text(STRING, Text(parser.key.data, parser.key.size))
            return p
        else:
            column = column_of(parser.builder, field, STRING)
            p = parse_string(parser, p, &column.text)
            add_word(column, slot, column.text.size)
            return p
    if is_digit(first) or (first == c'-' and p[1] != c'I'):
        end = scan_plain_number(sink, p, &number)
        if end == NULL:
            end = scan_number(p, &number)
        if unlikely(end == NULL):
            fail_in_number(parser, p)
    elif memcmp(p, b"null", 4) == 0:
        if Sink is Store:
            add_instance(column_of(parser.builder, field, NIL), slot)
        elif Sink is Send:
            parser.writer.scalar(NIL, 0)
        return p + 4
    elif memcmp(p, b"false", 5) == 0 or memcmp(p, b"true", 4) == 0:
        if Sink is Store:
            add_word(column_of(parser.builder, field, FALSE), slot, first == c't')
        elif Sink is Send:
            parser.writer.scalar(FALSE + (first == c't'), 0)
        return p + 5 - (first == c't')
    elif first == c'{':
        if Sink is Store:
            column = column_of(parser.builder, field, OBJECT)
        return parse_object(sink, parser, p, column, slot, depth + 1)
    elif first == c'[':
        if Sink is Store:
            column = column_of(parser.builder, field, ARRAY)
        return parse_array(sink, parser, p, column, slot, depth + 1)
    else:
        end = scan_non_finite(parser, p, &number)
    if Sink is Store:
        column = column_of(parser.builder, field, number.tag)
        if unlikely(number.tag == DECIMAL):
            append(&column.text, p, end - p)
            number.word = column.text.size
        add_word(column, slot, number.word)
    elif Sink is Send:
        if number.tag == DECIMAL:
            parser.writer.text(DECIMAL, Text(p, end - p))
        else:
            parser.writer.scalar(number.tag, number.word)
    return end


cdef inline Position scan_plain_number(Sink* sink, Position p, Number* out) noexcept nogil:
    """An integer of up to 18 digits, or a fraction of 15 with no exponent; NULL for anything else.

    It goes by branches, so that the processor runs ahead to the next number, as it could not if
    the end were computed.
    """
    cdef bint negative = False
    if p[0] == c'-':
        negative, p = True, p + 1
    if not is_digit(p[0]) or (p[0] == c'0' and is_digit(p[1])):
        return NULL
    cdef Position start = p, point
    cdef int64_t digits = 0
    while is_digit(p[0]):
        digits, p = digits * 10 + p[0] - c'0', p + 1
    if p[0] != c'.':
        out[0] = Number(INTEGER, -digits if negative else digits)
        return <Position>NULL if p[0] | 0x20 == c'e' or p - start > 18 else p
    p = point = p + 1
    while is_digit(p[0]):
        digits, p = digits * 10 + p[0] - c'0', p + 1
    if p == point or p[0] | 0x20 == c'e' or (Sink is not Discard and p - start > 16):
        return NULL
    if Sink is not Discard:  # Both operands are exact, so the division rounds correctly.
        out[0] = Number(FLOAT, as_word(digits / POWERS[p - point]) | <uint64_t>negative << 63)
    return p


cdef Position fail_in_number(JsonParser parser, Position p) except NULL nogil:
    cdef Position end = p
    while end[0] in b"0123456789+-.eE":
        end += 1
    # A number that runs into the end of the input may only be cut short.
    return fail(parser, p if end[0] else end, "malformed number")


cdef Position scan_non_finite(JsonParser parser, Position p, Number* number) except NULL nogil:
    """NaN and the infinities, as Python writes them."""
    cdef bint negative = p[0] == c'-'
    if memcmp(p, b"NaN", 3) == 0:
        number[0] = Number(FLOAT, as_word(NAN))
        return p + 3
    if memcmp(p + negative, b"Infinity", 8) == 0:
        number[0] = Number(FLOAT, as_word(-INFINITY if negative else INFINITY))
        return p + negative + 8
    return fail(parser, p, "expected a value")


cdef Position parse_array(
    Sink* sink, JsonParser parser, Position p, Column* column, uint32_t slot, int depth
) except NULL nogil:
    if unlikely(depth > MAX_DEPTH):
        fail_too_deep(parser, p)
    if Sink is Send:
        parser.writer.begin(ARRAY)
    p = skip_space(p + 1)
    if p[0] != c']':
        while True:
            if Sink is Store:
                column.elements += 1
                p = parse_value(sink, parser, p, column.inner, column.elements - 1, depth)
            else:
                p = parse_value(sink, parser, p, NULL, 0, depth)
            p = skip_space(p)
            if p[0] != c',':
                break
            p = skip_space(p + 1)
        if unlikely(p[0] != c']'):
            fail(parser, p, "expected ',' or ']'")
    if Sink is Store:
        add_word(column, slot, column.elements)
    elif Sink is Send:
        parser.writer.end(ARRAY)
    return p + 1


cdef Position read_key(JsonParser parser, Position p) except NULL nogil:
    if unlikely(p[0] != c'"'):
        fail(parser, p, "expected a key in double quotes")
    parser.key.size = 0
    p = skip_space(parse_string(parser, p, &parser.key))
    if unlikely(p[0] != c':'):
        fail(parser, p, "expected ':' after the key")
    return p + 1


cdef inline bint is_spelled(Field* field, Position p) noexcept nogil:
    """Whether the input at `p` is this field's key and colon, byte for byte."""
    if field == NULL:
        return False
    cdef uint64_t same = same_bits(p, field.spelling) | same_bits(p + 16, field.spelling + 16) << 16
    if unlikely(field.spelling_size > 32):
        same |= <uint64_t>same_bits(p + 32, field.spelling + 32) << 32
    return same & field.spelling_mask == field.spelling_mask


cdef Position parse_key(
    JsonParser parser, Position p, Column* column, Field* previous, Field** found
) except NULL nogil:
    """Read a key that is not the one expected, and its colon, and expect it next time."""
    cdef Field* field = previous.followers[1]
    cdef Position start = p
    if is_spelled(field, p):
        p += field.spelling_size
    else:
        p = read_key(parser, p)
        parser.builder.find_field(column, Text(parser.key.data, parser.key.size), &field)
        if field == NULL or p - start > SPELLING_SIZE:
            found[0] = field
            return p
        memcpy(field.spelling, start, SPELLING_SIZE)
        field.spelling_size = p - start
        field.spelling_mask = (<uint64_t>1 << field.spelling_size) - 1
    if field != previous.followers[0]:
        previous.followers[1] = previous.followers[0]
        previous.followers[0] = field
    found[0] = field
    return p


cdef Position parse_object(
    Sink* sink, JsonParser parser, Position p, Column* column, uint32_t slot, int depth
) except NULL nogil:
    cdef uint32_t instance = 0, entries = 0
    cdef uint64_t serial = 0
    cdef Field* previous = NULL
    cdef Field* field
    cdef Field* found
    cdef Position key
    if unlikely(depth > MAX_DEPTH):
        fail_too_deep(parser, p)
    if Sink is Store:
        instance = column.count
        previous = column.inner
        add_instance(column, slot)
    elif Sink is Send:
        parser.writer.begin(OBJECT)
    if Sink is not Discard:
        parser.objects += 1
        serial = parser.objects
    p = skip_space(p + 1)
    if p[0] == c'}':
        if Sink is Send:
            parser.writer.end(OBJECT)
        return p + 1
    while True:
        if Sink is Discard:
            p = parse_value(sink, parser, skip_space(read_key(parser, p)), NULL, 0, depth)
        elif Sink is Send:
            p = send_member(parser, p, serial, depth)
        else:
            key = p
            field = previous.followers[0]
            if likely(is_spelled(field, p)):
                p += field.spelling_size
            else:
                p = parse_key(parser, p, column, previous, &found)
                field = found
            p = skip_space(p)

            if unlikely(parser.skip != NULL) and parser.skip[0] == key:
                p = skip_superseded(parser, p)
            elif unlikely(field == NULL):
                entries += 1
                p = parse_overflow(parser, key, p, column, serial, depth)
            elif unlikely(field.keep == KEEP_NONE):
                previous = field
                p = skip_unnamed(parser, p, field, instance, depth)
            else:
                if unlikely(field.seen_in == serial):
                    append(&parser.superseded, &field.seen_at, sizeof(Position))
                field.seen_in = serial
                field.seen_at = key
                previous = field
                p = parse_value(sink, parser, p, field, instance, depth)

        p = skip_space(p)
        if p[0] != c',':
            break
        p = skip_space(p + 1)
    if unlikely(p[0] != c'}'):
        fail(parser, p, "expected ',' or '}'")
    if unlikely(entries):
        add_word(column.extra, instance, column.extra.elements)
    if Sink is Send:
        parser.writer.end(OBJECT)
    return p + 1


cdef Position send_member(
    JsonParser parser, Position key, uint64_t serial, int depth
) except NULL nogil:
    cdef Position p = skip_space(read_key(parser, key))
    cdef Text name = Text(parser.key.data, parser.key.size)
    if parser.path_left > 0 and not same_text(name, parser.path[0]):
        return parse_value(DISCARD, parser, p, NULL, 0, depth)
    if parser.skip == NULL:
        note_key(parser, key, serial)
    elif parser.skip[0] == key:
        return skip_superseded(parser, p)
    parser.writer.key(name)
    cdef bint on_path = parser.path_left > 0
    parser.path += on_path
    parser.path_left -= on_path
    p = parse_value(SEND, parser, p, NULL, 0, depth)
    parser.path -= on_path
    parser.path_left += on_path
    return p


cdef Position parse_overflow(
    JsonParser parser, Position key, Position p, Column* column, uint64_t serial, int depth
) except NULL nogil:
    """Store the key just read, and the value at `p`, as an entry of the overflow node."""
    cdef Text name = Text(parser.key.data, parser.key.size)
    cdef Column* overflow = add_overflow_key(parser.builder, column, name)
    note_key(parser, key, serial)
    return parse_value(STORE, parser, p, overflow.inner, overflow.elements - 1, depth)


cdef int note_key(JsonParser parser, Position key, uint64_t serial) except -1 nogil:
    """Catch a repeat of the key just read, which has no field to remember it."""
    cdef int32_t known = parser.overflow_keys.size
    cdef int32_t id = parser.overflow_keys.intern(serial, Text(parser.key.data, parser.key.size))
    cdef Position* use
    if id == known:
        append(&parser.overflow_uses, &key, sizeof(Position))
    else:
        use = <Position*>parser.overflow_uses.data + id
        append(&parser.superseded, use, sizeof(Position))
        use[0] = key
    return 0


cdef Position skip_unnamed(
    JsonParser parser, Position p, Field* field, uint32_t slot, int depth
) except NULL nogil:
    cdef Column* placeholder = column_of(parser.builder, field, NIL)
    if unlikely(placeholder.count == 0):
        add_instance(placeholder, slot)
    return parse_value(DISCARD, parser, p, NULL, 0, depth)


cdef Position skip_superseded(JsonParser parser, Position p) except NULL nogil:
    p = check_value(parser, p)
    while parser.skip[0] != NULL and parser.skip[0] < p:
        parser.skip += 1
    return p
