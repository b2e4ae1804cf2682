/* Holds on to a process's perf map and jitdump, so that they can be copied after the process, its
 * namespaces and their names have gone. One thread at a time. */
#pragma once

#include "binary/live_process.h"

struct kept_jit {
    struct live_jit process;
    bool seen_alive;
    int map_fd, dump_fd;
};

void kept_jit_init(struct kept_jit *jit, int pid);
void kept_jit_deinit(struct kept_jit *jit);

void kept_jit_open_map(struct kept_jit *jit);
void kept_jit_open_dump(struct kept_jit *jit, const char *path);
/* Copies the files as they are now to the cache. `id` stays unknown if there are none. */
MUST_USE struct error *kept_jit_store(const struct kept_jit *jit, struct build_id *id);
