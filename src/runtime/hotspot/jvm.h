/* All that is known of one JVM. Its process's lock guards it. */
#pragma once

#include "runtime/hotspot/reclaim.h"
#include "runtime/hotspot/sites.h"

struct jvm {
    enum vm_structs_state state;
    uint64_t asked_at, next_poll; /* the first is when it was last asked whether it is ready */
    uint64_t news_at;             /* when a blob or a method was last met for the first time */
    struct vm_structs vm;
    struct reclaim reclaim;
    struct hotspot_sites sites;
    /* Notes that end a stack, and stand for no frame. */
    const struct hotspot_site *frozen_frames, *lost_code;

    /* For methods.c. */
    struct map methods;     /* by address */
    uint64_t methods_swept; /* the class counter's `changes` then */

    /* For code_cache.c. */
    VEC(struct code_heap) heaps;
    VEC(struct blob_entry) blobs; /* by address */
    struct map blob_names;        /* the site for each address of a name */
    VEC(struct code_blob *) retired_blobs;
    size_t blob_bytes;
    uint64_t call_stub_return, stub_list;

    uint64_t uncommon_trap; /* for compiled.c: its address, once it has been met */
};
