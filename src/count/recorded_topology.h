/* Where the CPUs of a recording's machine are, by perf's features. They do not tell clusters. */
#pragma once

#include "count/topology.h"
#include "perfdata/recording.h"

/* Fills `machine->cpus`, which stays empty if the recording has no topology. */
void recorded_topology_read(const struct recording *recording, struct count_machine *machine);
