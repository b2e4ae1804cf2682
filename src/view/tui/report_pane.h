/* One event's rows in the terminal UI: what narrows them, and their drawing. */
#pragma once

#include "view/report.h"
#include "view/tui/dialog.h"
#include "view/tui/outline.h"

struct report_zoom {
    const char *comm; /* NULL for all */
    int tid;          /* 0 for all that have the comm */
    const char *dso;  /* NULL for all */
    bool dso_was_last;
};

struct report_pane {
    /* After changing one of these, call report_pane_build(). */
    struct report report; /* a copy, whose settings are the pane's own */
    const struct profile *profile;
    struct event_span span;
    struct report_zoom zoom;

    char *search; /* or NULL; after changing it, call report_pane_show_rows() */
    bool no_headers, verbose;
    int scroll;

    struct sample_filter filter; /* the report's, and the zoom; it owns nothing */
    uint64_t selected_samples;   /* by that */
    struct out selection;        /* the report's own filter, in words */
    struct interner zoom_names;
    struct report_section section;
    struct outline outline;
};

void report_pane_deinit(struct report_pane *pane);
/* Afterwards the profile of the last build is no longer used. */
void report_pane_build(struct report_pane *pane);
void report_pane_show_rows(struct report_pane *pane);

/* The lines that there is room for. */
int report_pane_height(const struct report_pane *pane, const struct screen *screen);
/* Both are NULL without rows. The function is that of the cursor's line in a call tree. */
const struct table_row *report_pane_row(const struct report_pane *pane);
const struct code_function *report_pane_function(struct report_pane *pane);

/* `state` ends the title, and `status` is the last line. */
void report_pane_draw(struct report_pane *pane, struct screen *screen, const char *state,
                      const char *status);
