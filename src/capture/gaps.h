/* The stretches of time in which samples may have been lost. One thread adds, and any may ask. */
#pragma once

#include "base/parallel.h"
#include "base/vec.h"

#include <stdatomic.h>

struct gap {
    uint64_t from, to;
};

/* A zeroed one is empty. */
struct gaps {
    pthread_mutex_t lock;
    VEC(struct gap) sorted; /* and apart */
    atomic_uint_least64_t latest;
};

void gaps_deinit(struct gaps *gaps);

/* To bound their number, old gaps are merged with the time between them. */
void gaps_add(struct gaps *gaps, uint64_t from, uint64_t to);
/* Whether a gap overlaps the open interval. */
bool gaps_between(struct gaps *gaps, uint64_t from, uint64_t to);
