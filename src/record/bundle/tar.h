/* Regular files in a tar stream compressed with zstd. */
#pragma once

#include "base/file.h"
#include "base/out.h"

#include <zstd.h>

enum {
    TAR_NAME_SIZE = 100 /* with its zero byte */
};

struct tar_writer {
    struct out *out;
    ZSTD_CCtx *packer;
};

void tar_writer_init(struct tar_writer *writer, struct out *out);
void tar_writer_deinit(struct tar_writer *writer);
/* A longer name is cut. Failures are `out`'s to report. */
void tar_add(struct tar_writer *writer, const char *name, const void *bytes, size_t size);
void tar_finish(struct tar_writer *writer);

struct tar_reader {
    const char *path;
    struct mapped_file file;
    ZSTD_DCtx *unpacker;
    ZSTD_inBuffer in;
    char name[TAR_NAME_SIZE + 1]; /* of the current member; "" if it is not a regular file */
    uint64_t size;
};

MUST_USE struct error *tar_reader_init(struct tar_reader *reader, const char *path);
void tar_reader_deinit(struct tar_reader *reader);
/* Each member must be copied before the next is asked for. */
MUST_USE struct error *tar_next(struct tar_reader *reader, bool *end);
/* A negative `fd` discards it. */
MUST_USE struct error *tar_copy(struct tar_reader *reader, int fd);
