"""Floats as integers over a power of ten, which is how most were written. docs/format.md has the
bytes."""

from libc.stdint cimport uint8_t, uint64_t

from steed_ext.intrinsics cimport as_double, as_word, leading_zeros, load64, wide_void
from steed_ext.memory cimport Buffer, reserve
from steed_ext.packing cimport corrupt, pack_integers, read_integers, take_bytes, unpack_integers


cdef enum:
    MOST_PLACES = 22  # A double holds these powers of ten exactly.
    UNSCALED = 255
    SAMPLES = 32
    FEWEST = 8  # For fewer floats, the longer header would outweigh the gain.
    # About what a float takes on disk, in bits: as it is, and as an exception.
    PLAIN_BITS = 52
    EXCEPTION_BITS = 80

# 1.5 * 2 ** 52. Adding it rounds a float to an integer, which is then in the sum's low bits.
# Unlike a cast, that has SIMD instructions on every processor.
cdef extern from *:
    const double ROUNDER "6755399441055744.0"
    const int64_t NO_FIT "INT64_MIN"


cdef double power_of_ten(int places) noexcept nogil:
    cdef double power = 1
    for _ in range(places):
        power *= 10
    return power


cdef inline int64_t unscaled(int64_t whole, double power) noexcept nogil:
    return as_word((as_double(whole + as_word(ROUNDER)) - ROUNDER) / power)


cdef inline int64_t scaled(int64_t word, double power) noexcept nogil:
    """The integer that gives back exactly these bits, or NO_FIT."""
    cdef int64_t whole = as_word(as_double(word) * power + ROUNDER) - as_word(ROUNDER)
    cdef bint is_small = <uint64_t>(whole + (1LL << 51)) >> 52 == 0
    return whole if is_small & (unscaled(whole, power) == word) else NO_FIT


cdef inline int bits_in(uint64_t value) noexcept nogil:
    return 64 - leading_zeros(value | 1)


cdef int choose_places(const int64_t* words, size_t size) noexcept nogil:
    cdef size_t i, samples = min(size, <size_t>SAMPLES)
    cdef size_t cost, misfits, least = samples * PLAIN_BITS
    cdef int64_t whole
    cdef int places, best = UNSCALED
    cdef double power = 1
    for places in range(MOST_PLACES + 1 if size >= FEWEST else 0):
        cost = misfits = 0
        for i in range(samples):
            # Some are a little off the stride, lest all fall on one member of a pair.
            whole = scaled(words[i * size // samples + i % 3 % (size // samples)], power)
            misfits += whole == NO_FIT
            cost += EXCEPTION_BITS if whole == NO_FIT else bits_in(max(whole, -whole))
        if cost < least:
            best, least = places, cost
        if misfits == 0:
            break
        power *= 10
    return best


cdef wide_void scale_all(
    const int64_t* words, size_t size, double power, int64_t* out, size_t* misfits
) noexcept nogil:
    cdef size_t i, count = 0
    for i in range(size):
        out[i] = scaled(words[i], power)
        count += out[i] == NO_FIT
    misfits[0] = count


cdef wide_void unscale_all(int64_t* words, size_t size, double power) noexcept nogil:
    cdef size_t i
    for i in range(size):
        words[i] = unscaled(words[i], power)


cdef int pack_floats(
    PageWriter out, const int64_t* words, size_t size, Bytes* scratch
) except -1 nogil:
    cdef uint8_t places = choose_places(words, size)
    cdef size_t i, found = 0, misfits = size
    cdef int64_t* wholes = NULL
    if places != UNSCALED:
        reserve(&out.words, 8 * size)
        wholes = <int64_t*>out.words.data
        scale_all(words, size, power_of_ten(places), wholes, &misfits)
    if 2 * misfits >= size:
        places = UNSCALED
    out.write(&places, 1)
    if places == UNSCALED:
        return pack_integers(out, words, size)

    reserve(scratch, 8 * misfits)
    cdef int64_t* exceptions = <int64_t*>scratch.data
    # An exception's place takes a neighbour's integer, which does not widen the column.
    cdef int64_t* filler = wholes
    while filler[0] == NO_FIT:
        filler += 1
    for i in range(size if misfits else 0):
        if wholes[i] == NO_FIT:
            wholes[i] = wholes[i - 1] if i else filler[0]
            exceptions[found] = i
            found += 1
    pack_integers(out, wholes, size)
    out.write(&misfits, 8)
    pack_integers(out, exceptions, misfits)
    for i in range(misfits):
        exceptions[i] = words[exceptions[i]]
    return pack_integers(out, exceptions, misfits)


cdef int unpack_floats(Cursor* cursor, int64_t* words, size_t size) except -1:
    cdef uint8_t places = take_bytes(cursor, 1)[0]
    if MOST_PLACES < places < UNSCALED:
        corrupt("a column of floats has an unknown scale")
    with nogil:
        unpack_integers(cursor, words, size)
        if places == UNSCALED:
            return 0
        unscale_all(words, size, power_of_ten(places))

    cdef size_t i, position, count = load64(take_bytes(cursor, 8))
    if count > size:
        corrupt("a column of floats has too many exceptions")
    cdef Buffer positions = read_integers(cursor, count)
    cdef Buffer exceptions = read_integers(cursor, count)
    for i in range(count):
        position = (<int64_t*>positions.run.data)[i]
        if position >= size:
            corrupt("a column of floats has an exception outside it")
        words[position] = (<int64_t*>exceptions.run.data)[i]
    return 0
