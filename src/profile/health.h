/* How far a profile can be trusted. */
#pragma once

#include "profile/profile.h"

enum {
    ENOUGH_SAMPLES = 100 /* a share is then right to 10 points, 19 times in 20 */
};

struct unnamed_module {
    const char *name;
    struct unnamed_cause gap;
    uint64_t samples;       /* taken in its unnamed code */
    uint64_t stack_samples; /* whose innermost unnamed frame is in it */
};

struct multiplexed_event {
    const char *name;
    double running; /* the fraction of the time that it had a counter */
};

struct profile_health {
    uint64_t samples, lost, throttles;
    struct loss_counts loss_counts;
    uint64_t stacks_by_end[UNWIND_END_COUNT];
    uint64_t unchecked_stacks; /* frame-pointer chains, which may stop anywhere */
    const char *stack_method;  /* how the stacks were copied, and why; NULL if not recorded */
    bool counts_all;           /* every occurrence was sampled, so few samples are no fault */
    VEC(struct unnamed_module) unnamed; /* the most samples first */
    VEC(struct multiplexed_event) multiplexed;
    string_vec caveats; /* of the files: cuts, and what was not decoded */
    struct arena arena;
};

/* A recorder may instead fill in a zeroed struct with what it knows. */
void health_init(struct profile_health *health, const struct profile *profile);
void health_sort_unnamed(struct profile_health *health);
void health_deinit(struct profile_health *health);

uint64_t health_checked_stacks(const struct profile_health *health);
bool health_has_enough_samples(const struct profile_health *health);
/* How many points a share near 50% may be off, 19 times in 20. */
double health_margin(const struct profile_health *health);

/* Appends a phrase for each thing that would mislead. They last as long as `health`. */
void health_problems(struct profile_health *health, string_vec *problems);
/* Prints them as one line on stderr, or nothing if there are none. */
void health_warn_of(const string_vec *problems, const char *ending);
void health_warn(struct profile_health *health);
