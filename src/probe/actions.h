/* Adding, deleting and finding the probes that outlive a run. */
#pragma once

#include "probe/resolver.h"
#include "probe/spec/pattern.h"
#include "probe/tracefs/registry.h"

/* A spec, with the last -x or -m before it. */
struct requested_probe {
    const char *text, *exec, *module;
};
typedef VEC(struct requested_probe) requested_probe_vec;

struct probe_request {
    struct probe_options options;
    requested_probe_vec add;
    string_vec remove;
    bool cache, dry_run;
};

struct probe_run {
    const struct probe_request *request;
    struct probe_options options; /* for the probe at hand */
    struct probe_resolver resolver;
    struct probe_registry registry;
    definition_vec existing;
    /* The results. */
    definition_vec definitions;
    string_vec removed; /* "GROUP:EVENT", or specs if they were in the cache */
};

void probe_run_init(struct probe_run *run, const struct probe_request *request);
void probe_run_deinit(struct probe_run *run);

/* Gives the definitions of `probes`, and changes nothing. */
MUST_USE struct error *probe_run_define(struct probe_run *run, const requested_probe_vec *probes);
/* Gives the existing definitions that pass the filter, sorted and described. */
MUST_USE struct error *probe_run_list(struct probe_run *run, const struct name_filter *filter);

/* A change has two steps. The first gives the definitions to add and deletes what was asked, which
 * it may have done in part when it fails. The second adds the definitions. */
MUST_USE struct error *probe_run_prepare_change(struct probe_run *run);
MUST_USE struct error *probe_run_add(struct probe_run *run);
