/* Events that an Intel PMU takes only behind a particular leader: the top-down events behind
 * `slots`, and precise loads behind `mem-loads-aux`. Private to the parser. */
#pragma once

#include "event/event.h"

/* Gives each such event from `first` on its leader, which is moved to the front of the group or
 * added. Top-down events that were given without braces are gathered in one group. */
void event_list_add_leaders(struct event_list *list, size_t first);
