/* The figures derived from counts: instructions per cycle, miss rates, events per second. */
#pragma once

#include "count/table.h"

/* Sets each row's metric, from rows of the same place, cgroup and privilege levels. */
void metrics_derive(struct count_table *table);
