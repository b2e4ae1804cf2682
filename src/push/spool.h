/* The folder where requests wait for the server. It is private, has a bounded size, and outlives
 * the run. Each server and tenant has its own, which several runs may share. */
#pragma once

#include "base/arena.h"
#include "base/out.h"
#include "push/options.h"

struct push_spool {
    char *path;
    uint64_t most_bytes;
    uint64_t last_stamp;
};

MUST_USE struct error *push_spool_init(struct push_spool *spool, const struct push_options *options,
                                       const char *url);
void push_spool_deinit(struct push_spool *spool);

/* Adds a request, and then removes the oldest until the rest fit, counting them in `dropped`. The
 * newest always stays. One thread at a time. */
MUST_USE struct error *push_spool_add(struct push_spool *spool, const struct out *body,
                                      uint64_t *dropped);
/* Appends the paths of the waiting requests, oldest first. */
void push_spool_list(const struct push_spool *spool, struct arena *arena, string_vec *paths);
/* Opens one that no other run is sending, and holds it until the descriptor is closed; else -1. */
int push_spool_claim(const char *path);
