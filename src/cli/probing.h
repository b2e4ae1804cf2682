/* Events for a command that also takes --probe and SDT markers. */
#pragma once

#include "capture/target.h"
#include "cli/command.h"
#include "probe/temporary.h"

/* A group for a struct capture_selection, in place of event_options: -e, --filter, --probe and its
 * companions. */
extern const struct option probing_options[];

/* Defines the probes and completes the selection's events. `command` may be NULL. `probes` is set
 * even on failure; destroy it once the events are closed, and before exit_if_interrupted(). */
MUST_USE struct error *probing_start(struct capture_selection *selection, const char *command,
                                     bool quiet, bool only_counts,
                                     struct temporary_probes **probes);
