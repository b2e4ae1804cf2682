/* The functions that samples fell in, with the cost of each sampled instruction. */
#pragma once

#include "profile/profile.h"

struct annotate_cost {
    uint64_t samples, weight;
};

static inline void cost_add(struct annotate_cost *sum, struct annotate_cost cost)
{
    sum->samples += cost.samples;
    sum->weight += cost.weight;
}

/* For sorting, costliest first: by the first of `count` events in which they differ. */
int costs_compare(const struct annotate_cost *a, const struct annotate_cost *b, size_t count);

struct sampled_offset {
    uint64_t offset; /* in the binary */
    uint32_t event;
    struct annotate_cost cost;
};

/* Here and in annotations, `costs` has one element for each of the profile's events. */
struct hot_symbol {
    const struct code_function *function; /* a FUNCTION_SYMBOL */
    enum arch arch;
    time_t recorded;    /* when its recording ended, or 0 */
    bool is_only_under; /* its samples count for the interpreted functions that called it */
    struct annotate_cost *costs;
    VEC(struct sampled_offset) hits; /* by offset, which can repeat */
};

struct hot_symbols {
    VEC(struct hot_symbol) symbols; /* costliest first, by the first event in which they differ */
    size_t event_count;
    struct annotate_cost *totals; /* of the whole profile */
    struct arena arena;
};

/* Applies the profile's filter. */
void hot_symbols_init(struct hot_symbols *hot, const struct profile *profile);
void hot_symbols_deinit(struct hot_symbols *hot);

/* NULL if no sample fell in the function itself. */
const struct hot_symbol *hot_symbols_find(const struct hot_symbols *hot,
                                          const struct code_function *function);
