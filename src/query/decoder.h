/* Turns the samples of any source, live or recorded, into the hits of a query. */
#pragma once

#include "profile/pipeline.h"
#include "query/syscall/pairing.h"
#include "query/timed_calls.h"

#include <asm/perf_regs.h>

/* The user register that says where a system call was made. */
#ifdef __aarch64__
#define SAMPLED_PC PERF_REG_ARM64_PC
#else
#define SAMPLED_PC PERF_REG_X86_IP
#endif

enum event_role {
    ROLE_UNUSED,
    ROLE_HIT,
    ROLE_CALL_ENTRY,
    ROLE_CALL_EXIT,
    ROLE_SYSCALL_ENTRY,
    ROLE_SYSCALL_EXIT,
    ROLE_EXEC_PATH, /* see open_syscalls_note_exec() */
};

/* What the samples of one event stand for. */
struct event_use {
    enum event_role role;
    const char *label;
    uint32_t function;              /* equal for the entries and the exits of a call */
    const struct predicate *filter; /* or NULL */
    struct span_match match;
    bool is_fault; /* see event_fields_add_fault() */
};

struct decoder_options {
    const struct recording *recording;
    const struct event_use *uses; /* one for each of its events */
    const struct syscall_set *syscalls;
    struct lost_intervals *losses; /* nothing is paired across one */
    pid_t ignored_pid;             /* whose system calls are left out; 0 for nobody's */
    struct query *query;
};

struct decoded_event {
    struct event_use use;
    struct event_fields fields;
    struct timed_event timed;
    bool has_stacks, needs_places;
};

struct decoder {
    struct decoder_options options;
    VEC(struct decoded_event) events; /* as in the recording */
    hit_type_vec types;
    struct open_syscalls syscalls;
    struct open_calls calls;
    value_vec call_values;
    location_vec places;
    uint64_t time; /* of the last sample */
};

/* Checks the query against the events. It borrows what the options point to, but for `uses`. */
MUST_USE struct error *decoder_init(struct decoder *decoder, const struct decoder_options *options);
void decoder_deinit(struct decoder *decoder);

/* Feeds the query until the source ends, the query is full or its output fails. */
MUST_USE struct error *decoder_run(struct decoder *decoder, struct pipeline *pipeline);
