/* A recording as the one JSON document of `perf data convert --to-json`. */
#pragma once

#include "perfdata/reader.h"
#include "profile/filter.h"
#include "view/script/script_frames.h"

struct perf_json_options {
    struct perfdata_reader *reader;     /* that the pipeline reads from */
    const struct sample_filter *filter; /* prepared */
    int max_stack;                      /* 0 for all */
};

/* Adds the number of samples written to `samples`. After an error the document is left open, so
 * that nobody takes it for the whole recording. */
MUST_USE struct error *perf_json_write(struct out *out, struct pipeline *pipeline,
                                       const struct perf_json_options *options, uint64_t *samples);
