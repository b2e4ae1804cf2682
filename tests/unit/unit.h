/* cmocka with the headers that it needs first, and a seeded random source. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static inline uint64_t random_next(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return *seed ^ *seed >> 29;
}

static inline uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    return (random_next(seed) >> 16) % bound;
}
