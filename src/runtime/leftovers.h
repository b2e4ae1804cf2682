/* The files that the command's processes write only because a runtime was told to name its code.
 * The recording has what it needs of them by the time that they are removed. */
#pragma once

#include "base/map.h"
#include "perfdata/sideband.h"

#include <sys/types.h>

/* Where one process keeps them. The folders are descriptors, or -1. */
struct leftover_place {
    int inner_pid; /* as the process itself sees it */
    int tmp, working_folder;
    uid_t owner;
    time_t not_before;
};

/* Only a regular file that the process can have written. */
void leftover_remove(const struct leftover_place *place, int folder, const char *name);

/* A runtime that has been told to write /tmp/perf-PID.map, should the command run it. */
struct switched_map {
    const struct runtime *runtime;
    const char *how; /* "NODE_OPTIONS=--perf-basic-prof" */
};

/* Zero it, add the `maps`, and begin. */
struct leftovers {
    VEC(struct switched_map) maps;
    time_t began;
    struct map family; /* by pid, the command and its descendants */
    VEC(struct map_writer) writers;
    struct map folders; /* descriptors plus one, by a hash of the inode */
};

void leftovers_begin(struct leftovers *leftovers, pid_t command);
/* Takes every MMAP2 and FORK record, as soon as it leaves the ring. */
void leftovers_observe(struct leftovers *leftovers, const struct sideband *record);
/* Says on stderr which maps were written. */
void leftovers_tell(const struct leftovers *leftovers);
/* Removes the files. */
void leftovers_deinit(struct leftovers *leftovers);
