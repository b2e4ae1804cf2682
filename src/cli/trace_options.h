/* The options that say what to trace, which `trace` and `trace record` share. */
#pragma once

#include "cli/command.h"

/* For a struct plan_options. */
extern const struct option trace_plan_options[], plan_force_option[];

/* For its `requests`. */
MUST_USE struct error *plan_filter_parse(void *requests, const char *text);
MUST_USE struct error *plan_faults_parse(void *requests, const char *text);
MUST_USE struct error *plan_cgroups_parse(void *requests, const char *text);
