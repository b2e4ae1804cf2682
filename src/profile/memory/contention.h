/* The cache lines that cores took from each other, and who touched which part of them. */
#pragma once

#include "base/intern.h"
#include "profile/memory/access_counts.h"
#include "profile/profile.h"

/* What keeps the accesses to one offset of a line apart. */
enum sharer_key {
    SHARER_PID = 1,
    SHARER_TID = 2,
    SHARER_CODE = 4,
    SHARER_DSO = 8,
};

struct contention_query {
    count_set measure; /* what lines are chosen and ordered by */
    unsigned keys;     /* of enum sharer_key */
    bool double_lines; /* pairs of lines count as one */
    bool all_lines;    /* also those with under a two-thousandth of the measure */
    bool only_totals;
};

/* A load's latency counts under the first that applies. */
enum latency_kind {
    LATENCY_REMOTE_HITM,
    LATENCY_LOCAL_HITM,
    LATENCY_REMOTE_PEER,
    LATENCY_LOCAL_PEER,
    LATENCY_OTHER_LOAD,
    LATENCY_KINDS
};

struct line_sharer {
    const struct profile_key *key; /* of one of its entries */
    uint64_t address, offset, code;
    const char *data; /* "stats.hits", or "" if no variable is known there */
    struct access_counts counts;
    struct {
        uint64_t cycles, loads;
    } latencies[LATENCY_KINDS];
    uint32_t cpu_count;
};

struct shared_line {
    uint64_t address;  /* the lowest, if processes have it at several */
    const char *names; /* of its variables, or else of its mapping */
    struct access_counts counts;
    VEC(struct line_sharer) sharers; /* those that store or have some of the measure, by offset */
};

struct contention {
    const struct profile *profile;
    struct contention_query query;
    struct access_counts all, shared; /* `shared` is of the lines with a HITM or a peer hit */
    size_t shared_count;
    VEC(struct shared_line) lines; /* the most contended first */
    struct arena arena;
};

/* Sets what the profile must keep. */
void contention_require(struct profile_options *options);
/* The profile must outlive it. */
void contention_init(struct contention *contention, const struct profile *profile,
                     const struct contention_query *query);
void contention_deinit(struct contention *contention);
