"""Kernels that pick rows out of groups by rank, without sorting them."""

from libc.math cimport INFINITY, llround
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from steed_ext.accumulators cimport groups_in
from steed_ext.intrinsics cimport as_double, as_word, int128
from steed_ext.kinds cimport (
    FLOAT, INTEGER, INTERVAL, NIL, TIMESTAMP, bit_of, is_reference, is_time,
)
from steed_ext.memory cimport Buffer, Rows, filled_rows, new_buffer, new_rows
from steed_ext.ordering cimport (
    KeyWriter, is_word_number, ordered_float, ordered_integer, to_double,
)
from steed_ext.times cimport moment_of
from steed_ext.vector cimport Vector, filled_vector, new_vector


def count_from(int64_t start, Py_ssize_t size):
    cdef Vector out = filled_vector(size, INTEGER)
    cdef int64_t* words = out.words
    cdef Py_ssize_t i
    with nogil:
        for i in range(size):
            words[i] = start + i
    return out


def mend_runs(Rows offsets not None, Rows rows not None, Vector integers not None):
    """Sort each run of `rows` by its integers, in place; or give up, if that is much work."""
    cdef const int64_t* words = integers.words
    cdef Py_ssize_t run, i, j, moves_left = 4 * rows.size
    cdef int32_t row
    with nogil:
        for run in range(offsets.size - 1):
            for i in range(offsets.at[run] + 1, offsets.at[run + 1]):
                row, j = rows.at[i], i
                while j > offsets.at[run] and words[rows.at[j - 1]] > words[row]:
                    rows.at[j] = rows.at[j - 1]
                    j -= 1
                rows.at[j] = row
                moves_left -= i - j
                if moves_left < 0:
                    with gil:
                        return False
    return True


cdef struct Key:
    void* vector
    const uint8_t* tags
    const int64_t* words
    bint descending
    bint nulls_first


cdef inline int compare_by(const Key* key, KeyWriter writer, int32_t a, int32_t b) except -2 nogil:
    """Below zero if row `a` comes first."""
    cdef uint8_t tag = key.tags[a], other = key.tags[b]
    cdef int64_t x = key.words[a], y = key.words[b]
    cdef int order
    if tag <= NIL or other <= NIL:
        order = (tag <= NIL) - (other <= NIL)
        return -order if key.nulls_first else order
    if tag == other and tag >= INTEGER and tag != FLOAT and (x == y or not is_reference(tag)):
        order = (x > y) - (x < y)
    elif is_word_number(tag) & is_word_number(other) and to_double(tag, x) < to_double(other, y):
        order = -1
    elif is_word_number(tag) & is_word_number(other) and to_double(tag, x) > to_double(other, y):
        order = 1
    else:
        order = writer.compare(<Vector>key.vector, a, <Vector>key.vector, b)
    return -order if key.descending else order


def best_rows(Rows groups, Py_ssize_t size, list keys not None):
    """Each group's first row by (vector, descending, nulls first) keys; -1 if it has none."""
    cdef Rows out = filled_rows(size, -1)
    cdef Buffer memory = new_buffer(len(keys) * sizeof(Key))
    cdef Key* by = <Key*>memory.run.data
    cdef const int32_t* group = groups_in(groups)
    cdef KeyWriter writer = KeyWriter()
    cdef Vector vector
    cdef Py_ssize_t g, i, j, rows = 0, width = len(keys)
    cdef int32_t* best
    cdef int order
    for j, (vector, descending, nulls_first) in enumerate(keys):
        by[j] = Key(<void*>vector, vector.tags, vector.words, descending, nulls_first)
        rows = vector.size
    cdef Key first = by[0]
    # Each leader's first key, if it is a number. Most rows are plainly worse than that.
    cdef Buffer more = new_buffer(8 * size)
    cdef double* bounds = <double*>more.run.data
    cdef double number, sign = -1 if first.descending else 1
    with nogil:
        for g in range(size):
            bounds[g] = INFINITY
        for i in range(rows):
            g = group[i] if group else 0
            number = sign * to_double(first.tags[i], first.words[i])
            if is_word_number(first.tags[i]) & (number > bounds[g]):
                continue
            best = out.at + g
            order = -1 if best[0] < 0 else compare_by(&first, writer, i, best[0])
            j = 1
            while order == 0 and j < width:
                order = compare_by(by + j, writer, i, best[0])
                j += 1
            if order < 0:
                best[0] = i
                bounds[g] = number if is_word_number(first.tags[i]) else INFINITY
    return out


