/* Whether the functions of the runtimes that ran were seen, and if not, why. */
#pragma once

#include "profile/health.h"
#include "runtime/runtime.h"

/* A zeroed survey is empty. */
struct runtime_survey {
    struct map runtimes;       /* by binary: the index in `all_runtimes` plus one */
    const struct binary *last; /* that was asked about; successive frames mostly share one */
    const struct runtime *last_owner;
    struct map unseen; /* by runtime: the samples in it that have no function of its language */
};

void runtime_survey_deinit(struct runtime_survey *survey);
/* The runtime that a binary is a file of, or NULL. The binary may be NULL. */
const struct runtime *runtime_survey_find_owner(struct runtime_survey *survey,
                                                const struct binary *binary);
static inline const struct runtime *runtime_survey_owner(struct runtime_survey *survey,
                                                         const struct binary *binary)
{
    return binary == survey->last ? survey->last_owner : runtime_survey_find_owner(survey, binary);
}
void runtime_survey_add_unseen(struct runtime_survey *survey, const struct runtime *runtime,
                               uint64_t samples);
/* Adds the caveats, once `health` has all its samples. `was_unwound` says that sonde unwound the
 * stacks as they were taken, which is when it reads a runtime's frames. */
void runtime_survey_conclude(const struct runtime_survey *survey, struct function_table *functions,
                             bool was_unwound, struct profile_health *health);

/* Whether it is a function of a program's own language, also by a perf map. */
static inline bool function_is_of_language(const struct code_function *function)
{
    const struct binary_traits *traits = binary_traits(function->binary);
    return traits->is_source || (traits->is_generated && function->symbol);
}
