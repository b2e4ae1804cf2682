/* The text of a source file, by line. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <time.h>

struct source_text {
    char *data;
    size_t size;
    string_vec lines; /* line 1 is first; zero bytes stand in place of their ends */
    time_t modified;
};

/* Debug information can name any path, so this refuses devices and huge files, and the files of
 * /proc are as empty as they claim to be. After a failure the text is empty. */
MUST_USE struct error *source_text_init(struct source_text *text, const char *path);
void source_text_deinit(struct source_text *text);
