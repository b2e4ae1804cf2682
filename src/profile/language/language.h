/* Questions about a profile that has the frames of a runtime. */
#pragma once

#include "profile/profile.h"

/* Whether reading its recordings with `choice` would show something else than another choice. A
 * profile without such frames has no choices. */
bool profile_offers_frames(const struct profile *profile, enum frame_choice choice);
/* The one after `choice` that it offers. */
enum frame_choice profile_next_frames(const struct profile *profile, enum frame_choice choice);

/* Reads a profile's recordings again, with another choice. The caller destroys the new profile. */
struct frame_loader {
    struct error *(*load)(void *context, enum frame_choice frames, struct profile **profile);
    void *context;
};

struct native_cost {
    const struct code_function *function; /* NULL if there is none */
    uint64_t weight;
};

/* The innermost function of user space that runs under an interpreted function for at least half of
 * that one's self cost. It lacks a name only if all such in its library do. The profile must have
 * stacks. */
struct native_cost profile_native_cost(const struct profile *profile, uint32_t event,
                                       const struct code_function *interpreted);
