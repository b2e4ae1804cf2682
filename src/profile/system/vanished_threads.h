/* Finds the live threads whose exits were never recorded: that record was lost, or they were
 * announced and not followed. Records lag behind, so one counts as gone only once they have passed
 * the time at which it was first missed. */
#pragma once

#include "base/map.h"
#include "perfdata/recording.h"

/* Zeroed, it has missed none. */
struct vanished_threads {
    struct map missed_at; /* by tid, on the records' clock */
};

/* Asks the kernel, and notes in `now` what the next search must know. `latest` is the time that the
 * records have reached. */
bool thread_has_vanished(const struct vanished_threads *before, struct vanished_threads *now,
                         const struct recording *recording, int32_t tid, uint64_t latest);
