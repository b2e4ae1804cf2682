/* How far a profile can be trusted. Each event is judged by itself, by what is shown of it. */
#pragma once

#include "perfdata/gap_mark.h"
#include "profile/profile.h"

enum {
    ENOUGH_SAMPLES = 100 /* a share is then right to 10 points, 19 times in 20 */
};

struct health_amount {
    uint64_t samples, weight;
};

struct unnamed_module {
    struct binary *binary; /* NULL for addresses in no mapping */
    bool in_kernel;
    struct health_amount self;     /* taken in its unnamed code */
    struct health_amount in_stack; /* whose innermost unnamed frame is in it */
};

struct event_health {
    const char *name;
    const char *recording; /* its name, if recordings are compared */
    bool counts_all;       /* every occurrence was sampled, so few samples are no fault */
    bool is_precise;
    bool has_fullest_copies;      /* of its stacks, so that no privilege would give more */
    bool has_runtime_frames;      /* which a recording by frame pointers would lack */
    bool is_expected;             /* it is a fault for it to have no samples */
    struct health_amount sampled; /* at random */
    struct period_sums periods;   /* of those */
    struct health_amount waits;   /* measured, so without sampling error */
    uint64_t blind_waits;         /* the weight of those whose stacks could not be taken */
    const char *parked_tasks;     /* see function_parked_tasks() */
    uint64_t gaps[GAP_CAUSE_COUNT];
    struct health_amount stacks[UNWIND_END_COUNT];
    struct health_amount unchecked; /* chains that may have stopped anywhere */
    bool by_branch_records;         /* those are not from frame pointers */
    struct health_amount limited;   /* stacks that end at the max-stack that was asked for */
    struct binary *cut_in; /* where most stacks ran out of unwind rules, if that is known */
    VEC(struct unnamed_module) unnamed; /* the heaviest first */
};

struct multiplexed_event {
    const char *name;
    double running; /* the fraction of the time that it had a counter */
};

struct profile_health {
    VEC(struct event_health) events;
    struct event_health all; /* the same together, where each sample weighs 1 */
    const char *selection;   /* see sample_selection_write(); NULL if all is shown */
    uint64_t unshown;        /* the samples of the recording that are not judged */
    uint64_t lost, throttles;
    const char *loss_remedy; /* if more is known than usual */
    struct loss_counts loss_counts;
    struct cpu_time cpu_time; /* zeros if not recorded */
    const char *stack_method; /* how the stacks were copied, and why; NULL if not recorded */
    VEC(struct multiplexed_event) multiplexed;
    uint32_t *judged_as;   /* a recorder's: by recorded event, an index in `events` */
    uint32_t branch_depth; /* a recorder's: of the CPU's branch records */
    string_vec caveats;    /* phrases for anything else: cut files, and what was not decoded */
    struct arena arena;
};

/* What a view shows of a profile, beyond the profile's own filter. */
struct health_scope {
    bool one_event;
    uint32_t event;
    bool callers; /* a filter by function also selects the samples taken in what it called */
};

/* A recorder may instead fill in a zeroed struct with what it knows. */
void health_init(struct profile_health *health, const struct profile *profile,
                 struct health_scope scope);
void health_deinit(struct profile_health *health);
/* Adds what concerns a whole recording: its losses, its CPU time and whether it was cut. */
void health_add_input(struct profile_health *health, const struct profile_input *input);
/* A part of that, for a recorder. It goes before the events. */
void health_read_stack_method(struct profile_health *health, const struct recording *recording);
/* Appends an event that has no samples yet. The program need not have run on the kind of core that
 * a partial one counts. */
struct event_health *health_add_event(struct profile_health *health,
                                      const struct recording_event *recorded, const char *name,
                                      bool is_partial);
void health_sort_unnamed(struct event_health *event);
/* Whether the event's stacks are the kernel's chains, with no limit that was asked for. */
bool health_expects_frame_pointers(const struct perf_event_attr *attr);
/* Adds a caveat if too many such stacks have just one user frame. */
void health_add_callerless(struct profile_health *health, uint64_t callerless, uint64_t stacks);

static inline void health_amount_add(struct health_amount *sum, struct health_amount more)
{
    sum->samples += more.samples;
    sum->weight += more.weight;
}

/* The samples and the waits, without the gaps. */
struct health_amount health_observed(const struct event_health *event);
uint64_t health_gap_weight(const struct event_health *event);
/* All stacks, and those of them that do not reach their root. */
struct health_amount health_stacks(const struct event_health *event);
struct health_amount health_cut_stacks(const struct event_health *event);
bool health_has_enough_samples(const struct event_health *event);
/* How many points a share may be off, 19 times in 20. */
double health_margin(const struct event_health *event);
/* The event with samples whose margin is widest, or else `all`. */
const struct event_health *health_weakest_event(const struct profile_health *health);

const char *health_module_name(const struct unnamed_module *module);
struct unnamed_cause health_unnamed_cause(const struct unnamed_module *module);
const char *health_cut_remedy(const struct event_health *event, enum unwind_end end);
const char *health_gap_remedy(enum gap_cause cause);
const char *health_loss_remedy(const struct profile_health *health);

/* Appends a phrase, with its remedy, for each thing that would mislead. They last as long as
 * `health`. */
void health_problems(struct profile_health *health, string_vec *problems);
/* Prints them as one line on stderr, or nothing if there are none. */
void health_warn_of(const string_vec *problems, const char *ending);
void health_warn(struct profile_health *health);
/* For an output that has profile_start_date(): says so if that is a guess. */
void health_warn_of_date(const struct profile *profile);
