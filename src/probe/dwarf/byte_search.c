#include "probe/dwarf/byte_search.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

enum {
    STRING_BUCKET = 7,
    PREFETCH_DISTANCE = 4096, /* the CPU does not prefetch across pages */
};

void byte_search_deinit(struct byte_search *byte_search)
{
    map_deinit(&byte_search->words);
}

static inline size_t sieve_index(const uint8_t *prefix)
{
    uint32_t word;
    memcpy(&word, prefix, sizeof word);
    return word * UINT32_C(0x9e3779b1) >> (32 - NEEDLE_SIEVE_BITS);
}

static void enter(struct byte_search *byte_search, unsigned bucket, const uint8_t *bytes,
                  size_t size)
{
    if (size < NEEDLE_PREFIX)
        byte_search->has_short = true;
    else
        byte_search->sieve[sieve_index(bytes)] = true;
    for (size_t i = 0; i < NEEDLE_PREFIX; i++) {
        for (unsigned seven = 0; seven < 128; seven++)
            byte_search->sevens[i][seven] |= (i >= size || seven == (bytes[i] & 127U)) << bucket;
        for (unsigned nibble = 0; nibble < 16; nibble++) {
            byte_search->low[i][nibble] |= (i >= size || nibble == (bytes[i] & 15U)) << bucket;
            byte_search->high[i][nibble] |= (i >= size || nibble == bytes[i] >> 4U) << bucket;
        }
    }
}

void byte_search_add_word(struct byte_search *byte_search, uint32_t word)
{
    enter(byte_search, byte_search->words.count % STRING_BUCKET, (const uint8_t *)&word,
          sizeof word);
    *map_at(&byte_search->words, word) = 1;
}

void byte_search_add_string(struct byte_search *byte_search, const char *bytes, size_t size)
{
    BUG_UNLESS(byte_search->string_count < NEEDLE_STRINGS);
    enter(byte_search, STRING_BUCKET, (const uint8_t *)bytes, size);
    byte_search->strings[byte_search->string_count].bytes = bytes;
    byte_search->strings[byte_search->string_count++].size = size;
}

static inline bool is_needle(const struct byte_search *byte_search, const uint8_t *at, size_t left)
{
    uint32_t word;
    if (left >= sizeof word) {
        if (LIKELY(!(byte_search->sieve[sieve_index(at)] | byte_search->has_short)))
            return false;
        memcpy(&word, at, sizeof word);
        if (map_get(&byte_search->words, word))
            return true;
    }
    for (size_t i = 0; i < byte_search->string_count; i++)
        if (byte_search->strings[i].size <= left &&
            *at == (uint8_t)byte_search->strings[i].bytes[0] &&
            memcmp(at, byte_search->strings[i].bytes, byte_search->strings[i].size) == 0)
            return true;
    return false;
}

/* Each of these returns the position of a needle, or the first that it did not look at. */

#ifdef __x86_64__

static inline bool find_among(const struct byte_search *byte_search, const uint8_t *data,
                              size_t size, size_t at, uint64_t passed, size_t *found)
{
    for (; passed; passed &= passed - 1) {
        *found = at + (size_t)__builtin_ctzll(passed);
        if (is_needle(byte_search, data + *found, size - *found))
            return true;
    }
    return false;
}

__attribute__((target("avx2"))) static inline __m256i table_of(const uint8_t *buckets)
{
    return _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)buckets));
}

__attribute__((target("avx2"))) static inline __m256i buckets_of(const uint8_t *at, __m256i low,
                                                                 __m256i high)
{
    __m256i bytes = _mm256_loadu_si256((const __m256i *)at), nibble = _mm256_set1_epi8(15);
    return _mm256_shuffle_epi8(low, bytes & nibble) &
           _mm256_shuffle_epi8(high, _mm256_srli_epi16(bytes, 4) & nibble);
}

