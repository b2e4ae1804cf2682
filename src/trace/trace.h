/* `sonde trace`: adds probes, samples, and answers as the hits come in, or from a recording. See
 * docs/trace.md. */
#pragma once

#include "trace/plan.h"

struct trace_options {
    struct plan_options plan;
    struct live_options live;
    struct query_options query;
    struct catalog_options names;
    const char *output; /* NULL for standard output, or with `to_stderr` for standard error */
    bool to_stderr;
};

/* `status` becomes that of the command. No probe is left when it returns. */
MUST_USE struct error *trace_run(struct trace_options *options, int *status);
/* Answers from a recording. Of `live`, it heeds only whether to be quiet. */
MUST_USE struct error *trace_read(const struct trace_options *options, const char *path);
