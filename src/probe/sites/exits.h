/* Return probes. The kernel's own replaces the return address, which aborts a program when an
 * exception passes, crashes Go, gives up at depth 64 and cuts stacks. So a user function's return
 * instructions are probed instead, wherever they are its only ways out. */
#pragma once

#include "probe/sites/site.h"

/* Appends the sites that see the function at `entry` return. `needs_value` is for $retval. */
MUST_USE struct error *exits_for_return(struct probe_image *image, struct probe_site *entry,
                                        bool needs_value, site_vec *sites);
/* Appends its return and tail-call instructions and those of the functions that it jumps to, or
 * else a return probe. It may set the entry's `follows_jumps`. */
MUST_USE struct error *exits_for_latency(struct probe_image *image, struct probe_site *entry,
                                         site_vec *sites);

/* Its code is ENOEXEC. `hazard` is from kernel_return_hazard(). */
ERROR_CONSTRUCTOR struct error *exits_refuse_kernel_return(const struct probe_site *entry,
                                                           const char *why_needed,
                                                           const char *hazard);

bool image_is_go(const struct probe_image *image);