def quantile_places(
    Rows offsets not None, int64_t above, int64_t below, bint descending, bint continuous
):
    """Where the fraction `above / below` falls in each run, were the run in rising order.

    Returns (places, weights): a weight says how far it lies on toward the next place.
    An empty run's place is -1.
    """
    cdef Rows places = new_rows(offsets.size - 1)
    cdef Vector weights = filled_vector(places.size, FLOAT)
    cdef Py_ssize_t i, count, rank
    cdef double weight = 0
    with nogil:
        for i in range(places.size):
            count = offsets.at[i + 1] - offsets.at[i]
            rank = quantile_rank(count, above, below, descending, continuous, &weight)
            weights.words[i] = as_word(weight)
            places.at[i] = offsets.at[i] + rank if count else -1
    return places, weights


cdef struct Item:
    uint64_t key
    Py_ssize_t row


cdef inline Py_ssize_t put_first(Item* items, Py_ssize_t size, uint64_t most) noexcept nogil:
    """Move the items whose key is at most `most` to the front, with no branch, and count them."""
    cdef Py_ssize_t i, count = 0
    cdef Item item
    for i in range(size):
        item = items[i]
        items[i] = items[count]
        items[count] = item
        count += item.key <= most
    return count


cdef void settle(Item* items, Py_ssize_t size, Py_ssize_t rank) noexcept nogil:
    """Put the item of this rank in its place, with none that is less after it."""
    cdef uint64_t a, b, c, pivot, random = size
    cdef Py_ssize_t count
    while size > 1:
        random = random * 0x5851F42D4C957F2DULL + 1
        a = items[(random >> 32) * size >> 32].key
        b = items[(random >> 16 & 0xFFFFFFFFULL) * size >> 32].key
        c = items[size // 2].key
        pivot = max(min(a, b), min(max(a, b), c))
        count = put_first(items, size, pivot)
        if count == size:  # The pivot is the greatest, so its equals are set apart.
            count = put_first(items, size, pivot - 1) if pivot else 0
            if rank >= count:
                return
        if rank < count:
            size = count
        else:
            items += count
            size -= count
            rank -= count


def rows_at(Vector values, Rows rows not None, Rows offsets not None, Rows places not None):
    """(the rows that would be at `places`, the rows just after) if each run of `rows` were sorted.

    The values are of one kind that fits in a word, or are numbers that floats can hold.
    Without them, the runs are sorted already.
    """
    cdef Rows found = filled_rows(places.size, -1)
    cdef Rows after = filled_rows(places.size, -1)
    cdef Py_ssize_t i, j, row, count, rank, longest = 0
    cdef Item least
    if values is None:
        for i in range(places.size):
            if places.at[i] >= 0:
                found.at[i] = rows.at[places.at[i]]
                after.at[i] = rows.at[min(places.at[i] + 1, offsets.at[i + 1] - 1)]
        return found, after
    cdef bint as_floats = values.kinds >> FLOAT & 1
    for i in range(places.size):
        longest = max(longest, offsets.at[i + 1] - offsets.at[i])
    cdef Buffer memory = new_buffer(longest * sizeof(Item))
    cdef Item* items = <Item*>memory.run.data
    with nogil:
        for i in range(places.size):
            count = offsets.at[i + 1] - offsets.at[i]
            if count == 0:
                continue
            for j in range(count):
                row = rows.at[offsets.at[i] + j]
                items[j].row = row
                if as_floats:
                    items[j].key = ordered_float(to_double(values.tags[row], values.words[row]))
                else:
                    items[j].key = ordered_integer(values.words[row])
            rank = places.at[i] - offsets.at[i]
            settle(items, count, rank)
            least = items[min(rank + 1, count - 1)]
            for j in range(rank + 2, count):
                if items[j].key < least.key:
                    least = items[j]
            found.at[i] = items[rank].row
            after.at[i] = least.row
    return found, after


def interpolate(Vector low not None, Vector high not None, Vector weights not None):
    """Values part of the way from `low` to `high`: floats, timestamps or intervals.

    A value of another kind stays as in `low`. `high` is read only where the weight is not zero.
    """
    cdef Vector out = new_vector(low.size, 0, low.sources)
    cdef Py_ssize_t i
    cdef uint8_t tag
    cdef int64_t word
    cdef double weight, a, b
    with nogil:
        for i in range(out.size):
            tag, word, weight = low.tags[i], low.words[i], as_double(weights.words[i])
            if is_word_number(tag):
                a = to_double(tag, word)
                b = to_double(high.tags[i], high.words[i]) if weight else a
                tag, word = FLOAT, as_word(a if a == b else a * (1 - weight) + b * weight)
            elif is_time(tag) or tag == INTERVAL:
                word = moment_of(tag, word).micros
                if weight:
                    b = <double>(<int128>moment_of(high.tags[i], high.words[i]).micros - word)
                    word += llround(b * weight)
                tag = TIMESTAMP if is_time(tag) else tag
            out.tags[i] = tag
            out.words[i] = word
            out.kinds |= bit_of(tag)
    return out
