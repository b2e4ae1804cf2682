/* Sampled accesses, counted by what served them as `perf c2c` counts them. */
#pragma once

#include "profile/memory/access.h"

/* An access counts under each that applies. HITM is a load that found the line modified in another
 * core's cache; a peer hit is Arm's nearest equivalent. */
enum access_count {
    COUNT_RECORDS,
    COUNT_LOCKED,
    COUNT_BLOCKED_BY_DATA,
    COUNT_BLOCKED_BY_ADDRESS,
    COUNT_UNPARSED,
    COUNT_UNMAPPED,

    COUNT_LOADS,
    COUNT_LOAD_NO_ADDRESS,
    COUNT_LOAD_UNCACHED,
    COUNT_LOAD_IO,
    COUNT_LOAD_MISS,
    COUNT_FILL_BUFFER,
    COUNT_L1,
    COUNT_L2,
    COUNT_LLC,
    COUNT_LOCAL_HITM,
    COUNT_LOCAL_PEER,
    COUNT_REMOTE_HIT,
    COUNT_REMOTE_HITM,
    COUNT_REMOTE_PEER,
    COUNT_LOCAL_DRAM,
    COUNT_REMOTE_DRAM,
    COUNT_EXCLUSIVE,
    COUNT_SHARED,

    COUNT_STORES,
    COUNT_STORE_NO_ADDRESS,
    COUNT_STORE_UNCACHED,
    COUNT_STORE_L1_HIT,
    COUNT_STORE_L1_MISS,
    COUNT_STORE_NO_LEVEL,
    ACCESS_COUNT_KINDS
};

/* A set of them. */
typedef uint32_t count_set;
#define COUNTS(name) ((count_set)1 << COUNT_##name)
#define COUNTS_HITM (COUNTS(LOCAL_HITM) | COUNTS(REMOTE_HITM))
#define COUNTS_PEER (COUNTS(LOCAL_PEER) | COUNTS(REMOTE_PEER))

/* Small, so that many stay in the cache. */
struct access_counts {
    uint32_t of[ACCESS_COUNT_KINDS];
};

/* Needs the access's source, address and object. */
count_set access_classify(const struct memory_access *access, bool code_is_mapped);

static inline void access_counts_add(struct access_counts *counts, count_set set, uint32_t samples)
{
    for (; set; set &= set - 1)
        counts->of[__builtin_ctz(set)] += samples;
}

static inline uint64_t access_counts_sum(const struct access_counts *counts, count_set set)
{
    uint64_t sum = 0;
    for (; set; set &= set - 1)
        sum += counts->of[__builtin_ctz(set)];
    return sum;
}
