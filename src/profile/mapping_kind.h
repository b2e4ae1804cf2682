/* What a mapping record maps, judged by its path. */
#pragma once

#include "perfdata/sideband.h"
#include "profile/space.h"

bool sideband_is_for_kernel(const struct sideband *record);

/* The mapping that an MMAP, MMAP2 or KSYMBOL record describes, without its `since`. */
struct mapping mapping_from_record(const struct sideband *record, const struct recording *recording,
                                   struct catalog *catalog);
