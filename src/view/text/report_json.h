/* The report for scripts. docs/report.md gives its shape. */
#pragma once

#include "base/json.h"
#include "profile/health.h"
#include "view/report.h"

void report_write_json(struct out *out, const struct report *report, const struct profile *profile,
                       struct profile_health *health);
/* The values of a row's keys, as members of the open object. */
void report_write_json_keys(struct json *json, const struct profile_table *table,
                            const struct table_row *row);
