/* The filter, for the views of a profile that was not filtered as it was read. */
#pragma once

#include "profile/profile.h"

/* Whether an entry passes, taking it to be a sample in `function`. */
static inline bool profile_entry_passes(const struct profile *profile,
                                        const struct profile_entry *entry,
                                        const struct code_function *function)
{
    const struct sample_filter *filter = profile->options.filter;
    const struct profile_task *task = &profile->tasks.items[entry->key.task];
    return !filter ||
           (sample_filter_passes_function(filter, function) &&
            sample_filter_passes_task(
                filter, &(struct task){.comm = task->comm, .pid = task->pid, .tid = task->tid}));
}
