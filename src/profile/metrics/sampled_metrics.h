/* The tables' metrics as columns of a profile: what -M adds to `report` and `annotate`. */
#pragma once

#include "profile/metrics/recorded_machine.h"
#include "profile/ratio.h"

/* Holds the formulas of the ratios. A zeroed one is empty. */
struct sampled_metrics {
    struct recorded_machine machine;
    struct metric_library library;
};

/* Appends a ratio for each metric that `names` lists. One whose events were not recorded is left
 * out of a group with a notice, and is an error if nothing is left. Call it once. */
MUST_USE struct error *sampled_metrics_choose(struct sampled_metrics *metrics,
                                              const struct profile *profile,
                                              const string_vec *names, ratio_vec *ratios);
void sampled_metrics_deinit(struct sampled_metrics *metrics);
