/* A comparison as perf diff prints it. */
#pragma once

#include "profile/comparison/comparison.h"

struct diff_style {
    const char *separator; /* or NULL */
    size_t columns;        /* to cut the keys to; 0 for no limit */
    bool periods;
    bool bare; /* no comment lines */
};

void diff_write_text(struct out *out, const struct comparison *comparison,
                     const renaming_vec *renamings, const struct diff_style *style);
