/* A live report: in the terminal UI, or as a table of text at each update. */
#pragma once

#include "view/tui/report_browser.h"

/* One table, cut to the terminal's height. With `replace`, in the place of the last one. */
MUST_USE struct error *top_write_table(const struct report *settled, const struct profile *profile,
                                       bool replace);
/* Shows the copies of `browsing.rolling` until its source ends or the user leaves: on the screen
 * or, if that is NULL, as tables. */
MUST_USE struct error *top_show(struct screen *screen, struct report *report,
                                struct report_browsing browsing);
