/* Moves records from the rings to the backlog, merged by time. One thread at a time. */
#pragma once

#include "base/sort.h"
#include "capture/bpf/hit_copier.h"
#include "capture/bpf/stack_copier.h"
#include "capture/coverage/coverage.h"
#include "capture/ring/attach_race.h"
#include "capture/ring/backlog.h"
#include "capture/ring/exec_arguments.h"
#include "capture/ring/lost_intervals.h"
#include "capture/ring/program_filter.h"
#include "capture/ring/relay.h"
#include "capture/ring/rings.h"
#include "capture/ring/stack_prefault.h"
#include "capture/thread_counts.h"
#include "perfdata/loss_counts.h"
#include "perfdata/sideband.h"

/* It is told of each new mapping at once, by the thread that drains, and gets NULL before each
 * pass.
 */
struct mapping_observer {
    void (*observe)(void *context, const struct sideband *mapping);
    void *context;
};

struct drain {
    /* The owner sets these. */
    struct rings *rings;
    const struct counters *counters;
    const struct recording *recording;
    struct backlog *backlog;
    clockid_t clock;
    struct map set_by_id; /* an index plus one */
    struct attach_race attach_race;
    struct program_filter programs;
    struct exec_arguments arguments;
    struct thread_counts thread_counts;
    struct stack_copier *copier;              /* or NULL */
    struct coverage *coverage;                /* NULL until the events are open */
    struct hit_copier *hit_copier;            /* or NULL */
    struct mapping_observer mapping_observer; /* may be zeroed */

    uint64_t lost_in_pmu, lost_in_rings, lost_in_backlog; /* as reported so far */
    struct loss_counts loss_counts;                       /* likewise */
    uint64_t samples;
    atomic_bool hurried; /* a ring that cannot wake us has been filling fast; the owner clears it */
    struct lost_intervals lost_intervals;

    struct record_batch *batch;
    VEC(struct keyed) order;
    u64_vec tails;
    u64_vec dropped;                 /* by set, and not yet reported */
    uint64_t latest_time, loss_told; /* the latest loss that the coverage knows of */
    struct relay_context relays;
    struct stack_prefault stack_prefault;
};

void drain_deinit(struct drain *drain);

/* Puts a relay behind each sample ring, if they are small enough to need one. Returns whether it
 * did. Only for rings that an ordinary thread drains, once the events are open. */
bool drain_insert_relays(struct drain *drain);

/* Takes what the rings hold. Returns whether that had news of tasks or mappings. */
bool drain_pass(struct drain *drain);
/* The same for the thread that runs the run_control, which also adds what the coverage has to tell.
 * With `flush`, that is all there is to tell so far. */
bool drain_pass_covering(struct drain *drain, bool flush);
/* Puts made-up records before all others. Only before the backlog has a reader. */
void drain_prepend(struct drain *drain, struct out *records);
/* Hands over what was taken, even if it is nothing. */
void drain_publish(struct drain *drain, struct live_mark mark);
/* After the last pass: reports multiplexing, threads' counts, and the losses that the kernel had no
 * later record to report with. */
void drain_finish(struct drain *drain);
