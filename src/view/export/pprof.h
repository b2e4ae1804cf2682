/* pprof's profile.proto, gzipped. The profile must have STACKS_BY_ADDRESS. */
#pragma once

#include "base/out.h"
#include "profile/profile.h"

void pprof_write(struct out *out, const struct profile *profile, uint32_t event);

/* What pprof calls the event's weight: "cpu", "wall" or the event's name. */
const char *pprof_type(const struct profile_event *event);

struct pprof_stack {
    uint32_t stack;
    uint64_t samples, weight;
};

/* Some of an event's stacks, with no labels. */
struct pprof_part {
    const struct pprof_stack *stacks;
    size_t count;
    const char *type;
    uint64_t delay; /* is added to the profile's time */
};

/* Returns its size before compression. */
size_t pprof_write_part(struct out *out, const struct profile *profile, uint32_t event,
                        const struct pprof_part *part);
