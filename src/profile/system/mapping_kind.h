/* What a mapping record maps, judged by its path. */
#pragma once

#include "perfdata/sideband.h"
#include "profile/system/address_space.h"

bool sideband_is_for_kernel(const struct sideband *record);

/* What an MMAP or MMAP2 record maps, without its pid and origin. `recording` may be NULL. */
struct binary_key mapping_key(const struct sideband *record, const struct recording *recording);
/* A runtime maps its jitdump file only to say where it is. */
bool mapping_is_jitdump(const struct binary_key *key);

/* The mapping that an MMAP, MMAP2 or KSYMBOL record describes, without its `since`. */
struct mapping mapping_from_record(const struct sideband *record, const struct recording *recording,
                                   struct catalog *catalog);
