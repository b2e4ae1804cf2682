/* Go checks its stack first, and starts a function again after growing it. */
#pragma once

#include "probe/sites/site.h"

/* The instruction after those checks, which runs once for each call; or the entry if there are
 * none. It needs no debug information. */
uint64_t go_past_stack_check(struct probe_image *image, const struct probe_site *site);
