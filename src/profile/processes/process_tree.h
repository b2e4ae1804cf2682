/* The recorded processes: who started each, when it lived, and what it ran. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "perfdata/sideband.h"

#include <pthread.h>

/* What a process ran, from one exec to the next. */
struct process_program {
    const char *comm;  /* NULL if it was never named */
    const char *words; /* its arguments, each with a zero byte */
    uint32_t size;     /* of those; 0 if they were not recorded */
    bool is_cut;
};

struct recorded_process {
    int32_t pid;
    uint32_t parent;                /* a lower index, or NO_ID */
    bool reuses_pid;                /* of an earlier one */
    uint64_t start;                 /* 0 if it already ran */
    uint64_t end;                   /* 0 if it still ran */
    struct process_program program; /* the one that it ran for longest */
};

struct process_tree {
    VEC(struct recorded_process) processes; /* by start */
    uint64_t first_time;                    /* of a fork, an exec or an exit */
    struct map latest_by_pid;               /* an index plus one */

    pthread_mutex_t lock;
    VEC(struct process_change) changes;
    struct arena arena;
};

ALLOCATOR struct process_tree *process_tree_create(void);
/* Accepts NULL. */
void process_tree_destroy(struct process_tree *tree);

/* Takes any record, in any order and from any thread. */
void process_tree_observe(struct process_tree *tree, const struct sideband *record);
/* Makes the processes, once all records were observed. */
void process_tree_finish(struct process_tree *tree);

/* NULL unless exactly one process had the pid. */
const struct recorded_process *process_tree_find(const struct process_tree *tree, int32_t pid);
