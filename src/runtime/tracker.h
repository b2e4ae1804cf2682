/* The live processes that run a runtime. A history tells it of their mappings and forks, and keeps
 * the processes that it returns. */
#pragma once

#include "perfdata/recording.h"
#include "runtime/process.h"

ALLOCATOR struct runtime_tracker *runtime_tracker_create(struct function_table *functions,
                                                         const struct recording *recording);
/* Accepts NULL. The binaries must still be there. */
void runtime_tracker_destroy(struct runtime_tracker *tracker);

/* A process without a runtime has mapped the code at `offset` of a file to `start`. Returns NULL
 * unless that is a runtime. */
struct runtime_process *runtime_tracker_map(struct runtime_tracker *tracker, int32_t pid,
                                            struct binary *binary, uint64_t start, uint64_t offset);
struct runtime_process *runtime_tracker_fork(struct runtime_tracker *tracker,
                                             const struct runtime_process *parent, int32_t pid);

/* Calls each process's `poll`. Accepts NULL. */
void runtime_tracker_poll(struct runtime_tracker *tracker);

/* Whether so many have come since the last sweep that most may have gone. */
bool runtime_tracker_should_sweep(const struct runtime_tracker *tracker);
/* Ends the processes whose `wanted` is not set, and clears it in the others. */
void runtime_tracker_sweep(struct runtime_tracker *tracker);
