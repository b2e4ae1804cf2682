/* The counts of `report -T`, for the threads that pass the profile's --pid and --tid. */
#pragma once

#include "base/json.h"
#include "profile/profile.h"

/* A column for each event or, if `raw`, a line for each. */
void thread_totals_write(struct out *out, const struct profile *profile, bool raw);
/* The member "threads" of an open object. */
void thread_totals_write_json(struct json *json, const struct profile *profile);
