// The instructions that Cython cannot spell. Baseline SSE2 or NEON, each with a scalar twin.
#pragma once
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

typedef __int128 steed_int128;

#ifndef __has_feature
#define __has_feature(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define UNDER_SANITIZER 1
#else
#define UNDER_SANITIZER 0
#endif

// The return type of a plain loop that is also compiled for AVX2; the loader picks one.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !UNDER_SANITIZER
#define steed_wide_void __attribute__((target_clones("avx2", "default"))) void
#else
#define steed_wide_void void
#endif

// Each `*_bits` function looks at 16 bytes and sets bit i where byte i passes its test.

// Bytes that end a plain run in a JSON string: quote, backslash, control, not ASCII.
static inline uint32_t special_bits_scalar(const uint8_t* p) {
    uint32_t bits = 0;
    for (int i = 0; i < 16; i++)
        bits |= (uint32_t)(p[i] == '"' || p[i] == '\\' || p[i] < 0x20 || p[i] >= 0x80) << i;
    return bits;
}

static inline uint32_t same_bits_scalar(const uint8_t* a, const uint8_t* b) {
    uint32_t bits = 0;
    for (int i = 0; i < 16; i++) bits |= (uint32_t)(a[i] == b[i]) << i;
    return bits;
}

#if defined(__SSE2__)
#include <emmintrin.h>

static inline uint32_t special_bits(const uint8_t* p) {
    __m128i v = _mm_loadu_si128((const __m128i*)p);
    __m128i marks = _mm_or_si128(_mm_cmpeq_epi8(v, _mm_set1_epi8('"')),
                                 _mm_cmpeq_epi8(v, _mm_set1_epi8('\\')));
    // As signed bytes, controls and non-ASCII are all below a space.
    return _mm_movemask_epi8(_mm_or_si128(marks, _mm_cmplt_epi8(v, _mm_set1_epi8(0x20))));
}

static inline uint32_t same_bits(const uint8_t* a, const uint8_t* b) {
    return _mm_movemask_epi8(
        _mm_cmpeq_epi8(_mm_loadu_si128((const __m128i*)a), _mm_loadu_si128((const __m128i*)b)));
}

#elif defined(__aarch64__)
#include <arm_neon.h>

static inline uint32_t neon_bits(uint8x16_t lanes) {
    const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint8x16_t v = vandq_u8(lanes, weights);
    return vaddv_u8(vget_low_u8(v)) | (uint32_t)vaddv_u8(vget_high_u8(v)) << 8;
}

static inline uint32_t special_bits(const uint8_t* p) {
    uint8x16_t v = vld1q_u8(p);
    uint8x16_t marks = vorrq_u8(vceqq_u8(v, vdupq_n_u8('"')), vceqq_u8(v, vdupq_n_u8('\\')));
    return neon_bits(vorrq_u8(marks, vcltq_s8(vreinterpretq_s8_u8(v), vdupq_n_s8(0x20))));
}

static inline uint32_t same_bits(const uint8_t* a, const uint8_t* b) {
    return neon_bits(vceqq_u8(vld1q_u8(a), vld1q_u8(b)));
}

#else
#define special_bits special_bits_scalar
#define same_bits same_bits_scalar
#endif

static inline uint32_t equal_bits(const uint8_t* p, uint8_t byte) {
    uint8_t wanted[16];
    memset(wanted, byte, 16);  // Compiles to a broadcast.
    return same_bits(p, wanted);
}

// Bytes that are not ASCII.
static inline uint32_t high_bits(const uint8_t* p) {
    uint8_t high[16];
    for (int i = 0; i < 16; i++) high[i] = p[i] & 0x80;
    return equal_bits(high, 0x80);
}

// Without the empty statement, GCC drops each call to a function that only prefetches.
static inline void prefetch(const void* address) {
    __builtin_prefetch(address);
    __asm__ volatile("");
}

static inline uint64_t load64(const uint8_t* p) { uint64_t v; memcpy(&v, p, 8); return v; }
static inline uint32_t load32(const uint8_t* p) { uint32_t v; memcpy(&v, p, 4); return v; }
static inline double as_double(int64_t w) { double v; memcpy(&v, &w, 8); return v; }
static inline int64_t as_word(double v) { int64_t w; memcpy(&w, &v, 8); return w; }

// The two halves of a 128-bit product, folded: the mixing step of the hash functions.
static inline uint64_t fold_multiply(uint64_t a, uint64_t b) {
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline int count_bits(uint64_t v) {
#if defined(__x86_64__) && !defined(__POPCNT__)  // The builtin would be a library call.
    v -= v >> 1 & 0x5555555555555555;
    v = (v & 0x3333333333333333) + (v >> 2 & 0x3333333333333333);
    return ((v + (v >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
#else
    return __builtin_popcountll(v);
#endif
}

// Publish data that was filled in under the GIL to threads that run without it.
static inline uint8_t is_published(const uint8_t* flag) {
    return __atomic_load_n(flag, __ATOMIC_ACQUIRE);
}
static inline void publish(uint8_t* flag) { __atomic_store_n(flag, 1, __ATOMIC_RELEASE); }

static inline void prefer_huge_pages(void* block, size_t size) {
#ifdef MADV_HUGEPAGE
    madvise(block, size, MADV_HUGEPAGE);
#endif
}
