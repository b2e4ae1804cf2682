/* Finishes a recorder's files: adds their names, hands them on and gives them their timestamps. For
 * a series it does so on a thread of its own, one file at a time, while the next is written. */
#pragma once

#include "perfdata/writer.h"
#include "record/output.h"

#include <stdatomic.h>

/* A file whose records are all written. */
struct closed_file {
    struct perfdata_writer *writer;
    struct recording recording; /* a shallow copy, since the next file goes on with the original */
    struct names_section known; /* the functions that its records name */
    struct saver_present present;
    struct output_file *next; /* committed once this one has given up the name */
};

struct file_finisher {
    /* The owner sets these. */
    const struct output_options *options;
    struct symbol_saver *symbol_saver; /* may be NULL */
    bool quiet;

    /* These may be read after finisher_wait(). */
    struct output_totals totals;
    char *last_path;

    struct closed_file file;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_busy;
    struct error *error;
    VEC(char *) stamped; /* the names that are kept, oldest first */
    uint64_t last_stamp;
};

void finisher_deinit(struct file_finisher *finisher);

/* Takes the file. `finisher_wait()` must have been called since the last one. */
void finisher_start(struct file_finisher *finisher, struct closed_file file);
/* Returns what went wrong with the file that was started. */
MUST_USE struct error *finisher_wait(struct file_finisher *finisher);
/* Finishes the last file on this thread. Its writer stays the caller's. */
MUST_USE struct error *finisher_run(struct file_finisher *finisher, struct closed_file file);
