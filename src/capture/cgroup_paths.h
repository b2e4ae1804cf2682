/* The paths of this machine's cgroups, by the ids that samples carry. */
#pragma once

#include "base/arena.h"
#include "base/map.h"

/* A zeroed one is ready. */
struct cgroup_paths {
    struct map by_id; /* as the hierarchy was when last listed */
    struct arena arena;
};

void cgroup_paths_deinit(struct cgroup_paths *paths);
/* The path lasts until the next call. NULL if the cgroup is gone, which costs a listing of all. */
const char *cgroup_paths_find(struct cgroup_paths *paths, uint64_t id);
