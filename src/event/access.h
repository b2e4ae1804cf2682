/* perf_event_open(2), and why the kernel refuses it. */
#pragma once

#include "event/event.h"

#include <sys/types.h>

/* A close-on-exec descriptor, or a negated errno value. An attr.size of 0 means the whole
 * struct; a larger one, that `attr` is the base of a struct event_attr. */
int attr_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
              unsigned long flags);

/* Opens the event, disabled, on this thread (or on its CPU, if it is uncore) and closes it again.
 * Returns 0 or an errno value. Where only user space is permitted, that is enough. */
int event_try(const struct event *event);

/* After the kernel refused `attr` for the event on `cpu` with `code`, words it in another way that
 * some PMUs insist on. False if there is none left. */
bool event_adapt_to_pmu(const struct event *event, struct perf_event_attr *attr, int cpu, int code);
/* attr_open() where event_try() opens, with every way of event_adapt_to_pmu(). */
int event_open_adapted(const struct event *event, struct perf_event_attr *attr, int group_fd);

/* Whether this errno value from attr_open() means that the machine lacks the event. */
bool open_failure_is_unsupported(int code);

/* Whether the event fires only in the kernel, so that narrowing it to user space would count a
 * false zero: context switches, migrations, and most tracepoints. */
bool event_needs_kernel(const struct event *event);

/* The error for a failed attr_open(attr, pid, ...): the event's name, the gate that refused
 * (perf_event_paranoid, seccomp, ownership of the task...) and the least change that opens it. */
ERROR_CONSTRUCTOR struct error *
open_failure_explain(const char *name, const struct perf_event_attr *attr, pid_t pid, int code);

/* The same without the name. */
ERROR_CONSTRUCTOR struct error *open_failure_reason(const struct perf_event_attr *attr, pid_t pid,
                                                    int code);

/* What decides this process's access. */
struct perf_access {
    int paranoid;    /* kernel.perf_event_paranoid; INT_MAX if the kernel has no perf events */
    bool privileged; /* has CAP_PERFMON or CAP_SYS_ADMIN, in the initial user namespace */
    bool seccomp;    /* runs under a filter, which may or may not refuse the system call */
};

struct perf_access access_read(void);
/* A CAP_* number; only the initial user namespace's count. */
bool access_has_capability(int capability);

/* Whether the system call never reaches the kernel's perf code, and the error for that. */
bool access_call_is_blocked(void);
ERROR_CONSTRUCTOR struct error *access_blocked_error(void);
/* The error for `what`, which the level `needed` would allow. */
ERROR_CONSTRUCTOR struct error *access_paranoid_error(int paranoid, int needed, const char *what);
