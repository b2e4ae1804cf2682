/* From what the command line asks about to the events that answer it. */
#pragma once

#include "capture/live.h"
#include "probe/temporary.h"
#include "query/decoder.h"

enum request_kind {
    REQUEST_EVENTS, /* -e: events and system calls */
    REQUEST_PROBE,
    REQUEST_LATENCY,
    REQUEST_FILTER, /* for the requests since the last filter, or for all if none comes before it */
};

struct trace_request {
    enum request_kind kind;
    const char *text;
};

typedef VEC(struct trace_request) request_vec;

/* A zeroed plan is empty. */
struct trace_plan {
    VEC(struct event_use) events;          /* one for each event of the selection */
    VEC(const struct predicate *) filters; /* one for each request; may be NULL */
    struct syscall_set syscalls;
    bool has_syscalls, has_latency;
    uint32_t syscall_request; /* the last that named one */
    struct arena arena;
};

void trace_plan_deinit(struct trace_plan *plan);

/* Adds the events to the selection, and the probes behind them to the kernel. With no event named,
 * or with `all_syscalls`, every system call is traced. */
MUST_USE struct error *trace_plan_init(struct trace_plan *plan, const request_vec *requests,
                                       bool all_syscalls, struct temporary_probes *probes,
                                       struct live_options *live);
