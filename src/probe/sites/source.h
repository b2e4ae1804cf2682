/* The source files that debug information names: their paths and their text. */
#pragma once

#include "binary/source_text.h"
#include "probe/sites/site.h"

/* A path from the debug information of `die`, joined to the directory it was compiled in. */
const char *source_path(Dwarf_Die *die, const char *file, struct arena *arena);
/* One of the two may be relative. */
bool source_paths_equal(const char *a, const char *b);

/* Reads the file at `path` or, with -s, at the longest tail of it under that directory. */
MUST_USE struct error *probe_source_init(struct source_text *text, const struct probe_image *image,
                                         const char *path);
