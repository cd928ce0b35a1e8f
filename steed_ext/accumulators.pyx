"""Aggregate states, in arrays indexed by group.

`update(groups, size, values)` takes a group for each row, or None if all are in group 0, and the
number of groups so far. `finish(size)` gives a row for each group, and ends the state's use;
another state can take that in through `merge`, which is called like `update`.
"""

cimport cython
from libc.math cimport isfinite, isinf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

from steed_ext.gather cimport Cells, Gatherer, copy_cell
from steed_ext.intrinsics cimport add_overflows, as_double, as_word, int128, unlikely
from steed_ext.kinds cimport (
    ABSENT, DECIMAL, FAILURES, FLOAT, INTEGER, NIL, OUT_OF_RANGE, WRONG_KIND, bit_of, is_value,
)
from steed_ext.memory cimport Buffer, Rows, Text, extend, new_buffer
from steed_ext.ordering cimport KeyWriter, is_word_number, rank_of, to_double
from steed_ext.vector cimport Strings, Vector, new_vector


# With few groups, neighbouring rows often update the same one, and each would wait for the last.
# So rows take turns among several copies of the state.
cdef enum:
    FEW_GROUPS = 256
    LANES = 4


cdef int widen(Vector state, Py_ssize_t size, uint8_t tag) except -1:
    """Add groups, with this tag and a zero word, until there are `size`."""
    state.make_room(size)
    if size > state.size:
        memset(state.tags + state.size, tag, size - state.size)
        memset(state.words + state.size, 0, 8 * (size - state.size))
        state.size = size
    return 0


cdef void* widen_words(Buffer words, Py_ssize_t size) except NULL:
    cdef size_t extra = max(8 * size - <Py_ssize_t>words.run.size, 0)
    memset(extend(&words.run, extra), 0, extra)
    return words.run.data


cdef inline const int32_t* groups_in(Rows groups) noexcept:
    return <int32_t*>NULL if groups is None else groups.at


