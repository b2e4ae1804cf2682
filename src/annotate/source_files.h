/* Source files, each read once, when its text is first needed. Any thread may call any function. */
#pragma once

#include "base/out.h"

#include <time.h>

struct source_options {
    const char *prefix; /* replaces the first `prefix_strip` directories of each path */
    int prefix_strip;
};

struct source_file {
    const char *path;   /* as the debug information has it */
    const char *sought; /* where it is read from */
};

enum source_state {
    SOURCE_PRESENT,
    SOURCE_MISSING,
    SOURCE_NEWER, /* than the binary, so its lines may have moved */
};

ALLOCATOR struct source_files *source_files_create(const struct source_options *options);
void source_files_destroy(struct source_files *files);
DEFINE_AUTO(struct source_files, source_files_destroy)

/* Equal paths give equal pointers. */
const struct source_file *source_files_get(struct source_files *files, const char *path);

/* `built` is when the binary was, or 0 if that is unknown. */
enum source_state source_file_state(const struct source_file *file, time_t built);
/* Appends line `number`, from 1, without its end, with tabs expanded and escaped as by out_text().
 * False if there is no such line. */
bool source_file_write_line(const struct source_file *file, unsigned number, struct out *out);
