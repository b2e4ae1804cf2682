/* Copies a recording, and adds what lets it be read later or elsewhere. */
#pragma once

#include "perfdata/reader.h"

struct inject_options {
    const char *output;
    bool build_ids; /* of the mapped files that were recorded without one */
    bool names;     /* of the sampled functions, JIT code among them; not in a pipe */
    const struct catalog_options *search;
};

MUST_USE struct error *inject(struct perfdata_reader *reader, const struct inject_options *options);
