/* What a function's text says about code that can be read in two ways. The text is only skimmed,
 * and few macros are seen through. */
#pragma once

#include "binary/source_text.h"
#include "probe/image.h"

/* Keeps the last file. Set `image`, and zero the rest. */
struct source_reader {
    struct probe_image *image;
    const char *file;
    struct source_text text;
    const char *noinline_macro, *noipa_macro; /* where the file defines one, at its name; or NULL */
};

enum source_answer {
    SOURCE_MISSING,
    SOURCE_NO,
    SOURCE_YES,
};

void source_reader_deinit(struct source_reader *reader);
/* -1 if the text is missing. */
int source_count_calls(struct source_reader *reader, Dwarf_Die *function, const char *callee);
/* Whether "NAME(" is at that place in the function's file, and the symbol `callee` lacks the name.
 */
bool source_may_expand_macro(struct source_reader *reader, Dwarf_Die *function, unsigned line,
                             unsigned column, const char *callee);
/* Whether its file seems to call it, or is missing. */
bool source_may_call(struct source_reader *reader, Dwarf_Die *function);
/* Whether the line of its name, or the one before, says so. */
bool source_forbids_inlining(struct source_reader *reader, Dwarf_Die *function);
/* Likewise, whether gcc must compile its callers as if they could not see it. */
bool source_says_noipa(struct source_reader *reader, Dwarf_Die *function);
enum source_answer source_body_loops(struct source_reader *reader, Dwarf_Die *function);
