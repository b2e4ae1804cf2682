/* A comparison as perf diff prints it. */
#pragma once

#include "profile/comparison.h"

struct diff_style {
    const char *separator; /* or NULL */
    bool periods;
    bool bare; /* no comment lines */
};

void diff_write_text(struct out *out, const struct comparison *comparison,
                     const renaming_vec *renamings, const struct diff_style *style);
