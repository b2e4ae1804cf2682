/* The tree of `report --tasks` and `--mmaps`, in perf's layout. */
#pragma once

#include "profile/filter.h"
#include "profile/processes/task_list.h"

/* The tasks that pass the filter, each with the mappings that the list has. */
void task_list_write(struct out *out, const struct task_list *list,
                     const struct sample_filter *filter);
