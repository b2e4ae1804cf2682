/* Every record of a recording, as its bytes and then as its fields: perf's -D. */
#pragma once

#include "base/parallel.h"
#include "perfdata/record_stats.h"
#include "profile/filter.h"

struct record_dump {
    struct perfdata_reader *reader;
    struct pipeline *pipeline;
    const struct sample_filter *filter; /* prepared */

    uint64_t sample_types; /* of all events */
    bool all_have_ids;     /* so every record starts with its CPU and time */
    struct dump_worker {
        struct record_stats stats;
        const char *file;
        struct out file_text; /* that name, escaped */
    } __attribute__((aligned(CACHE_LINE))) workers[MOST_WORKERS];
};

/* The pipeline reads from the reader. */
void dump_init(struct record_dump *dump, struct perfdata_reader *reader, struct pipeline *pipeline,
               const struct sample_filter *filter);
void dump_deinit(struct record_dump *dump);

/* For a sink that prints more. Each counts its record, and prints it if it passes the filter. */
void dump_sample(struct record_dump *dump, struct pipeline_worker *worker,
                 const struct sample *sample);
void dump_other(struct record_dump *dump, struct pipeline_worker *worker,
                const struct sideband *record);

/* Runs the pipeline: the records in time order, and then their numbers. */
MUST_USE struct error *dump_write(struct out *out, struct record_dump *dump);
