/* Where records go: to one file, to a series of them (--switch-output), or first through the flight
 * recorder. Each file of a series begins with the names and mappings that its samples need. */
#pragma once

#include "base/output/file.h"
#include "record/record_encoder.h"
#include "record/saving/symbol_saver.h"

struct output_options {
    const char *path; /* NULL for perf.data; "-" for standard output */
    int compression;  /* a zstd level, or 0 */
    bool timestamped; /* a finished file gets the time after its name */
    bool switches;    /* to a new file: on a snapshot, and at these limits unless they are 0 */
    uint64_t switch_size, switch_ns;
    uint64_t most_files;      /* of a series to keep; 0 for all */
    uint64_t most_bytes;      /* end the recording at this size; 0 for never */
    struct output_file *kept; /* if not NULL, it gets the finished file, still open */
    /* If not NULL, it is told of each finished file, on any thread, by a path that holds until it
     * returns. */
    void (*finished)(void *context, const char *path);
    void *context;
    struct function_table *functions; /* of the chains' frames of runtimes; may be NULL */
};

struct output_totals {
    uint64_t samples, bytes, files;
};

struct record_output;

/* The file opens from now on, but is kept, and displaces an earlier one, only with output_commit().
 * `symbol_saver` may be NULL.
 */
MUST_USE struct error *output_create(const struct output_options *options,
                                     struct record_encoder *record_encoder,
                                     struct symbol_saver *symbol_saver, size_t flight_size,
                                     bool quiet, struct record_output **output);
void output_destroy(struct record_output *output);
MUST_USE struct error *output_commit(struct record_output *output);

/* These take records in the live layout. `chain` is as for record_encoder_put_sample(). */
void output_sample(struct record_output *output, const struct sample *sample,
                   const struct callchain *chain);
void output_record(struct record_output *output, const void *record);
/* Writes what the block gave, and switches files if it is time. Sets `full` at `most_bytes`.
 * Without `ends_round`, records may yet come that are older than the round before. */
MUST_USE struct error *output_end_block(struct record_output *output, struct live_mark mark,
                                        bool ends_round, bool *full);

/* Gives function_table_keep() the samples that are not written yet. */
void output_keep_functions(struct record_output *output);

MUST_USE struct error *output_finish(struct record_output *output);
struct output_totals output_totals(struct record_output *output);
/* After output_finish(): the name of the last file, which another run may have changed. */
const char *output_path(const struct record_output *output);
