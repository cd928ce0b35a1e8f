"""LIKE, and what surrounds a regular expression's engine: its input, and its marked output."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uintptr_t
from libc.string cimport memchr

from steed_ext.kinds cimport (
    ARRAY, BOOLEANS, FALSE, NIL, NOT_CONVERTIBLE, STRING, TRUE, no_value,
)
from steed_ext.memory cimport Text, append, append_byte, append_word
from steed_ext.numbers cimport is_digit
from steed_ext.rowwise cimport Row, give_piece, give_text, row_kernel
from steed_ext.scanning cimport Place, end_of, find, has_at, next_character
from steed_ext.vector cimport (
    Strings, Vector, new_vector, read_string, read_text, result_of, whole_vector,
)


cdef int like_step(Row* row) except -1 nogil:
    """Fails if the match reaches an escape that ends the pattern."""
    cdef Place t = row.texts[0].data, text_end = end_of(row.texts[0])
    cdef Place p = row.texts[1].data, pattern_end = end_of(row.texts[1])
    cdef int escape = row.words[2]
    cdef Place after_star = NULL  # Only the last % ever needs to give way.
    cdef Place star_end = NULL
    cdef Py_ssize_t plain
    cdef bint escaped
    while True:
        if p == pattern_end:
            if t == text_end or p == after_star:
                return TRUE
        elif p[0] == c'%' and escape != c'%':
            p += 1
            after_star = p
            plain = 0
            while p + plain < pattern_end and p[plain] not in (c'%', c'_', escape):
                plain += 1
            star_end = t = find(t, text_end, Text(p, plain))
            if t == NULL:
                return FALSE
            continue
        elif t < text_end:
            escaped = p[0] == escape
            if escaped and p + 1 == pattern_end:
                return NOT_CONVERTIBLE
            if p[0] == c'_' and not escaped:
                t = next_character(t, text_end)
                p += 1
                continue
            if p[escaped] == t[0]:
                t += 1
                p += 1 + escaped
                continue
        if after_star == NULL or star_end == text_end:
            return FALSE
        t = next_character(star_end, text_end)
        p = after_star - 1


like = row_kernel(like_step)


@cython.final
cdef class Sequence:
    """Tests whether strings are these parts in order, with anything between one and the next."""

    cdef Strings parts

    def __cinit__(self, list parts not None):
        cdef bytes part
        if len(parts) < 2:
            raise ValueError("a sequence has a first part and a last")
        self.parts = Strings()
        for part in parts:
            self.parts.add(Text(part, len(part)))

    def __call__(self, Vector values not None):
        cdef Vector out = result_of(values, values, BOOLEANS)
        cdef Py_ssize_t i, j, inner = self.parts.size - 1
        cdef Text text, first, last, part
        cdef Place p, end
        read_string(self.parts, 0, &first)
        read_string(self.parts, inner, &last)
        with nogil:
            for i in range(out.size):
                if values.tags[i] != STRING:
                    out.tags[i] = no_value(values.tags[i], NIL)
                    continue
                read_text(values, i, &text)
                p = text.data + first.size
                end = end_of(text) - last.size
                out.tags[i] = FALSE
                if p > end or not has_at(text.data, first) or not has_at(end, last):
                    continue
                for j in range(1, inner):
                    read_string(self.parts, j, &part)
                    p = find(p, end, part)
                    if p == NULL:
                        break
                    p += part.size
                else:
                    out.tags[i] = TRUE
        return out


cdef int quote_step(Row* row) except -1 nogil:
    """A regular expression for just this text."""
    cdef Py_ssize_t i
    cdef uint8_t byte
    for i in range(row.texts[0].size):
        byte = row.texts[0].data[i]
        if byte == 0:
            append(row.out, b"\\x00", 4)
            continue
        if not (byte >= 0x80 or byte == c'_' or is_digit(byte) or c'a' <= byte | 32 <= c'z'):
            append_byte(row.out, c'\\')
        append_byte(row.out, byte)
    return STRING


quote = row_kernel(quote_step)


def lend_strings(Vector values not None):
    """(owner, (address, size) of 64-bit offsets, the same of bytes) for rows that are all strings.

    A whole dictionary is lent as it is, and other rows are first laid end to end.
    """
    cdef Strings strings = values.sources[0] if values.whole else Strings()
    cdef Py_ssize_t i
    cdef Text text
    with nogil:
        for i in range(values.size):
            read_text(values, i, &text)  # Also loads the pages that a stored one lacks.
            if not values.whole:
                strings.add(text)
    return (
        strings,
        (<uintptr_t>strings.offsets.data, strings.offsets.size),
        (<uintptr_t>strings.data.data, strings.data.size),
    )


def strings_from(const uint8_t[::1] offsets, const uint8_t[::1] data, Py_ssize_t size):
    """A copy of `size` strings, whose 64-bit offsets start at 0."""
    cdef Strings strings = Strings()
    cdef const int64_t* ends = <const int64_t*>&offsets[0]
    cdef Py_ssize_t i
    with nogil:
        append(&strings.data, &data[0], ends[size])
        for i in range(size):
            append_word(&strings.offsets, ends[i + 1])
    strings.size = size
    return whole_vector(strings, STRING, size)


def truths_from(const uint8_t[::1] bits, Py_ssize_t size):
    cdef Vector out = new_vector(size, BOOLEANS)
    cdef Py_ssize_t i
    for i in range(size):
        out.tags[i] = FALSE + (bits[i >> 3] >> (i & 7) & 1)
    return out


# In marked text each match is written as: MARK, the match, MARK, its replacement, MARK.
MARK = b"\xff"  # UTF-8 never holds it.

cdef struct Match:
    Place before
    Text found
    Text replacement
    bint counts  # RE2 also finds `\B` between the bytes of one character.


cdef bint next_match(Place* p, Place end, Match* match) noexcept nogil:
    cdef Place[3] marks
    cdef Place at = p[0]
    cdef int i
    for i in range(3):
        marks[i] = <Place>memchr(at, 0xFF, end - at)
        if marks[i] == NULL:
            return False
        at = marks[i] + 1
    match.before = p[0]
    match.found = Text(marks[0] + 1, marks[1] - marks[0] - 1)
    match.replacement = Text(marks[1] + 1, marks[2] - marks[1] - 1)
    match.counts = at == end or at[0] & 0xC0 != 0x80
    p[0] = at
    return True


cdef int replace_step(Row* row) except -1 nogil:
    """The second operand is how many matches to replace, or -1 for all."""
    cdef int64_t left = row.words[1]
    cdef Place p = row.texts[0].data, end = end_of(row.texts[0])
    cdef Match match
    cdef Text kept
    while next_match(&p, end, &match):
        kept = match.replacement if left and match.counts else match.found
        left -= left > 0 and match.counts
        give_text(row, match.before, match.found.data - 1)
        give_text(row, kept.data, end_of(kept))
    return give_text(row, p, end)


cdef int replacements_step(Row* row) except -1 nogil:
    cdef Place p = row.texts[0].data
    cdef Match match
    while next_match(&p, end_of(row.texts[0]), &match):
        if match.counts:
            give_piece(row, match.replacement.data, end_of(match.replacement))
    return ARRAY


cdef int between_matches_step(Row* row) except -1 nogil:
    cdef Place p = row.texts[0].data, end = end_of(row.texts[0])
    cdef Match match
    cdef bint is_inside
    while next_match(&p, end, &match):
        give_text(row, match.before, match.found.data - 1)
        # An empty match at either end splits nothing off.
        is_inside = match.found.data - 1 > row.texts[0].data and p < end
        if match.found.size or (is_inside and match.counts):
            give_piece(row, p, p)
    give_piece(row, p, end)
    return ARRAY


replace = row_kernel(replace_step)
replacements = row_kernel(replacements_step)
between_matches = row_kernel(between_matches_step)
