#include "view/tui/top.h"

#include "view/text/report_text.h"

#include <unistd.h>

enum {
    HEADING_LINES = 12, /* of a table of text, and a prompt after it */
    ROWS_OFF_A_TERMINAL = 20
};

struct error *top_write_table(const struct report *settled, const struct profile *profile,
                              bool replace)
{
    struct report report = *settled;
    if (!report.settings.row_limit) {
        int rows = terminal_rows(STDOUT_FILENO, ROWS_OFF_A_TERMINAL + HEADING_LINES);
        report.settings.row_limit = (size_t)MAX(rows - HEADING_LINES, 1);
    }
    /* On a terminal, call graphs would push the first rows out of sight. */
    if (isatty(STDOUT_FILENO))
        report.settings.call_graph.form = GRAPH_NONE;
    AUTO(out_deinit) struct out out = out_to_fd(STDOUT_FILENO);
    if (replace && terminal_is_capable(STDOUT_FILENO))
        out_string(&out, "\033[H\033[2J");
    report_write_text(&out, &report, profile);
    return out_finish(&out);
}

struct error *top_show(struct screen *screen, struct report *report,
                       struct report_browsing browsing)
{
    for (;;) {
        AUTO_PTR(rolling_release) struct profile *copy = rolling_take(browsing.rolling, true);
        if (!copy || !copy->events.count)
            return NULL;
        TRY(report_choose_ratios(report, copy));
        if (screen) {
            browsing.report = report;
            browsing.profile = browsing.first_copy = STEAL(copy);
            report_browse(screen, &browsing);
            return NULL;
        }
        TRY(top_write_table(report, copy, true));
    }
}
