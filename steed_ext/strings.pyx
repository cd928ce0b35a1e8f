"""Functions of strings. Positions and lengths count code points."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from steed_ext.intrinsics cimport high_bits, trailing_zeros
from steed_ext.json_string cimport put_code_point
from steed_ext.json_writer cimport JsonWriter
from steed_ext.kinds cimport (
    ARRAY, BYTES, FAILED, FAILURES, INTEGER, INTERVAL, NIL, NOT_CONVERTIBLE, OUT_OF_RANGE, STRING,
    is_time, is_value, no_value,
)
from steed_ext.memory cimport Rows, Text, append, extend, reserve
from steed_ext.rowwise cimport (
    Row, check_size, give_integer, give_piece, give_text, give_truth, row_kernel,
)
from steed_ext.scanning cimport (
    Place, code_at, end_of, find, has_at, next_character, previous_character, skip_characters,
)
from steed_ext.text cimport characters_in
from steed_ext.times cimport TIME_TEXT_SIZE, format_time
from steed_ext.vector cimport (
    Strings, Vector, emit_row, new_vector, read_text, result_of, stride_of,
)


cpdef enum:
    MAX_TEXT = 1 << 28  # Bytes in a string that a function has lengthened.
    MAX_COMPARED = 1 << 30  # Pairs of characters, for an edit distance.

cdef enum:
    LEFT = 1
    RIGHT = 2


cdef int append_plain(
    Strings strings, JsonWriter json, Vector values, Py_ssize_t i
) except -1 nogil:
    """Add a value's text to the string being built: JSON, but with no quotes around it."""
    cdef Text text
    cdef uint8_t[TIME_TEXT_SIZE] time
    cdef bint quoted = values.tags[i] == BYTES
    if values.tags[i] == STRING:
        read_text(values, i, &text)
    elif is_time(values.tags[i]) or values.tags[i] == INTERVAL:
        text = Text(&time[0], format_time(values.tags[i], values.words[i], False, time))
    else:
        json.out.run.size = 0
        emit_row(values, i, json)
        text = Text(json.out.run.data + quoted, json.out.run.size - 1 - 2 * quoted)
    check_size(strings.data.size + text.size)
    return append(&strings.data, text.data, text.size)


def join_text(Vector a not None, Vector b not None):
    """The text of `a`, then that of `b`."""
    cdef Strings strings = Strings()
    cdef JsonWriter json = JsonWriter()
    cdef Vector out = result_of(a, b, 1 << STRING)
    cdef Py_ssize_t i, row_a, row_b
    out.set_sources((strings,))
    with nogil:
        for i in range(out.size):
            row_a = i * stride_of(a)
            row_b = i * stride_of(b)
            if is_value(a.tags[row_a]) and is_value(b.tags[row_b]):
                append_plain(strings, json, a, row_a)
                append_plain(strings, json, b, row_b)
                out.tags[i] = STRING
                out.words[i] = strings.add(Text(NULL, 0))
            else:
                out.tags[i] = no_value(a.tags[row_a], b.tags[row_b])
    return out


def join_runs(Rows offsets not None, Vector items not None, Vector separators not None):
    """For each run, the text of its values with a separator between them. Nulls are left out."""
    cdef Strings strings = Strings()
    cdef JsonWriter json = JsonWriter()
    cdef Vector out = new_vector(offsets.size - 1, 1 << STRING, (strings,))
    cdef Py_ssize_t i, item, at
    cdef size_t start
    cdef bint first
    cdef uint8_t tag
    with nogil:
        for i in range(out.size):
            at = i * stride_of(separators)
            tag = separators.tags[at]
            tag = <uint8_t>STRING if is_value(tag) else no_value(tag, NIL)
            start = strings.data.size
            first = True
            for item in range(offsets.at[i], offsets.at[i + 1]):
                if items.tags[item] >= FAILED:
                    tag = items.tags[item]
                elif tag == STRING and is_value(items.tags[item]):
                    if not first:
                        append_plain(strings, json, separators, at)
                    first = False
                    append_plain(strings, json, items, item)
                    if strings.data.size - start > MAX_TEXT:
                        tag = OUT_OF_RANGE
                        strings.data.size = start
            out.tags[i] = tag
            out.words[i] = strings.add(Text(NULL, 0))
            if tag != STRING:
                out.kinds |= FAILURES if tag >= FAILED else 1 << NIL
    return out


def count_characters(Vector values not None):
    """The code points in each string; null for other rows."""
    cdef Vector out = result_of(values, values, 1 << INTEGER | 1 << NIL)
    cdef Py_ssize_t i
    cdef Text text
    with nogil:
        for i in range(out.size):
            out.tags[i] = no_value(values.tags[i], NIL)
            if values.tags[i] == STRING:
                read_text(values, i, &text)
                out.tags[i] = INTEGER
                out.words[i] = characters_in(text)
    return out


cdef inline int64_t bounded(int64_t count) noexcept nogil:
    cdef int64_t limit = <int64_t>1 << 40  # Beyond any string, and safe to add.
    return max(min(count, limit), -limit)


