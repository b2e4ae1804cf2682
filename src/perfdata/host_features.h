/* Describes this machine in the header of a new recording. */
#pragma once

#include "base/out.h"
#include "perfdata/recording.h"

/* Sets the features, `hostname` and `origin`. Call it once the events are added, for the sake of
 * their clock. `command_line` ends with NULL. */
void recording_describe_machine(struct recording *recording, char *const *command_line);
/* FEATURE_CLOCK_DATA, which ties the samples' clock to the time of day, as of now. */
void recording_put_clock_data(const struct recording *recording, struct out *out);
/* Adds what perf needs to sum counts by die and by memory node. */
void recording_describe_dies_and_nodes(struct recording *recording);
