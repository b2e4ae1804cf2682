/* One event's weight over another's, for a function, a line or an instruction. */
#pragma once

#include "event/metric.h"
#include "profile/profile.h"

enum {
    RATIO_ENOUGH_SAMPLES = 25, /* of each event: its standard error is then within a fifth */
};

struct event_ratio {
    const char *name;                /* "IPC", or "A/B" as it was asked for */
    uint32_t numerator, denominator; /* indexes of the profile's events */
    const struct metric *metric;
};
typedef VEC(struct event_ratio) ratio_vec;

/* Appends the ratios that `wanted` names as "A/B", which must outlive them. Then appends IPC and
 * the miss rates whose two events are in one group, or anywhere in the profile with `one_group`. */
MUST_USE struct error *ratios_choose(const struct profile *profile, const string_vec *wanted,
                                     bool one_group, ratio_vec *ratios);

struct ratio_value {
    double value;
    bool known;     /* the denominator is not zero */
    bool uncertain; /* it rests on too few samples */
};

struct ratio_value ratio_of(const struct event_ratio *ratio, uint64_t numerator_weight,
                            uint64_t numerator_samples, uint64_t denominator_weight,
                            uint64_t denominator_samples);
