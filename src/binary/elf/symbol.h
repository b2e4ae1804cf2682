#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A function. One that a binary returned is in the binary's offsets, and its address identifies
 * it. */
struct symbol {
    uint64_t start, end;
    const char *raw_name;
    bool nameless; /* only its bounds are known, and its name is made up: "libfoo.so+0x1139" */
};

struct source_frame {
    const char *raw_name; /* of an inlined function; NULL for the outermost, the symbol */
    const char *file;     /* NULL if unknown */
    unsigned line;
};
