/* The source files that the web page names, and the lines of them that it holds. */
#pragma once

#include "annotate/source_files.h"
#include "base/intern.h"
#include "base/json.h"
#include "profile/profile.h"

struct html_file {
    const struct source_file *file;
    const struct code_function *function; /* the first that has lines to show in it, or NULL */
};

struct html_source {
    const struct profile *profile;
    struct source_files *reader;
    struct interner paths;
    VEC(struct html_file) files;
    struct interner lines; /* pairs of a file's number and a line's */
};

void html_source_init(struct html_source *source, const struct profile *profile);
void html_source_deinit(struct html_source *source);

uint32_t html_source_file_number(struct html_source *source, const char *path);
/* Asks for the text around a frame's line. */
void html_source_want(struct html_source *source, const struct code_frame *frame);
/* Replaces `text` with a line as the page holds it. False if there is no such line. */
bool html_source_line(const struct source_file *file, unsigned number, struct out *text);

/* Writes the members "lines" and "files" of a JSON object. Returns how many lines came with their
 * text, which takes `with_text`. */
size_t html_source_write(struct json *json, const struct html_source *source, bool with_text);
