/* The actions of `sonde probe`. */
#pragma once

#include "base/vec.h"
#include "probe/options.h"

/* A spec, with the last -x or -m before it. */
struct requested_probe {
    const char *text, *exec, *module;
};
typedef VEC(struct requested_probe) requested_probe_vec;

struct probe_request {
    struct probe_options options;
    requested_probe_vec add, define;
    string_vec remove, variables;
    const char *list;      /* a filter, or NULL if not asked for */
    const char *functions; /* likewise, and "" for the default */
    const char *line;
    const char *filter;
    bool cache, dry_run, bootconfig, externs, ranges;
};

/* Checks that the request is one action, or --del and then --add, and carries it out. */
MUST_USE struct error *probe_request_run(struct probe_request *request);
