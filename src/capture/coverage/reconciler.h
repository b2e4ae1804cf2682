/* Compares the samples of one event with the CPU time that the kernel charged to the target. It
 * writes both figures (perfdata/cpu_time.h), and samples for the gaps (perfdata/gap_mark.h). */
#pragma once

#include "base/out.h"
#include "capture/coverage/gaps.h"
#include "capture/coverage/target_clock.h"
#include "capture/ring/ring_record.h"
#include "perfdata/cpu_time.h"

struct reconciler_reading {
    uint64_t time;
    struct charged_time charged;
    struct machine_time machine;
    uint64_t tracked, count; /* by our own counters */
};

struct reconciler {
    const struct counters *counters;
    const struct counter_set *set; /* the first clock or cycle event; NULL if there is none */
    struct target_clock clock;
    bool wall; /* the time between switch records is accounted for elsewhere */

    /* The owner keeps these up to date. */
    bool seen[GAP_CAUSE_COUNT];    /* since the stretch began */
    pid_t blamed[GAP_CAUSE_COUNT]; /* the process to show a gap under; 0 for the target's first */
    uint64_t frequency;            /* if it is no longer the set's; else 0 */
    int64_t live_threads;
    int64_t births, exits;   /* in the stretch, of threads that rely on counters of their own */
    bool samples_whole_cpus; /* so the event's own count is no longer the target's */

    struct reconciler_reading last;
    bool was_on;
    bool cpu_left; /* its own counters are gone for good, even if it comes back */
    uint64_t next_reading;
    struct time_balance stretch;
    uint64_t periods, count, samples; /* in the stretch */
    int64_t surplus;                  /* of samples, from the stretch before */
    struct time_gaps written;         /* of the stretch */
    struct cpu_time reported, unreported;
};

void reconciler_init(struct reconciler *reconciler, const struct counters *counters,
                     const struct workload *workload, bool wall);
void reconciler_deinit(struct reconciler *reconciler);

static inline void reconciler_count(struct reconciler *reconciler, const struct counter_set *set,
                                    const struct sample_head *sample)
{
    /* The idle task is charged nothing. On a hybrid CPU, an event has a set for each kind of core.
     */
    if (!reconciler->set || set->event->logical != reconciler->set->event->logical || !sample->tid)
        return;
    reconciler->samples++;
    reconciler->periods += ring_sample_period(&set->attr, sample);
}

/* Asks the kernel. `on` says whether the event runs from now on. */
void reconciler_read(struct reconciler *reconciler, bool on);
/* Once the samples up to the last reading are counted: appends samples for what is newly missing.
 * Returns whether a new stretch has begun. */
bool reconciler_settle(struct reconciler *reconciler, uint64_t time, struct out *records);
