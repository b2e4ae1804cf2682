/* Works out from a recording when its samples may have been lost.
 *
 * The kernel tells of a loss only when it next has something to write on that CPU. By then the
 * thread may have gone on elsewhere, so the loss has to be known ahead of the samples. If nothing
 * more is written there, only the events' totals at the end show it. */
#pragma once

#include "base/sort.h"
#include "capture/ring/lost_intervals.h"
#include "perfdata/record_source.h"

struct recorded_losses {
    struct record_source source; /* stands in for `watched` */
    struct record_source *watched;
    struct map rings_by_cpu, rings_by_id;
    u64_vec round_ends; /* the latest time of a sample, as of the end of each round */
    uint64_t latest;
    uint64_t told, totalled; /* lost samples: as the rings told of them, and as the events did */
    bool has_unplaced;       /* some total belongs to no one ring */
    VEC(struct keyed) found; /* each interval's end and start, until it is in `intervals` */
    struct arena arena;
    struct lost_intervals intervals;
};

/* A zeroed one is empty. */
void recorded_losses_deinit(struct recorded_losses *losses);

/* Returns the source to read in place of `source`, which was opened at `path`. A file is opened
 * again, and all its losses are found now. Those of a pipe are found as it is read. */
struct record_source *recorded_losses_find(struct recorded_losses *losses, const char *path,
                                           struct record_source *source);
