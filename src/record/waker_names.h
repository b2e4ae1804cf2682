/* A thread outside the target appears in a recording when it wakes one inside, and no record of the
 * kernel's names it. This makes up that record. */
#pragma once

#include "capture/synthesize.h"
#include "perfdata/sample.h"
#include "perfdata/sideband.h"

/* A zeroed one knows nobody. */
struct waker_names {
    struct map next_look; /* by tid: when its name is read again; never for the target's threads */
    struct synthesizer synthesizer;
};

void waker_names_deinit(struct waker_names *names);

/* Takes any record. */
void waker_names_observe(struct waker_names *names, const struct sideband *record);
/* A record to write before the sample, or NULL. It lasts until the next call. */
const void *waker_names_record(struct waker_names *names, const struct sample *sample);
