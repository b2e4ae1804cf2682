/* The terminal UI's view of a report, finished or live. */
#pragma once

#include "profile/language/language.h"
#include "profile/rolling.h"
#include "view/annotate/columns.h"
#include "view/report.h"
#include "view/tui/screen.h"

struct report_browsing {
    const struct report *report;
    const struct profile *profile;
    struct rolling_profile *rolling; /* where newer profiles come from; may be NULL */
    struct profile *first_copy;      /* `profile` if it came from there; the browser releases it */
    struct frame_loader loader;      /* without `rolling` */
    struct annotate_style annotate;
    const char *warning; /* the first status line; may be NULL */
    bool repaints;       /* something else writes to the terminal */
};

/* Until the user leaves, or the screen is dismissed. */
void report_browse(struct screen *screen, const struct report_browsing *browsing);
