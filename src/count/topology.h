/* Where a CPU is: its core, cache, cluster, die, socket and memory node. */
#pragma once

#include "base/arena.h"
#include "count/table.h"

/* `cache_level` is for AGGREGATE_CACHE; 0 is the last level. */
struct count_place place_of_cpu(int cpu, enum count_aggregation kind, int cache_level,
                                struct arena *arena);
