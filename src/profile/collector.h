/* Adds the samples of a profile's last input to it. */
#pragma once

#include "profile/profile.h"

struct profile_collector;

/* `event_ids` gives the profile's event for each of the recording's. */
MUST_USE struct error *collector_create(struct profile *profile, const uint32_t *event_ids,
                                        struct profile_collector **collector);
void collector_destroy(struct profile_collector *collector);
DEFINE_AUTO(struct profile_collector, collector_destroy)

/* For a pipeline's sink, with the collector as the context. */
void collector_sample(void *context, struct pipeline_worker *worker, const struct sample *sample);
void collector_record(void *context, struct pipeline_worker *worker, const struct sideband *record);
/* Moves what the workers hold into the profile. No worker may be running. */
void collector_flush(struct profile_collector *collector);
/* After a flush, drops what the workers remember of tasks, locations and frames. */
void collector_reset(struct profile_collector *collector);
