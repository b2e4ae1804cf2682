/* The kprobes and uprobes of a plan.
 *
 * A source with a program has an event of its own, to which that is attached. The others fetch
 * their registers as fields, and share events, since the kernel is slow to close each one. */
#pragma once

#include "stap/probes/plan.h"

#define SOURCE_TAG_FIELD "source" /* of a shared event. A word for each slot follows it. */

/* Sets each such source's `event`, and says in its slots where the registers are. */
MUST_USE struct error *definitions_of_plan(struct stap_plan *plan, definition_vec *definitions);
