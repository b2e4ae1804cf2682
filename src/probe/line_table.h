/* A unit's line table, and the source files that it names. */
#pragma once

#include "probe/site.h"

struct line_row {
    uint64_t address;
    const char *file;
    unsigned line, column;
    bool ends_prologue;
};
typedef VEC(struct line_row) line_row_vec;

/* Appends the rows that start a statement in the unit of `die`, in order of address. */
void line_rows_of(Dwarf_Die *die, line_row_vec *rows);
/* The line at an address, or false. Of several statements that start there, it is the last. */
MUST_USE bool line_row_at(Dwarf_Die *die, uint64_t address, struct line_row *row);
/* Where the function that holds the site has stored its parameters; its entry if that is unknown.
 */
uint64_t prologue_end(struct site *site);

/* A path from the debug information of `die`, joined to the directory it was compiled in. */
const char *source_path(Dwarf_Die *die, const char *file, struct arena *arena);
/* One of the two may be relative. */
bool source_paths_equal(const char *a, const char *b);

struct source_text {
    char *data;
    VEC(const char *) lines; /* line 1 is first; without their ends */
};

/* Reads the file at `path` or, with -s, at the longest tail of it under that directory. */
MUST_USE struct error *source_text_init(struct source_text *text, const struct image *image,
                                        const char *path);
void source_text_deinit(struct source_text *text);
