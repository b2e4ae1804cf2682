/* What keeps a profile's tasks, frames and details distinct. Workers share it under its lock. */
#pragma once

#include "base/intern.h"
#include "base/parallel.h"
#include "profile/store.h"

struct profile_interners {
    struct interner comms, tasks, frames, details;
};

struct profile_index {
    pthread_mutex_t lock;
    struct profile_interners present, past; /* by the system's generation */
    struct profile_store store;
    uint64_t generation; /* rises when stacks are renumbered */
};

/* An entry's detail is this, then its memory access if that is kept, and then for each kept field a
 * byte that says whether the event has it and its text with a zero byte. */
struct profile_detail {
    struct profile_branch branch;
    const struct code_location *machine_leaf; /* NULL if it is the entry's leaf */
    uint64_t time;
    char rest[];
};

ALLOCATOR struct profile_index *profile_index_create(struct profile *profile);
void profile_index_destroy(struct profile_index *index);

uint32_t profile_intern_task(struct profile *profile, const struct task *task, uint32_t input);
uint32_t profile_intern_frame(struct profile *profile, struct code_frame frame,
                              const struct code_location *location);
uint32_t profile_intern_detail(struct profile *profile, const void *detail, size_t size);
