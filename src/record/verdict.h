/* The recorder's one line on what would make the profile mislead. */
#pragma once

#include "capture/live.h"
#include "profile/health.h"
#include "record/record_encoder.h"

struct record_verdict {
    struct profile_health health; /* has the events of the file */
    bool lacks_blocking_stacks;   /* --wall without the privilege to sample context switches */
};

void verdict_init(struct record_verdict *verdict, const struct record_encoder *encoder);
/* For each sample that is written. `chain` is NULL unless the recorder made it. */
void verdict_count(struct record_verdict *verdict, const struct encoded_event *event,
                   const struct sample *sample, const struct callchain *chain);
/* Call it when the source has ended. Prints nothing if all is well. */
void verdict_warn(struct record_verdict *verdict, struct live_capture *live);
