/* The annotations of all the functions that were asked for. */
#pragma once

#include "view/annotate/columns.h"

enum annotate_layout {
    ANNOTATE_STDIO,
    ANNOTATE_STDIO2,
    ANNOTATE_SOURCE,
    ANNOTATE_JSON,
    ANNOTATE_SCREEN, /* the terminal UI; nothing is written */
};

enum annotate_grouping {
    GROUPS_AS_RECORDED,
    GROUPS_ONE,
    GROUPS_NONE,
};

struct annotate_request {
    struct annotate_style style;
    enum annotate_layout layout;
    enum annotate_grouping grouping;
    const char *symbol; /* NULL for all */
    string_vec ratios, metrics;
    double percent_limit;
    bool skip_empty;   /* events without samples get no column */
    bool skip_missing; /* functions whose code is not at hand go unmentioned */
    bool colour;
};

/* Fails if there was nothing to annotate, or if nothing could be. */
MUST_USE struct error *annotate_report(struct out *out, const struct profile *profile,
                                       const struct annotate_request *request);
