/* What a profile keeps of a sampled memory access. Only the parts that are asked for are filled in,
 * since each of them multiplies the entries. */
#pragma once

#include "profile/system/resolver.h"

enum access_part {
    ACCESS_ADDRESS = 1 << 0,
    ACCESS_LINE = 1 << 1,   /* the address, and all that follows from it, only to its cache line */
    ACCESS_OBJECT = 1 << 2, /* `object` */
    ACCESS_VARIABLE = 1 << 3,
    ACCESS_MEMORY = 1 << 4,
    ACCESS_CODE = 1 << 5,
    ACCESS_WEIGHT = 1 << 6,
    ACCESS_INSTRUCTION_LATENCY = 1 << 7,
    ACCESS_RETIRE_LATENCY = 1 << 8,
    ACCESS_PHYSICAL = 1 << 9,
    ACCESS_DATA_PAGE = 1 << 10,
    ACCESS_CODE_PAGE = 1 << 11,
    ACCESS_SOURCE = 1 << 12,
    /* Each sample's address goes in the profile's timeline, and the access holds only what is the
     * same for the addresses near it: see access_at_address(). For weighing by latency. */
    ACCESS_RELATIVE = 1 << 13,
};

enum {
    CACHE_LINE_SIZE = 64
};

struct access_needs {
    unsigned parts;
    uint64_t source_mask; /* for ACCESS_SOURCE */
};

/* It has no padding, and is compared as bytes. A profile keeps only access_size() of them. */
struct memory_access {
    uint64_t address;
    struct binary *object; /* what is mapped there, or NULL */
    struct binary *owner;  /* the file that has a variable there, or NULL */
    uint64_t file_address; /* in `owner` */
    uint64_t source;
    uint32_t weight;
    uint16_t instruction_latency;
    uint16_t retire_latency;
    /* Names the byte across processes: equal only for the same memory. Its low bits are the
     * address's. */
    uint64_t memory;
    uint64_t code, physical;
    uint32_t data_page_kib, code_page_kib;
};

static inline size_t access_size(unsigned parts)
{
    if (parts & (ACCESS_MEMORY | ACCESS_CODE | ACCESS_PHYSICAL | ACCESS_DATA_PAGE |
                 ACCESS_CODE_PAGE | ACCESS_RELATIVE))
        return sizeof(struct memory_access);
    return parts ? offsetof(struct memory_access, memory) : 0;
}

/* Whether nearly each sample has an access of its own. */
static inline bool accesses_are_distinct(unsigned parts)
{
    return parts & (ACCESS_ADDRESS | ACCESS_LINE) && !(parts & ACCESS_RELATIVE);
}

/* Of the resolver's selected sample. */
struct memory_access access_of(const struct access_needs *needs,
                               const struct recorded_system *system,
                               const struct sample_resolver *resolver, const struct sample *sample);
/* Completes a relative access. */
static inline struct memory_access access_at_address(struct memory_access access, uint64_t address)
{
    access.address = address;
    access.memory += address;
    access.file_address += address;
    return access;
}

/* Fails unless an event of the recording samples what the parts need. `what` names the asker. */
MUST_USE struct error *access_check(unsigned parts, const struct recording *recording,
                                    const char *what);

/* These append unescaped text, in perf's words. */
/* "[.] counters+0x8", or the address. */
void access_write_symbol(struct out *out, const struct memory_access *access);
void access_write_address(struct out *out, uint64_t address, bool in_kernel);
/* "4K", or "N/A" for 0. */
void page_size_write(struct out *out, uint64_t bytes);
/* "libc.so.6", "[heap]", "anon" or "[unknown]". */
const char *access_object_name(const struct memory_access *access);

/* The binary that has a variable at an address of the space, or NULL. */
struct binary *variable_owner_at(const struct system_history *history,
                                 const struct address_space *space, struct record_moment moment,
                                 uint64_t address, uint64_t *file_address);
