/* Adds the samples of a profile's last input to it. */
#pragma once

#include "profile/profile.h"

/* `event_ids` gives the profile's event for each of the recording's. For `on_batch`, see
 * profile_add(). */
MUST_USE struct error *collector_run(struct profile *profile, struct record_source *source,
                                     const uint32_t *event_ids, profile_batch_hook *on_batch,
                                     void *context);
