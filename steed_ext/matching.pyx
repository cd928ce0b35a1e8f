"""Finding a row's partners: by an integer key, by the nearest value, or just whether it has any."""

cimport cython
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, int64_t, uint8_t, uint64_t

from steed_ext.intrinsics cimport as_double, count_bits, fold_multiply, wide_void
from steed_ext.kinds cimport (
    ABSENT, BOOLEANS, DECIMAL, FAILED, FAILURES, FALSE, FLOAT, INTEGER, NIL, REPEATED_KEY, TRUE,
    WRONG_KIND, is_reference,
)
from steed_ext.memory cimport Buffer, Rows, new_buffer, new_rows, zeroed_buffer
from steed_ext.numbers cimport Number, is_whole
from steed_ext.ordering cimport KeyWriter, rank_of
from steed_ext.pacing cimport Pace, keep_pace
from steed_ext.vector cimport Vector, filled_vector, new_vector

from steed_ext.compare import EQUAL, GREATER


cdef enum:
    FREE_SPAN = 1 << 16  # A range that costs nothing to clear.
    SPAN_TO_A_KEY = 512
    WIDE_SPAN = 1 << 23  # This much fits in a core's cache, so it serves for few keys too.


@cython.final
cdef class IntegerIndex:
    """Numbers integers by their rank, from a bit for each one in their range.

    Nothing is hashed or compared, and keys that come in order read memory in order.
    """

    cdef readonly Py_ssize_t size
    cdef readonly int64_t low, high
    cdef Buffer bits  # Ends in a zero bit, which stands for all that is out of range.
    cdef Buffer ranks  # For each word of `bits`, the keys before it.

    def find(self, Vector values not None):
        """The rank of each value, or -1."""
        values = as_integers(values)
        cdef Rows ids = new_rows(values.size)
        with nogil:
            find_ranks(self, values, ids.at)
        return ids

    def contains(self, Vector values not None):
        """Whether each value is a key, or is an error and so may be one."""
        values = as_integers(values)
        cdef Vector out = new_vector(values.size, BOOLEANS)
        cdef const uint64_t* bits = <uint64_t*>self.bits.run.data
        cdef const uint8_t* tags = values.tags
        cdef const int64_t* words = values.words
        cdef uint8_t* truths = out.tags
        cdef uint64_t place, low = self.low, outside = self.high - self.low + 1
        cdef Py_ssize_t i, size = values.size
        with nogil:
            for i in range(size):
                place = min(words[i] - low, outside)
                truths[i] = FALSE + (bits[place >> 6] >> (place & 63) & 1)
            if values.kinds != 1 << INTEGER:
                for i in range(size):
                    truths[i] = truths[i] if tags[i] == INTEGER else FALSE + (tags[i] >= FAILED)
        return out


cdef wide_void find_ranks(IntegerIndex index, Vector values, int32_t* ids) noexcept nogil:
    cdef const uint64_t* bits = <uint64_t*>index.bits.run.data
    cdef const int32_t* ranks = <int32_t*>index.ranks.run.data
    cdef const uint8_t* tags = values.tags
    cdef const int64_t* words = values.words
    cdef uint64_t place, shifted, low = index.low, outside = index.high - index.low + 1
    cdef Py_ssize_t i, size = values.size
    for i in range(size):
        place = min(words[i] - low, outside)
        shifted = bits[place >> 6] << (63 - (place & 63))
        ids[i] = (ranks[place >> 6] + count_bits(shifted) - 1) | (
            <int32_t>((shifted >> 63) & (tags[i] == INTEGER)) - 1
        )


cdef Vector as_integers(Vector values):
    """The values, with each number that equals an integer as that integer."""
    if not values.kinds & (1 << FLOAT | 1 << DECIMAL):
        return values
    cdef Vector out = new_vector(values.size, values.kinds | 1 << INTEGER)
    cdef KeyWriter keys = KeyWriter()
    cdef Number number
    cdef Py_ssize_t i
    with nogil:
        for i in range(values.size):
            number = Number(values.tags[i], values.words[i])
            if number.tag == DECIMAL:
                keys.narrow(values, i, &number)
            if number.tag == FLOAT and is_whole(as_double(number.word)):
                number = Number(INTEGER, <int64_t>as_double(number.word))
            out.tags[i] = number.tag
            out.words[i] = number.word
    return out


