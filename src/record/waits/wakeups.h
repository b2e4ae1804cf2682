/* Joins the notes of capture/bpf/wait_notes.h to the spans in which threads were off the CPU. It
 * cuts each at the wake-up, and gives the part before it a cause. All comes in time order. */
#pragma once

#include "binary/source/function_table.h"
#include "perfdata/wait_cause.h"
#include "query/switch_tracker.h"
#include "record/callchains.h"

/* `cause` is NULL for time that the thread was runnable. */
typedef void wakeup_part_hook(void *context, const struct tracked_thread *thread, uint64_t end,
                              uint64_t duration, const struct wait_cause *cause);

/* `threads` are the target's, and must outlive it. It tells them of their switches. */
ALLOCATOR struct wakeups *wakeups_create(struct switch_tracker *threads, wakeup_part_hook *on_part,
                                         void *context);
/* Accepts NULL. */
void wakeups_destroy(struct wakeups *wakeups);

/* `chain` is the sample's own stack, if it has one. */
void wakeups_take_note(struct wakeups *wakeups, const struct sample *sample,
                       struct callchain chain);
/* Forgets what was noted of a thread, and if it is blocked, asks /proc what on. */
void wakeups_restart(struct wakeups *wakeups, const struct tracked_thread *thread);
/* Takes a span off the CPU, up to the thread's `since`. Unless it `is_over`, the thread still
 * waits.
 */
void wakeups_take_span(struct wakeups *wakeups, const struct tracked_thread *thread,
                       uint64_t duration, bool is_over);
void wakeups_take_exit(struct wakeups *wakeups, int32_t tid);

/* Keeps the runtimes' functions that are in the stacks which it holds. */
void wakeups_keep_functions(const struct wakeups *wakeups, struct function_table *table);
