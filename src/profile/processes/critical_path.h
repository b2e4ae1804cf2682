/* The chain of work that set the elapsed time of a tree of processes, such as a build.
 *
 * It is found backwards from the root's exit. At any moment a process was held up by the child that
 * exited last before then, unless it was itself busy as that child exited. The chain goes into that
 * child, and comes back to the parent at the child's fork. */
#pragma once

#include "profile/profile.h"

/* All the time that one process spent on the chain, outside its children. */
struct path_step {
    const struct recorded_process *process;
    uint64_t start;   /* of its first stretch, since the chain's */
    uint64_t elapsed; /* these add up to the chain's */
    uint64_t running; /* on a CPU in that time, over all its threads */
};

struct critical_path {
    VEC(struct path_step) steps; /* by start; none if the root's exit was not recorded */
    uint64_t elapsed;
    size_t process_count; /* in the root's tree */
    bool knows_running;   /* the event's samples stand for time */
};

/* The profile needs `processes` and a timeline. */
void critical_path_init(struct critical_path *path, const struct profile *profile, uint32_t event);
void critical_path_deinit(struct critical_path *path);

/* Whether it tells more than that one program ran. */
bool critical_path_is_telling(const struct critical_path *path);
