/* Which of the metrics' events are counted together. */
#pragma once

#include "count/metric_plan.h"

/* Appends the events of the plan's metrics to its machine's list, and tells each metric where. */
void metric_groups_place(struct metric_plan *plan, const struct metric_request *request);
