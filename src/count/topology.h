/* Where a CPU is: its core, cache, cluster, die, socket and memory node. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "count/table.h"

enum {
    CACHE_LEVELS = 4,
    UNKNOWN_POSITION = INT32_MIN,
};

/* Recordings hold it as it is. */
struct cpu_position {
    int32_t cpu, socket, die, cluster, core, node;
    int32_t last_level;
    int32_t caches[CACHE_LEVELS]; /* the id of each, from L1 */
};

/* The machine of a recording. */
struct count_machine {
    VEC(struct cpu_position) cpus;
    struct map thread_names; /* by tid */
};

void count_machine_deinit(struct count_machine *machine);
/* Whether it tells enough of these CPUs to sum them by `kind`. */
bool count_machine_knows(const struct count_machine *machine, const int_vec *cpus,
                         enum count_aggregation kind);

/* Of this machine, as far as `kind` needs it; AGGREGATE_ALL reads all. */
struct cpu_position cpu_position_read(int cpu, enum count_aggregation kind);

/* For these two, `machine` is NULL for this one. `cache_level` is for AGGREGATE_CACHE; 0 is the
 * last level. */
struct count_place place_of_cpu(const struct count_machine *machine, int cpu,
                                enum count_aggregation kind, int cache_level, struct arena *arena);
const char *thread_name(const struct count_machine *machine, int tid, struct arena *arena);
