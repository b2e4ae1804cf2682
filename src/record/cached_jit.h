/* Holds on to a process's perf map and jitdump, so that they can be copied after the process, its
 * namespaces and their names have gone. One thread at a time. */
#pragma once

#include "binary/cache/names_section.h"
#include "binary/live_process.h"

struct cached_jit {
    struct live_jit process;
    bool seen_alive;
    int map_fd, dump_fd;
    /* All that the map has held, since an exec or the next process with this pid may empty it at
     * any moment. A large map has no log, and is copied from the file. */
    struct out log;
    bool is_large, was_rewritten;
    map_growth_vec growth; /* of the log if there is one; on CLOCK_MONOTONIC */
    uint64_t map_size, map_written, timed_at;
};

void cached_jit_init(struct cached_jit *jit, int pid);
void cached_jit_deinit(struct cached_jit *jit);

/* Gives up the descriptors. Reopening finds the process's /tmp again or, if it has gone, ours. */
void cached_jit_close(struct cached_jit *jit);
void cached_jit_reopen(struct cached_jit *jit);

/* Notes what the map has gained. */
void cached_jit_time_map(struct cached_jit *jit);
/* Once it has been stored for the last time. */
void cached_jit_drop_log(struct cached_jit *jit);

void cached_jit_open_map(struct cached_jit *jit);
void cached_jit_open_dump(struct cached_jit *jit, const char *path);
/* Copies the files as they are now to the cache. `id` stays unknown if there are none. */
MUST_USE struct error *cached_jit_store(const struct cached_jit *jit, struct build_id *id);
