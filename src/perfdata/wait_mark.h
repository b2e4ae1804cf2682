/* Time that a thread spent off the CPU is stored as ordinary samples of the wall-clock event. Their
 * address, and the innermost entry of their chain, is WAIT_MARK plus the kind of wait. No CPU can
 * run code there, and other readers show it as one unknown frame. */
#pragma once

#include "base/text.h"
#include "perfdata/recording.h"

#include <stddef.h>
#include <stdint.h>

#define WALL_CLOCK_NAME "wall-clock"
#define WAIT_MARK UINT64_C(0x50deba1700000000)

/* In the stored event's config1: WAIT_BLOCKED ends at the wake-up, not at the next turn. */
#define WALL_SPLITS_WAKEUPS 1
/* Likewise: its samples have their causes; see wait_cause.h. */
#define WALL_HAS_CAUSES 2

/* These numbers are stored in recordings: only ever add to them. */
enum wait_kind {
    WAIT_BLOCKED = 0,
    WAIT_RUNNABLE = 1,
    WAIT_BLOCKED_UNSEEN = 2, /* the recorder was not permitted to sample where */
    WAIT_IN_KERNEL = 3,      /* on the CPU, where the recorder was not permitted to sample */
    WAIT_KIND_COUNT
};

/* NULL if the address is not a mark. */
static inline const char *wait_mark_label(uint64_t address)
{
    static const char *const labels[WAIT_KIND_COUNT] = {
        [WAIT_BLOCKED] = "[blocked]",
        [WAIT_RUNNABLE] = "[runnable]",
        [WAIT_BLOCKED_UNSEEN] = "[blocked: stack needs privilege]",
        [WAIT_IN_KERNEL] = "[in the kernel: stack needs privilege]",
    };
    return address - WAIT_MARK < WAIT_KIND_COUNT ? labels[address - WAIT_MARK] : NULL;
}

static inline bool recording_has_waits(const struct recording *recording)
{
    VEC_FOREACH (event, &recording->events)
        if (text_after((*event)->name, WALL_CLOCK_NAME))
            return true;
    return false;
}
