/* --for-each-cgroup. */
#pragma once

#include "capture/target.h"

/* Replaces the selection's events by a copy of them for each cgroup. `names` is a list of paths
 * from the root of the hierarchy, or of regular expressions for them. */
MUST_USE struct error *repeat_for_cgroups(struct capture_selection *selection, const char *names);