cdef inline int give_characters(Row* row, int64_t first, int64_t last) except -1 nogil:
    cdef Place p = row.texts[0].data
    if 0 <= first <= last <= min(row.texts[0].size, 32):  # Short and ASCII, so bytes count.
        if trailing_zeros(high_bits(p) | high_bits(p + 16) << 16 | <uint64_t>1 << 32) >= last:
            memcpy(extend(row.out, last - first), p + first, 32)
            return STRING
    cdef Place end = end_of(row.texts[0])
    cdef Place start = skip_characters(row.texts[0].data, end, first)
    return give_text(row, start, skip_characters(start, end, last - max(first, 0)))


cdef int substring_step(Row* row) except -1 nogil:
    """From a position counted from 1, or back from -1. A negative length reaches backward."""
    cdef int64_t start = bounded(row.words[1]), length = bounded(row.words[2])
    start += -1 if start >= 0 else characters_in(row.texts[0])
    return give_characters(row, min(start, start + length), max(start, start + length))


cdef int left_step(Row* row) except -1 nogil:
    cdef int64_t count = bounded(row.words[1])
    return give_characters(row, 0, count if count >= 0 else characters_in(row.texts[0]) + count)


cdef int right_step(Row* row) except -1 nogil:
    cdef int64_t count = bounded(row.words[1])
    cdef int64_t first = -count if count < 0 else characters_in(row.texts[0]) - count
    return give_characters(row, first, row.texts[0].size)


cdef int size_step(Row* row) except -1 nogil:
    return give_integer(row, row.texts[0].size)


cdef int position_step(Row* row) except -1 nogil:
    cdef Text text = row.texts[0]
    cdef Place found = find(text.data, end_of(text), row.texts[1])
    return give_integer(row, characters_in(Text(text.data, found - text.data)) + 1 if found else 0)


cdef int contains_step(Row* row) except -1 nogil:
    return give_truth(find(row.texts[0].data, end_of(row.texts[0]), row.texts[1]) != NULL)


cdef int affix_step(Row* row) except -1 nogil:
    cdef Py_ssize_t spare = row.texts[0].size - row.texts[1].size
    cdef Place at = row.texts[0].data + (spare if <size_t>row.option == RIGHT else 0)
    return give_truth(spare >= 0 and has_at(at, row.texts[1]))


cdef inline Place find_character(Text among, Place start, Place end) noexcept nogil:
    return find(among.data, end_of(among), Text(start, end - start))


cdef int trim_step(Row* row) except -1 nogil:
    cdef Place start = row.texts[0].data, end = end_of(row.texts[0]), p
    while <size_t>row.option & LEFT and start < end:
        p = next_character(start, end)
        if not find_character(row.texts[1], start, p):
            break
        start = p
    while <size_t>row.option & RIGHT and start < end:
        p = previous_character(end, start)
        if not find_character(row.texts[1], p, end):
            break
        end = p
    return give_text(row, start, end)


cdef int replace_step(Row* row) except -1 nogil:
    cdef Place p = row.texts[0].data, end = end_of(row.texts[0]), found
    cdef size_t start = row.out.size
    while row.texts[1].size:
        found = find(p, end, row.texts[1])
        if found == NULL:
            break
        give_text(row, p, found)
        give_text(row, row.texts[2].data, end_of(row.texts[2]))
        p = found + row.texts[1].size
        if row.out.size - start > MAX_TEXT:
            return OUT_OF_RANGE
    return give_text(row, p, end)


cdef int translate_step(Row* row) except -1 nogil:
    cdef Place p = row.texts[0].data, end = end_of(row.texts[0]), after, found
    cdef Text old = row.texts[1], new = row.texts[2]
    while p < end:
        after = next_character(p, end)
        found = find_character(old, p, after)
        if found == NULL:
            give_text(row, p, after)
        else:
            p = skip_characters(
                new.data, end_of(new), characters_in(Text(old.data, found - old.data))
            )
            give_text(row, p, skip_characters(p, end_of(new), 1))
        p = after
    return STRING


cdef inline Place piece_end(Place p, Place end, Text separator) noexcept nogil:
    """NULL if the piece at `p` is the last. An empty separator parts all characters."""
    if separator.size:
        return find(p, end, separator)
    p = skip_characters(p, end, 1)
    return p if p < end else NULL


cdef int split_step(Row* row) except -1 nogil:
    cdef Place p = row.texts[0].data, end = end_of(row.texts[0]), stop
    while row.texts[0].size or row.texts[1].size:
        stop = piece_end(p, end, row.texts[1])
        give_piece(row, p, stop if stop else end)
        if stop == NULL:
            break
        p = stop + row.texts[1].size
    return ARRAY


