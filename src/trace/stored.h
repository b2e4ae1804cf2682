/* What `trace record` adds to a recording, so that `trace -i` answers as a live trace does: what
 * each event is for, the arguments of system calls, and their strings. perf passes over all three.
 * docs/internals/file-format.md has the layouts. */
#pragma once

#include "trace/plan.h"

/* Notes an event's use in words of its attr that tracepoints ignore. */
void stored_use_mark(struct perf_event_attr *attr, const struct event_use *use, bool is_probe);
/* Appends a use for each event of any recording, without a filter. */
void stored_uses_read(const struct recording *recording, event_use_vec *uses);

struct stored_strings;

/* Call it before the capture starts. It narrows the events to the plan's system calls, describes
 * those in `file`, and starts to copy their strings. NULL if there will be none. */
struct stored_strings *stored_syscalls_prepare(const struct trace_plan *plan,
                                               struct live_capture *live, struct recording *file);
void stored_strings_destroy(struct stored_strings *stored);
/* The next record to write ahead of a sample, in the live layout; NULL if there is none. A NULL
 * sample stands for the end. It lasts until the next call. */
const void *stored_strings_next(struct stored_strings *stored, const struct sample *sample);
