/* Details with addresses are mostly distinct, so a worker keeps its own, without a lock or a second
 * copy. Another worker may then have an equal one under another id. */
#pragma once

#include "base/out.h"
#include "profile/index.h"

struct own_details {
    struct profile *profile; /* the owner sets these two, and zeroes the rest */
    struct profile_store *store;
    struct interner known;
    u32_vec blocks; /* the first of the profile's ids for each block of those */
    size_t published;
    /* Samples are added some at a time, so that their waits for memory overlap. */
    struct waiting_access {
        struct profile_key key;
        uint64_t time, weight;
        size_t size; /* of its detail, in `bytes` */
    } queue[STORE_QUEUE];
    size_t queued;
    struct out bytes;
};

/* store_add(), for a key that is to get this detail. */
void own_details_add(struct own_details *own, const struct out *detail,
                     const struct profile_key *key, uint64_t time, uint64_t weight);
/* These are for when no worker runs. The first goes before store_flush(). */
void own_details_flush(struct own_details *own);
/* The profile keeps the bytes. */
void own_details_deinit(struct own_details *own);