def index_integers(Vector values not None):
    """An index of the values; None unless all are integers, and lie close enough together."""
    cdef const int64_t* words = values.words
    cdef int64_t low = INT64_MAX, high = INT64_MIN
    cdef Py_ssize_t i, size = values.size
    cdef bint has_others = size == 0
    with nogil:
        for i in range(size):
            has_others |= values.tags[i] != INTEGER
            low = min(low, words[i])
            high = max(high, words[i])
    cdef uint64_t place, span = <uint64_t>high - <uint64_t>low
    cdef uint64_t affordable = <uint64_t>FREE_SPAN + size * <uint64_t>SPAN_TO_A_KEY
    if has_others or span > min(max(affordable, <uint64_t>WIDE_SPAN * (size > 16)), 1ULL << 31):
        return None

    cdef IntegerIndex index = IntegerIndex.__new__(IntegerIndex)
    cdef Py_ssize_t blocks = (span + 1) // 64 + 1
    index.low, index.high = low, high
    index.bits, index.ranks = zeroed_buffer(8 * blocks), new_buffer(4 * blocks)
    cdef uint64_t* bits = <uint64_t*>index.bits.run.data
    with nogil:
        for i in range(size):
            place = words[i] - low
            bits[place >> 6] |= 1ULL << (place & 63)
        count_ranks(bits, <int32_t*>index.ranks.run.data, blocks, &index.size)
    return index


cdef wide_void count_ranks(
    const uint64_t* bits, int32_t* ranks, Py_ssize_t blocks, Py_ssize_t* total
) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i in range(blocks):
        ranks[i] = count
        count += count_bits(bits[i])
    total[0] = count


def is_found(Rows ids not None, Vector values not None):
    """Whether each row has an ID, or has an error for its value."""
    cdef Vector out = new_vector(ids.size, BOOLEANS)
    cdef Py_ssize_t i
    with nogil:
        for i in range(ids.size):
            out.tags[i] = FALSE + ((ids.at[i] >= 0) | (values.tags[i] >= FAILED))
    return out


def found_pairs(Rows ids not None, Rows order):
    """(the rows that have an ID, the entry in `order` of each one's ID, or just the ID)."""
    cdef Rows rows = new_rows(ids.size)
    cdef Rows partners = new_rows(ids.size)
    cdef const int32_t* id = ids.at
    cdef int32_t* row = rows.at
    cdef int32_t* partner = partners.at
    cdef Py_ssize_t i, found = 0, size = ids.size
    with nogil:
        for i in range(size):
            row[found] = i
            partner[found] = id[i]
            found += id[i] >= 0
        if order is not None:
            for i in range(found):
                partner[i] = order.at[partner[i]]
    rows.size = partners.size = found
    return rows, partners


def mark_rows(Vector marks not None, Rows rows not None, Vector errors):
    """In place, make `rows` true, or give them their errors, which true outweighs. -1 is no row."""
    cdef uint8_t* tags = marks.tags
    cdef const int32_t* at = rows.at
    cdef Py_ssize_t i, size = rows.size
    marks.kinds |= BOOLEANS | (0 if errors is None else errors.kinds & FAILURES)
    with nogil:
        for i in range(size):
            if at[i] < 0:
                continue
            if errors is None or errors.tags[i] < FAILED:
                tags[at[i]] = TRUE
            elif tags[at[i]] == FALSE:
                tags[at[i]] = errors.tags[i]


def pair_singly(
    Vector marks not None,
    Rows chosen not None,
    Rows rows not None,
    Rows partners not None,
    Vector errors,
):
    """In place, give each of `rows` its partner and a true mark. A second partner fails the mark,
    as does a pair's own error."""
    cdef Py_ssize_t i, row
    marks.kinds |= BOOLEANS
    with nogil:
        for i in range(rows.size):
            row = rows.at[i]
            if errors is not None and errors.tags[i] >= FAILED:
                marks.tags[row] = errors.tags[i]
            elif marks.tags[row] == FALSE:
                marks.tags[row] = TRUE
                chosen.at[row] = partners.at[i]
                continue
            elif marks.tags[row] == TRUE:
                marks.tags[row] = REPEATED_KEY
            marks.kinds |= FAILURES


