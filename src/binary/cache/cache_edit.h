/* What users do to the cache by hand. */
#pragma once

#include "base/memory.h"

/* `root` stands before each path when the file is opened: "/proc/PID/root", or "". With `verbose`
 * each change is told on stderr. */
struct cache_edit {
    const char *root;
    bool verbose;
};

/* Copies a program, a debug file, a vmlinux or a module. One that is there is replaced. */
MUST_USE struct error *cache_edit_add(const struct cache_edit *edit, const char *path);
/* Removes the entry of a file's present build, or of a build-id. */
MUST_USE struct error *cache_edit_remove(const struct cache_edit *edit, const char *path_or_id);
/* Removes every build that came from `path` or, given NULL, everything. */
MUST_USE struct error *cache_edit_purge(const struct cache_edit *edit, const char *path);
