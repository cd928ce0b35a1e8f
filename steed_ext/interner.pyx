"""The hash table from byte strings to IDs behind names, dictionaries and string keys."""

cimport cython
from libc.stdint cimport uint32_t
from libc.string cimport memcmp, memset

from steed_ext.intrinsics cimport leading_zeros
from steed_ext.memory cimport allocate, append, extend, release, reserve


cdef inline uint64_t make_slot(uint64_t hash, int32_t id) noexcept nogil:
    return (hash >> 32 << 32) | <uint32_t>(id + 1)


cdef inline int32_t id_in(uint64_t slot) noexcept nogil:
    return <int32_t><uint32_t>slot - 1


cdef inline bint same_hash(uint64_t slot, uint64_t hash) noexcept nogil:
    return (slot ^ hash) >> 32 == 0


cdef int reset_slots(Slots* slots, size_t keys) except -1 nogil:
    """Make `slots` an empty table that `keys` keys fill at most half."""
    cdef int bits = 64 - leading_zeros(max(2 * keys, <size_t>64) - 1)
    cdef uint64_t* at = <uint64_t*>allocate(<size_t>8 << bits)
    memset(at, 0, <size_t>8 << bits)
    release(slots.at)
    slots.at = at
    slots.mask = (<uint64_t>1 << bits) - 1
    slots.shift = 64 - bits
    return 0


cdef int grow_slots(Slots* slots, size_t keys) except -1 nogil:
    cdef Slots larger = Slots(NULL, 0, 0)
    cdef uint64_t i, place, slot
    reset_slots(&larger, keys)
    for i in range(slots.mask + 1):
        slot = slots.at[i]
        if slot:
            place = slot >> larger.shift
            while larger.at[place]:
                place = (place + 1) & larger.mask
            larger.at[place] = slot
    release(slots.at)
    slots[0] = larger
    return 0


@cython.final
cdef class Interner:
    def __cinit__(self):
        self.clear(0)

    def __dealloc__(self):
        release(self.slots.at)
        release(self.entries.data)
        release(self.text.data)

    cdef int clear(self, size_t expected) except -1 nogil:
        reset_slots(&self.slots, expected)
        self.size = self.entries.size = self.text.size = 0
        reserve(&self.text, 0)
        (<Entry*>extend(&self.entries, sizeof(Entry))).start = 0
        return 0

    cdef uint64_t* probe(self, uint64_t hash, int64_t scope, Text key) noexcept nogil:
        """The key's slot, or the empty one where it belongs."""
        cdef uint64_t place = hash >> self.slots.shift
        cdef Entry* entry
        while self.slots.at[place]:
            if same_hash(self.slots.at[place], hash):
                entry = <Entry*>self.entries.data + id_in(self.slots.at[place])
                if (
                    entry.scope == scope
                    and entry[1].start - entry.start == key.size
                    and memcmp(self.text.data + entry.start, key.data, key.size) == 0
                ):
                    break
            place = (place + 1) & self.slots.mask
        return self.slots.at + place

    cdef int32_t find(self, int64_t scope, Text key) noexcept nogil:
        return id_in(self.probe(hash_bytes(key.data, key.size, scope), scope, key)[0])

    cdef int32_t intern(self, int64_t scope, Text key) except -1 nogil:
        cdef uint64_t hash = hash_bytes(key.data, key.size, scope)
        cdef uint64_t* slot = self.probe(hash, scope, key)
        cdef Entry* end
        if slot[0]:
            return id_in(slot[0])
        append(&self.text, key.data, key.size)
        end = <Entry*>extend(&self.entries, sizeof(Entry))
        (end - 1).scope = scope
        end.start = self.text.size
        slot[0] = make_slot(hash, self.size)
        self.size += 1
        if <uint64_t>self.size * 2 > self.slots.mask:
            grow_slots(&self.slots, <size_t>self.size * 2)
        return self.size - 1
