/* The text of scripts and tapsets, places in it, and errors that show their place. */
#pragma once

#include "base/out.h"

enum stap_source_kind {
    STAP_SOURCE_SCRIPT,
    STAP_SOURCE_INCLUDED, /* a tapset under -I */
    STAP_SOURCE_BUILT_IN, /* one of ours */
};

struct stap_source {
    const char *name;
    const char *text; /* followed by a zero byte */
    size_t size;
    enum stap_source_kind kind;
};

struct stap_place {
    const struct stap_source *source; /* NULL for nowhere */
    uint32_t offset;
};

/* "NAME:LINE:COLUMN" */
void stap_place_print(struct out *out, struct stap_place place);
/* Puts the place before the message's first line, and the source line and a caret after it. NULL
 * stays NULL. */
MUST_USE struct error *stap_locate(struct stap_place place, struct error *error);
#define STAP_ERROR(place, ...) stap_locate(place, error_new(__VA_ARGS__))
/* Adds a line that names a second place: "TEXT at NAME:LINE:COLUMN". */
MUST_USE struct error *stap_error_mention(struct error *error, const char *text,
                                          struct stap_place place);
