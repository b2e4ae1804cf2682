/* The private store of files by build-id, under $XDG_CACHE_HOME/sonde, and perf's under ~/.debug,
 * which is only read. docs/internals/cache.md gives the layout. Callers free returned paths. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "binary/elf/build_id.h"

/* If set, a full path: perf's cache is that folder, and ours is in it. /dev/null is no cache. */
#define CACHE_FOLDER_VARIABLE "SONDE_BUILDID_DIR"

/* The files of an entry. */
#define CACHE_ELF "elf"
#define CACHE_DEBUG "debug"
/* Anyone can give a file another's build-id. So what the recorder copies from other users is kept
 * apart: it is the last resort for code, and never the debug file of a trusted program. */
#define CACHE_FOREIGN_ELF "foreign-elf"
#define CACHE_FOREIGN_DEBUG "foreign-debug"
#define CACHE_SPLIT "split" /* a .dwo under its own id, or a .dwp under its program's */
#define CACHE_KALLSYMS "kallsyms"
#define CACHE_PERF_MAP "perf-map"
#define CACHE_JITDUMP "jitdump"
#define CACHE_PROBES "probes" /* never evicted */
#define CACHE_ORIGIN "origin" /* the path that the file had */

/* An entry's file in our cache, or in perf's. NULL if it does not exist, or if another user could
 * have put it there. */
MUST_USE char *cache_find(const struct build_id *id, const char *file);
MUST_USE char *cache_find_in_perf(const struct build_id *id, const char *file);

/* Replaces an entry's file in one step, making the entry if need be. `origin` is the program's
 * path, for listings. */
MUST_USE struct error *cache_write(const struct build_id *id, const char *origin, const char *file,
                                   const void *bytes, size_t size);
/* Removes one file of an entry or, given NULL, the whole entry. What is absent is no error. */
MUST_USE struct error *cache_remove(const struct build_id *id, const char *file);

struct cache_entry {
    struct build_id id;
    const char *origin; /* "" if unknown */
    const char *directory;
};
typedef VEC(struct cache_entry) cache_entry_vec;

/* Appends the entries, sorted by id. */
void cache_list(struct arena *arena, cache_entry_vec *entries);
void cache_list_perf(struct arena *arena, cache_entry_vec *entries);

/* The same as cache_write(), with all that `fd` holds. A program is kept only if the copy turns
 * out to be that build. */
MUST_USE struct error *cache_copy(const struct build_id *id, const char *origin, const char *file,
                                  int fd);
/* These two are for what only grows. They append the part that the entry's file lacks. */
MUST_USE struct error *cache_extend(const struct build_id *id, const char *origin, const char *file,
                                    const void *bytes, size_t size);
MUST_USE struct error *cache_extend_copy(const struct build_id *id, const char *origin,
                                         const char *file, int fd);
/* Whether the file is there with at least that size: a stripped program has the id of the whole
 * one. It counts as a use. */
bool cache_holds(const struct build_id *id, const char *file, size_t least_size);
/* Marks an entry as used now. */
void cache_touch(const struct build_id *id);

/* SONDE_CACHE_SIZE, or 2 GB. */
uint64_t cache_size_cap(void);
/* Removes the least recently used files until the rest fit under the cap. */
void cache_evict(void);
