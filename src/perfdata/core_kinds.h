/* What a recording tells of its machine's kinds of core. On a hybrid CPU, one event that the user
 * named is recorded as one for each kind. */
#pragma once

#include "perfdata/recording.h"

struct logical_event {
    uint32_t first;   /* the index of its first part, which is the event's own if it is whole */
    const char *name; /* "cycles:P" for the parts "cpu_core/cycles/P" and "cpu_atom/cycles/P" */
    bool is_partial;  /* it stays apart, and counts on only one kind */
};

/* One for each of the recording's events, in `arena`. With `split`, no two are joined. */
struct logical_event *recording_logical_events(const struct recording *recording, bool split,
                                               struct arena *arena);

/* Whether an event's name starts with a kind of core, as "cpu_atom/cycles/" does. */
bool event_name_has_core_kind(const char *name);

/* Of which moment the registers of a precise sample are, other than its address. */
enum precise_registers {
    PRECISE_REGISTERS_UNKNOWN,
    PRECISE_REGISTERS_OF_INTERRUPT, /* IBS, and PEBS before Ice Lake */
    PRECISE_REGISTERS_OF_EVENT,     /* later PEBS, on kernels from 2025 on and their backports */
};

struct core_traits {
    uint32_t branch_depth; /* how many branches it records; where kinds differ, the fewest */
    enum precise_registers precise_registers;
};

struct core_traits recording_core_traits(const struct recording *recording);

/* Where Arm cores are of several kinds, sonde lists each one's MIDR_EL1 among its capabilities. */
#define CAPABILITY_MIDR "midr_el1"
