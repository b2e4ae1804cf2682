/* What formulas ask about the machine of a recording. */
#pragma once

#include "event/metrics/library.h"
#include "profile/profile.h"

struct recorded_machine {
    const struct profile *profile;
};

/* The machine must outlive the library. PERF_CPUID overrides the CPU that the recording names. */
MUST_USE struct error *recorded_machine_library(struct recorded_machine *machine,
                                                struct metric_library *library);

struct event_search {
    const char *core; /* the kind of core, or NULL for any */
    uint32_t leader;  /* of the group, or NO_ID for any */
    bool user_only;   /* all were counted in user space alone, so a word may name no level */
};

/* The index of the profile's event that a formula's word stands for, or NO_ID. */
uint32_t recorded_event_for(const struct profile *profile, const char *word,
                            struct event_search search);
/* Whether the word is one of the names of the cycles event. */
bool word_means_cycles(const char *word);
