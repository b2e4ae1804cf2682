/* Works out the metrics of -M and --topdown from a table's counts. */
#pragma once

#include "count/metric_plan.h"
#include "count/table.h"

/* Gives each place of `shown` its metrics, from the counts in `all`. A metric goes in the row of
 * its first event, or in one more after it. With `alone`, they replace the rows of their events. */
void metric_rows_add(const struct metric_plan *plan, const struct count_table *all, bool alone,
                     struct count_table *shown);