__attribute__((target("avx2"))) static size_t skim_avx2(const struct byte_search *byte_search,
                                                        const uint8_t *data, size_t size, size_t at)
{
    __m256i low[NEEDLE_PREFIX], high[NEEDLE_PREFIX];
    for (size_t i = 0; i < NEEDLE_PREFIX; i++) {
        low[i] = table_of(byte_search->low[i]);
        high[i] = table_of(byte_search->high[i]);
    }
    for (; size - at >= sizeof(__m256i) + NEEDLE_PREFIX; at += sizeof(__m256i)) {
        __builtin_prefetch(data + at + PREFETCH_DISTANCE);
        __m256i buckets =
            buckets_of(data + at, low[0], high[0]) & buckets_of(data + at + 1, low[1], high[1]) &
            buckets_of(data + at + 2, low[2], high[2]) & buckets_of(data + at + 3, low[3], high[3]);
        uint32_t passed =
            ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(buckets, _mm256_setzero_si256()));
        size_t found;
        if (find_among(byte_search, data, size, at, passed, &found))
            return found;
    }
    return at;
}

__attribute__((target("avx512bw,avx512vbmi"))) static size_t
skim_avx512(const struct byte_search *byte_search, const uint8_t *data, size_t size, size_t at)
{
    __m512i low[NEEDLE_PREFIX], high[NEEDLE_PREFIX];
    for (size_t i = 0; i < NEEDLE_PREFIX; i++) {
        low[i] = _mm512_loadu_si512(byte_search->sevens[i]);
        high[i] = _mm512_loadu_si512(byte_search->sevens[i] + sizeof(__m512i));
    }
    for (; size - at >= sizeof(__m512i) + NEEDLE_PREFIX; at += sizeof(__m512i)) {
        __builtin_prefetch(data + at + PREFETCH_DISTANCE);
        __m512i buckets = _mm512_set1_epi8(-1);
#pragma GCC unroll 4
        for (size_t i = 0; i < NEEDLE_PREFIX; i++)
            buckets &= _mm512_permutex2var_epi8(low[i], _mm512_loadu_si512(data + at + i), high[i]);
        size_t found;
        if (find_among(byte_search, data, size, at, _mm512_test_epi8_mask(buckets, buckets),
                       &found))
            return found;
    }
    return at;
}

/* What is too short for the wider vectors goes on to the narrower. */
static size_t skim(const struct byte_search *byte_search, const uint8_t *data, size_t size,
                   size_t at)
{
    if (__builtin_cpu_supports("avx512vbmi"))
        at = skim_avx512(byte_search, data, size, at);
    return __builtin_cpu_supports("avx2") ? skim_avx2(byte_search, data, size, at) : at;
}

#else

static size_t skim(const struct byte_search *byte_search, const uint8_t *data, size_t size,
                   size_t at)
{
    for (; size - at >= sizeof(uint8x16_t) + NEEDLE_PREFIX; at += sizeof(uint8x16_t)) {
        uint8x16_t buckets = vdupq_n_u8(0xff);
        for (size_t i = 0; i < NEEDLE_PREFIX; i++) {
            uint8x16_t bytes = vld1q_u8(data + at + i);
            buckets &= vqtbl1q_u8(vld1q_u8(byte_search->low[i]), bytes & vdupq_n_u8(15)) &
                       vqtbl1q_u8(vld1q_u8(byte_search->high[i]), vshrq_n_u8(bytes, 4));
        }
        if (!vmaxvq_u8(buckets))
            continue;
        for (size_t i = 0; i < sizeof buckets; i++)
            if (buckets[i] && is_needle(byte_search, data + at + i, size - at - i))
                return at + i;
    }
    return at;
}

#endif

size_t byte_search_find(const struct byte_search *byte_search, const uint8_t *data, size_t size,
                        size_t from)
{
    for (size_t at = from < size ? skim(byte_search, data, size, from) : size; at < size; at++)
        if ((byte_search->low[0][data[at] & 15] & byte_search->high[0][data[at] >> 4]) &&
            is_needle(byte_search, data + at, size - at))
            return at;
    return size;
}
