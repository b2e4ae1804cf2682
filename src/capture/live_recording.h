/* Describes opened events as a recording does. */
#pragma once

#include "capture/counters.h"
#include "perfdata/recording.h"

/* Has an event for each set that was opened. `set_by_id` gives a set's index plus one. */
MUST_USE struct error *live_recording_init(struct recording *recording,
                                           const struct counters *counters,
                                           const struct map *set_by_id, char *const *command_line);

/* Appends a copy of an event. If that is in a group, its leader must have been copied. */
struct recording_event *live_recording_copy(struct recording *recording,
                                            const struct recording_event *event);
