"""The one allocator. It counts what is in use, and pools freed blocks because the first
touch of fresh memory costs more than most kernels do."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from libc.stdint cimport INT32_MAX, SIZE_MAX
from libc.stdlib cimport free
from libc.string cimport memset
from libcpp.mutex cimport mutex
from posix.mman cimport MAP_ANON, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE, mmap, munmap
from posix.stdlib cimport posix_memalign

from steed_ext.intrinsics cimport UNDER_SANITIZER, leading_zeros, prefer_huge_pages

from steed_ext.errors import LimitError


cdef enum:
    LINE = 64
    STEPS = 8  # Sizes of block for each power of two, so that little of one is spare.
    CLASSES = 28 * STEPS + 1  # Up to 256 MiB; larger blocks are not pooled.
    LEAST_POOL = 256 << 20
    LARGEST_POOL = 1 << 30
    LARGEST_PAGE = 64 << 10  # Of any system.
    HUGE_PAGE = 2 << 20
    MAPPED = 192 << 10
    REGION = 32 << 20
    STAGGERED = 16 << 10
    MAX_STAGGER = 61

# Lies just before the address that `allocate` returns.
cdef struct Header:
    void* base
    size_t size
    size_t capacity
    Header* next_free

cdef mutex lock
cdef Header* free_blocks[CLASSES]
cdef int last_drained = 0
cdef uint8_t* region = NULL  # What is left of the mapping that blocks are cut from.
cdef size_t region_size = 0
cdef size_t used = 0
cdef size_t peak = 0
cdef size_t pooled = 0
cdef size_t pool_limit = LEAST_POOL
cdef size_t allocations = 0
cdef Py_ssize_t until_failure = 0
cdef size_t ceiling = SIZE_MAX  # Nothing is pooled while the used and the pooled are over it.


cdef int out_of_memory() except -1 with gil:
    raise MemoryError("out of memory")


def fail_allocation(Py_ssize_t turn):
    """For tests: the allocation that is `turn`th from now fails, or with 0 none does.

    It returns what was left of the last count, which is 0 if that failure came.
    """
    global until_failure
    left, until_failure = until_failure, turn
    return left


cdef bint is_turn_to_fail() noexcept with gil:
    global until_failure
    cdef bint fails = until_failure == 1
    until_failure -= until_failure > 0
    return fails


cdef inline bint is_mapped(size_t size) noexcept nogil:
    """`free` would keep hundreds of megabytes of large blocks from the system."""
    return size >= MAPPED and not UNDER_SANITIZER


cdef inline size_t block_size(size_t size, size_t steps) noexcept nogil:
    cdef size_t step = (<size_t>1 << (63 - leading_zeros(size))) // steps
    return (size + step - 1) & -step


cdef inline int class_of(size_t size) noexcept nogil:
    cdef int power = 63 - leading_zeros(size)
    return (power - 1) * STEPS + (size * STEPS >> power)


cdef uint8_t* map_pages(size_t size) noexcept nogil:
    cdef void* start = mmap(
        NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0
    )
    if start == MAP_FAILED:
        return NULL
    cdef size_t lead = -<size_t>start & (HUGE_PAGE - 1)
    if lead:
        munmap(start, lead)
    cdef uint8_t* base = <uint8_t*>start + lead
    munmap(base + size, HUGE_PAGE - lead)
    prefer_huge_pages(base, size)
    return base


cdef void* obtain(size_t size) noexcept nogil:
    """Blocks of middle size share huge pages. Each is still unmapped by itself."""
    global region, region_size
    cdef void* base = NULL
    if not is_mapped(size):
        return NULL if posix_memalign(&base, LINE, size) else base
    if size >= 2 * HUGE_PAGE:
        return map_pages(size)
    lock.lock()
    if size > region_size:
        if region_size:
            munmap(region, region_size)
        region = map_pages(REGION)
        region_size = REGION if region else 0
    if region:
        base = region
        region += size
        region_size -= size
    lock.unlock()
    return base


cdef void give_back(Header* header) noexcept nogil:
    if is_mapped(header.size):
        munmap(header.base, header.size)
    else:
        free(header.base)


cdef void drain_pool() noexcept nogil:
    """It takes from each class in turn, so that sizes that are no longer asked for leave too."""
    global pooled, last_drained
    cdef Header* header
    lock.lock()
    while pooled > pool_limit or (pooled and used + pooled > ceiling):
        last_drained = (last_drained + 1) % CLASSES
        header = free_blocks[last_drained]
        if header:
            free_blocks[last_drained] = header.next_free
            pooled -= header.size
            give_back(header)
    lock.unlock()


cdef void* allocate(size_t size) except NULL nogil:
    return allocate_in_steps(size, STEPS)


cdef void* allocate_in_steps(size_t size, size_t steps) except NULL nogil:
    global used, peak, pooled, allocations
    cdef size_t total = size + PADDING + LINE * (MAX_STAGGER if size >= STAGGERED else 1)
    cdef int size_class, first_class = CLASSES
    cdef Header* header = NULL
    cdef void* base = NULL
    cdef size_t lead = LINE
    if size >> 46 or (until_failure and is_turn_to_fail()):
        out_of_memory()
    if UNDER_SANITIZER:  # Exact blocks that are never reused, so that it can see every misuse.
        total = size + PADDING + LINE
    else:
        total = block_size(total, steps if total < LEAST_POOL else <size_t>STEPS)
        if is_mapped(total):
            total = (total + LARGEST_PAGE - 1) & -<size_t>LARGEST_PAGE
        first_class = class_of(total)

    lock.lock()
    for size_class in range(first_class, min(first_class + <int>STEPS // 2, <int>CLASSES)):
        header = free_blocks[size_class]
        if header:
            free_blocks[size_class] = header.next_free
            base, total = header.base, header.size
            pooled -= total
            break
    used += total
    peak = max(peak, used)
    allocations += 1
    if size >= STAGGERED and not UNDER_SANITIZER:
        # Columns fill in step; aligned alike, they would all fight over one cache set.
        lead *= 1 + allocations % MAX_STAGGER
    lock.unlock()

    if base == NULL:
        drain_pool()
        base = obtain(total)
        if base == NULL:
            lock.lock()
            used -= total
            lock.unlock()
            out_of_memory()
    header = <Header*>(<uint8_t*>base + lead) - 1
    header.base = base
    header.size = total
    header.capacity = total - lead - PADDING
    return header + 1


cdef void release(void* block) noexcept nogil:
    global used, pooled
    if block == NULL:
        return
    cdef Header* header = <Header*>block - 1
    cdef int size_class = class_of(header.size)
    lock.lock()
    used -= header.size
    cdef bint keep = size_class < CLASSES and used + pooled + header.size <= ceiling
    keep = keep and not UNDER_SANITIZER
    if keep:
        header.next_free = free_blocks[size_class]
        free_blocks[size_class] = header
        pooled += header.size
    cdef bint is_overfull = pooled > pool_limit
    lock.unlock()
    if not keep:
        give_back(header)
    elif is_overfull:
        drain_pool()


cdef size_t capacity_of(void* block) noexcept nogil:
    return (<Header*>block - 1).capacity


cdef int grow(Bytes* run, size_t extra) except -1 nogil:
    """A run that is being filled goes by powers of two, which others of its kind can reuse."""
    cdef size_t size = max(run.size + extra + 1, run.capacity * 3 // 2)
    cdef uint8_t* larger = <uint8_t*>allocate_in_steps(size, 1 if run.size > extra else STEPS)
    if run.size:
        memcpy(larger, run.data, run.size)
    release(run.data)
    run.data = larger
    run.capacity = capacity_of(larger)
    return 0


def take_peak():
    """The most bytes that were in use since the last call."""
    global peak
    most, peak = peak, used
    return most


def set_ceiling(size):
    global ceiling, pool_limit
    ceiling = min(size, SIZE_MAX)
    pool_limit = min(max(ceiling // 8, <size_t>LEAST_POOL), <size_t>LARGEST_POOL)
    drain_pool()


def bytes_in_use():
    """Bytes that kernels hold now, the pool of free blocks aside."""
    return used


@cython.final
cdef class Buffer:
    """Bytes from the allocator, open to Python through the buffer protocol."""

    def __init__(self, size_t size):
        extend(&self.run, size)

    def __dealloc__(self):
        release(self.run.data)

    def __len__(self):
        return self.run.size

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.run.data, self.run.size, False, flags)


cdef Buffer new_buffer(size_t size):
    cdef Buffer buffer = Buffer.__new__(Buffer)
    extend(&buffer.run, size)
    return buffer


cdef Buffer zeroed_buffer(size_t size):
    cdef Buffer buffer = new_buffer(size)
    memset(buffer.run.data, 0, size)
    return buffer


@cython.final
cdef class Rows:
    """A list of 32-bit integers."""

    def __init__(self, values):
        self.at = <int32_t*>allocate(4 * len(values))
        for value in values:
            self.at[self.size] = value
            self.size += 1

    def __dealloc__(self):
        release(self.at)

    def __len__(self):
        return self.size

    def __getitem__(self, Py_ssize_t i):
        if not 0 <= i < self.size:
            raise IndexError(i)
        return self.at[i]

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.at, 4 * self.size, True, flags)

    def take(self, Rows rows not None):
        """The entries at `rows`; -1 stays -1."""
        cdef Rows out = new_rows(rows.size)
        cdef Py_ssize_t i
        with nogil:
            for i in range(rows.size):
                out.at[i] = self.at[rows.at[i]] if rows.at[i] >= 0 else -1
        return out

    def slice(self, Py_ssize_t start, Py_ssize_t stop):
        cdef Rows out = new_rows(max(min(stop, self.size) - start, 0))
        memcpy(out.at, self.at + start, 4 * out.size)
        return out


cdef int check_row_count(Py_ssize_t size) except -1:
    if size >= INT32_MAX:
        raise LimitError("one step of the query would hold more than 2 billion values")
    return 0


cdef Rows new_rows(Py_ssize_t size):
    check_row_count(size)
    cdef Rows rows = Rows.__new__(Rows)
    rows.at = <int32_t*>allocate(4 * size)
    rows.size = size
    return rows


cdef Rows filled_rows(Py_ssize_t size, int32_t value):
    cdef Rows rows = new_rows(size)
    cdef int32_t* at = rows.at
    cdef Py_ssize_t i
    for i in range(size):
        at[i] = value
    return rows


def row_range(Py_ssize_t start, Py_ssize_t stop):
    """The rows from `start` up to `stop`."""
    cdef Rows rows = new_rows(max(stop - start, 0))
    cdef Py_ssize_t i
    for i in range(rows.size):
        rows.at[i] = start + i
    return rows
