"""Kernels for keys that repeat or rise from row to row, as those of a sorted table do."""

cimport cython
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memmove, memset

from steed_ext.intrinsics cimport (
    equal_bits, load64, prefetch, swap_bytes, trailing_zeros, wide_void,
)
from steed_ext.kinds cimport INTEGER, NIL, STRING
from steed_ext.memory cimport Buffer, Rows, Text, check_row_count, new_buffer, new_rows
from steed_ext.ordering cimport KeyWriter
from steed_ext.pacing cimport Pace, keep_pace
from steed_ext.text cimport compare_text
from steed_ext.vector cimport Vector, filled_vector, read_text


cdef enum:
    BLOCK = 512
    SLACK = 8  # Rows that `fill` may write past its end.
    SEEK_COST = 64  # In rows that could have been hashed instead.
    FREE_SEEKS = 32


cdef wide_void mark_changes(
    const uint8_t* tags, const int64_t* words, Py_ssize_t size, uint8_t* marks
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        marks[i] |= (tags[i] != tags[i - 1]) | ((words[i] != words[i - 1]) & (tags[i] >= INTEGER))


cdef inline int order_of_texts(Text a, Text b) noexcept nogil:
    """`compare_text`, with no call for the texts that differ early."""
    cdef Py_ssize_t i = 0, shared = min(a.size, b.size)
    cdef uint64_t x, y
    while i + 8 <= shared:
        x, y = load64(a.data + i), load64(b.data + i)
        if x != y:
            return 1 if swap_bytes(x) > swap_bytes(y) else -1
        i += 8
    return compare_text(Text(a.data + i, a.size - i), Text(b.data + i, b.size - i))


cdef inline int order_of(
    KeyWriter writer, Vector a, Py_ssize_t i, Vector b, Py_ssize_t j
) except -2 nogil:
    """-1, 0 or 1. Nulls are equal, and come last."""
    cdef uint8_t x = a.tags[i], y = b.tags[j]
    cdef Text left, right
    if x == INTEGER and y == INTEGER:
        return (a.words[i] > b.words[j]) - (a.words[i] < b.words[j])
    if x <= NIL or y <= NIL:
        return (x <= NIL) - (y <= NIL)
    if a is b and x == y and a.words[i] == b.words[j]:
        return 0
    if x == STRING and y == STRING:
        read_text(a, i, &left)
        read_text(b, j, &right)
        return order_of_texts(left, right)
    return writer.compare(a, i, b, j)


cdef int break_ties(
    KeyWriter writer, Vector values, const int32_t* rows, Py_ssize_t size, int8_t* orders
) except -1 nogil:
    """Where an order is yet zero, set it to that of a row against the one listed before it."""
    cdef const int64_t* words = values.words
    cdef Text text, last
    cdef Py_ssize_t i
    if values.kinds == 1 << INTEGER:
        for i in range(1, size):
            if not orders[i] and words[rows[i]] != words[rows[i - 1]]:
                orders[i] = 1 if words[rows[i]] > words[rows[i - 1]] else -1
    elif values.kinds == 1 << STRING and size:
        read_text(values, rows[0], &last)
        for i in range(1, size):
            read_text(values, rows[i], &text)
            prefetch(text.data + 512)  # In a sorted dictionary, the next ones lie there.
            if not orders[i]:
                orders[i] = order_of_texts(text, last)
            last = text
    else:
        for i in range(1, size):
            if not orders[i]:
                orders[i] = order_of(writer, values, rows[i], values, rows[i - 1])
    return 0


@cython.final
cdef class Keys:
    """Vectors side by side, none of them a constant."""

    cdef list vectors
    cdef Buffer memory
    cdef void** at
    cdef Py_ssize_t width

    def __cinit__(self, list vectors not None):
        cdef Vector vector
        cdef Py_ssize_t i
        self.vectors, self.width = vectors, len(vectors)
        self.memory = new_buffer(self.width * sizeof(void*))
        self.at = <void**>self.memory.run.data
        for i, vector in enumerate(vectors):
            self.at[i] = <void*>vector

    cdef Py_ssize_t find_starts(
        self, Py_ssize_t start, Py_ssize_t stop, int32_t* out
    ) noexcept nogil:
        """Lists the rows of one block whose tags or words are not those of the row before."""
        cdef uint8_t[BLOCK] marks
        cdef Py_ssize_t i, found = 0, first = max(start, 1)
        cdef uint32_t bits
        memset(marks, 0, BLOCK)
        marks[0] = start == 0
        for i in range(self.width):
            mark_changes(
                (<Vector>self.at[i]).tags + first,
                (<Vector>self.at[i]).words + first,
                stop - first,
                &marks[first - start],
            )
        for i in range(0, stop - start, 16):
            bits = equal_bits(&marks[i], 1)
            while bits:
                out[found] = start + i + trailing_zeros(bits)
                found += 1
                bits &= bits - 1
        return found

    cdef inline int compare(
        self, KeyWriter writer, Py_ssize_t row, Keys other, Py_ssize_t other_row
    ) except -2 nogil:
        cdef Py_ssize_t i
        cdef int order
        for i in range(self.width):
            order = order_of(writer, <Vector>self.at[i], row, <Vector>other.at[i], other_row)
            if order:
                return order
        return 0

    cdef Py_ssize_t count_rising(
        self, KeyWriter writer, const int32_t* rows, Py_ssize_t size
    ) except -1 nogil:
        """How many of a block's rows, from the first, are each greater than the one before."""
        cdef int8_t[BLOCK] orders
        cdef Py_ssize_t i
        memset(orders, 0, BLOCK)
        for i in range(self.width):
            break_ties(writer, <Vector>self.at[i], rows, size, orders)
        for i in range(1, size):
            if orders[i] <= 0:
                return i
        return size


cdef inline void fill(int32_t* out, Py_ssize_t size, int32_t value) noexcept nogil:
    """The first few take no test, which short runs would make a coin toss."""
    cdef Py_ssize_t i
    for i in range(<Py_ssize_t>SLACK):
        out[i] = value
    for i in range(<Py_ssize_t>SLACK, size):
        out[i] = value


cdef Rows rows_with_slack(Py_ssize_t size):
    cdef Rows rows = new_rows(size + <Py_ssize_t>SLACK)
    rows.size = size
    return rows


def find_runs(list vectors not None, Py_ssize_t size, Py_ssize_t length):
    """The offsets of runs of rows that are alike; None once they prove shorter than `length`.

    Two runs in a row may yet be equal, as 1 and 1.0 are.
    """
    if length < 1:
        raise ValueError("a run has at least one row")
    cdef Keys keys = Keys(vectors)
    cdef Rows offsets = new_rows(size // length + <Py_ssize_t>(2 * BLOCK))
    cdef Py_ssize_t stop, start = 0, found = 0
    with nogil:
        while start < size and found <= start // length + <Py_ssize_t>(BLOCK // 16):
            stop = min(start + <Py_ssize_t>BLOCK, size)
            found += keys.find_starts(start, stop, offsets.at + found)
            start = stop
    if start < size or found * length > size:
        return None
    offsets.at[found] = size
    offsets.size = found + 1
    return offsets


def spread_runs(Rows offsets not None, Rows numbers not None):
    """For each row, its run's number."""
    cdef Rows out = rows_with_slack(offsets.at[numbers.size])
    cdef Py_ssize_t i
    with nogil:
        for i in range(numbers.size):
            fill(out.at + offsets.at[i], offsets.at[i + 1] - offsets.at[i], numbers.at[i])
    return out


def run_lengths(Rows offsets not None):
    cdef Vector out = filled_vector(offsets.size - 1, INTEGER)
    cdef Py_ssize_t i
    for i in range(out.size):
        out.words[i] = offsets.at[i + 1] - offsets.at[i]
    return out


def rows_of_runs(Rows offsets not None, Rows runs not None):
    cdef Py_ssize_t i, size = 0
    cdef int32_t row, stop
    for i in range(runs.size):
        size += offsets.at[runs.at[i] + 1] - offsets.at[runs.at[i]]
    cdef Rows out = new_rows(size)
    cdef int32_t* at = out.at
    with nogil:
        for i in range(runs.size):
            stop = offsets.at[runs.at[i] + 1]
            for row in range(offsets.at[runs.at[i]], stop):
                at[0] = row
                at += 1
    return out


def is_sorted(list keys not None, Py_ssize_t size):
    """Whether rows are in the order of (vector, descending, nulls first) keys already."""
    cdef Keys columns = Keys([key[0] for key in keys])
    cdef Rows signs = Rows([-1 if key[1] else 1 for key in keys])
    cdef Rows null_signs = Rows([-1 if key[2] else 1 for key in keys])
    cdef KeyWriter writer = KeyWriter()
    cdef Pace pace = Pace(0, 0)
    cdef Py_ssize_t i, row
    cdef const uint8_t* tags
    cdef int order = 0
    with nogil:
        for row in range(1, size):
            keep_pace(&pace, 1)
            for i in range(columns.width):
                order = order_of(writer, <Vector>columns.at[i], row - 1, <Vector>columns.at[i], row)
                if order:
                    tags = (<Vector>columns.at[i]).tags + row - 1
                    order *= signs.at[i] if min(tags[0], tags[1]) > NIL else null_signs.at[i]
                    break
            if order > 0:
                break
    return order <= 0


@cython.final
cdef class SortedTable:
    """Numbers distinct rows of keys from 0, as a KeyTable does, while they mostly rise.

    The IDs lie in the order of their keys, with a gap after the last one used. So a key that
    continues a rising stretch is compared with only its two neighbours.
    """

    cdef Rows ids
    cdef Py_ssize_t left, right  # The gap.
    cdef Py_ssize_t credit  # Earned by new keys, and spent on moving the gap.
    # Of the call at hand:
    cdef KeyWriter writer
    cdef Keys held, keys
    cdef int32_t size, before
    cdef int32_t* firsts

    def __cinit__(self):
        self.ids = new_rows(0)
        self.credit = FREE_SEEKS * SEEK_COST
        self.writer = KeyWriter()

    def assign(self, list held not None, list keys not None, Py_ssize_t size):
        """(IDs, new rows), given the keys of the IDs so far.

        None if hashing would be quicker; the table is then of no further use.
        """
        check_row_count(self.size + size)
        cdef Rows ids = rows_with_slack(size)
        cdef Rows new = new_rows(size)
        cdef int32_t[BLOCK + 1] starts
        cdef Py_ssize_t runs, stop, start = 0
        cdef int32_t id = 0
        cdef Pace pace = Pace(0, 0)
        self.held, self.keys = Keys(held), Keys(keys)
        self.before, self.firsts = self.size, new.at - self.size
        with nogil:
            while start < size and self.credit >= 0:
                stop = min(start + <Py_ssize_t>BLOCK, size)
                keep_pace(&pace, stop - start)
                runs = self.keys.find_starts(start, stop, starts)
                starts[runs] = stop
                if self.right - self.left < runs:
                    self.widen_gap()
                fill(ids.at + start, starts[0] - start, id)
                if runs:
                    id = self.assign_runs(starts, runs, ids.at)
                start = stop
        self.held = self.keys = None
        new.size = self.size - self.before
        return (ids, new) if self.credit >= 0 else None

    cdef int32_t assign_runs(
        self, const int32_t* starts, Py_ssize_t count, int32_t* out
    ) except -1 nogil:
        """Returns the last ID. Keys that rise within the gap need not be looked up one by one."""
        cdef Py_ssize_t i, rising = self.keys.count_rising(self.writer, starts, count)
        cdef int32_t id = self.id_of(starts[0])
        fill(out + starts[0], starts[1] - starts[0], id)
        if self.right < self.ids.size and self.compare(starts[rising - 1], self.right) >= 0:
            rising = 1
        for i in range(1, count):
            id = self.insert(starts[i]) if i < rising else self.id_of(starts[i])
            fill(out + starts[i], starts[i + 1] - starts[i], id)
            if self.credit < 0:
                break
        return id

    cdef inline int32_t insert(self, Py_ssize_t row) noexcept nogil:
        cdef int32_t id = self.size
        self.ids.at[self.left], self.firsts[id] = id, row
        self.left += 1
        self.size += 1
        self.credit += 1
        return id

    cdef int widen_gap(self) except -1 with gil:
        cdef Rows ids = new_rows(2 * self.ids.size + <Py_ssize_t>BLOCK)
        cdef Py_ssize_t after = self.ids.size - self.right
        memmove(ids.at, self.ids.at, 4 * self.left)
        memmove(ids.at + ids.size - after, self.ids.at + self.right, 4 * after)
        self.ids, self.right = ids, ids.size - after
        return 0

    cdef inline int compare(self, Py_ssize_t row, Py_ssize_t place) except -2 nogil:
        cdef int32_t id = self.ids.at[place]
        if id < self.before:
            return self.keys.compare(self.writer, row, self.held, id)
        return self.keys.compare(self.writer, row, self.keys, self.firsts[id])

    cdef inline int32_t id_of(self, Py_ssize_t row) except -1 nogil:
        cdef int order = self.compare(row, self.left - 1) if self.left else 1
        if order < 0 or (self.right < self.ids.size and self.compare(row, self.right) >= 0):
            self.seek(row)
            order = self.compare(row, self.left - 1) if self.left else 1
        return self.insert(row) if order else self.ids.at[self.left - 1]

    cdef int seek(self, Py_ssize_t row) except -1 nogil:
        """Move the gap to just after the last key that is not greater than the row's."""
        cdef Py_ssize_t middle, low = 0, high = self.size, gap = self.right - self.left
        cdef int32_t* at = self.ids.at
        while low < high:
            middle = (low + high) >> 1
            if self.compare(row, middle + gap * (middle >= self.left)) >= 0:
                low = middle + 1
            else:
                high = middle
        cdef Py_ssize_t moved = max(low - self.left, self.left - low)
        if low < self.left:
            memmove(at + low + gap, at + low, 4 * moved)
        else:
            memmove(at + self.left, at + self.right, 4 * moved)
        self.left, self.right = low, low + gap
        self.credit -= <Py_ssize_t>SEEK_COST + moved // <Py_ssize_t>SEEK_COST
        return 0
