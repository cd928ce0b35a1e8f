"""The order and equality of values of every kind."""

cimport cython
from libc.math cimport INFINITY, frexp, isinf, isnan
from libc.stdint cimport INT64_MAX
from libc.stdlib cimport qsort
from libc.string cimport memcpy

from steed_ext.intrinsics cimport as_word, swap_bytes
from steed_ext.kinds cimport BYTES, INTERVAL, OBJECT, STRING
from steed_ext.memory cimport append, append_byte, append_word, extend, release
from steed_ext.numbers cimport (
    chars_format, digits_to_chars, errc, format_number, from_chars, is_digit,
)
from steed_ext.text cimport compare_text, same_text
from steed_ext.text_blocks cimport compare_padded
from steed_ext.times cimport moment_of
from steed_ext.vector cimport emit_row, read_text


# A key is a rank, then: for a boolean its tag; for a number one of these classes, and for a
# finite one its exponent, digits and a zero, all inverted if it is negative; for a time, an
# interval or a string its bytes; for a container its members and a zero.
cdef enum:
    MINUS_INFINITY, NEGATIVE, ZERO, POSITIVE, PLUS_INFINITY, NOT_A_NUMBER

cdef enum:
    NUMBER_HEAD = 10  # Rank, class and exponent.
    EXACT_FLOAT_SIZE = 832  # Room for every digit of any double.


cdef int compare_members(const void* a, const void* b) noexcept nogil:
    return compare_text((<Text*>a)[0], (<Text*>b)[0])


cdef int64_t exponent_of(Text digits) noexcept nogil:
    """The n for which a nonzero number is 0.d... times 10 to the n."""
    cdef const uint8_t* p = digits.data + (digits.data[0] == c'-')
    cdef const uint8_t* end = digits.data + digits.size
    cdef int64_t exponent = 0, written = 0
    cdef bint started = False, in_fraction = False, shrinks = False
    while p < end and p[0] | 0x20 != c'e':
        if p[0] == c'.':
            in_fraction = True
        else:
            started = started or p[0] != c'0'
            exponent += (started and not in_fraction) - (in_fraction and not started)
        p += 1
    while p < end:
        shrinks = shrinks or p[0] == c'-'
        if is_digit(p[0]):
            written = written * 10 + (p[0] - c'0')
        p += 1
    return exponent - written if shrinks else exponent + written


cdef double nearest_double(Text digits) noexcept nogil:
    cdef double value = 0
    cdef const char* first = <const char*>digits.data
    if from_chars(first, first + digits.size, value).ec == errc.result_out_of_range:
        value = INFINITY if exponent_of(digits) > 0 else 0.0
        return -value if first[0] == c'-' else value
    return value


