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
     * any moment. A large map has no log, and is copied from the file, until it is compacted. */
    struct out log;
    bool is_large, was_rewritten, was_compacted;
    size_t old_size;       /* of its old lines, after the last try at compacting them */
    map_growth_vec growth; /* of the log if there is one; on CLOCK_MONOTONIC */
    uint64_t map_size, map_written, timed_at;
    size_t old_growth; /* the steps that it had at the last forgetting */

    /* One cache entry grows with the files, for as long as they are only appended to. */
    struct build_id kept;
    uint64_t kept_sizes[JIT_FILE_COUNT];
    uint64_t kept_source; /* a hash of which files those are; 0 once they began anew */
};

void cached_jit_init(struct cached_jit *jit, int pid);
void cached_jit_deinit(struct cached_jit *jit);

/* Gives up the descriptors. Reopening finds the process's /tmp again or, if it has gone, ours. */
void cached_jit_close(struct cached_jit *jit);
void cached_jit_reopen(struct cached_jit *jit);

/* Notes what the map has gained. */
void cached_jit_time_map(struct cached_jit *jit);
/* After each file of a series: merges the steps that the file before it had, and now and then drops
 * their lines of replaced code, so that a file's names cost what the code does, however old. */
void cached_jit_forget_growth(struct cached_jit *jit);
/* Once it has been stored for the last time. */
void cached_jit_drop_log(struct cached_jit *jit);

void cached_jit_open_map(struct cached_jit *jit);
void cached_jit_open_dump(struct cached_jit *jit, const char *path);
/* Brings the cache's copy up to date, and adds the bytes that this took to `added`. */
MUST_USE struct error *cached_jit_store(struct cached_jit *jit, uint64_t *added);
