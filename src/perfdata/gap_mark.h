/* CPU time that the kernel charged to the target and that no sample covers is stored as ordinary
 * samples, whose periods make up for it. Their address is GAP_MARK plus the cause. No CPU can run
 * code there, and other readers show it as one unknown frame. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define GAP_MARK UINT64_C(0x50de6a9000000000)

/* These numbers are stored in recordings: only ever add to them. */
enum gap_cause {
    GAP_UNKNOWN = 0,
    GAP_PRIVILEGED = 1, /* the kernel takes all events off a program that changes its privileges */
    GAP_MISSED_THREADS = 2,
    GAP_NEW_CPU = 3,
    GAP_DISPLACED = 4, /* the kernel takes no sample while an eBPF program runs */
    GAP_SHORT_THREADS = 5,
    GAP_LOST = 6,
    GAP_THROTTLED = 7,
    GAP_KERNEL = 8,    /* the event was narrowed to user space for want of privilege */
    GAP_SWITCHING = 9, /* a thread's events are off as it is switched, and as it exits */
    GAP_CAUSE_COUNT
};

/* NULL if the address is not a mark. */
static inline const char *gap_mark_label(uint64_t address)
{
    static const char *const labels[GAP_CAUSE_COUNT] = {
        [GAP_UNKNOWN] = "[not sampled]",
        [GAP_PRIVILEGED] = "[not sampled: setuid program]",
        [GAP_MISSED_THREADS] = "[not sampled: threads missed at attach]",
        [GAP_NEW_CPU] = "[not sampled: CPU came online]",
        [GAP_DISPLACED] = "[not sampled: copying stacks]",
        [GAP_SHORT_THREADS] = "[not sampled: short-lived threads]",
        [GAP_LOST] = "[not sampled: lost]",
        [GAP_THROTTLED] = "[not sampled: throttled]",
        [GAP_KERNEL] = "[not sampled: in the kernel]",
        [GAP_SWITCHING] = "[not sampled: switching and exiting]",
    };
    return address - GAP_MARK < GAP_CAUSE_COUNT ? labels[address - GAP_MARK] : NULL;
}
