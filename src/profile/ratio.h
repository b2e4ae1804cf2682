/* A formula over the weights of events, such as one over another, for a function, a line or an
 * instruction. */
#pragma once

#include "event/metric.h"
#include "profile/profile.h"

enum {
    RATIO_ENOUGH_SAMPLES = 25, /* of each event: its standard error is then within a fifth */
    RATIO_MOST_EVENTS = 32,
};

struct event_ratio {
    const char *name; /* "IPC", or "A/B" as it was asked for */
    const struct formula *formula;
    uint32_t events[RATIO_MOST_EVENTS]; /* for its inputs, indexes of the profile's events */
    double scale;
    bool percent;       /* a fraction that is shown as a percentage */
    bool read_together; /* each sample of a leader has the counts of all its events */
};
typedef VEC(struct event_ratio) ratio_vec;

/* Appends the ratios that `wanted` names as "A/B", which must outlive them. Then appends IPC and
 * the miss rates whose two events are in one group, or anywhere in the profile with `one_group`. */
MUST_USE struct error *ratios_choose(const struct profile *profile, const string_vec *wanted,
                                     bool one_group, ratio_vec *ratios);

/* Whether all its events are among the `count` from `first`. */
bool ratio_is_within(const struct event_ratio *ratio, uint32_t first, uint32_t count);

struct ratio_input {
    uint64_t weight, samples;
};

struct ratio_value {
    double value;
    bool known;     /* it does not divide by zero */
    bool uncertain; /* it rests on too few samples */
};

/* From the costs of each of its events, in their order. */
struct ratio_value ratio_of(const struct event_ratio *ratio, const struct ratio_input *inputs);
