/* --wall: turns switch records, and the stacks at which threads left the CPU, into samples of the
 * wall-clock event whose periods are the nanoseconds spent off it. See perfdata/wait_mark.h. */
#pragma once

#include "capture/live.h"
#include "record/stack_chain.h"

struct waits_options {
    const struct target *target;
    const struct recording_event *clock; /* the live one */
    struct chains *chains;               /* NULL if nothing is unwound */
    bool sees_switches;                  /* context switches are sampled */
    /* Takes a sample in the live layout, and the chain to store with it. */
    void (*emit)(void *context, const void *record, const struct chain *chain);
    void *context;
};

ALLOCATOR struct waits *waits_create(const struct waits_options *options);
void waits_destroy(struct waits *waits);

/* Around each block, with its mark. */
void waits_before_block(struct waits *waits, struct live_mark mark);
void waits_after_block(struct waits *waits, struct live_mark mark);

void waits_observe(struct waits *waits, const struct sideband *record);
void waits_clock_sample(struct waits *waits, const struct sample *sample);
/* The stack at which a thread is about to leave the CPU. */
void waits_switch_sample(struct waits *waits, const struct sample *sample, struct chain chain);
