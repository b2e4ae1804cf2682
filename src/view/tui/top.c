#include "view/tui/top.h"

#include "profile/health.h"
#include "view/text/report_text.h"

#include <unistd.h>

enum {
    HEADING_LINES = 12, /* of a table of text, and a prompt after it */
    ROWS_OFF_A_TERMINAL = 20
};

static struct error *write_table(const struct top_options *options, const struct profile *profile,
                                 bool replace)
{
    struct report report = *options->report;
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

static struct error *show_text(const struct top_options *options, struct rolling_profile *rolling)
{
    for (;;) {
        AUTO_PTR(rolling_release) struct profile *copy = rolling_take(rolling, true);
        if (!copy)
            return NULL;
        TRY(report_choose_ratios(options->report, copy));
        TRY(write_table(options, copy, true));
    }
}

static struct error *show_screen(const struct top_options *options, struct rolling_profile *rolling,
                                 struct screen *screen, bool has_command)
{
    AUTO_PTR(rolling_release) struct profile *first = rolling_take(rolling, true);
    if (!first->events.count)
        return NULL;
    TRY(report_choose_ratios(options->report, first));
    report_browse(screen, &(struct report_browsing){.report = options->report,
                                                    .profile = first,
                                                    .rolling = rolling,
                                                    .annotate = options->annotate,
                                                    .repaints = has_command});
    return NULL;
}

static void dismiss(void *screen)
{
    screen_dismiss(screen);
}

struct error *top_show(struct live_capture *live, struct profile *profile,
                       const struct top_options *options)
{
    TRY(live_start(live));
    AUTO_PTR(screen_close) struct screen *screen = NULL;
    if (!options->text)
        TRY(screen_open(&screen));
    struct rolling_options pace = {.interval = options->interval,
                                   .zero = options->zero,
                                   .early_start = !options->text,
                                   .ended = screen ? dismiss : NULL,
                                   .context = screen};
    struct rolling_profile *rolling = NULL;
    TRY(rolling_start(profile, live_source(live), &pace, &rolling));
    struct error *error = screen
                              ? show_screen(options, rolling, screen, live_command_pid(live) != 0)
                              : show_text(options, rolling);
    bool interrupted = screen && screen_was_dismissed(screen);
    live_stop(live);
    TRY(error_first(error, rolling_finish(rolling)));
    if (screen)
        screen_close(STEAL(screen));
    if (interrupted)
        TRY(write_table(options, profile, false));
    if (!options->quiet) {
        AUTO(health_deinit) struct profile_health health;
        health_init(&health, profile);
        health.counts_all =
            true; /* what is left after fading says nothing of how many there were */
        health_warn(&health);
    }
    return NULL;
}
