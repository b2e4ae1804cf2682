/* Names the cgroups of a file's samples, which carry only an id. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/out.h"
#include "perfdata/sample.h"

/* A zeroed one is ready. */
struct cgroup_records {
    struct map in_file; /* by id */
    struct map paths;   /* by id, as the hierarchy was when last listed */
    struct arena arena;
};

void cgroup_records_deinit(struct cgroup_records *cgroups);
/* If the file has yet to name the sample's cgroup, appends that record in the live layout. A cgroup
 * that has been removed already stays unnamed. */
void cgroup_records_add(struct cgroup_records *cgroups, const struct sample *sample,
                        struct out *records);
/* For the next file. */
void cgroup_records_restart(struct cgroup_records *cgroups);
