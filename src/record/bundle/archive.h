/* A bundle of the files that a recording's samples touch, for another machine. It is a tar file
 * compressed with zstd, laid out as perf's ~/.debug is. */
#pragma once

#include "binary/catalog.h"

struct archive_totals {
    unsigned files;
};

/* Says on stderr which binaries are missing. `with_recording` adds the recording itself. */
MUST_USE struct error *archive_write(const char *recording, const char *bundle,
                                     const struct catalog_options *options, bool with_recording,
                                     struct archive_totals *totals);
/* Puts the files in the cache, and a recording in the current directory. */
MUST_USE struct error *archive_unpack(const char *bundle, struct archive_totals *totals);
