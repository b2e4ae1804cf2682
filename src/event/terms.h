/* The parameters between an event's slashes. */
#pragma once

#include "event/event.h"
#include "event/pmu.h"
#include "event/syntax.h"

/* A parameter that any event takes. */
struct common_term {
    const char *name;
    const char *value; /* what `list` calls its value; NULL if it needs none */
    const char *description;
    struct error *(*apply)(struct event *event, const char *value);
};

/* Ends with a NULL name. */
extern const struct common_term common_terms[];

/* Applies the terms to the event. With a `pmu` they may also be its fields and events, generic
 * hardware events and raw codes. A name= sets event->name. */
MUST_USE struct error *terms_apply(const struct event_scanner *scanner,
                                   const struct event_term *terms, size_t count,
                                   const struct pmu *pmu, struct event *event);

/* "r1a8" or "r0x1a8". */
MUST_USE bool raw_event_parse(const char *name, uint64_t *config);
