/* Whole files: read, mapped, listed and written. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#include <sys/stat.h>

void close_at(int *fd);
/* Closes a descriptor on leaving the scope, unless it is negative. */
#define AUTO_CLOSE AUTO(close_at)

/* Returns 0 or an errno value, which is ECANCELED if it gave up: see output/stall.h. */
MUST_USE int write_all(int fd, const void *bytes, size_t size);

/* Opens for reading, without blocking on a FIFO, and refuses all but regular files. */
MUST_USE struct error *file_open_regular(const char *path, int *fd, struct stat *status);

/* Reads to the end, also in /proc and /sys. A zero byte follows the data. `size` may be NULL. */
MUST_USE struct error *file_read(const char *path, char **data, size_t *size);
/* A small file's text without the space around it, for the caller to free; NULL if unreadable. */
MUST_USE PRINTF_LIKE(1) char *file_read_trimmed(const char *path_format, ...);
/* The number in a small file, or `otherwise`. */
PRINTF_LIKE(2) int64_t file_read_number(int64_t otherwise, const char *path_format, ...);
/* Appends a directory's names, sorted and without the hidden ones. */
MUST_USE struct error *file_list(const char *directory, struct arena *arena, string_vec *names);

static inline bool same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Whether both paths lead to one file that exists. */
bool same_file(const char *a, const char *b);

/* The file that execvp() would run, or NULL. A name with a slash is returned as it is. */
const char *file_find_program(const char *name, struct arena *arena);

struct mapped_file {
    const uint8_t *data;
    size_t size;
};

/* Maps a regular file for reading. */
MUST_USE struct error *mapped_file_init(struct mapped_file *file, const char *path);
void mapped_file_deinit(struct mapped_file *file);

/* A file without a name, in $TMPDIR, /var/tmp or else /tmp, which `folder` then tells. Negative,
 * with errno set, if it cannot be made. */
int file_open_temporary(const char **folder);
