/* Linkers (--icf) and gcc (-fipa-icf) keep one copy of functions whose code is the same. */
#pragma once

#include "probe/sites/site.h"

/* Gives a doubt, which names the other function, to each site whose code is also another's. A mere
 * alias is not another function. */
void folded_functions_mark_doubts(struct probe_image *image, site_vec *sites);
