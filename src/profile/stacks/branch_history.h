/* The way that led to a sample: its callers as they were before its oldest branch record, and then
 * its branches, with each loop once. */
#pragma once

#include "profile/table.h"

struct history_step {
    const struct sample_branch *branch;
    uint32_t turns, loop_cycles; /* 0 unless it is the newest branch of a loop */
};

struct branch_history {
    size_t newer_frames;            /* the stack's first ones, which came after the branches */
    VEC(struct history_step) steps; /* newest first */
    size_t first_caller;            /* the stack's frames from this on came before them */
};

/* Replaces what `history` held. The caller frees its steps. */
void branch_history_trace(struct branch_history *history, const struct sample *sample,
                          const struct sample_stack *stack);

/* The frames of a step, but for their `plain_frame`. */
struct branch_end history_step_source(const struct history_step *step);
struct branch_end history_step_target(const struct history_step *step);

/* Of the ends of branches that a call tree shows as one frame, or a table as one row. */
struct branch_totals {
    uint64_t targets, predicted, mispredicted, aborted;
    uint64_t sources, cycles;
    uint64_t loops, turns, loop_cycles;
    const struct branch_end *typed; /* a target whose type of branch was recorded, or NULL */
};

void branch_totals_add(struct branch_totals *totals, const struct branch_end *end,
                       uint64_t samples);

/* By row id: of all the branches that led to each row's own samples, of the table's first event. */
ALLOCATOR struct branch_totals *branch_totals_of_rows(const struct profile_table *table);

/* NULL for a frame that is no end of a branch. */
static inline const struct branch_end *profile_branch_end(const struct profile *profile,
                                                          uint32_t frame)
{
    if (LIKELY(frame >= profile->branch_ends.count))
        return NULL;
    const struct branch_end *end = &profile->branch_ends.items[frame];
    return end->side == BRANCH_END_NONE ? NULL : end;
}
