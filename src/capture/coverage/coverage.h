/* Keeps the samples true to the target while it runs. It follows a program that the kernel took our
 * events from, has whole CPUs sampled for threads that are too short for their own counters, and
 * turns what is still missing into samples. Only the draining threads call it, one at a time. */
#pragma once

#include "capture/coverage/cpu_takeover.h"
#include "capture/coverage/reconciler.h"

struct coverage_options {
    struct counters *counters; /* opened, and not yet started */
    const struct workload *workload;
    const struct rings *rings;
    struct stack_copier *copier; /* or NULL */
    const struct map *attached;  /* by tid: the threads that were seen while attaching */
    clockid_t clock;
    bool reconciles, wall;
};

struct coverage;

ALLOCATOR struct coverage *coverage_create(const struct coverage_options *options);
/* Accepts NULL. */
void coverage_destroy(struct coverage *coverage);

/* The recording knows only the counters that were opened at its start. For a later one, this gives
 * the index of its set plus one, and its records must pass for those of the set's first counter. */
size_t coverage_late_set(const struct coverage *coverage, uint64_t id);
/* False for a sample that another counter takes too. */
bool coverage_keeps_sample(const struct coverage *coverage, size_t set_index, int cpu, uint64_t id,
                           uint64_t time);
void coverage_count_sample(struct coverage *coverage, const struct counter_set *set,
                           const struct sample_head *sample);
/* Takes the other records. One for which it returns false is not to be handed on. */
bool coverage_observe(struct coverage *coverage, const void *record);
void coverage_note_loss(struct coverage *coverage);

/* These two are for the thread that runs the run_control, before and after it drains the rings. */
void coverage_before_pass(struct coverage *coverage, bool snapshot);
/* Appends records of that time. With `flush`, it keeps nothing back. */
void coverage_after_pass(struct coverage *coverage, uint64_t time, bool flush, struct out *records);

/* How many programs changed their privileges and could not be followed. */
uint64_t coverage_unfollowed(const struct coverage *coverage);
/* How many processes of a command still ran when it had exited. */
uint64_t coverage_outliving(const struct coverage *coverage);
