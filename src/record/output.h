/* Where records go: to one file, to a series of them (--switch-output), or first through the flight
 * recorder. Each file of a series begins with the names and mappings that its samples need. */
#pragma once

#include "record/keeper.h"
#include "record/stored.h"

struct output_options {
    const char *path; /* NULL for perf.data; "-" for standard output */
    int compression;  /* a zstd level, or 0 */
    bool timestamped; /* a finished file gets the time after its name */
    bool switches;    /* to a new file: on a snapshot, and at these limits unless they are 0 */
    uint64_t switch_size, switch_ns;
    uint64_t most_files; /* of a series to keep; 0 for all */
    uint64_t most_bytes; /* end the recording at this size; 0 for never */
};

struct output_totals {
    uint64_t samples, bytes, files;
};

struct output;

/* The file opens from now on, but is kept, and displaces an earlier one, only with output_commit().
 * `keeper` may be NULL.
 */
MUST_USE struct error *output_create(const struct output_options *options, struct stored *stored,
                                     struct keeper *keeper, size_t flight_size, bool quiet,
                                     struct output **output);
void output_destroy(struct output *output);
MUST_USE struct error *output_commit(struct output *output);

/* These take records in the live layout. `chain` is as for stored_put_sample(). */
void output_sample(struct output *output, const struct sample *sample, const struct chain *chain);
void output_record(struct output *output, const void *record);
/* Writes what the block gave, and switches files if it is time. Sets `full` at `most_bytes`. */
MUST_USE struct error *output_end_block(struct output *output, struct live_mark mark, bool *full);

MUST_USE struct error *output_finish(struct output *output);
struct output_totals output_totals(const struct output *output);
/* The name of the last file. */
const char *output_path(const struct output *output);
