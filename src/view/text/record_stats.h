/* The counts of `report --stats`. */
#pragma once

#include "base/out.h"
#include "perfdata/record_stats.h"

void record_stats_write(struct out *out, const struct record_stats *stats,
                        const struct recording *recording);
