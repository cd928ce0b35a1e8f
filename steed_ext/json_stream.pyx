"""Finds the documents in JSON text that arrives in blocks: one after another, in a top-level
array, or under a root path. It feeds them to the parser, or only passes over them, which is how
a stream is cut up for several threads."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp

from steed_ext.builder cimport Builder
from steed_ext.intrinsics cimport (
    equal_bits, same_bits, same_bits_scalar, special_bits, special_bits_scalar, trailing_zeros,
)
from steed_ext.json_parser cimport (
    JsonParser, Position, check_value, fail, parse_document, read_key, skip_space,
)
from steed_ext.memory cimport Buffer, Text, append_word
from steed_ext.text cimport characters_in, encode_text, same_text, text_in

from steed_ext.errors import ParseError


# What comes next.
cdef enum Phase:
    FIRST_VALUE  # At the top level, where an array still means an array of documents.
    TOP_VALUE
    FIRST_KEY  # In an envelope object, after its brace.
    NEXT_KEY
    FIRST_ELEMENT  # In an array of documents, after its bracket.
    NEXT_ELEMENT

cdef struct Place:
    Phase phase
    int depth  # Envelope objects open; each but the innermost is at a key of the root path.
    int matched  # Keys of the root path met in this top-level value.

cdef enum:
    LONGEST_TOKEN = 16  # An error this near the end of a block may be only a token cut in two.

START = (<int>FIRST_VALUE, 0, 0)
BETWEEN_VALUES = (<int>TOP_VALUE, 0, 0)


@cython.final
cdef class JsonStream:
    """With no builder it only follows brackets and strings, and checks little."""

    cdef JsonParser parser
    cdef bint storing
    cdef Place at
    cdef Position end
    cdef Position document  # Where the document being read starts; else NULL.
    cdef readonly Py_ssize_t offset  # How far the last call to `read` got.
    cdef readonly Py_ssize_t failed_document  # Where the bad document starts; else -1.
    # If set, `read` adds an int64 for each document: the line ends between `start` and it.
    cdef public Buffer lines
    cdef list names
    cdef Buffer root_memory
    cdef Text* root
    cdef int root_size
    cdef Text wrap

    def __cinit__(self, Builder builder, tuple root not None, str wrap):
        self.parser = JsonParser(builder)
        self.storing = builder is not None
        self.names = [encode_text(name) for name in (*root, wrap or "")]
        self.root_size = len(root)
        self.root_memory = Buffer(len(root) * sizeof(Text))
        self.root = <Text*>self.root_memory.run.data
        for i in range(len(root)):
            self.root[i] = text_in(self.names[i])
        if wrap is not None:
            self.wrap = text_in(self.names[len(root)])

    @property
    def repeated_keys(self):
        return self.parser.repeated_keys

    @property
    def place(self):
        """Where the stream stands between documents; another stream can go on from there."""
        return <int>self.at.phase, self.at.depth, self.at.matched

    @place.setter
    def place(self, place):
        self.at = Place(<Phase><int>place[0], place[1], place[2])

    @property
    def at_top_level(self):
        return self.at.phase <= TOP_VALUE

    @property
    def in_array(self):
        return self.at.phase >= FIRST_ELEMENT

    def read(self, Buffer buffer not None, size_t start, size_t stop, bint last, uint32_t limit):
        """Take what is complete in `buffer[start:stop]`, until the builder has `limit` documents.

        `last` says that no more follows. On a ParseError, `offset` and the builder stand just
        before the bad part.
        """
        if not start <= stop <= buffer.run.size:
            raise ValueError("the range is outside the buffer")
        cdef Position p = buffer.run.data + start
        cdef Position after, counted = p
        cdef int64_t lines = 0
        cdef Place before = self.at
        cdef uint32_t documents = self.parser.builder.root.count if self.storing else 0
        cdef uint8_t displaced = buffer.run.data[stop]
        self.parser.start = buffer.run.data
        self.end = buffer.run.data + stop
        buffer.run.data[stop] = 0
        try:
            with nogil:
                while documents < limit:
                    p = skip_space(p)
                    if p == self.end:
                        break
                    before = self.at
                    self.document = NULL
                    after = self.step(p)
                    if after == self.end and not last and (after - 1)[0] not in b'}]"':
                        fail(self.parser, after, "the last number may go on")
                    p = after
                    documents += self.storing and self.document != NULL
                    if self.lines is not None and self.document != NULL:
                        lines += pass_lines(&counted, self.document)
                        append_word(&self.lines.run, lines)
        except ParseError as error:
            self.at = before
            if self.storing:
                self.parser.builder.roll_back(documents)
            self.failed_document = self.document - buffer.run.data if self.document else -1
            if last or error.offset + LONGEST_TOKEN < stop:
                raise
        finally:
            buffer.run.data[stop] = displaced
            self.offset = p - buffer.run.data

    def pass_element(self, bint with_comma):
        """Go on as if an element of the array of documents had been read."""
        self.at.phase = FIRST_ELEMENT if with_comma else NEXT_ELEMENT

    cdef Position step(self, Position p) except NULL nogil:
        """Read one document, or one piece of what surrounds the documents."""
        cdef Phase phase = self.at.phase
        if phase >= FIRST_ELEMENT:
            if p[0] == c']':
                self.at.phase = NEXT_KEY if self.at.depth else FIRST_VALUE
                return p + 1
            self.at.phase = NEXT_ELEMENT
            return self.read_document(self.pass_comma(p, phase, "expected ',' or ']'"))
        if phase >= FIRST_KEY:
            return self.read_envelope(p)
        if memcmp(p, b"\xef\xbb\xbf", 3) == 0:  # Joined files each bring their byte order mark.
            return p + 3
        if p[0] == 0x1E:  # RFC 7464 starts each record with this.
            return p + 1
        if self.root_size:
            if p[0] != c'{':
                self.refuse(p, "expected an object that holds the root path", "")
            self.at = Place(FIRST_KEY, 1, 0)
            return p + 1
        if p[0] == c'[' and phase == FIRST_VALUE and self.wrap.data == NULL:
            # Not `[INFO]` or `[2024-01-01 ...`, as a line of a log may start.
            if skip_space(p + 1) == self.end or skip_space(p + 1)[0] in b'{}[]"n':
                self.at.phase = FIRST_ELEMENT
                return p + 1
        self.at.phase = TOP_VALUE
        return self.read_document(p)

    cdef Position pass_comma(self, Position p, Phase phase, const char* cause) except NULL nogil:
        if phase == FIRST_KEY or phase == FIRST_ELEMENT:
            return p
        return skip_space(p + 1) if p[0] == c',' else fail(self.parser, p, cause)

    cdef Position read_envelope(self, Position p) except NULL nogil:
        if p[0] == c'}':
            if self.at.matched < self.root_size:
                self.refuse(p, "the value that ends here has nothing at the root path", "root")
            self.at.depth -= 1
            self.at.phase = NEXT_KEY if self.at.depth else TOP_VALUE
            return p + 1
        p = self.pass_comma(p, self.at.phase, "expected ',' or '}'")
        p = skip_space(read_key(self.parser, p))
        self.at.phase = NEXT_KEY
        if not same_text(
            Text(self.parser.key.data, self.parser.key.size), self.root[self.at.depth - 1]
        ):
            return check_value(self.parser, p)
        if self.at.matched >= self.at.depth:
            self.refuse(p, "a key of the root path is repeated", "")
        self.at.matched = self.at.depth
        if self.at.depth < self.root_size:
            if p[0] != c'{':
                self.refuse(p, "the root path leads through a value that is no object", "root")
            self.at = Place(FIRST_KEY, self.at.depth + 1, self.at.matched)
            return p + 1
        if p[0] != c'[':
            return self.read_document(p)
        self.at.phase = FIRST_ELEMENT
        return p + 1

    cdef Position read_document(self, Position p) except NULL nogil:
        cdef Position after
        self.document = p
        if not self.storing:
            after = value_end(p, self.end)
            return after if after > p else fail(self.parser, self.end, "unclosed value")
        if p[0] != c'{' and self.wrap.data == NULL:
            after = check_value(self.parser, p)
            if p[0] != c'"' and after[0] not in b" \n\r\t,]}\0":
                fail(self.parser, p, "expected a JSON object")
            if p[0] == c'n' and self.at.phase >= FIRST_ELEMENT:
                fail(self.parser, p, "a document must be an object, and this element is null")
            self.refuse(p, "a document must be an object, and this value is not", "wrap")
        after = parse_document(self.parser, p, self.wrap)
        if (after - 1)[0] not in b'}]"' and after[0] not in b" \n\r\t,]}\0":
            fail(self.parser, after, "unexpected character after a value")
        return after

    cdef int refuse(self, Position p, const char* cause, const char* fix) except -1 with gil:
        raise ParseError(cause.decode("ascii"), p - self.parser.start, fix.decode("ascii"))


cdef inline uint64_t bits_of(Position p, uint8_t byte) noexcept nogil:
    return (
        equal_bits(p, byte)
        | <uint64_t>equal_bits(p + 16, byte) << 16
        | <uint64_t>equal_bits(p + 32, byte) << 32
    )


cdef Position value_end(Position p, Position end) noexcept nogil:
    """The end of the value at `p`, going by quotes and brackets alone; NULL if it is past `end`."""
    cdef uint64_t slashes, escaped, strings, opens, marks, bit
    cdef uint64_t starts_escaped = 0, starts_inside = 0
    cdef int64_t depth = 0
    cdef int shift
    cdef bint is_string = p[0] == c'"'
    if p[0] not in b'{["':
        while p < end and p[0] not in b" \n\r\t,]}":
            p += 1
        return p if p < end else <Position>NULL
    while p < end:  # 48 bytes a round, which the padding allows.
        escaped = starts_escaped
        slashes = bits_of(p, c'\\') & ~escaped
        while slashes:
            bit = slashes & -slashes
            escaped |= bit << 1
            slashes &= ~(bit | bit << 1)
        starts_escaped = escaped >> 48
        marks = strings = bits_of(p, c'"') & ~escaped
        for shift in range(6):
            strings ^= strings << (1 << shift)
        strings ^= starts_inside
        starts_inside = -(strings >> 63)
        if is_string:
            opens = strings
        else:
            opens = bits_of(p, c'{') | bits_of(p, c'[')
            marks = opens | bits_of(p, c'}') | bits_of(p, c']')
            marks &= ~strings
        while marks:
            depth += 1 if opens & marks & -marks else -1
            if depth == 0:
                p += trailing_zeros(marks) + 1
                return p if p <= end else <Position>NULL
            marks &= marks - 1
        p += 48
    return NULL


def find_value_end(Buffer buffer not None, size_t start, size_t stop):
    """The offset after the value at `start`, by quotes and brackets alone; None if past `stop`."""
    cdef Position data = buffer.run.data
    cdef Position after = value_end(data + start, data + min(stop, buffer.run.size))
    return after - data if after else None


cdef Py_ssize_t pass_lines(Position* p, Position end) noexcept nogil:
    """Move past each line end that comes before `end`, and count them."""
    cdef Position newline
    cdef Py_ssize_t lines = 0
    while p[0] < end:
        newline = <Position>memchr(p[0], c'\n', end - p[0])
        if newline == NULL:
            break
        lines += 1
        p[0] = newline + 1
    return lines


def measure_text(Buffer buffer not None, size_t start, size_t stop):
    """(line ends, characters after the last of them) in a range of UTF-8."""
    cdef Position p = buffer.run.data + start
    cdef Position end = buffer.run.data + min(stop, buffer.run.size)
    cdef Py_ssize_t characters, lines
    with nogil:
        lines = pass_lines(&p, end)
        characters = characters_in(Text(p, end - p))
    return lines, characters


def simd_matches_scalar(bytes a not None, bytes b not None):
    """Whether each SIMD test agrees with its scalar twin on two 16-byte inputs."""
    if len(a) != 16 or len(b) != 16:
        raise ValueError("expected 16 bytes")
    return special_bits(a) == special_bits_scalar(a) and same_bits(a, b) == same_bits_scalar(a, b)
