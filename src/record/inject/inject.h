/* Copies a recording, and adds what lets it be read later or elsewhere. */
#pragma once

#include "perfdata/reader.h"

struct inject_options {
    const char *output;
    bool build_ids;          /* of the mapped files that were recorded without one */
    bool ids_in_mappings;    /* the same, and each mapping record gets its file's */
    bool only_used_mappings; /* the same, and code that no sample needs is left out */
    bool sleeps;             /* see sleep_samples.h */
    bool names;              /* of the sampled functions, JIT code among them; not in a pipe */
    bool quiet;
    const struct catalog_options *search;
};

/* `path` may be "-". With `only_used_mappings` or `sleeps` the recording is read more than once, so
 * a pipe is first copied to a temporary file. */
MUST_USE struct error *inject(const char *path, const struct inject_options *options);
