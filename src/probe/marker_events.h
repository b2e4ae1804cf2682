/* SDT markers as the events that -e takes, for `list`. */
#pragma once

#include "event/inventory.h"

/* Appends sdt_PROVIDER:NAME once for each marker of the file. A NULL path stands for every file
 * in our cache and in perf's. */
MUST_USE struct error *marker_events_list(const char *path, struct arena *arena,
                                          listed_event_vec *events);
