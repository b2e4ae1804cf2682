/* `sonde trace`: adds probes, samples, and answers as the hits come in. See docs/trace.md. */
#pragma once

#include "query/query.h"
#include "trace/plan.h"

struct trace_options {
    request_vec requests;
    bool all_syscalls;
    struct probe_options probe;
    struct live_options live;
    struct query_options query;
    const char *output; /* NULL for standard output */
};

/* `status` becomes that of the command. No probe is left when it returns. */
MUST_USE struct error *trace_run(struct trace_options *options, int *status);
