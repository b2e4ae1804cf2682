/* The letters after an event or a group: ukhIGHpPSDWe. */
#pragma once

#include "event/event.h"
#include "event/syntax.h"

bool modifiers_are_valid(const char *letters);

/* Adds to the modifiers that the event has already. Only a group's leader takes D and e, so
 * `leads` is false for the others when the letters are the group's. */
MUST_USE struct error *modifiers_apply(const struct event_scanner *scanner,
                                       struct event_token letters, bool leads, struct event *event);
