/* Reads perf.data: a file, a directory of them, or a pipe. */
#pragma once

#include "perfdata/source.h"

struct reader;

/* "-" is standard input. Reads all that the recording says about itself. */
MUST_USE struct error *reader_open(const char *path, struct reader **reader);
void reader_close(struct reader *reader);
DEFINE_AUTO(struct reader, reader_close)

/* The records can be read once. A file that was cut ends after its last whole record. */
struct record_source *reader_source(struct reader *reader);

/* After the last block: one line that tells of a cut, or of what was not decoded; else NULL. */
const char *reader_caveat(const struct reader *reader);
