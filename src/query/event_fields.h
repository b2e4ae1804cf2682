/* The fields of an event's samples, as values. */
#pragma once

#include "perfdata/sample.h"
#include "query/hit.h"

/* Zero it, then call event_fields_init(). */
struct event_fields {
    struct hit_type type;
    VEC(const struct tracepoint_field *) layouts; /* of a tracepoint's fields */
    value_vec values;
    VEC(struct out) texts; /* behind the values */
};

/* A tracepoint has those of its format, less the ones that pair calls. Other events have "period"
 * and "ip", and "addr" if attr_has_data_address(). Borrows the name and the event. */
void event_fields_init(struct event_fields *fields, const char *name,
                       const struct recording_event *event);
/* For a page fault: adds its instruction by name, and its address by mapping. */
void event_fields_add_fault(struct event_fields *fields);
void event_fields_deinit(struct event_fields *fields);

/* The values last until the next call. What the sample is too short for is absent. The
 * resolver has the sample selected. */
const struct value *event_fields_read(struct event_fields *fields, const struct sample *sample,
                                      struct sample_resolver *resolver);

/* Whether the event is about a data address: a page fault or a breakpoint. */
bool attr_has_data_address(const struct perf_event_attr *attr);
