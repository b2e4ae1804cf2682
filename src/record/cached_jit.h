/* Holds on to a process's perf map and jitdump, so that they can be copied after the process, its
 * namespaces and their names have gone. One thread at a time. */
#pragma once

#include "binary/cache/names_section.h"
#include "binary/live_process.h"

struct cached_jit {
    struct live_jit process;
    bool seen_alive;
    int map_fd, dump_fd;
    map_growth_vec growth; /* on CLOCK_MONOTONIC */
    uint64_t map_inode, timed_at;
};

void cached_jit_init(struct cached_jit *jit, int pid);
void cached_jit_deinit(struct cached_jit *jit);

/* Gives up the descriptors. Reopening finds the process's /tmp again or, if it has gone, ours. */
void cached_jit_close(struct cached_jit *jit);
void cached_jit_reopen(struct cached_jit *jit);

/* Notes the map's size, if it has changed. */
void cached_jit_time_map(struct cached_jit *jit);
void cached_jit_open_map(struct cached_jit *jit);
void cached_jit_open_dump(struct cached_jit *jit, const char *path);
/* Copies the files as they are now to the cache. `id` stays unknown if there are none. */
MUST_USE struct error *cached_jit_store(const struct cached_jit *jit, struct build_id *id);
