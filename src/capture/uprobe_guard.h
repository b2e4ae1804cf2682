/* Keeps the kernel from dropping the uprobes of a target's descendants.
 *
 * A uprobe fires in a process only while one of its events names a task of that process. But when
 * the kernel switches between two tasks that inherited the same events, it swaps their sets of
 * events to save time, and the events keep naming the tasks that they were made for. When one task
 * exits, it takes the other's events with it, and the other's hits stop without any trace.
 *
 * From Linux 6.12, tasks are not swapped if they hold an inherited event that samples its own
 * count. Before that, a task is safe once it holds an event that is not inherited, and so are the
 * children that it makes afterwards. So there a thread opens such events on each new task. */
#pragma once

#include "capture/counters.h"

/* NULL if none of the sets is an inherited uprobe. It borrows the counters' target. */
struct uprobe_guard *uprobe_guard_create(const struct counters *counters);
/* Says so if some task went unguarded for long enough to have lost hits. */
void uprobe_guard_destroy(struct uprobe_guard *guard);

/* Guards a thread and its descendants. Call it before opening the uprobes on that thread. */
MUST_USE struct error *uprobe_guard_attach(struct uprobe_guard *guard, pid_t tid);
