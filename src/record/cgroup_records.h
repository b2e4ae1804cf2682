/* Names the cgroups of a file's samples, which carry only an id. */
#pragma once

#include "base/out.h"
#include "capture/cgroup_paths.h"
#include "perfdata/sample.h"

enum {
    CGROUP_REMEMBERED_THREADS = 4096
};

/* A zeroed one is ready. */
struct cgroup_records {
    struct map in_file; /* by id */
    struct cgroup_paths paths;
    struct thread_cgroup {
        pid_t tid;
        uint64_t id;
    } latest[CGROUP_REMEMBERED_THREADS];
};

void cgroup_records_deinit(struct cgroup_records *cgroups);
/* The sample's own cgroup, or else its thread's. The samples that we make up for waits have none,
 * and Linux 6.1 drops the field that follows an exiting thread's empty stack dump. 0 if unknown. */
uint64_t cgroup_records_find(struct cgroup_records *cgroups, const struct sample *sample);
/* If the file has yet to name the cgroup, appends that record in the live layout. A cgroup that has
 * been removed already stays unnamed. */
void cgroup_records_add(struct cgroup_records *cgroups, uint64_t id, const struct sample *sample,
                        struct out *records);
/* For the next file. */
void cgroup_records_restart(struct cgroup_records *cgroups);
