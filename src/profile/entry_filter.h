/* The filter, for the views of a profile that was not filtered as it was read. */
#pragma once

#include "profile/profile.h"

/* `filter` may be NULL. */
static inline bool profile_context_passes(const struct profile *profile,
                                          const struct sample_filter *filter,
                                          const struct profile_key *key)
{
    if (LIKELY(!filter || !sample_filter_looks_at_contexts(filter)))
        return true;
    const struct profile_context *context = profile_context(profile, key);
    return sample_filter_passes_context(filter, context->parent, (int)context->parallelism);
}

/* Whether an entry passes, taking it to be a sample in `function`. */
static inline bool profile_entry_passes(const struct profile *profile,
                                        const struct profile_entry *entry,
                                        const struct code_function *function)
{
    const struct sample_filter *filter = profile->options.filter;
    const struct profile_task *task = &profile->tasks.items[entry->key.task];
    return !filter ||
           (sample_filter_passes_function(filter, function) &&
            profile_context_passes(profile, filter, &entry->key) &&
            sample_filter_passes_task(
                filter, &(struct task){.comm = task->comm, .pid = task->pid, .tid = task->tid}));
}
