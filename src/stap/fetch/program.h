/* Generates the eBPF programs that fill records. They only load and copy: no handler runs there. */
#pragma once

#include "stap/fetch/channel.h"

enum stap_audience {
    AUDIENCE_ALL,
    AUDIENCE_OTHERS, /* all but our own process */
    AUDIENCE_TARGET,
};

/* From the current task to the kernel's preempt_count: each offset is added, and a word is read. */
struct stap_preempt_path {
    int32_t offsets[3];
    size_t length; /* 0 if it is not known */
};

struct stap_fetch_program {
    const struct stap_channel *channel;
    enum stap_audience audience;
    struct stap_preempt_path preempt_path; /* lets AUDIENCE_OTHERS have what interrupts us */
    enum stap_outlet outlet;
    uint32_t tag;
    uint32_t call_group; /* equal for an entry and its returns */
    bool passes;         /* the event's own sample is wanted too */
};

/* For a probe, a tracepoint or a sampling event. */
void program_for_hit(const struct stap_fetch_program *program, const struct stap_layout *layout,
                     ebpf_code *code);
/* Only decides whether a probe takes its sample. */
void program_for_gate(const struct stap_fetch_program *program, ebpf_code *code);
/* For sys_enter or sys_exit. A call takes the layout whose index plus one the state's `bodies` has
 * for it, or none for 0. The first slot of each must be the call's number. */
void program_for_syscalls(const struct stap_fetch_program *program, bool exits,
                          const struct stap_layout *const *layouts, size_t count, ebpf_code *code);
/* To be run by hand. It leaves its record in the state's `moment`. */
void program_for_moment(const struct stap_fetch_program *program, const struct stap_layout *layout,
                        ebpf_code *code);
/* These follow the target, at sched_process_fork and sched_process_exec. */
void program_for_fork(const struct stap_channel *channel, int32_t pid_offset, ebpf_code *code);
void program_for_exec(const struct stap_channel *channel, ebpf_code *code);
