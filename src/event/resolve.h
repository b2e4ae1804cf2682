/* From the syntax of one event to the events that it stands for. Private to the parser. */
#pragma once

#include "event/event.h"
#include "event/pmu.h"
#include "event/syntax.h"

struct event_resolver {
    struct event_list *list;
    const struct event_scanner *scanner;
    struct event_syntax syntax;
};

/* Appends them to the list, each a group of one. */
MUST_USE struct error *resolve_event(struct event_resolver *resolver);

/* For the files that resolve one kind of event each. */
/* Completes `event` by the syntax's terms and modifiers and appends it. The attr's type decides
 * its PMU: a hardware event is appended once for each kind of core. */
MUST_USE struct error *event_resolver_add(struct event_resolver *resolver, struct event event);
/* Moves what follows the head's last colon to the syntax's modifiers. */
MUST_USE struct error *event_resolver_take_modifiers(struct event_resolver *resolver);

MUST_USE struct error *resolve_breakpoint(struct event_resolver *resolver);
MUST_USE struct error *resolve_probe_point(struct event_resolver *resolver);
/* Adds nothing, and succeeds, if tracefs has no such system. */
MUST_USE struct error *resolve_tracepoint(struct event_resolver *resolver);
/* Offers the tracepoints to `nearest`. */
struct nearest_name;
void offer_tracepoints(struct arena *arena, struct nearest_name *nearest);
