/* The formats of printf, taken apart. */
#pragma once

#include "base/arena.h"
#include "stap/value.h"

enum {
    STAP_FORMAT_UNSET = -1,
    STAP_FORMAT_STAR = -2, /* an argument gives it */
    STAP_FORMAT_WIDEST = 1 << 16,
};

struct stap_directive {
    char conversion; /* one of "bcdmMopsuxX", or 0 for text */
    const char *text;
    size_t size;
    int width, precision;
    bool left, zeros, plus, space, alternate;
};

struct stap_format {
    struct stap_directive *directives;
    size_t count;
};

MUST_USE struct error *stap_format_parse(const char *text, struct arena *arena,
                                         struct stap_format *format);
/* How many arguments it takes: those of its stars, and then its own. */
size_t stap_directive_arguments(const struct stap_directive *directive);
