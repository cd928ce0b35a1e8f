from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t


cdef extern from "intrinsics.h" nogil:
    ctypedef long long int128 "steed_int128"
    ctypedef void wide_void "steed_wide_void"
    const bint UNDER_SANITIZER

    uint32_t special_bits(const uint8_t* p)
    uint32_t special_bits_scalar(const uint8_t* p)
    uint32_t same_bits(const uint8_t* a, const uint8_t* b)
    uint32_t same_bits_scalar(const uint8_t* a, const uint8_t* b)
    uint32_t equal_bits(const uint8_t* p, uint8_t byte)
    uint32_t high_bits(const uint8_t* p)

    uint64_t load64(const uint8_t* p)
    uint32_t load32(const uint8_t* p)
    double as_double(int64_t word)
    int64_t as_word(double value)
    uint64_t fold_multiply(uint64_t a, uint64_t b)
    int count_bits(uint64_t bits)
    uint8_t is_published(const uint8_t* flag)
    void publish(uint8_t* flag)
    void prefetch(const void* address)
    void prefer_huge_pages(void* block, size_t size)

    int trailing_zeros "__builtin_ctzll"(uint64_t bits)
    int leading_zeros "__builtin_clzll"(uint64_t bits)
    uint64_t swap_bytes "__builtin_bswap64"(uint64_t word)
    bint add_overflows "__builtin_add_overflow"(int64_t a, int64_t b, int64_t* out)
    bint subtract_overflows "__builtin_sub_overflow"(int64_t a, int64_t b, int64_t* out)
    bint multiply_overflows "__builtin_mul_overflow"(int64_t a, int64_t b, int64_t* out)

cdef extern from * nogil:
    bint likely(bint condition)
    bint unlikely(bint condition)
