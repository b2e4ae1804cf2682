/* For `inject -s`: sched_switch has the stack where a thread went to sleep, and sched_stat_* says
 * later how long that took. Each of the second becomes a copy of the first, with its period. */
#pragma once

#include "perfdata/reader.h"
#include "perfdata/sample.h"

struct sleep_samples {
    VEC(struct sleep_event) events; /* by index */
    struct interner switches;       /* their records without times, which leaves few */
    struct map latest;              /* by tid, a switch's id plus 1 */
    struct map pairs;               /* the same, by the position of a sched_stat_* sample */
    struct out record;
};

/* Reads the recording to its end. Deinitialise it also after an error. */
MUST_USE struct error *sleep_samples_pair(struct sleep_samples *sleeps,
                                          struct perfdata_reader *reader,
                                          const struct catalog_options *search);
void sleep_samples_deinit(struct sleep_samples *sleeps);

/* For a sample of another reading of that recording: the record to write for it, or NULL for none.
 * It lasts until the next call. */
const void *sleep_samples_replace(struct sleep_samples *sleeps, const struct recording *recording,
                                  const void *record, uint64_t position);
