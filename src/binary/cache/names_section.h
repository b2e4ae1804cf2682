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

struct named_binary {
    enum binary_kind kind;
    const char *path;
    struct build_id build_id;             /* as the recording's records give it */
    uint64_t number;                      /* see names_number_of() */
    struct build_id kept;                 /* the cache entry, if that is not the build-id */
    VEC(struct named_function) functions; /* sorted, except that JIT code is in order of loading */
    size_t same_place; /* the position, plus one, of an earlier binary with this path or pid */
};

/* A zeroed section is empty. */
struct names_section {
    VEC(struct named_binary) binaries;
    struct map by_place;
    struct arena arena;
};

void names_section_deinit(struct names_section *section);

/* What tells apart binaries of one kind, path and build-id. */
uint64_t names_number_of(const struct binary_key *key);
struct named_binary *names_section_find(const struct names_section *section,
                                        const struct binary_key *key);
/* Finds or adds. The pointer lasts until the next addition. */
struct named_binary *names_section_add(struct names_section *section, const struct binary_key *key);

/* Copies what it keeps. On failure, the binaries before the damage have been added. */
MUST_USE struct error *names_section_read(struct names_section *section, const void *bytes,
                                          size_t size);
void names_section_write(const struct names_section *section, struct out *out);
