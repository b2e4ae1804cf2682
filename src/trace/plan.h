/* From what the command line asks about to the events that answer it. */
#pragma once

#include "capture/live.h"
#include "probe/temporary.h"
#include "query/decoder.h"

enum request_kind {
    REQUEST_EVENTS, /* -e: events and system calls */
    REQUEST_PROBE,
    REQUEST_LATENCY,
    REQUEST_MINOR_FAULTS,
    REQUEST_MAJOR_FAULTS,
    REQUEST_CGROUPS, /* perf's -G: see selection_add_cgroups() */
    REQUEST_FILTER, /* for the requests since the last filter, or for all if none comes before it */
};

struct trace_request {
    enum request_kind kind;
    const char *text;
    const char *until, *match; /* of a latency; each may be NULL */
};

typedef VEC(struct trace_request) request_vec;
typedef VEC(struct event_use) event_use_vec;

/* A zeroed plan is empty. */
struct trace_plan {
    struct temporary_probes *probes;
    int_vec pids;         /* in which they are sought */
    event_use_vec events; /* one for each event of the selection, or of the recording */
    VEC(const struct predicate *)
    filters;                       /* one for each request and one for the rest; may be NULL */
    const struct event_list *list; /* NULL for a recording */
    struct syscall_set syscalls;
    bool has_syscalls, has_latency;
    uint32_t syscall_request; /* the last that named one */
    struct arena arena;
};

struct plan_options {
    request_vec requests;
    bool all_syscalls;
    bool filters_last;  /* as in perf, a filter is for the one request before it */
    bool nested;        /* every span of --until */
    bool wants_results; /* a key is $retval */
    bool stores;        /* for `trace record`, whose filters are the kernel's */
    struct probe_options probe;
};

/* Removes the probes, whose events must be closed by now. */
void trace_plan_deinit(struct trace_plan *plan);

/* Adds the events to the selection, and the probes behind them to the kernel. With no event named,
 * or with `all_syscalls`, every system call is traced. */
MUST_USE struct error *trace_plan_init(struct trace_plan *plan, struct plan_options *options,
                                       struct live_options *live);
/* Selects among the events of a recording. With none named, it takes all. */
MUST_USE struct error *trace_plan_select(struct trace_plan *plan,
                                         const struct plan_options *options,
                                         const struct recording *recording);

/* Gives the kernel what it can test of an event's filter. `type` may be NULL for one without. */
void trace_plan_filter_in_kernel(const struct trace_plan *plan, const struct event_use *use,
                                 const struct hit_type *type, const struct counter_set *set,
                                 int verbose);
/* What was planned for one of the events that the capture opened. */
struct event_use trace_plan_use(const struct trace_plan *plan, const struct live_capture *live,
                                uint32_t event_index);
