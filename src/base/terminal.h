/* Manners on a terminal: colour, the pager and progress. Off a terminal they do nothing. */
#pragma once

#include "base/out.h"

#include <sys/types.h>

/* Whether `fd` is a terminal that can move its cursor. */
bool terminal_is_capable(int fd);
/* Its width, or `otherwise`. */
int terminal_columns(int fd, int otherwise);
int terminal_rows(int fd, int otherwise);

/* For those of the signals whose handler is `old`, so that ignored ones stay ignored. */
void replace_signal_handlers(const int *signals, size_t count, void (*old)(int), void (*new)(int));

/* Whether NO_COLOR is unset or empty. */
bool colour_is_allowed(void);

enum colour_choice {
    COLOUR_AUTO,
    COLOUR_ALWAYS,
    COLOUR_NEVER,
};

/* For a custom option whose field is an enum colour_choice: "always", "never" or "auto". */
MUST_USE struct error *colour_choice_parse(void *choice, const char *text);
/* For standard output. Ask before pager_start(). */
bool colour_is_wanted(enum colour_choice choice);

enum heat {
    HEAT_NONE,
    HEAT_WARM, /* from 0.5%; green, as in perf */
    HEAT_HOT,  /* from 5%; red */
};

enum heat heat_of(double percent);
/* The escape sequences to put around a percentage. Both are empty without `colour`. */
const char *heat_start(bool colour, double percent);
const char *heat_end(bool colour, double percent);
/* The heat whose sequence the text starts with. */
enum heat heat_started_by(const char *text);

/* From pager_start() until pager_deinit(), standard output and a terminal's standard error go
 * through $SONDE_PAGER, $PAGER or less. Start it once the work is done and the text is about to be
 * written, and only in a command that has no other child. A zeroed pager is not running.
 *
 *     AUTO(pager_deinit) struct pager pager = pager_start();
 */
struct pager {
    pid_t pid;
    int saved_output, saved_error;
};

MUST_USE struct pager pager_start(void);
/* Waits for the reader to leave the pager. */
void pager_deinit(struct pager *pager);

/* One line on standard error, which appears only if the work takes long. One thread at a time.
 *
 *     AUTO(progress_deinit) struct progress progress = progress_start("reading", size);
 */
struct progress {
    const char *what;
    uint64_t total;
    uint64_t next_draw; /* 0 for never */
    bool shown;
};

/* With a `total` of 0, the work counts bytes and its end is not known. */
MUST_USE struct progress progress_start(const char *what, uint64_t total);
void progress_update(struct progress *progress, uint64_t done);
/* Erases the line. */
void progress_deinit(struct progress *progress);
