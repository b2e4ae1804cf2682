/* Each turn on a CPU that passes the filters, and their totals: the figures of `sched timehist`. */
#pragma once

#include "profile/filter.h"
#include "sched/tracker.h"

struct timehist_options {
    const struct sample_filter *filter; /* by time, CPU, pid and tid; prepared */
    int_vec priorities;                 /* empty for all */
    /* Only the CPUs' idle turns. Each is also counted for the thread that left the CPU idle. */
    bool idle_only;
    bool keeps_totals;
    int stack_depth; /* 0 for no stacks */
};

/* Innermost first, without the scheduler's own functions. */
struct timehist_stack {
    const struct code_function *const *functions;
    size_t count;
};

struct timehist_turn {
    const struct sched_departure *departure;
    uint64_t end, duration; /* cut to the time range */
    struct timehist_stack stack;
};

/* Any function may be NULL. */
struct timehist_view {
    void *context;
    struct out *out;
    bool wants_next_comm;
    void (*turn)(void *context, const struct timehist_turn *turn);
    void (*wakeup)(void *context, const struct sched_action *wakeup);
    void (*migration)(void *context, const struct sched_action *migration);
    void (*loss)(void *context, uint64_t time, int32_t cpu, uint64_t count);
};

struct turn_totals {
    uint64_t count, run, shortest, longest;
    double mean, squares; /* of the runs, by Welford's method */
    uint64_t asleep, uninterruptible, preempted, delay;
    uint64_t migrations;
};

/* The time for which a CPU stayed idle after one stack had left it. */
struct idle_cause {
    struct timehist_stack stack;
    int32_t cpu;
    uint64_t time, count;
};

struct timehist_cpu {
    bool is_seen;
    struct turn_totals idle;
    const struct sched_thread *last_thread; /* before it went idle */
    uint32_t last_cause;                    /* plus one */
};

struct timehist {
    const struct timehist_options *options;
    const struct sched_tracker *tracker;
    VEC(struct turn_totals) threads; /* by their index */
    VEC(struct timehist_cpu) cpus;
    VEC(struct idle_cause) idle_causes; /* in the end by CPU, and the longest first */
    uint64_t start, end;

    struct timehist_view view;
    struct interner cause_ids;
    VEC(const struct code_function *) frames;
    VEC(uint8_t) is_scheduler; /* by function: 0 if not known yet, else 1 more than the answer */
};

/* Fills in `timehist` even if it fails. */
MUST_USE struct error *timehist_run(struct timehist *timehist, struct sched_tracker *tracker,
                                    const struct timehist_options *options,
                                    const struct timehist_view *view);
void timehist_deinit(struct timehist *timehist);

/* Whether some threads are left out, so that the totals are not the machine's. */
bool timehist_selects_threads(const struct timehist_options *options);
/* The standard error of the mean run, as a percentage of it. */
double turn_totals_spread(const struct turn_totals *totals);
