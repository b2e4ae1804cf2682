/* The section of a recording that holds the names of its sampled functions, and says which files of
 * the cache belong to it. docs/internals/file-format.md gives the format. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/out.h"
#include "base/vec.h"
#include "binary/catalog.h"
#include "binary/elf/symbol.h"

struct named_function {
    struct symbol symbol; /* JIT code has its addresses here */
    uint64_t time;        /* when JIT code was loaded, or 0 */
};

/* By `time`, a perf map had grown to `size` bytes. */
struct map_growth {
    uint64_t size, time;
};
typedef VEC(struct map_growth) map_growth_vec;

enum {
    JIT_FILE_COUNT = 2 /* a perf map and a jitdump */
};

struct named_binary {
    enum binary_kind kind;
    const char *path;
    struct build_id build_id;             /* as the recording's records give it */
    uint64_t number;                      /* see names_number_of() */
    struct build_id kept;                 /* the cache entry, if that is not the build-id */
    VEC(struct named_function) functions; /* sorted, except that JIT code is in order of loading */
    uint64_t since;                       /* when a later process with a JIT's pid began */
    map_growth_vec growth;                /* of its perf map */
    uint64_t clock_offset;                /* of its jitdump's times, in a time namespace */
    bool is_prefix; /* its kept JIT files may have grown beyond these sizes since */
    uint64_t kept_sizes[JIT_FILE_COUNT];
    struct named_binary *same_place; /* an earlier binary with this path or pid */
};

/* A zeroed section is empty. */
struct names_section {
    VEC(struct named_binary *) binaries;
    struct map by_place;
    struct arena arena;
};

void names_section_deinit(struct names_section *section);

/* What tells apart binaries of one kind, path and build-id. */
uint64_t names_number_of(const struct binary_key *key);
struct named_binary *names_section_find(const struct names_section *section,
                                        const struct binary_key *key);
/* Finds or adds. */
struct named_binary *names_section_add(struct names_section *section, const struct binary_key *key);

/* The key that finds it. */
struct binary_key named_binary_key(const struct named_binary *binary);
/* Adds the functions that `into` lacks. Both are sorted by their starts. */
void names_section_merge(struct names_section *section, struct named_binary *into,
                         const struct named_binary *from);

/* Likewise for every binary of `from`, except generated code, whose names depend on the time. */
void names_section_merge_files(struct names_section *into, const struct names_section *from);

/* Whether the bytes start as a section does. */
bool names_section_starts(const void *bytes, size_t size);
/* Copies what it keeps. On failure, the binaries before the damage have been added. */
MUST_USE struct error *names_section_read(struct names_section *section, const void *bytes,
                                          size_t size);
void names_section_write(const struct names_section *section, struct out *out);
