/* The kernel's own clocks, which its records and eBPF go by. A time namespace adds offsets to what
 * its processes read, and those are taken off here. */
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

static inline uint64_t timespec_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

/* Not for a system call's absolute deadline on a monotonic clock, which is in the namespace's time.
 */
uint64_t clock_ns(clockid_t clock);

/* In nanoseconds, modulo 2^64. */
struct clock_offsets {
    uint64_t monotonic, boottime;
};

struct clock_offsets clock_offsets_own(void);
/* Our own stand in if the process has gone, or may not be looked at. */
struct clock_offsets clock_offsets_of(pid_t pid);