def find_nearest(
    Rows ids not None,
    Rows offsets not None,
    Vector ordered not None,
    Vector values not None,
    int outcomes,
):
    """For each value, the nearest place in its ID's run of `ordered` with which it compares in one
    of these ways, or -1. Each run rises, and holds only values.

    Also gives errors: a value's own, or that its run has a kind which it cannot be ordered against.
    """
    cdef Rows places = new_rows(ids.size)
    cdef Vector errors = filled_vector(ids.size, NIL)
    cdef KeyWriter keys = KeyWriter()
    cdef bint looks_back = outcomes & GREATER
    # The search finds the first entry that the value is not beyond.
    cdef int beyond = 0 if looks_back == (outcomes & EQUAL != 0) else 1
    cdef Py_ssize_t i, first, last, low, size, half
    cdef const int64_t* words = ordered.words
    cdef uint8_t tag
    cdef bint by_words
    cdef int64_t word
    cdef Pace pace = Pace(0, 0)
    with nogil:
        for i in range(ids.size):
            keep_pace(&pace, 1)
            places.at[i] = -1
            tag = values.tags[i]
            if ids.at[i] < 0 or tag <= NIL:
                continue
            first, last = offsets.at[ids.at[i]], offsets.at[ids.at[i] + 1]
            if tag < FAILED and not (
                rank_of(ordered.tags[first]) == rank_of(tag) == rank_of(ordered.tags[last - 1])
            ):
                tag = WRONG_KIND
            if tag >= FAILED:
                errors.tags[i] = tag
                errors.kinds |= FAILURES
                places.at[i] = first
                continue
            by_words = ordered.kinds & ~ABSENT == 1u << tag and tag >= INTEGER
            by_words = by_words and tag != FLOAT and not is_reference(tag)
            low, size, word = first, last - first, values.words[i]
            while size:
                half = size >> 1
                if (
                    (word > words[low + half]) - (word < words[low + half])
                    if by_words
                    else keys.compare(values, i, ordered, low + half)
                ) >= beyond:
                    low, size = low + half + 1, size - half - 1
                else:
                    size = half
            low -= looks_back
            if first <= low < last:
                places.at[i] = low
    return places, errors


def greatest_so_far(Rows offsets not None, Vector values not None):
    """For each row, that of the greatest value in its run up to there."""
    cdef Rows rows = new_rows(values.size)
    cdef KeyWriter keys = KeyWriter()
    cdef Py_ssize_t run, i, best
    with nogil:
        for run in range(offsets.size - 1):
            best = offsets.at[run]
            for i in range(offsets.at[run], offsets.at[run + 1]):
                if keys.compare(values, i, values, best) > 0:
                    best = i
                rows.at[i] = best
    return rows


def narrow_runs(Rows ids not None, Rows offsets not None, Rows firsts, Rows lasts, int32_t most):
    """(IDs, offsets) that give each row its own part of its run: from its place in `firsts` to
    that in `lasts`, and `most` members at most. Either may be None; -1 in one leaves nothing."""
    cdef Rows own = new_rows(ids.size)
    cdef Rows ends = new_rows(2 * ids.size)
    cdef Py_ssize_t i
    cdef int32_t first, last
    with nogil:
        for i in range(ids.size):
            own.at[i] = -1
            if ids.at[i] >= 0:
                first = offsets.at[ids.at[i]] if firsts is None else firsts.at[i]
                last = offsets.at[ids.at[i] + 1] - 1 if lasts is None else lasts.at[i]
                if 0 <= first <= last:
                    own.at[i] = 2 * i
                    ends.at[2 * i] = first
                    ends.at[2 * i + 1] = first + min(last - first + 1, most)
    return own, ends


def sample_rows(Py_ssize_t size, Py_ssize_t wanted, uint64_t seed):
    """`wanted` of `size` rows, in order, with each such choice as likely as any other."""
    cdef Rows rows = new_rows(min(wanted, size))
    cdef Py_ssize_t i, found = 0
    cdef uint64_t draw
    with nogil:
        for i in range(size):
            seed += 0xA0761D6478BD642FULL
            draw = fold_multiply(seed, seed ^ 0xE7037ED1A0B428DBULL) >> 32
            rows.at[found] = i
            found += <Py_ssize_t>(draw * <uint64_t>(size - i) >> 32) < rows.size - found
    return rows
