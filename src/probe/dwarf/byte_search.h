/* Finds any of many 32-bit words, or of a few strings, at any alignment in a large section.
 *
 * Each needle's first four bytes are entered, nibble by nibble, in one of eight buckets. A table
 * lookup per nibble tests a whole vector of positions against all buckets at once, and only the
 * positions that pass are compared in full. */
#pragma once

#include "base/map.h"

enum {
    NEEDLE_PREFIX = 4,
    NEEDLE_SIEVE_BITS = 15,
    NEEDLE_STRINGS = 2
};

/* A zeroed set is empty. */
struct byte_search {
    uint8_t low[NEEDLE_PREFIX][16], high[NEEDLE_PREFIX][16]; /* the buckets that allow a nibble */
    uint8_t sevens[NEEDLE_PREFIX][128]; /* the same by seven bits, for CPUs that look up so many */
    bool sieve[1 << NEEDLE_SIEVE_BITS]; /* by a hash of the prefix; many needles fill the buckets */
    bool has_short; /* a needle is shorter than the prefix, so the sieve cannot tell */
    struct map words;
    struct {
        const char *bytes;
        size_t size;
    } strings[NEEDLE_STRINGS];
    size_t string_count;
};

void byte_search_deinit(struct byte_search *byte_search);
/* In the host's byte order. */
void byte_search_add_word(struct byte_search *byte_search, uint32_t word);
/* The bytes are borrowed. */
void byte_search_add_string(struct byte_search *byte_search, const char *bytes, size_t size);

/* The first position at or after `from` where a needle lies wholly within the data, or `size`. */
size_t byte_search_find(const struct byte_search *byte_search, const uint8_t *data, size_t size,
                        size_t from);
