/* The report as perf prints it with --stdio. */
#pragma once

#include "view/report.h"

void report_write_text(struct out *out, const struct report *report, const struct profile *profile);
