/* The report for scripts. docs/report.md gives its shape. */
#pragma once

#include "profile/health.h"
#include "view/report.h"

void report_write_json(struct out *out, const struct report *report, const struct profile *profile,
                       struct profile_health *health);
