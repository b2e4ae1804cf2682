/* What `trace record` adds to a recording, so that `trace -i` answers as a live trace does: what
 * each event is for, the arguments of system calls, their strings, and when samples were lost. perf
 * passes over them. docs/internals/file-format.md has the layouts. */
#pragma once

#include "trace/requests.h"

/* Notes an event's use in words of its attr that tracepoints ignore. */
void stored_use_mark(struct perf_event_attr *attr, const struct event_use *use, bool is_probe);
/* Appends a use for each event of any recording, without a filter. */
void stored_uses_read(const struct recording *recording, event_use_vec *uses);
/* Whether `trace record` made it, so that its losses are noted ahead of the samples. */
bool stored_has_notes(const struct recording *recording);

struct stored_notes;

/* Call it before the capture starts. It narrows the events to the plan's system calls, describes
 * those in `file`, and starts to copy their strings. */
struct stored_notes *stored_notes_create(const struct trace_plan *plan, struct live_capture *live,
                                         struct recording *file);
void stored_notes_destroy(struct stored_notes *stored);
/* The next record to write ahead of a sample, in the live layout; NULL if there is none. A NULL
 * sample stands for the end. It lasts until the next call. */
const void *stored_notes_next(struct stored_notes *stored, const struct sample *sample);

/* Makes `use` that of --pf, if the event samples this kind of fault with its address. */
bool stored_use_as_fault(const struct recording_event *event, const struct fault_kind *kind,
                         struct event_use *use);
