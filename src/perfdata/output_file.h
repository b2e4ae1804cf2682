/* Where a new recording goes. A regular file is made under a temporary name, so that a recording
 * which fails to start costs nothing that was there. */
#pragma once

#include "base/memory.h"

struct output_file {
    int fd;
    char *path;      /* as asked for, with symbolic links followed */
    char *temporary; /* NULL once committed, and for what is not a regular file */
    bool regular;
    bool seekable;
};

/* "-" is standard output. */
MUST_USE struct error *output_file_init(struct output_file *file, const char *path);
/* Removes a file that was not committed. */
void output_file_deinit(struct output_file *file);
/* Renames it to `path`, and a file with contents that had that name to PATH.old. */
MUST_USE struct error *output_file_commit(struct output_file *file, const char *path);

/* For output that is no recording: fails if `path` holds one, which writing there would destroy.
 * NULL and "-" pass. */
MUST_USE struct error *output_refuse_recording(const char *path);
