/* Which of a recording's mappings its samples need, for `inject -B`. */
#pragma once

#include "perfdata/reader.h"
#include "perfdata/sideband.h"

struct used_mappings {
    struct map positions; /* of their records in the stream */
    bool all;
};

/* Reads the recording to its end. */
MUST_USE struct error *used_mappings_find(struct used_mappings *used,
                                          struct perfdata_reader *reader,
                                          const struct catalog_options *search);
void used_mappings_deinit(struct used_mappings *used);

/* For an MMAP or MMAP2 record. Only the code of ordinary files is ever found needless. */
bool used_mappings_has(const struct used_mappings *used, const struct sideband *record,
                       uint64_t position);
