"""Vectors, the sources that their references point into, and the writer interface."""

cimport cython
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.string cimport memchr, memcpy, memset

from steed_ext.intrinsics cimport prefetch, publish
from steed_ext.kinds cimport (
    ABSENT, BOOLEANS, FAILED, FAILURES, INTEGER, MISSING, NIL, OBJECT, is_reference,
)
from steed_ext.memory cimport (
    PADDING, allocate, append, append_word, check_row_count, extend, filled_rows, release, reserve,
)


cdef enum:
    MOST_COUNTED = 1 << 17  # The documents in a full part.

# The words of all long whole vectors that it is long enough for. It is filled as far as needed.
cdef int64_t COUNTING[MOST_COUNTED + PADDING]
cdef Py_ssize_t counted = 0


cdef int abstract() except -1 with gil:
    raise NotImplementedError


cdef class Writer:
    cdef int scalar(self, uint8_t tag, int64_t word) except -1 nogil:
        return abstract()

    cdef int text(self, uint8_t tag, Text text) except -1 nogil:
        return abstract()

    cdef int key(self, Text name) except -1 nogil:
        return abstract()

    cdef int begin(self, uint8_t tag) except -1 nogil:
        return abstract()

    cdef int end(self, uint8_t tag) except -1 nogil:
        return abstract()


cdef class Source:
    cdef int emit(self, uint8_t tag, uint32_t index, Writer out) except -1 nogil:
        return abstract()


@cython.final
cdef class Vector:
    def __dealloc__(self):
        release(self.tags)
        if self.words != COUNTING:
            release(self.words)

    cdef void set_sources(self, tuple sources) noexcept:
        self.sources = sources
        self.source_at = PySequence_Fast_ITEMS(sources)

    cdef int make_room(self, Py_ssize_t size) except -1 nogil:
        if size <= self.capacity:
            return 0
        cdef Bytes tags = Bytes(self.tags, self.size, self.capacity)
        cdef Bytes words = Bytes(<uint8_t*>self.words, 8 * self.size, 8 * self.capacity)
        size = max(size, 2 * self.capacity)
        reserve(&tags, size - self.size)
        self.tags = tags.data
        reserve(&words, 8 * (size - self.size))
        self.words = <int64_t*>words.data
        self.capacity = size
        return 0

    cpdef Vector take(self, Rows rows):
        """The values at `rows`; -1 gives null."""
        cdef Vector out = new_vector(rows.size, self.kinds, self.sources)
        cdef const int32_t* at = rows.at
        cdef const uint8_t* tags = self.tags
        cdef const int64_t* words = self.words
        cdef uint8_t* out_tags = out.tags
        cdef int64_t* out_words = out.words
        cdef Py_ssize_t i, size = rows.size
        cdef int32_t signs = 0
        with nogil:
            for i in range(size):
                signs |= at[i]
            if signs < 0:
                out.kinds |= 1 << NIL
                for i in range(size):
                    out_tags[i] = tags[at[i]] if at[i] >= 0 else <uint8_t>NIL
                    out_words[i] = words[at[i]] if at[i] >= 0 else 0
            elif self.whole and size:
                memset(out_tags, tags[0], size)
                for i in range(size):
                    out_words[i] = at[i]
            else:
                for i in range(size):
                    out_tags[i] = tags[at[i]]
                if self.kinds & ~(ABSENT | BOOLEANS | FAILURES):
                    for i in range(size):
                        out_words[i] = words[at[i]]
        return out

    def slice(self, Py_ssize_t start, Py_ssize_t stop):
        if not 0 <= start <= stop <= self.size:
            raise ValueError("the rows are out of range")
        cdef Vector out = new_vector(stop - start, self.kinds, self.sources)
        with nogil:
            memcpy(out.tags, self.tags + start, out.size)
            memcpy(out.words, self.words + start, 8 * out.size)
        return out

    def repeated(self, Py_ssize_t size):
        """A constant as an ordinary vector of `size` rows; any other vector as it is."""
        return self.take(filled_rows(size, 0)) if self.constant else self

    def as_constant(self):
        """The first row, standing for any number of rows."""
        if self.size == 0:
            raise ValueError("an empty vector has no first row")
        cdef Vector out = self.take(filled_rows(1, 0))
        out.kinds = bit_of(out.tags[0])
        out.constant = True
        return out

    def with_sources(self, tuple sources not None):
        """The same references, into other sources that hold the same values at the same places."""
        if len(sources) != len(self.sources):
            raise ValueError("each source needs a counterpart")
        cdef Vector out = new_vector(self.size, self.kinds, sources)
        memcpy(out.tags, self.tags, self.size)
        memcpy(out.words, self.words, 8 * self.size)
        out.constant = self.constant
        return out

    def has_tag(self, uint8_t tag):
        return self.kinds & bit_of(tag) != 0 and memchr(self.tags, tag, self.size) != NULL

    def first_failure(self):
        """The tag of the first row that holds an error, or 0."""
        cdef Py_ssize_t i
        if self.kinds & FAILURES:
            for i in range(self.size):
                if self.tags[i] >= FAILED:
                    return self.tags[i]
        return 0

    def exact_kinds(self):
        """A bit for each tag that does occur."""
        cdef uint32_t kinds = 0
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.size):
                kinds |= bit_of(self.tags[i])
        return kinds


