/* What a mapping record maps, judged by its path. */
#pragma once

#include "perfdata/sideband.h"
#include "profile/system/address_space.h"

bool sideband_is_for_kernel(const struct sideband *record);

/* What an MMAP or MMAP2 record maps, without its pid and origin. `recording` may be NULL. */
struct binary_key mapping_key(const struct sideband *record, const struct recording *recording);
/* Whether an MMAP or MMAP2 record maps memory that is no file's contents. */
bool mapping_is_anonymous(const struct sideband *record);
/* A private mapping of a memfd, which holds a JIT's code unless it proves to be an ELF file. */
bool mapping_may_be_generated(const struct sideband *record, const struct binary_key *key);
/* Whether it only puts a copy in place of a file's code in `space`, as programs do to get huge
 * pages. `program` is the process's own file, or NULL. */
bool mapping_is_moved_text(const struct sideband *record, const struct address_space *space,
                           struct record_moment moment, const struct binary *program);
/* A runtime maps its jitdump file only to say where it is. */
bool mapping_is_jitdump(const struct binary_key *key);

/* The mapping that an MMAP, MMAP2 or KSYMBOL record describes, without its `since`. */
struct mapping mapping_from_record(const struct sideband *record, const struct recording *recording,
                                   struct catalog *catalog);