@cython.final
cdef class Count:
    """Counts values; a constant counts once for each of `rows`."""

    cdef Vector counts

    def __cinit__(self):
        self.counts = new_vector(0, 1 << INTEGER)

    def update(self, Rows groups, Py_ssize_t size, Vector values not None, Py_ssize_t rows):
        widen(self.counts, size, INTEGER)
        cdef int64_t* counts = self.counts.words
        cdef const int32_t* group = groups_in(groups)
        cdef const uint8_t* tags = values.tags
        cdef bint every_row = not values.kinds & ABSENT
        cdef Py_ssize_t i, total = 0, lane_count = size * <Py_ssize_t>LANES
        cdef int32_t[FEW_GROUPS * LANES] lanes
        if values.constant and tags[0] <= NIL:
            return
        if group == NULL and (every_row or values.constant):
            counts[0] += rows
            return
        with nogil:
            if group == NULL:
                for i in range(rows):
                    total += tags[i] > NIL
                counts[0] += total
            elif size <= FEW_GROUPS and not values.constant:
                memset(lanes, 0, 4 * lane_count)
                for i in range(rows):
                    lanes[group[i] * <int>LANES + (i & (LANES - 1))] += tags[i] > NIL
                for i in range(lane_count):
                    counts[i // <int>LANES] += lanes[i]
            elif size <= FEW_GROUPS:
                memset(lanes, 0, 4 * lane_count)
                for i in range(rows):
                    lanes[group[i] * <int>LANES + (i & (LANES - 1))] += 1
                for i in range(lane_count):
                    counts[i // <int>LANES] += lanes[i]
            elif every_row or values.constant:
                for i in range(rows):
                    counts[group[i]] += 1
            else:
                for i in range(rows):
                    counts[group[i]] += tags[i] > NIL

    def merge(self, Rows groups, Py_ssize_t size, Vector counts not None, Py_ssize_t rows):
        widen(self.counts, size, INTEGER)
        cdef const int32_t* group = groups_in(groups)
        cdef int64_t* totals = self.counts.words
        cdef Py_ssize_t i
        with nogil:
            for i in range(rows):
                totals[group[i] if group else 0] += counts.words[i]

    def finish(self, Py_ssize_t size):
        widen(self.counts, size, INTEGER)
        return self.counts


@cython.final
cdef class Sum:
    """Adds integers exactly, and floats apart from them. It passes over decimals."""

    cdef Vector sums  # Each tag is the widest kind met; each word, the integers' low 64 bits.
    cdef Buffer carries  # Multiples of 2^64, once any sum has overflowed.
    cdef Buffer floats  # Once any float has been met.

    def __cinit__(self):
        self.sums = new_vector(0, 1 << NIL | 1 << INTEGER)
        self.carries = new_buffer(0)
        self.floats = new_buffer(0)

    def update(self, Rows groups, Py_ssize_t size, Vector values not None, Py_ssize_t rows):
        widen(self.sums, size, NIL)
        cdef int64_t* sums = self.sums.words
        cdef uint8_t* kinds = self.sums.tags
        cdef const int32_t* group = groups_in(groups)
        cdef const uint8_t* tags = values.tags
        cdef const int64_t* words = values.words
        cdef double* floats
        cdef double before, value
        cdef Py_ssize_t i, g
        cdef int64_t word, total
        cdef uint8_t is_integer, is_float
        if values.kinds & 1 << INTEGER:
            with nogil:
                for i in range(rows):
                    g = group[i] if group else 0
                    is_integer = tags[i] == INTEGER
                    word = words[i] & -<int64_t>is_integer
                    if unlikely(add_overflows(sums[g], word, &total)):
                        self.carry(g, size, 1 if word > 0 else -1)
                    sums[g] = total
                    if size > FEW_GROUPS:
                        kinds[g] = max(kinds[g], <uint8_t>(is_integer * INTEGER))
                    elif unlikely(kinds[g] < is_integer * INTEGER):
                        kinds[g] = INTEGER
        if values.kinds & 1 << FLOAT:
            floats = <double*>widen_words(self.floats, size)
            with nogil:
                for i in range(rows):
                    g = group[i] if group else 0
                    is_float = tags[i] == FLOAT
                    before = floats[g]
                    value = as_double(words[i] & -<int64_t>is_float)
                    floats[g] = before + value
                    if unlikely(kinds[g] < is_float * FLOAT) or size > FEW_GROUPS:
                        kinds[g] = max(kinds[g], <uint8_t>(is_float * FLOAT))
                    if unlikely(isinf(before + value)) and isfinite(before) and isfinite(value):
                        kinds[g] = OUT_OF_RANGE

    cdef int carry(self, Py_ssize_t group, Py_ssize_t size, int sign) except -1 nogil:
        if self.carries.run.size < <size_t>(8 * size):
            with gil:
                widen_words(self.carries, size)
        (<int64_t*>self.carries.run.data)[group] += sign
        return 0

    def finish(self, Py_ssize_t size):
        cdef Vector out = self.sums
        widen(out, size, NIL)
        if not self.carries.run.size and not self.floats.run.size:
            return out
        cdef int64_t* carries = <int64_t*>widen_words(self.carries, size)
        cdef double* floats = <double*>widen_words(self.floats, size)
        cdef Strings decimals = Strings()
        cdef Py_ssize_t g
        cdef int128 whole
        out.set_sources((decimals,))
        with nogil:
            for g in range(size):
                whole = (<int128>carries[g] << 64) + out.words[g]
                if out.tags[g] == FLOAT:
                    out.words[g] = as_word(floats[g] + <double>whole)
                elif carries[g] and out.tags[g] == INTEGER:
                    out.tags[g] = DECIMAL
                    out.words[g] = add_digits(decimals, whole)
                out.kinds |= bit_of(out.tags[g])
        return out


cdef int64_t add_digits(Strings decimals, int128 value) except -1 nogil:
    cdef uint8_t[48] digits
    cdef int start = 48
    cdef bint negative = value < 0
    if negative:
        value = -value
    while value:
        start -= 1
        digits[start] = c'0' + <uint64_t>(value % 10)
        value //= 10
    digits[start - 1] = c'-'
    return decimals.add(Text(&digits[start - negative], 48 - start + negative))


@cython.final
cdef class Extreme:
    """Keeps the greatest value if `sign` is 1, the least if -1. Unlike domains fail the group."""

    cdef Vector best
    cdef int sign

    def __cinit__(self, int sign):
        self.best = new_vector(0, 1 << NIL)
        self.sign = sign

    def update(self, Rows groups, Py_ssize_t size, Vector values not None, Py_ssize_t rows):
        cdef Vector best = self.best
        widen(best, size, NIL)
        cdef Gatherer inputs = Gatherer([best, values])
        cdef const Cells* cells = inputs.cells + 1
        cdef const int32_t* group = groups_in(groups)
        cdef const uint8_t* tags = values.tags
        cdef const int64_t* words = values.words
        cdef uint8_t* best_tags = best.tags
        cdef int64_t* best_words = best.words
        cdef KeyWriter keys = KeyWriter()
        cdef uint8_t wins
        cdef int64_t flip = -<int64_t>(self.sign < 0)  # Inverting reverses the order.
        cdef Py_ssize_t i, g
        best.kinds |= values.kinds & ~ABSENT
        best.set_sources(inputs.sources)
        with nogil:
            if not best.kinds & ~(ABSENT | 1 << INTEGER):
                for i in range(rows):
                    g = group[i] if group else 0
                    wins = (tags[i] == INTEGER) & (
                        (best_tags[g] == NIL) | (words[i] ^ flip > best_words[g] ^ flip)
                    )
                    if size > FEW_GROUPS:  # A row often wins, so a branch would be a coin toss.
                        best_words[g] ^= (best_words[g] ^ words[i]) & -<int64_t>wins
                        best_tags[g] = max(best_tags[g], tags[i])
                    elif unlikely(wins):
                        best_words[g] = words[i]
                        best_tags[g] = INTEGER
            else:
                for i in range(rows):
                    g = group[i] if group else 0
                    if is_word_number(tags[i]) & is_word_number(best_tags[g]) and self.sign * (
                        to_double(tags[i], words[i]) - to_double(best_tags[g], best_words[g])
                    ) < 0:
                        continue  # Plainly no better, as most rows are.
                    if not is_value(tags[i]) or best_tags[g] == WRONG_KIND:
                        continue
                    if best_tags[g] == NIL:
                        copy_cell(best, g, cells, i)
                    elif rank_of(tags[i]) != rank_of(best_tags[g]):
                        best_tags[g] = WRONG_KIND
                        best.kinds |= FAILURES
                    elif keys.compare(values, i, best, g) == self.sign:
                        copy_cell(best, g, cells, i)

    def finish(self, Py_ssize_t size):
        widen(self.best, size, NIL)
        return self.best