cdef Vector new_vector(Py_ssize_t size, uint32_t kinds, tuple sources=()):
    """A vector whose rows are yet to be set."""
    check_row_count(size)
    cdef Vector vector = Vector.__new__(Vector)
    vector.tags = <uint8_t*>allocate(size)
    vector.words = <int64_t*>allocate(8 * size)
    vector.size = vector.capacity = size
    vector.kinds = kinds
    vector.set_sources(sources)
    return vector


cdef Vector filled_vector(Py_ssize_t size, uint8_t tag):
    """A vector with one tag throughout, whose words are yet to be set."""
    cdef Vector vector = new_vector(size, bit_of(tag))
    memset(vector.tags, tag, size)
    return vector


def tag_vector(uint8_t tag, Py_ssize_t size):
    """`size` rows of a tag that needs no word: missing, null, a boolean or an error."""
    if bit_of(tag) & ~(ABSENT | BOOLEANS | FAILURES):
        raise ValueError(f"tag {tag} needs a word")
    return filled_vector(size, tag)


cpdef Vector whole_vector(Source source, uint8_t tag, Py_ssize_t size):
    """A reference to each of a source's `size` values."""
    global counted
    cdef Vector vector = filled_vector(size, tag)
    cdef Py_ssize_t i, done = 0
    if 1024 < size <= MOST_COUNTED:
        release(vector.words)
        vector.words, done, counted = COUNTING, counted, max(counted, size)
    cdef int64_t* words = vector.words
    for i in range(done, size):
        words[i] = i
    vector.set_sources((source,))
    vector.whole = True
    return vector


cpdef Vector integer_vector(Rows rows):
    cdef Vector vector = filled_vector(rows.size, INTEGER)
    cdef int64_t* words = vector.words
    cdef const int32_t* at = rows.at
    cdef Py_ssize_t i, size = rows.size
    with nogil:
        for i in range(size):
            words[i] = at[i]
    return vector


cdef int emit_row(Vector vector, Py_ssize_t row, Writer out) except -1 nogil:
    cdef uint8_t tag = vector.tags[row]
    cdef int64_t word = vector.words[row]
    # Assembly walks hundreds of columns at once, which is more than the hardware reads ahead in.
    prefetch(vector.words + row + 16)
    prefetch(vector.tags + row + 64)
    if is_reference(tag):
        return (<Source>vector.source_at[source_in(word)]).emit(tag, index_in(word), out)
    return out.scalar(tag, word)


@cython.final
cdef class Strings(Source):
    def __cinit__(self):
        append_word(&self.offsets, 0)
        reserve(&self.data, 0)
        self.complete = True

    def __dealloc__(self):
        release(self.offsets.data)
        release(self.data.data)
        release(self.loaded.data)

    cdef int64_t add(self, Text text) except -1 nogil:
        append(&self.data, text.data, text.size)
        append_word(&self.offsets, self.data.size)
        self.size += 1
        return self.size - 1

    cdef int defer(self, size_t size, read) except -1:
        """Have `size` bytes, to be fetched through `read` when first needed."""
        cdef Py_ssize_t pages = size // PAGE_SIZE + 1
        extend(&self.data, size)
        memset(extend(&self.loaded, pages), 0, pages)
        self.pages_missing = pages
        self.complete = False
        self.read = read
        return 0

    cdef int load(self, int64_t start, int64_t end) except -1 with gil:
        cdef int64_t page, first, size
        cdef bytes data
        for page in range(start // PAGE_SIZE, end // PAGE_SIZE + 1):
            if self.loaded.data[page]:
                continue
            first = page * PAGE_SIZE
            size = min(<int64_t>self.data.size - first, <int64_t>PAGE_SIZE)
            data = self.read(first, size)
            if not self.loaded.data[page]:  # Another thread may have run during the read.
                memcpy(self.data.data + first, <const char*>data, size)
                publish(self.loaded.data + page)
                self.pages_missing -= 1
        if self.pages_missing == 0:
            publish(&self.complete)
        return 0

    cdef int emit(self, uint8_t tag, uint32_t index, Writer out) except -1 nogil:
        cdef Text text
        read_string(self, index, &text)
        prefetch(<int64_t*>self.offsets.data + index + 16)
        prefetch(text.data + text.size + 64)
        prefetch(text.data + text.size + 128)
        return out.text(tag, text)


@cython.final
cdef class Container(Source):
    def __cinit__(self, Rows offsets not None, Vector values not None, Vector keys=None):
        self.offsets = offsets
        self.values = values
        self.keys = keys
        self.fields = {}

    def container(self):
        return self

    cdef int emit(self, uint8_t tag, uint32_t index, Writer out) except -1 nogil:
        cdef Py_ssize_t row
        cdef Text name
        out.begin(tag)
        for row in range(self.offsets.at[index], self.offsets.at[index + 1]):
            if tag == OBJECT:
                if self.values.tags[row] == MISSING:
                    continue
                read_text(self.keys, row, &name)
                out.key(name)
            emit_row(self.values, row, out)
        return out.end(tag)
