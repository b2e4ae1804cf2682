/* The target's CPU time by the kernel's own account, beside what the samples stand for. Each record
 * covers the time since the one before, so a pipe, a file of a series and a cut file have their own
 * figures. It is a PERF_RECORD_ITRACE_START, which has a time and which perf passes over. */
#pragma once

#include "perfdata/sideband.h"

#define CPU_TIME_MARK UINT64_C(0x75706345444e4f53) /* "SONDEcpu" */

struct cpu_time {
    uint64_t charged, sampled; /* nanoseconds */
    uint64_t excluded;         /* of `charged`: in the kernel, which was left out on request */
};

struct cpu_time_body {
    int32_t pid, tid;
    uint64_t mark;
    struct cpu_time time;
    uint64_t unfollowed; /* see LOSS_UNFOLLOWED */
    uint32_t is_last;    /* a pipe that ends after another one was cut */
    uint32_t outliving;  /* see LOSS_OUTLIVING */
};

/* False if the record is something else. */
static inline bool cpu_time_decode(const struct sideband *record, struct cpu_time_body *body)
{
    const size_t start = sizeof(struct perf_event_header);
    if (record->type != PERF_RECORD_ITRACE_START ||
        record_header(record->record).size < start + sizeof *body)
        return false;
    memcpy(body, (const char *)record->record + start, sizeof *body);
    return body->mark == CPU_TIME_MARK;
}

static inline void cpu_time_add(struct cpu_time *sum, const struct cpu_time *more)
{
    sum->charged += more->charged;
    sum->sampled += more->sampled;
    sum->excluded += more->excluded;
}
