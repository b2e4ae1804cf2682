/* PERF_RECORD_SAMPLE, decoded in place. */
#pragma once

#include "perfdata/recording.h"
#include "tracepoint/field.h"

/* Words inside a record, which need not be aligned. */
typedef uint64_t record_word __attribute__((aligned(1)));

/* PERF_SAMPLE_BRANCH_COUNTERS, which our headers lack. */
#define BRANCH_SAMPLE_COUNTERS (UINT64_C(1) << 19)

/* PERF_CONTEXT_USER_DEFERRED, likewise. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

struct sample_branch {
    record_word from, to, flags;
};

/* One counter of PERF_SAMPLE_READ: its total so far, not the increase. */
struct sample_count {
    uint64_t id, value;
};

/* Fields that the event does not sample are 0, but pid, tid and cpu are -1 and the period is the
 * attr's. */
struct sample {
    const void *record;
    const struct recording_event *event;
    uint16_t misc; /* from the header; holds the cpumode */
    int32_t pid, tid, cpu;
    uint64_t ip, time, addr, id, stream_id, period;

    const record_word *callchain; /* with the kernel's PERF_CONTEXT_ markers */
    uint32_t callchain_count;

    const uint8_t *raw;
    uint32_t raw_size;

    const struct sample_branch *branches;
    uint32_t branch_count;

    const record_word *read; /* see sample_count_at() */
    uint32_t read_count;
    uint64_t time_enabled, time_running;

    uint64_t user_abi;                 /* PERF_SAMPLE_REGS_ABI_ */
    const record_word *user_registers; /* one for each bit of attr.sample_regs_user, or NULL */
    const uint8_t *user_stack;
    uint64_t user_stack_size;   /* the bytes that were really copied */
    const void *stack_overflow; /* see unwind/stack_memory.h; NULL but for some live sources */

    uint64_t interrupt_abi;
    const record_word *interrupt_registers; /* for attr.sample_regs_intr, or NULL */

    uint64_t weight, data_src, transaction;
    uint16_t instruction_latency, retire_latency;
    uint64_t physical_address, cgroup, data_page_size, code_page_size;
};

/* False if the record is damaged or belongs to no event. */
MUST_USE bool sample_decode(const struct recording *recording, const void *record,
                            struct sample *sample);
/* Why sample_decode() refused a record, naming `file_offset`. */
ERROR_CONSTRUCTOR struct error *sample_error(const struct recording *recording, const void *record,
                                             uint64_t file_offset);
/* Where a sample holds its event's id, in words after the header; -1 if it has none. */
int sample_id_position(uint64_t sample_type);
/* Only the event, or NULL. */
const struct recording_event *sample_event(const struct recording *recording, const void *record);

/* The first fields of a sample, which are 0 if it lacks them or belongs to no event. */
struct sample_glance {
    const struct recording_event *event;
    uint64_t ip, time;
    int32_t pid, tid;
};

struct sample_glance sample_glance(const struct recording *recording, const void *record);

struct sample_count sample_count_at(const struct sample *sample, uint32_t index);

static inline struct tracepoint_bytes sample_raw(const struct sample *sample)
{
    return (struct tracepoint_bytes){sample->raw, sample->raw_size};
}
