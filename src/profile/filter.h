/* Which samples to look at. A zeroed filter passes all. */
#pragma once

#include "profile/system/resolver.h"

struct time_range {
    uint64_t start, end; /* inclusive, in nanoseconds */
};

struct sample_filter {
    string_vec comms, dsos, symbols;
    const char *symbol_part;
    bool named_only;
    int_vec pids, tids, cpus; /* sorted */
    const char *time;         /* as --time takes it */
    VEC(struct time_range) times;
    struct arena arena;
};

void sample_filter_deinit(struct sample_filter *filter);

/* Parses `time`, whose percentages are shares of the recording's span. */
MUST_USE struct error *sample_filter_prepare(struct sample_filter *filter,
                                             const struct recording *recording);

/* By time and CPU. The other samples are treated as if they had not been recorded. */
bool sample_filter_in_scope(const struct sample_filter *filter, uint64_t time, int32_t cpu);
/* By comm, pid and tid. */
bool sample_filter_passes_task(const struct sample_filter *filter, const struct task *task);
/* By dso and symbol. */
bool sample_filter_passes_function(const struct sample_filter *filter,
                                   const struct code_function *function);
/* All three, for the selected sample and its leaf. */
bool sample_filter_passes(const struct sample_filter *filter, const struct sample *sample,
                          struct sample_resolver *resolver, struct location_set *locations);

static inline bool sample_filter_looks_at_functions(const struct sample_filter *filter)
{
    return filter->dsos.count || filter->symbols.count || filter->symbol_part || filter->named_only;
}
