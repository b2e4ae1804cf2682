/* The recorder's one line on what would make the profile mislead. */
#pragma once

#include "capture/live.h"
#include "profile/health.h"
#include "record/record_encoder.h"

/* Gives a zeroed `health` the events of the file. */
void verdict_init(struct profile_health *health, const struct record_encoder *encoder);
/* For each sample that is written. `chain` is NULL unless the recorder made it. */
void verdict_count(struct profile_health *health, const struct encoded_event *event,
                   const struct sample *sample, const struct callchain *chain);
/* Call it when the source has ended. Prints nothing if all is well. */
void verdict_warn(struct profile_health *health, struct live_capture *live);
