/* Tells the hit copier what uprobe events fetch. */
#pragma once

#include "capture/bpf/hit_copier.h"
#include "probe/tracefs/registry.h"

/* Appends an item for each event of `definitions` that the copier can follow. They must be in the
 * kernel. */
void hit_fetches_of(const struct probe_registry *registry, const definition_vec *definitions,
                    struct arena *arena, hit_fetches_vec *fetches);
