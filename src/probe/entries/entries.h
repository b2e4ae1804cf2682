/* From the copies of functions to the instructions that run once for each of their calls. Where the
 * machine code cannot give the count, a site carries a doubt, which is told when it is probed. */
#pragma once

#include "probe/sites/site.h"
#include "probe/tracefs/definition.h"

/* Replaces what instances_find() gave, fragments included. */
void entries_decide(struct probe_image *image, site_vec *sites);
/* Only adds the doubts about the functions' own code, as for their returns. */
void entries_mark_doubts(struct probe_image *image, site_vec *sites);

/* Moves a site that is counted at another instruction there, and rewrites its fields for it. If
 * they cannot be read there, it stays and gets a doubt. */
void entry_take_detour(struct probe_image *image, struct probe_site *site, probe_field_vec *fields);
/* One notice for each function that has a doubt, and one for all that have only a caveat. */
void entries_tell_doubts(struct probe_image *image, const site_vec *sites);
