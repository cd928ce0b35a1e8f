"""Aggregate states, in arrays indexed by group.

`update(groups, size, values)` takes a group for each row, or None if all are in group 0, and the
number of groups so far. `finish(size)` gives a row for each group, and ends the state's use;
another state can take that in through `merge`, which is called like `update`.
"""

cimport cython
from libc.math cimport isfinite, isinf, isnan
from libc.stdint cimport INT64_MIN, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from steed_ext.gather cimport Cells, Gatherer, copy_cell
from steed_ext.intrinsics cimport (
    add_overflows, as_double, as_word, int128, trailing_zeros, unlikely, wide_void,
)
from steed_ext.kinds cimport (
    ABSENT, BOOLEANS, DECIMAL, FAILURES, FLOAT, INTEGER, NIL, OUT_OF_RANGE, REFERENCES, WRONG_KIND,
    bit_of, is_value,
)
from steed_ext.memory cimport Buffer, Rows, Text, extend, new_buffer
from steed_ext.ordering cimport KeyWriter, is_word_number, rank_of, to_double
from steed_ext.vector cimport Strings, Vector, new_vector


# With few groups, neighbouring rows often update the same one, and each would wait for the last.
# So rows take turns among several copies of the state.
cdef enum:
    FEW_GROUPS = 256
    LANES = 4
    WIDE_LANES = 32


cdef int widen(Vector state, Py_ssize_t size, uint8_t tag) except -1:
    """Add groups, with this tag and a zero word, until there are `size`."""
    state.make_room(size)
    if size > state.size:
        memset(state.tags + state.size, tag, size - state.size)
        memset(state.words + state.size, 0, 8 * (size - state.size))
        state.size = size
    return 0


cdef void* widen_cells(Buffer cells, Py_ssize_t size, Py_ssize_t width) except NULL:
    """Add cells of `width` zero bytes until there are `size`."""
    cdef size_t extra = max(width * size - <Py_ssize_t>cells.run.size, 0)
    memset(extend(&cells.run, extra), 0, extra)
    return cells.run.data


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
            elif size <= FEW_GROUPS and not (every_row or values.constant):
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


# A sum of floats, and what rounding has taken from it. Together they are all but exact, so the
# order of the rows hardly ever shows in the result.
cdef struct Total:
    double rounded
    double lost

cdef struct Lane:
    int64_t sum
    int64_t is_used


cdef inline void add_float(Total* total, double value) noexcept nogil:
    cdef double before = total.rounded
    cdef double after = before + value
    cdef double taken = after - before
    total.rounded = after
    total.lost += (before - (after - taken)) + (value - taken)


