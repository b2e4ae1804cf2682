/* The recorder's one line on what would make the profile mislead. */
#pragma once

#include "capture/live.h"
#include "profile/health.h"

struct record_verdict {
    struct profile_health health; /* the recorder counts samples, throttles and stacks in it */
    bool lacks_blocking_stacks;   /* --wall without the privilege to sample context switches */
};

/* Call it when the source has ended. Prints nothing if all is well. */
void verdict_warn(struct record_verdict *verdict, struct live_capture *live);
