/* A target's events see only what happens while its threads run, and most wake-ups of those threads
 * come from elsewhere: other processes, timers and idle CPUs. This adds them to the target's
 * sched:sched_waking event, as samples like the kernel's but without stacks. */
#pragma once

#include "capture/bpf/ebpf_object.h"
#include "capture/counters.h"
#include "perfdata/recording.h"

/* Once the counters are open and the recording describes them. `object` must be zeroed, and is left
 * so if the target is whole CPUs or has no such event. */
MUST_USE struct error *outside_wakeups_attach(struct ebpf_object *object, struct counters *counters,
                                              struct recording *recording);