cdef wide_void add_side_by_side(const double* values, Py_ssize_t size, Total* out) noexcept nogil:
    """Add a multiple of WIDE_LANES floats to one total, in a loop that is vectorized."""
    cdef double[WIDE_LANES] rounded, lost
    cdef Py_ssize_t i, j
    cdef Total total
    memset(rounded, 0, sizeof(rounded))
    memset(lost, 0, sizeof(lost))
    for i in range(size // <int>WIDE_LANES):
        for j in range(<int>WIDE_LANES):
            total = Total(rounded[j], lost[j])
            add_float(&total, values[i * <int>WIDE_LANES + j])
            rounded[j], lost[j] = total.rounded, total.lost
    for j in range(<int>WIDE_LANES):
        add_float(out, rounded[j])
        out.lost += lost[j]


cdef inline Py_ssize_t lane_of(const int32_t* group, Py_ssize_t row) noexcept nogil:
    return (group[row] * <Py_ssize_t>LANES if group else 0) + (row & (LANES - 1))


@cython.final
cdef class Sum:
    """Adds integers exactly, and floats apart from them. It passes over decimals."""

    cdef Vector sums  # Each tag is the widest kind met; each word, the integers' low 64 bits.
    cdef Buffer carries  # Multiples of 2^64, once any sum has overflowed.
    cdef Buffer floats  # Totals, once any float has been met.

    def __cinit__(self):
        self.sums = new_vector(0, 1 << NIL | 1 << INTEGER)
        self.carries = new_buffer(0)
        self.floats = new_buffer(0)

    def update(self, Rows groups, Py_ssize_t size, Vector values not None, Py_ssize_t rows):
        widen(self.sums, size, NIL)
        cdef const int32_t* group = groups_in(groups)
        cdef bint in_lanes = size <= FEW_GROUPS and rows > size * <Py_ssize_t>LANES
        if values.kinds & 1 << FLOAT:
            widen_cells(self.floats, size, sizeof(Total))
        with nogil:
            if values.kinds & 1 << INTEGER and not (
                in_lanes and self.integers_in_lanes(group, values, rows)
            ):
                self.add_integers(group, values, rows)
            if values.kinds & 1 << FLOAT and not (
                in_lanes and self.floats_in_lanes(group, values, rows)
            ):
                self.add_floats(group, values, rows)

    cdef bint integers_in_lanes(
        self, const int32_t* group, Vector values, Py_ssize_t rows
    ) except -1 nogil:
        """Returns false, having added nothing, if a lane overflows."""
        cdef Lane[FEW_GROUPS * LANES] lanes
        cdef Lane* lane
        cdef const uint8_t* tags = values.tags
        cdef const int64_t* words = values.words
        cdef Py_ssize_t i, g, count = self.sums.size * <Py_ssize_t>LANES
        cdef int64_t mask, total
        memset(lanes, 0, count * sizeof(Lane))
        for i in range(rows):
            lane = &lanes[lane_of(group, i)]
            mask = -<int64_t>(tags[i] == INTEGER)
            if unlikely(add_overflows(lane.sum, words[i] & mask, &total)):
                return False
            lane.sum = total
            lane.is_used |= mask
        for i in range(count):
            if lanes[i].is_used:
                g = i // <int>LANES
                self.add_integer(self.sums.words, g, lanes[i].sum)
                self.sums.tags[g] = max(self.sums.tags[g], <uint8_t>INTEGER)
        return True

    cdef int add_integers(
        self, const int32_t* group, Vector values, Py_ssize_t rows
    ) except -1 nogil:
        cdef const uint8_t* tags = values.tags
        cdef const int64_t* words = values.words
        cdef int64_t* sums = self.sums.words
        cdef uint8_t* kinds = self.sums.tags
        cdef Py_ssize_t i, g
        cdef uint8_t is_integer
        for i in range(rows):
            g = group[i] if group else 0
            is_integer = tags[i] == INTEGER
            self.add_integer(sums, g, words[i] & -<int64_t>is_integer)
            kinds[g] = max(kinds[g], <uint8_t>(is_integer * INTEGER))
        return 0

    cdef inline int add_integer(self, int64_t* sums, Py_ssize_t g, int64_t word) except -1 nogil:
        cdef int64_t total
        if unlikely(add_overflows(sums[g], word, &total)):
            self.carry(g, 1 if word > 0 else -1)
        sums[g] = total
        return 0

    cdef int carry(self, Py_ssize_t group, int sign) except -1 nogil:
        if self.carries.run.size < <size_t>(8 * self.sums.size):
            with gil:
                widen_cells(self.carries, self.sums.size, 8)
        (<int64_t*>self.carries.run.data)[group] += sign
        return 0

    cdef bint floats_in_lanes(
        self, const int32_t* group, Vector values, Py_ssize_t rows
    ) noexcept nogil:
        """Returns false, having added nothing, if a lane does not stay finite."""
        cdef Total[FEW_GROUPS * LANES] lanes
        cdef const uint8_t* tags = values.tags
        cdef const int64_t* words = values.words
        cdef Py_ssize_t i, count = self.sums.size * <Py_ssize_t>LANES
        cdef Py_ssize_t done = 0
        cdef int64_t word, mask
        for i in range(count):
            lanes[i] = Total(-0.0, 0.0)  # Adding anything but -0.0 marks the lane as used.
        if values.kinds == 1 << FLOAT:
            if group == NULL:
                done = rows - rows % <int>WIDE_LANES
                add_side_by_side(<double*>words, done, lanes)
            for i in range(done, rows):
                add_float(&lanes[lane_of(group, i)], as_double(words[i]) + 0.0)
        else:
            for i in range(rows):
                mask = -<int64_t>(tags[i] == FLOAT)
                word = words[i] if words[i] != INT64_MIN else 0
                add_float(&lanes[lane_of(group, i)], as_double(word & mask | INT64_MIN & ~mask))
        for i in range(count):
            if isnan(lanes[i].lost):
                return False
        for i in range(count):
            if as_word(lanes[i].rounded) != INT64_MIN:
                self.add_checked(i // <int>LANES, lanes[i].rounded, FLOAT)
                (<Total*>self.floats.run.data)[i // <int>LANES].lost += lanes[i].lost
        return True

    cdef void add_floats(self, const int32_t* group, Vector values, Py_ssize_t rows) noexcept nogil:
        cdef const uint8_t* tags = values.tags
        cdef const int64_t* words = values.words
        cdef Py_ssize_t i
        cdef uint8_t is_float
        for i in range(rows):
            is_float = tags[i] == FLOAT
            self.add_checked(
                group[i] if group else 0, as_double(words[i] & -<int64_t>is_float), is_float * FLOAT
            )

    cdef inline void add_checked(self, Py_ssize_t g, double value, uint8_t kind) noexcept nogil:
        cdef Total* total = <Total*>self.floats.run.data + g
        cdef double before = total.rounded
        add_float(total, value)
        if unlikely(isinf(before + value)) and isfinite(before) and isfinite(value):
            kind = OUT_OF_RANGE
        self.sums.tags[g] = max(self.sums.tags[g], kind)

    def remainders(self, Py_ssize_t size):
        """What `finish`, called after this, rounds off each float; None if there is none."""
        if not self.floats.run.size:
            return None
        widen(self.sums, size, NIL)
        cdef Vector out = new_vector(size, 1 << NIL | 1 << FLOAT)
        cdef Py_ssize_t g
        widen_cells(self.floats, size, sizeof(Total))
        with nogil:
            for g in range(size):
                out.tags[g] = FLOAT if self.sums.tags[g] == FLOAT else NIL
                out.words[g] = as_word(self.total_of(g).lost)
        return out

    cdef inline int128 whole_of(self, Py_ssize_t g) noexcept nogil:
        cdef bint has_carry = <size_t>(8 * g) < self.carries.run.size
        cdef int128 carry = (<int64_t*>self.carries.run.data)[g] if has_carry else 0
        return (carry << 64) + self.sums.words[g]

    cdef inline Total total_of(self, Py_ssize_t g) noexcept nogil:
        """The integers and the floats together, with as little as can be left in `lost`."""
        cdef Total parts = (<Total*>self.floats.run.data)[g]
        cdef int128 whole = self.whole_of(g)
        add_float(&parts, <double><int64_t>whole if whole == <int64_t>whole else <double>whole)
        cdef Total total = Total(parts.rounded, 0.0)
        if isfinite(parts.rounded):
            add_float(&total, parts.lost)
        return total

    def finish(self, Py_ssize_t size):
        cdef Vector out = self.sums
        widen(out, size, NIL)
        if not self.carries.run.size and not self.floats.run.size:
            return out
        cdef Strings decimals = Strings()
        cdef Py_ssize_t g
        if self.floats.run.size:
            widen_cells(self.floats, size, sizeof(Total))
        out.set_sources((decimals,))
        out.kinds = 0
        with nogil:
            for g in range(size):
                if out.tags[g] == FLOAT:
                    out.words[g] = as_word(self.total_of(g).rounded)
                elif out.tags[g] == INTEGER and self.whole_of(g) != out.words[g]:
                    out.tags[g] = DECIMAL
                    out.words[g] = add_digits(decimals, self.whole_of(g))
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
        cdef double sign = self.sign
        cdef int64_t flip = -<int64_t>(self.sign < 0)  # Inverting reverses the order.
        cdef Py_ssize_t i, g
        best.kinds |= values.kinds & ~ABSENT
        best.set_sources(inputs.sources)
        cdef uint32_t kinds = best.kinds & ~ABSENT
        cdef uint8_t tag = trailing_zeros(kinds | FAILURES)
        cdef bint is_one_word = kinds == bit_of(tag)
        is_one_word = is_one_word and not kinds & (1 << FLOAT | REFERENCES | FAILURES)
        with nogil:
            if not kinds & ~BOOLEANS:
                for i in range(rows):
                    g = group[i] if group else 0
                    # Of the two booleans, the better becomes the higher.
                    wins = (tags[i] > NIL) & (tags[i] ^ (flip & 1) > best_tags[g] ^ (flip & 1))
                    if unlikely(wins):
                        best_tags[g] = tags[i]
            elif is_one_word and size <= FEW_GROUPS:
                for i in range(rows):
                    g = group[i] if group else 0
                    # In arithmetic, so that the compiler makes one branch, which is seldom taken.
                    wins = (best_tags[g] == NIL) + (words[i] ^ flip > best_words[g] ^ flip)
                    if unlikely(min(wins, tags[i] >> 1)):
                        best_words[g] = words[i]
                        best_tags[g] = tag
            elif is_one_word:  # A row often wins, so a branch would be a coin toss.
                for i in range(rows):
                    g = group[i] if group else 0
                    wins = (best_tags[g] == NIL) | (words[i] ^ flip > best_words[g] ^ flip)
                    best_words[g] ^= (best_words[g] ^ words[i]) & -<int64_t>(wins & (tags[i] > NIL))
                    best_tags[g] = max(best_tags[g], tags[i])
            elif kinds == 1 << FLOAT:
                for i in range(rows):
                    g = group[i] if group else 0
                    if sign * as_double(words[i]) <= sign * as_double(best_words[g]) and (
                        best_tags[g] == FLOAT
                    ):
                        continue
                    if tags[i] == FLOAT and (
                        best_tags[g] == NIL or keys.compare(values, i, best, g) == self.sign
                    ):
                        best_tags[g], best_words[g] = FLOAT, words[i]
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


@cython.final
cdef class Product:
    """Multiplies integers and floats, as floats."""

    cdef Vector products

    def __cinit__(self):
        self.products = new_vector(0, 1 << NIL | 1 << FLOAT | FAILURES)

    def update(self, Rows groups, Py_ssize_t size, Vector values not None, Py_ssize_t rows):
        cdef Vector out = self.products
        widen(out, size, NIL)
        cdef const int32_t* group = groups_in(groups)
        cdef double before, value
        cdef Py_ssize_t i, g
        with nogil:
            for i in range(rows):
                if is_word_number(values.tags[i]):
                    g = group[i] if group else 0
                    before = 1.0 if out.tags[g] == NIL else as_double(out.words[g])
                    value = to_double(values.tags[i], values.words[i])
                    out.words[g] = as_word(before * value)
                    out.tags[g] = max(out.tags[g], <uint8_t>FLOAT)
                    if unlikely(isinf(before * value)) and isfinite(before) and isfinite(value):
                        out.tags[g] = OUT_OF_RANGE

    def finish(self, Py_ssize_t size):
        widen(self.products, size, NIL)
        return self.products
