/* The parts of the running kernel's code that it does not let be probed. */
#pragma once

#include "base/map.h"
#include "probe/image.h"

struct kernel_text {
    const struct image *image;
    uint64_t start, end; /* of what stays after booting */
    struct {
        uint64_t start, end;
    } closed[3];
    struct map blacklist; /* by the hash of a function's name */
};

/* It refuses nothing in a program, or in a kernel that is not running. */
void kernel_text_init(struct kernel_text *text, const struct image *image);
void kernel_text_deinit(struct kernel_text *text);
/* NULL, or words that complete "it is". `symbol` holds the address, and may be NULL. */
const char *kernel_text_refusal(const struct kernel_text *text, uint64_t address,
                                const struct image_symbol *symbol);
