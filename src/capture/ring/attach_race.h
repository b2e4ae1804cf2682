/* Threads that are born while we attach to their parent inherit all of its events, some or none.
 * One whose birth was recorded has them all, unless it is the first such child: the kernel copies
 * the events early in a fork and records it late, so that fork may have begun before we came. Every
 * other thread gets events of its own. Where it then has two, only one's samples are kept. */
#pragma once

#include "base/map.h"

#include <sys/types.h>

/* A zeroed one is ready. */
struct attach_race {
    bool attaching;
    struct map event_coverage; /* by tid, while attaching */
    struct map doubled; /* by tid: a map from a place to the id whose samples are kept there */
};

void attach_race_deinit(struct attach_race *attach_race);

/* For each thread of the target, before any event is opened. */
void attach_race_expect(struct attach_race *attach_race, pid_t tid);
/* Whether a thread that was found later needs events. If so, it is taken to get them now. */
bool attach_race_admit(struct attach_race *attach_race, pid_t tid);

void attach_race_forked(struct attach_race *attach_race, pid_t parent, pid_t child);
void attach_race_exited(struct attach_race *attach_race, pid_t tid);

/* False for a sample of a thread's second counter at a place, which is one event on one CPU. */
bool attach_race_keeps_sample(struct attach_race *attach_race, pid_t tid, uint64_t place,
                              uint64_t id);
