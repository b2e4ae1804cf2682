/* Reads perf.data: a file, a directory of them, or a pipe. */
#pragma once

#include "perfdata/file_header.h"
#include "perfdata/record_source.h"

struct perfdata_reader;

/* "-" is standard input. Reads all that the recording says about itself. */
MUST_USE struct error *reader_open(const char *path, struct perfdata_reader **reader);
void reader_close(struct perfdata_reader *reader);
DEFINE_AUTO(struct perfdata_reader, reader_close)

/* The records can be read once. A file that was cut ends after its last whole record. */
struct record_source *reader_source(struct perfdata_reader *reader);

/* Calls `visit` with each record that is left, in stored order, and its offset for errors. */
MUST_USE struct error *reader_each_record(struct perfdata_reader *reader,
                                          struct error *(*visit)(void *context, const void *record,
                                                                 uint64_t file_offset),
                                          void *context);

/* Calls `visit` with each block that is left, side by side and in any order. Of several errors, it
 * returns the first in the stream. */
MUST_USE struct error *reader_each_block(struct perfdata_reader *reader,
                                         struct error *(*visit)(void *context,
                                                                const struct record_block *block),
                                         void *context);

/* After the last block: one line that tells of a cut, or of what was not decoded; else NULL. */
const char *reader_caveat(const struct perfdata_reader *reader);
/* Once all is read: whether the recording was cut before the end of its records. */
bool reader_lacks_records(const struct perfdata_reader *reader);

const struct file_layout *reader_layout(const struct perfdata_reader *reader);
/* Complete after the last block. */
const struct stream_totals *reader_totals(const struct perfdata_reader *reader);

/* Whether `path` is a name of the file that is read, or of one of a directory's. */
bool reader_reads(const struct perfdata_reader *reader, const char *path);
