/* What keeps a profile's tasks, frames and details distinct. Workers share it under its lock. */
#pragma once

#include "base/intern.h"
#include "base/parallel.h"
#include "profile/store.h"

struct profile_interners {
    struct interner comms, tasks, frames, details;
    VEC(struct arena) own_details; /* the bytes of those that were set: see memory/own_details.h */
};

struct profile_index {
    pthread_mutex_t lock;
    struct profile_interners present, past; /* by the system's generation */
    struct interner cgroup_paths;
    struct map cgroups; /* their paths, by cgroup_key() */
    struct profile_store store;
    uint64_t generation; /* rises when stacks are renumbered */
};

/* An entry's detail is its memory access if that is kept, then this, and then for each kept field a
 * byte that says whether the event has it and its text with a zero byte. It may end after the
 * access, if the rest would be zeros. */
struct profile_detail {
    union {
        struct profile_branch branch;
        struct profile_context context;
    };
    const struct code_location *machine_leaf; /* NULL if it is the entry's leaf */
    uint64_t time;
    char rest[];
};

ALLOCATOR struct profile_index *profile_index_create(struct profile *profile);
void profile_index_destroy(struct profile_index *index);

uint32_t profile_intern_task(struct profile *profile, const struct task *task, uint32_t input,
                             uint64_t cgroup, uint64_t cgroup_namespace);
/* For the input that is being read. */
void profile_name_cgroup(struct profile *profile, uint64_t id, const char *path);
uint32_t profile_intern_frame(struct profile *profile, struct code_frame frame,
                              const struct code_location *location);
uint32_t profile_intern_branch_end(struct profile *profile, const struct branch_end *end);
uint32_t profile_intern_detail(struct profile *profile, const void *detail, size_t size);
/* Returns the first of some ids, whose details must be set before they are used, while no worker
 * runs. Their bytes are not copied. */
uint32_t profile_reserve_details(struct profile *profile, size_t count);
void profile_set_details(struct profile *profile, uint32_t first, const struct interned *details,
                         size_t count);
