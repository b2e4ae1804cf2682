/* The scheduler's tracepoints: which ones to record, and where a recording has their fields. */
#pragma once

#include "capture/sampling_plan.h"
#include "perfdata/sample.h"

/* Adds what `sched record` needs. With `target_only`, the events follow the target's threads, and
 * are also given the wake-ups of those threads by anyone else. */
MUST_USE struct error *sched_events_select(struct event_list *list,
                                           struct sampling_options *sampling, bool target_only);

enum sched_event_kind {
    SCHED_EVENT_OTHER,
    SCHED_EVENT_SWITCH,
    SCHED_EVENT_RUNTIME,
    SCHED_EVENT_WAKEUP,
    SCHED_EVENT_MIGRATION,
    SCHED_EVENT_FORK,
    SCHED_EVENT_KIND_COUNT,
};

/* A thread that a tracepoint speaks of. `priority` may be NULL. */
struct sched_thread_fields {
    const struct tracepoint_field *id, *comm, *priority;
};

struct sched_event {
    enum sched_event_kind kind;
    const struct tracepoint_field *current; /* the id of the thread in which it fired */
    struct sched_thread_fields subject;     /* that leaves, ran, wakes up, moves or is born */
    struct sched_thread_fields next;        /* of a switch */
    const struct tracepoint_field *value;   /* the state, the run time, or the CPU that is left */
    const struct tracepoint_field *destination;
};

struct sched_events {
    VEC(struct sched_event) by_index; /* as the recording's events */
    bool has[SCHED_EVENT_KIND_COUNT];
    const struct recording_event *runtime; /* a third of the samples; or NULL */
    bool has_stacks;
    /* Only some threads were recorded, and switch records tell when they get a CPU. */
    bool target_only;
    char state_letters[64]; /* by the bit of a switch's state; 0 for one that means runnable */
};

/* Fails if the recording has no switches that can be followed. */
MUST_USE struct error *sched_events_init(struct sched_events *events,
                                         const struct recording *recording);
void sched_events_deinit(struct sched_events *events);

/* tracepoint_field_number() without a call for the usual sizes, whose sign it does not extend. */
static inline uint64_t sched_field_read(const struct tracepoint_field *field,
                                        const struct sample *sample)
{
    if (LIKELY(!field->big_endian && field->offset < sample->raw_size &&
               field->size <= sample->raw_size - field->offset)) {
        uint32_t narrow;
        uint64_t wide;
        if (field->size == sizeof narrow)
            return *(uint32_t *)memcpy(&narrow, sample->raw + field->offset, sizeof narrow);
        if (field->size == sizeof wide)
            return *(uint64_t *)memcpy(&wide, sample->raw + field->offset, sizeof wide);
    }
    return tracepoint_field_number(field, sample_raw(sample));
}

/* As ps shows it: 'R', 'S', 'D'... */
static inline char sched_state_letter(const struct sched_events *events, uint64_t state)
{
    if (!state || !events->state_letters[__builtin_ctzll(state)])
        return 'R';
    return events->state_letters[__builtin_ctzll(state)];
}

/* By its "SYSTEM:NAME", whatever it was renamed to. NULL if it was not recorded. */
const struct recording_event *recording_find_tracepoint(const struct recording *recording,
                                                        const char *name);
/* Fails unless each hit of a tracepoint was recorded, with its thread, time, CPU and fields. */
MUST_USE struct error *event_check_every_hit(const struct recording_event *event);
/* Leaves `error` alone if it is set, and else sets it if the event lacks the field. */
const struct tracepoint_field *event_required_field(const struct recording_event *event,
                                                    const char *name, struct error **error);
