/* A profile of a live source, in which old samples fade. A thread of its own reads the source and
 * hands out copies, so a view can take its time over one without costing samples. */
#pragma once

#include "profile/profile.h"

struct rolling_options {
    uint64_t interval; /* between copies, in nanoseconds */
    bool zero;         /* forget everything after each copy, rather than an eighth */
    bool early_start;  /* give a first copy soon, whatever the interval */
    /* Called on the reading thread once the source has ended. May be NULL. */
    void (*ended)(void *context);
    void *context;
};

struct rolling_profile;

/* The profile is the thread's until rolling_finish(). */
MUST_USE struct error *rolling_start(struct profile *profile, struct record_source *source,
                                     const struct rolling_options *options,
                                     struct rolling_profile **rolling);
/* Waits for the source's end, and frees the rolling profile. */
MUST_USE struct error *rolling_finish(struct rolling_profile *rolling);

/* The newest copy, or NULL if it was taken already. With `wait`, NULL means that the source has
 * ended. A copy may be read like any profile, and is released before rolling_finish(). Dead
 * processes and their binaries are forgotten as their samples fade, so what one copy points to is
 * not to be kept for the next. Holding on to a copy holds up the forgetting. */
MUST_USE struct profile *rolling_take(struct rolling_profile *rolling, bool wait);
void rolling_release(struct profile *copy);
DEFINE_AUTO(struct profile, rolling_release)

/* Until called with NULL, gives only copies that have the same functions and locations as this. */
void rolling_pin(struct rolling_profile *rolling, const struct profile *copy);

/* Returns the new value of `zero`. */
bool rolling_toggle_zero(struct rolling_profile *rolling);
/* The samples so far are dropped, as they were taken with other frames. */
void rolling_choose_frames(struct rolling_profile *rolling, enum frame_choice frames);
