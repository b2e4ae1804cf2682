/* From the syntax of one event to the events that it stands for. Private to the parser. */
#pragma once

#include "event/event.h"
#include "event/pmu.h"
#include "event/syntax.h"

struct resolver {
    struct event_list *list;
    const struct scanner *scanner;
    struct event_syntax syntax;
};

/* Appends them to the list, each a group of one. */
MUST_USE struct error *resolve_event(struct resolver *resolver);

/* For the files that resolve one kind of event each. */
/* Completes `event` by the syntax's terms and modifiers and appends it. The attr's type decides
 * its PMU: a hardware event is appended once for each kind of core. */
MUST_USE struct error *resolver_add(struct resolver *resolver, struct event event);
/* Moves what follows the head's last colon to the syntax's modifiers. */
MUST_USE struct error *resolver_take_modifiers(struct resolver *resolver);

MUST_USE struct error *resolve_breakpoint(struct resolver *resolver);
MUST_USE struct error *resolve_probe_point(struct resolver *resolver);
/* Adds nothing, and succeeds, if tracefs has no such system. */
MUST_USE struct error *resolve_tracepoint(struct resolver *resolver);
/* Offers the tracepoints to `nearest`. */
struct nearest;
void offer_tracepoints(struct arena *arena, struct nearest *nearest);
