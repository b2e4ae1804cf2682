/* --wall: turns switch records, and the stacks at which threads left the CPU, into samples of the
 * wall-clock event whose periods are the nanoseconds spent off it. See perfdata/wait_mark.h. */
#pragma once

#include "capture/live.h"
#include "record/callchains.h"

struct off_cpu_options {
    const struct target *target;
    const struct recording_event *clock; /* the live one */
    struct callchains *callchains;       /* NULL if nothing is unwound */
    bool sees_switches;                  /* context switches are sampled */
    bool has_notes;                      /* see capture/bpf/wait_notes.h */
    clockid_t time_base;
    /* Takes a sample in the live layout, and the chain to store with it. */
    void (*emit)(void *context, const void *record, const struct callchain *chain);
    void *context;
};

ALLOCATOR struct off_cpu_tracker *off_cpu_create(const struct off_cpu_options *options);
void off_cpu_destroy(struct off_cpu_tracker *off_cpu);

/* Around each block, with its mark. */
void off_cpu_before_block(struct off_cpu_tracker *off_cpu, struct live_mark mark);
/* False while waits are held that are too old for the file's round to end. */
bool off_cpu_after_block(struct off_cpu_tracker *off_cpu, struct live_mark mark);

void off_cpu_observe(struct off_cpu_tracker *off_cpu, const struct sideband *record);
/* Returns the period to store it with. */
uint64_t off_cpu_clock_sample(struct off_cpu_tracker *off_cpu, const struct sample *sample,
                              struct callchain chain);
void off_cpu_note_sample(struct off_cpu_tracker *off_cpu, const struct sample *sample,
                         struct callchain chain);
/* The stack at which a thread is about to leave the CPU. */
void off_cpu_switch_sample(struct off_cpu_tracker *off_cpu, const struct sample *sample,
                           struct callchain chain);
/* Gives function_table_keep() the stacks of the waits that are not written yet. */
void off_cpu_keep_functions(const struct off_cpu_tracker *off_cpu, struct function_table *table);
