/* Writes the readings of counters as `perf stat record` does, with notes for what perf's records
 * cannot tell. */
#pragma once

#include "count/aggregator.h"

struct count_writer;

/* For an aggregator that is attached to the counters, and must outlive the writer. It writes to the
 * options' `recording`. `program` is the command's, or NULL. */
MUST_USE struct error *count_writer_create(const struct aggregator *totals,
                                           const struct counters *counters, const char *program,
                                           struct count_writer **writer);
/* Accepts NULL. Removes a file that was never committed. */
void count_writer_destroy(struct count_writer *writer);
DEFINE_AUTO(struct count_writer, count_writer_destroy)

/* Once the run has begun: gives the file its name. */
MUST_USE struct error *count_writer_commit(struct count_writer *writer);
MUST_USE struct error *count_writer_add_interval(struct count_writer *writer,
                                                 const struct count_moment *moment);
MUST_USE struct error *count_writer_finish(struct count_writer *writer,
                                           const struct count_moment *moment);
