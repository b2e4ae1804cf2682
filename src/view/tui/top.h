/* A live report: in the terminal UI, or as a table of text at each update. */
#pragma once

#include "capture/live.h"
#include "view/tui/report_browser.h"

struct top_options {
    struct report *report;
    struct annotate_style annotate;
    uint64_t interval; /* in nanoseconds */
    bool zero;         /* see rolling_options */
    bool text;
    bool quiet;
};

/* Starts `live` and fills the profile from it, until the source ends or the user leaves. A source
 * that ends leaves the last table on standard output. */
MUST_USE struct error *top_show(struct live_capture *live, struct profile *profile,
                                const struct top_options *options);
