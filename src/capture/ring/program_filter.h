/* .process("PATH"): follows which processes run a program, so that an event can keep to them. */
#pragma once

#include "base/map.h"
#include "capture/counters.h"
#include "perfdata/recording.h"

struct program_filter {
    VEC(char *) paths;  /* resolved; by the index of the set, NULL where it has no program */
    struct map running; /* set index and pid */
    bool active;
};

/* `command` is the launched program, which an empty PATH stands for, or NULL. */
MUST_USE struct error *program_filter_init(struct program_filter *filter,
                                           const struct counters *counters, const char *command);
void program_filter_deinit(struct program_filter *filter);

/* Takes the records that are not samples, in order. */
void program_filter_observe(struct program_filter *filter, const struct recording *recording,
                            const void *record);
bool program_filter_passes(const struct program_filter *filter, size_t set_index, pid_t pid);
