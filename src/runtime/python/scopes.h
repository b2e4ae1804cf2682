/* Before 3.11, code knows only its bare name. The classes and functions around it are taken from
 * the source, where that has a definition of that name at that line. One thread at a time. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"
#include "binary/source/source_function.h"

struct python_scope {
    const char *name, *qualified;
    const char *prefix;            /* of what is defined inside it */
    uint32_t first_line;           /* its first decorator's, if it has one */
    uint32_t body_line, last_line; /* the first is where its heading ends */
    uint32_t indent;
};

/* In the order of the text. */
typedef VEC(struct python_scope) python_scope_vec;

/* `text` ends with a zero byte, and may be anything. */
void python_scopes_parse(const char *text, struct arena *arena, python_scope_vec *scopes);

/* A zeroed one is empty. */
struct python_sources {
    struct map scopes_by_file, names_by_function;
    struct arena arena;
};

/* The qualified name, or else the bare one. Paths are opened below the descriptor `root`. */
const char *python_sources_qualify(struct python_sources *sources, int root,
                                   const struct source_function *function);
void python_sources_deinit(struct python_sources *sources);
