/* Follows the perf maps and jitdump files of the recorded processes, on a thread of its own that
 * starts with the first of them. It notes how each map grows, which times its lines, and copies the
 * files to the cache when their process ends. Processes that had one pid are kept apart. */
#pragma once

#include "binary/cache/names_section.h"
#include "perfdata/sideband.h"

/* Takes the outcome of each copy and the bytes that it added, on any thread. */
typedef void jit_copy_listener(void *context, struct error *outcome, uint64_t size);

/* Without a listener, nothing is copied. */
ALLOCATOR struct jit_watcher *jit_watcher_create(jit_copy_listener *listener, void *context);
void jit_watcher_destroy(struct jit_watcher *watcher);

/* The process mapped generated code or, with a path, its jitdump. */
void jit_watcher_add(struct jit_watcher *watcher, const struct sideband *mapping,
                     const char *dump_path);
/* Takes a FORK or EXIT record. */
void jit_watcher_observe(struct jit_watcher *watcher, const struct sideband *record);

/* For the file that is being finished: copies the files of the processes that still run, and adds
 * what is known of each process. */
void jit_watcher_describe(struct jit_watcher *watcher, struct names_section *section);
/* For the next file, which begins at `time` with the processes in `pids`. It lets go of the others
 * that no record has told of since `horizon`. */
void jit_watcher_forget(struct jit_watcher *watcher, const struct map *pids, uint64_t time,
                        uint64_t horizon);
