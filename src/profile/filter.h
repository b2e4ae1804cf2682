/* Which samples to look at. A zeroed filter passes all. */
#pragma once

#include "profile/pipeline.h"

struct time_range {
    uint64_t start, end; /* inclusive, in nanoseconds */
};

/* A test of each sample, which a higher layer provides. */
struct sample_test {
    /* Before each recording. */
    struct error *(*prepare)(struct sample_test *test, const struct recording *recording);
    bool (*passes)(struct sample_test *test, const struct pipeline_worker *worker,
                   const struct sample *sample, struct location_set *locations);
    void (*destroy)(struct sample_test *test);
    const char *text; /* as the user wrote it */
};

struct sample_filter {
    string_vec comms, dsos, symbols;
    const char *symbol_part;
    bool named_only, with_parent_only;
    int_vec pids, tids, cpus, parallelisms; /* sorted */
    const char *time;                       /* as --time takes it */
    VEC(struct time_range) times;
    struct sample_test *test; /* owned; may be NULL */
    struct arena arena;
};

void sample_filter_deinit(struct sample_filter *filter);

/* Parses `time`, whose percentages are shares of the recording's span. */
MUST_USE struct error *sample_filter_prepare(struct sample_filter *filter,
                                             const struct recording *recording);

/* By time and CPU. The other samples are treated as if they had not been recorded. */
bool sample_filter_in_scope(const struct sample_filter *filter, uint64_t time, int32_t cpu);
/* The same for a sample, which must also pass the `test`. */
static inline bool sample_filter_keeps(const struct sample_filter *filter,
                                       const struct pipeline_worker *worker,
                                       const struct sample *sample, struct location_set *locations)
{
    return sample_filter_in_scope(filter, sample->time, sample->cpu) &&
           (LIKELY(!filter->test) || filter->test->passes(filter->test, worker, sample, locations));
}

/* By comm, pid and tid. */
bool sample_filter_passes_task(const struct sample_filter *filter, const struct task *task);
/* By dso and symbol. */
bool sample_filter_passes_function(const struct sample_filter *filter,
                                   const struct code_function *function);
/* By whether a parent matched, and by parallelism. */
bool sample_filter_passes_context(const struct sample_filter *filter, bool has_parent,
                                  int parallelism);
/* All but that, for the selected sample and its leaf. */
bool sample_filter_passes(const struct sample_filter *filter, const struct sample *sample,
                          const struct pipeline_worker *worker, struct location_set *locations);

static inline bool sample_filter_looks_at_contexts(const struct sample_filter *filter)
{
    return filter->with_parent_only || filter->parallelisms.count;
}

static inline bool sample_filter_looks_at_functions(const struct sample_filter *filter)
{
    return filter->dsos.count || filter->symbols.count || filter->symbol_part || filter->named_only;
}
