/* The terminal UI's view of a function's source and instructions. */
#pragma once

#include "profile/rolling.h"
#include "view/annotate/columns.h"
#include "view/tui/screen.h"

struct annotate_page {
    const struct code_function *function;   /* a FUNCTION_SYMBOL */
    const struct annotate_columns *columns; /* only its events and ratios are used */
};

struct annotate_browsing {
    const struct profile *profile;
    const struct sample_filter *filter; /* only its tasks are used; may be NULL */
    struct rolling_profile *rolling;    /* where newer profiles come from; may be NULL */
    struct annotate_style *style;       /* keys change it */
    const struct annotate_page *pages;  /* one or more, to step among */
    size_t page_count;
};

/* Shows the first page that can be annotated, until the user leaves; fails if none can. With
 * `screen` NULL, it opens one. */
MUST_USE struct error *annotate_browse(struct screen *screen,
                                       const struct annotate_browsing *browsing);
