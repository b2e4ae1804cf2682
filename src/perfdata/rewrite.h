/* Copies a recording into a new, whole one: what `repair` and `inject` do. */
#pragma once

#include "perfdata/reader.h"
#include "perfdata/sideband.h"
#include "perfdata/writer.h"

struct rewritten_record {
    const void *record;              /* what is to be written; NULL for nothing */
    const struct sideband *sideband; /* NULL for a sample */
    uint64_t position;               /* the size of the records before it in the input */
};

struct rewrite_options {
    struct writer_options output;
    bool salvage; /* what is damaged is left out with a notice, and is no failure */
    /* Sees each record before it is copied, and may replace it or add others. May be NULL. */
    struct error *(*edit)(void *context, struct perfdata_writer *writer,
                          struct rewritten_record *record);
    /* Called after the last record, to add features. May be NULL. */
    struct error *(*complete)(void *context, struct perfdata_writer *writer);
    void *context;
};

/* The output gets its name only when it is complete. It keeps the input's time of
 * modification, which is when the recording was made. */
MUST_USE struct error *rewrite_recording(struct perfdata_reader *reader,
                                         const struct rewrite_options *options,
                                         struct writer_totals *totals);