@cython.final
cdef class KeyWriter(Writer):
    def __dealloc__(self):
        release(self.out.data)
        release(self.starts.data)
        release(self.scratch.data)

    cdef int scalar(self, uint8_t tag, int64_t word) except -1 nogil:
        cdef char[EXACT_FLOAT_SIZE] digits
        cdef double value = as_double(word)
        cdef int power = 0
        cdef Py_ssize_t size
        if tag == INTEGER:
            size = format_number(tag, word, <uint8_t*>digits)
            return self.put_number(Text(<uint8_t*>digits, size))
        if tag == FLOAT and not isnan(value) and not isinf(value):
            frexp(value, &power)
            power -= 53  # Each halving adds 0.7 digits to the exact value, each doubling 0.3.
            size = digits_to_chars(
                digits,
                &digits[0] + <int>EXACT_FLOAT_SIZE,
                value,
                chars_format.scientific,
                18 + (-power * 7 // 10 if power < 0 else power * 31 // 100),
            ).ptr - digits
            return self.put_number(Text(<uint8_t*>digits, size))
        append_byte(&self.out, rank_of(tag))
        if tag == FLOAT:
            tag = NOT_A_NUMBER if isnan(value) else PLUS_INFINITY if value > 0 else MINUS_INFINITY
            return append_byte(&self.out, tag)
        if tag == INTERVAL:
            return append_word(&self.out, swap_bytes(ordered_integer(word)))
        if is_time(tag):
            append_word(&self.out, swap_bytes(ordered_integer(moment_of(tag, word).micros)))
            return append_word(&self.out, swap_bytes(moment_of(tag, word).nanos))
        return append_byte(&self.out, tag == TRUE)

    cdef int put_number(self, Text digits) except -1 nogil:
        cdef size_t i, start = self.out.size
        cdef uint8_t c
        cdef bint negative = digits.data[0] == c'-'
        append_byte(&self.out, rank_of(INTEGER))
        append_byte(&self.out, NEGATIVE if negative else POSITIVE)
        append_word(&self.out, swap_bytes(ordered_integer(exponent_of(digits))))
        for i in range(<size_t>digits.size):
            c = digits.data[i]
            if c | 0x20 == c'e':
                break
            if is_digit(c) and (c != c'0' or self.out.size > start + NUMBER_HEAD):
                append_byte(&self.out, c)
        if self.out.size == start + NUMBER_HEAD:
            self.out.size = start + 1
            return append_byte(&self.out, ZERO)
        while self.out.data[self.out.size - 1] == c'0':
            self.out.size -= 1
        append_byte(&self.out, 0)
        if negative:
            for i in range(start + 2, self.out.size):
                self.out.data[i] ^= 0xFF
        return 0

    cdef int put_text(self, Text text) except -1 nogil:
        """UTF-8 never uses 0xFF, so each byte can go up by one to leave zero for the end."""
        cdef uint8_t* out = extend(&self.out, text.size + 2)
        cdef Py_ssize_t i
        out[0] = rank_of(STRING)
        for i in range(text.size):
            out[1 + i] = text.data[i] + 1
        out[1 + text.size] = 0
        return 0

    cdef int text(self, uint8_t tag, Text text) except -1 nogil:
        cdef Py_ssize_t i
        if tag != BYTES:
            return self.put_number(text) if tag == DECIMAL else self.put_text(text)
        append_byte(&self.out, rank_of(BYTES))
        for i in range(text.size):  # 0 and 1 become two bytes each, to leave zero for the end.
            if text.data[i] <= 1:
                append_byte(&self.out, 1)
            append_byte(&self.out, text.data[i] + (text.data[i] <= 1))
        return append_byte(&self.out, 0)

    cdef int key(self, Text name) except -1 nogil:
        append_word(&self.starts, self.out.size)
        return self.put_text(name)

    cdef int begin(self, uint8_t tag) except -1 nogil:
        if tag == OBJECT:
            append_word(&self.starts, -1)
        return append_byte(&self.out, rank_of(tag))

    cdef int end(self, uint8_t tag) except -1 nogil:
        if tag == OBJECT:
            self.sort_members()
        return append_byte(&self.out, 0)

    cdef int sort_members(self) except -1 nogil:
        cdef int64_t* last = <int64_t*>(self.starts.data + self.starts.size)
        cdef int64_t* starts = last
        while (starts - 1)[0] >= 0:
            starts -= 1
        cdef Py_ssize_t i, count = last - starts
        self.starts.size -= 8 * (count + 1)
        if count < 2:
            return 0
        cdef int64_t end, size = self.out.size - starts[0]
        self.scratch.size = 0
        cdef Text* members = <Text*>extend(&self.scratch, count * sizeof(Text) + size)
        cdef uint8_t* copy = <uint8_t*>(members + count)
        memcpy(copy, self.out.data + starts[0], size)
        for i in range(count):
            end = starts[i + 1] if i + 1 < count else <int64_t>self.out.size
            members[i] = Text(copy + starts[i] - starts[0], end - starts[i])
        qsort(members, count, sizeof(Text), compare_members)
        self.out.size = starts[0]
        for i in range(count):
            append(&self.out, members[i].data, members[i].size)
        return 0

    cdef int encode(self, Vector vector, Py_ssize_t row, Text* key) except -1 nogil:
        """Point `key` at the row's key, which lasts until the writer's next use."""
        self.out.size = self.starts.size = 0
        emit_row(vector, row, self)
        key[0] = Text(self.out.data, self.out.size)
        return 0

    cdef int narrow(self, Vector vector, Py_ssize_t row, Number* number) except -1 nogil:
        """Find the integer or float that a decimal equals; if there is none, the tag is DECIMAL."""
        cdef Text digits, key
        cdef uint64_t whole = 0
        cdef Py_ssize_t i
        read_text(vector, row, &digits)
        self.encode(vector, row, &key)
        cdef Py_ssize_t size = key.size, count = key.size - NUMBER_HEAD - 1
        cdef bint negative = digits.data[0] == c'-'
        cdef int64_t exponent = exponent_of(digits)
        if 0 < count <= exponent <= 19:
            for i in range(exponent):
                whole *= 10
                if i < count:
                    whole += (key.data[NUMBER_HEAD + i] ^ (0xFF * negative)) - c'0'
            if whole <= <uint64_t>INT64_MAX + negative:
                number[0] = Number(INTEGER, -whole if negative else whole)
                return 0
        number[0] = Number(FLOAT, as_word(nearest_double(digits)))
        self.scalar(FLOAT, number.word)
        if not same_text(
            Text(self.out.data, size), Text(self.out.data + size, self.out.size - size)
        ):
            number.tag = DECIMAL
        return 0

    cdef int compare(self, Vector a, Py_ssize_t i, Vector b, Py_ssize_t j) except -2 nogil:
        cdef Text x, y
        if is_word_number(a.tags[i]) and is_word_number(b.tags[j]):
            return compare_numbers(a.tags[i], a.words[i], b.tags[j], b.words[j])
        if a.tags[i] == b.tags[j] and (is_time(a.tags[i]) or a.tags[i] == INTERVAL):
            return compare_numbers(INTEGER, a.words[i], INTEGER, b.words[j])
        if a.tags[i] == b.tags[j] and STRING <= a.tags[i] <= BYTES:
            read_text(a, i, &x)
            read_text(b, j, &y)
            return compare_padded(x, y)
        self.encode(a, i, &x)
        emit_row(b, j, self)
        return compare_text(
            Text(self.out.data, x.size), Text(self.out.data + x.size, self.out.size - x.size)
        )
