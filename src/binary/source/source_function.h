/* A function of a language whose frames are not machine code. In a call chain such a frame is a
 * made-up address, which no CPU can run: the function's own, plus the line. */
#pragma once

#include "base/memory.h"

struct source_function {
    const char *name;    /* qualified, as the language's users write it */
    const char *file;    /* NULL for what has no source: a stub, or a label such as a lock's wait */
    uint32_t first_line; /* or 0. Functions that differ only in this are different functions */
    uint64_t hash;       /* start it at 0; it spares a kept function from being hashed again */
};

#define SOURCE_ADDRESS_BASE UINT64_C(0x6000000000000000)

enum {
    SOURCE_ADDRESS_BITS = 61,
    SOURCE_LINE_LIMIT = 1 << 18 /* a later line is given as 0, for unknown */
};

static inline bool is_source_address(uint64_t address)
{
    return (address ^ SOURCE_ADDRESS_BASE) >> SOURCE_ADDRESS_BITS == 0;
}

static inline unsigned source_address_line(uint64_t address)
{
    return address % SOURCE_LINE_LIMIT;
}

static inline uint64_t source_address_function(uint64_t address)
{
    return address - source_address_line(address);
}
