/* The kernel's return probe replaces a function's return address while the function runs. That
 * aborts the program if an exception passes, and kills it if the stack is switched or moved. Beyond
 * 64 nested calls it misses returns. So all the code that the function can reach must be known to
 * do none of this. */
#pragma once

#include "probe/sites/site.h"

/* NULL if the probe is safe on the function that starts at `entry`. Else the reason, which lasts as
 * long as the image: "each calls or jumps through a pointer". */
const char *kernel_return_hazard(struct probe_image *image, struct probe_site *entry);
