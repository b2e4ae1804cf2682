/* Turns the samples of --latency into one hit for each call, or for each span of --until. */
#pragma once

#include "query/call_pairing.h"
#include "query/event_fields.h"

/* What the start and the end of a span must have in common, besides their field. */
enum span_scope {
    SPAN_NONE, /* it is a function's call */
    SPAN_THREAD,
    SPAN_PROCESS,
    SPAN_CPU,
    SPAN_ANYWHERE,
};

struct span_match {
    enum span_scope scope;
    const char *field; /* of this event; or NULL */
    bool restarts;     /* each start also ends the span before it */
    bool nests;        /* or else it hides that span, until its own has ended */
};

/* An event that starts or ends calls. */
struct timed_event {
    struct event_fields *fields;
    uint32_t function; /* equal for the entries and the exits of a call */
    struct span_match match;
    size_t match_index; /* among the fields */
    const struct tracepoint_field *sp, *sp_delta, *goroutine, *stack_top, *callee, *exit, *caller;

    /* For an entry: its own fields, and then those of its exits. */
    struct hit_type type;
    string_vec exit_names; /* what the exits call the latter */
};

/* Zero it, then set the first three members. */
MUST_USE struct error *timed_event_init(struct timed_event *event,
                                        const struct recording_event *recorded);
void timed_event_deinit(struct timed_event *event);
/* Gives an entry the fields of one of its exits. A name that is taken gets "end_" before it. */
void timed_event_add_exit(struct timed_event *entry, const struct timed_event *exit,
                          struct arena *arena);

/* `values` are the sample's. False if it lacks the field that a span is matched by. */
bool timed_event_edge(const struct timed_event *event, const struct sample *sample,
                      const struct value *values, struct call_edge *edge);
/* Sets the hit's type and values, for a call that `exit` ended. They may point into `scratch`. */
void timed_call_describe(const struct open_call *call, const struct timed_event *exit,
                         const struct value *exit_values, value_vec *scratch, struct hit *hit);

/* The owner of the calls in a process, or of the spans in one scope. */
static inline uint64_t call_owner(enum span_scope scope, int32_t id)
{
    return key_pair(scope, (uint32_t)id);
}
