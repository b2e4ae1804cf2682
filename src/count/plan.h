/* What `stat` counts and where, from its options. */
#pragma once

#include "count/count.h"

/* Checks the options against each other, completes the selection's events, and sets up the
 * target, and the metrics if any are requested. */
MUST_USE struct error *count_plan(struct count_options *options, char **command,
                                  struct target *target, struct metric_plan *metrics);

/* False for a hybrid CPU's event on another kind of core than `type`, which may be NULL. */
bool event_is_on_cpu_type(const struct event *event, const char *type);
/* Whether a counter on this thread belongs in the event's count, given its .process("PATH"). */
bool event_covers_thread(const struct event *event, const struct target *target, pid_t pid);

/* "'make -j4'", "'system wide'", "process id '12'". */
const char *count_subject(const struct capture_selection *selection, const struct target *target,
                          char **command, struct arena *arena);
