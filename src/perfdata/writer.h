/* Writes perf.data, as a file or a pipe. A file opens at any moment, with its event names, formats
 * and command line, so a recorder that is killed loses only what it had not flushed.
 *
 *     recording_describe_machine(recording, argv);     (host_features.h)
 *     recording_load_formats(recording);               (tracing_data.h)
 *     writer_create(); start the command; writer_commit();
 *     for each block: writer_add(), writer_end_round(); writer_flush() at least once a second
 *     writer_finish(); writer_destroy();
 *
 * One thread at a time. After a failed write the file still opens, and every call fails again. */
#pragma once

#include "base/output/file.h"
#include "perfdata/recording.h"

struct writer_options {
    const char *path; /* "-" and FIFOs get the pipe format */
    int compression;  /* a zstd level, or 0 */
};

struct perfdata_writer;

/* Writes what the recording says about itself to a new file of mode 0600, under a temporary name.
 * The recording must outlive the writer. Its events must not change, but ids may be added. */
MUST_USE struct error *writer_create(const struct writer_options *options,
                                     struct recording *recording, struct perfdata_writer **writer);
/* Removes a file that was never committed. */
void writer_destroy(struct perfdata_writer *writer);
DEFINE_AUTO(struct perfdata_writer, writer_destroy)

/* Gives the file its name, and keeps a file that had that name as NAME.old. */
MUST_USE struct error *writer_commit(struct perfdata_writer *writer);
struct output_file *writer_file(struct perfdata_writer *writer);
/* A path that opens this very file, whatever its name is by then; NULL unless it is regular. */
const char *writer_path(const struct perfdata_writer *writer);
bool writer_is_pipe(const struct perfdata_writer *writer);
/* Whether another program has changed the file's length. */
bool writer_was_cut(const struct perfdata_writer *writer);

/* From now on it reads this copy of its recording. */
void writer_move_recording(struct perfdata_writer *writer, struct recording *recording);

/* Appends whole records. They are buffered. */
MUST_USE struct error *writer_add(struct perfdata_writer *writer, const void *records, size_t size);
/* Promises that no later record is older than one that came before the previous end of a round. */
MUST_USE struct error *writer_end_round(struct perfdata_writer *writer);
/* For a file whose MMAP2 records lack its id. Adds it to the recording and the stream, once. */
MUST_USE struct error *writer_add_build_id(struct perfdata_writer *writer, const char *path,
                                           const struct build_id *id, bool kernel);
MUST_USE struct error *writer_flush(struct perfdata_writer *writer);
/* Flushes, and appends the features as they are now to a file: set FEATURE_SONDE_NAMES before. */
MUST_USE struct error *writer_finish(struct perfdata_writer *writer);

struct writer_totals {
    uint64_t samples;
    uint64_t record_bytes; /* given to writer_add() */
    uint64_t file_bytes;   /* written, or buffered and ready to write */
};

struct writer_totals writer_totals(const struct perfdata_writer *writer);
