/* The stretches of time in which samples may have been lost. One thread adds, and any may ask. */
#pragma once

#include "base/parallel.h"
#include "base/vec.h"

#include <stdatomic.h>

struct lost_interval {
    uint64_t from, to;
};

/* A zeroed one is empty. */
struct lost_intervals {
    pthread_mutex_t lock;
    VEC(struct lost_interval) sorted; /* and apart */
    atomic_uint_least64_t latest;
};

void lost_intervals_deinit(struct lost_intervals *lost);

/* To bound their number, old gaps are merged with the time between them. */
void lost_intervals_add(struct lost_intervals *lost, uint64_t from, uint64_t to);
/* Whether a gap overlaps the open interval. */
bool lost_intervals_overlap(struct lost_intervals *lost, uint64_t from, uint64_t to);
