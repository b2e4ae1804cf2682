/* An annotation's source and instructions, in the order in which they are shown. */
#pragma once

#include "annotate/annotation.h"

struct listing_row {
    const struct annotated_instruction *instruction; /* for a source row, the one that follows */
    unsigned line; /* of its file; 0 for an instruction's own row */
};
typedef VEC(struct listing_row) listing;

/* With `source`, a line comes before each run of its instructions, and the first time also the few
 * lines before it that have no code of their own. */
void listing_init(listing *rows, const struct annotation *annotation, bool source);

/* The files that the annotation has lines in, each once. */
typedef VEC(const struct source_file *) source_file_vec;
void listing_files(const struct annotation *annotation, source_file_vec *files);
