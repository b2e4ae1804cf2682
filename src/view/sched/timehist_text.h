/* The lines and the summaries of `sched timehist`, in perf's layout. */
#pragma once

#include "sched/timehist.h"

struct timehist_style {
    bool summary_only, with_summary;
    bool wakeups, migrations, next, state, priority, pre_migration, cpu_visual;
};

MUST_USE struct error *timehist_text_write(struct out *out, struct sched_tracker *tracker,
                                           const struct timehist_options *options,
                                           const struct timehist_style *style);

/* What the lines and the summaries share. */

enum {
    TIMEHIST_TASK_WIDTH = 30
};

/* "gcc[31949]", or "ld[31951/31950]" for a thread of a process. The caller frees it. */
ALLOCATOR char *timehist_task_label(const struct task *task);
void timehist_put_stack(struct out *out, struct timehist_stack stack);
/* With `of_waits`, the columns are the kinds of waiting. */
void timehist_summary_write(struct out *out, const struct timehist *timehist, bool of_waits);