cdef int split_part_step(Row* row) except -1 nogil:
    cdef Place p = row.texts[0].data, end = end_of(row.texts[0]), stop = p
    cdef Text separator = row.texts[1]
    cdef int64_t wanted = bounded(row.words[2])
    if wanted < 0:
        wanted += 1
        while stop:
            wanted += 1
            stop = piece_end(stop, end, separator)
            stop = stop + separator.size if stop else NULL
    while wanted > 0:
        stop = piece_end(p, end, separator)
        wanted -= 1
        if wanted == 0:
            return give_text(row, p, stop if stop else end)
        if stop == NULL:
            break
        p = stop + separator.size
    return STRING


cdef int repeat_text(Row* row, Text text, int64_t count) except -1 nogil:
    if count <= 0 or text.size == 0:
        return STRING
    if count > <int64_t>MAX_TEXT // text.size:
        return OUT_OF_RANGE
    cdef Py_ssize_t done = text.size, size = count * text.size
    cdef uint8_t* out = extend(row.out, size)
    memcpy(out, text.data, text.size)
    while done < size:
        memcpy(out + done, out, min(done, size - done))
        done *= 2
    return STRING


cdef int repeat_step(Row* row) except -1 nogil:
    return repeat_text(row, row.texts[0], row.words[1])


cdef int pad_step(Row* row) except -1 nogil:
    cdef Text fill = row.texts[2]
    cdef int64_t width = bounded(row.words[1]), each = characters_in(fill)
    cdef int64_t lacking = width - characters_in(row.texts[0])
    if lacking <= 0:
        return give_characters(row, 0, width)
    if each == 0:
        return NOT_CONVERTIBLE
    if <size_t>row.option == RIGHT:
        give_text(row, row.texts[0].data, end_of(row.texts[0]))
    if repeat_text(row, fill, lacking // each) != STRING:
        return OUT_OF_RANGE
    give_text(row, fill.data, skip_characters(fill.data, end_of(fill), lacking % each))
    if <size_t>row.option == LEFT:
        give_text(row, row.texts[0].data, end_of(row.texts[0]))
    return STRING


cdef int code_step(Row* row) except -1 nogil:
    """The second operand is the answer for an empty string."""
    if row.texts[0].size == 0:
        return give_integer(row, row.words[1])
    return give_integer(row, code_at(row.texts[0].data))


cdef int character_step(Row* row) except -1 nogil:
    cdef uint8_t[4] spelled
    if not 0 <= row.words[0] <= 0x10FFFF or 0xD800 <= row.words[0] < 0xE000:
        return NOT_CONVERTIBLE
    return give_text(row, spelled, put_code_point(spelled, row.words[0]))


cdef int hamming_step(Row* row) except -1 nogil:
    cdef Place a = row.texts[0].data, a_end = end_of(row.texts[0])
    cdef Place b = row.texts[1].data, b_end = end_of(row.texts[1])
    row.word = 0
    while a < a_end and b < b_end:
        row.word += code_at(a) != code_at(b)
        a = next_character(a, a_end)
        b = next_character(b, b_end)
    return INTEGER if a == a_end and b == b_end else NOT_CONVERTIBLE


cdef int levenshtein_step(Row* row) except -1 nogil:
    cdef Place p = row.texts[1].data, end = end_of(row.texts[1])
    cdef Py_ssize_t j, size = 0
    cdef int32_t code, diagonal, best
    if row.texts[0].size * row.texts[1].size > MAX_COMPARED:
        return OUT_OF_RANGE
    reserve(row.scratch, 8 * (row.texts[1].size + 1))
    cdef int32_t* codes = <int32_t*>row.scratch.data
    cdef int32_t* costs = codes + row.texts[1].size  # To reach each prefix of the second string.
    costs[0] = 0
    while p < end:
        codes[size] = code_at(p)
        size += 1
        costs[size] = size
        p = next_character(p, end)
    p = row.texts[0].data
    end = end_of(row.texts[0])
    while p < end:
        code = code_at(p)
        diagonal = costs[0]
        costs[0] += 1
        for j in range(size):
            best = min(diagonal + (codes[j] != code), costs[j + 1] + 1, costs[j] + 1)
            diagonal = costs[j + 1]
            costs[j + 1] = best
        p = next_character(p, end)
    return give_integer(row, costs[size])


substring = row_kernel(substring_step)
left = row_kernel(left_step)
right = row_kernel(right_step)
count_bytes = row_kernel(size_step)
position = row_kernel(position_step)
contains = row_kernel(contains_step)
starts_with = row_kernel(affix_step, <void*>LEFT)
ends_with = row_kernel(affix_step, <void*>RIGHT)
trim_left = row_kernel(trim_step, <void*>LEFT)
trim_right = row_kernel(trim_step, <void*>RIGHT)
trim = row_kernel(trim_step, <void*><size_t>(LEFT | RIGHT))
replace = row_kernel(replace_step)
translate = row_kernel(translate_step)
split = row_kernel(split_step)
split_part = row_kernel(split_part_step)
repeat = row_kernel(repeat_step)
pad_left = row_kernel(pad_step, <void*>LEFT)
pad_right = row_kernel(pad_step, <void*>RIGHT)
first_code = row_kernel(code_step)
character = row_kernel(character_step)
hamming = row_kernel(hamming_step)
levenshtein = row_kernel(levenshtein_step)
