/* The kernel's probes, in tracefs. */
#pragma once

#include "probe/tracefs/definition.h"

#include <signal.h>

struct probe_registry {
    char *tracefs;
    bool quiet;
};

MUST_USE struct error *registry_init(struct probe_registry *registry, bool quiet);
void registry_deinit(struct probe_registry *registry);

bool registry_has_kernel_probes(const struct probe_registry *registry);
/* Appends the kernel's and the users' probes, whoever made them. */
MUST_USE struct error *registry_read(const struct probe_registry *registry, struct arena *arena,
                                     definition_vec *definitions);
/* Whether any tracepoint has the definition's name. */
bool registry_has_event(const struct probe_registry *registry,
                        const struct probe_definition *definition);

/* Adds all or none; the events must be new. A dispensable site that the kernel refuses is
 * dropped from the vector with a notice, as long as its spec has another. */
MUST_USE struct error *registry_add(const struct probe_registry *registry,
                                    definition_vec *definitions);
/* Removes the event that the definition belongs to, with all its sites. */
MUST_USE struct error *registry_remove(const struct probe_registry *registry,
                                       const struct probe_definition *definition);

/* Holds back the signals that end a program, and gives the mask to restore. */
void block_ending_signals(sigset_t *previous);
/* Puts the definition in the place of its event's uprobe at the offset `from`. The event keeps its
 * id. */
MUST_USE struct error *registry_move(const struct probe_registry *registry,
                                     const struct probe_definition *definition, uint64_t from);
