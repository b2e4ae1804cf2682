/* What a report shows: its keys, its columns, and a section for each event or group. The text,
 * JSON and terminal views all draw this. */
#pragma once

#include "view/cells.h"
#include "view/text/call_graph_text.h"

/* A zeroed struct is perf's default report. */
struct report_settings {
    const char *sort, *fields;
    const char *usual_sort; /* in place of comm,dso,symbol; may be NULL */
    struct call_graph_style call_graph;
    bool no_children, inverted, hierarchy;
    bool show_samples, show_period, show_modes;
    bool group, no_group;
    bool branches, no_branches;
    bool memory; /* samples weigh their latency */
    bool branch_history;
    bool by_latency;    /* its columns lead */
    bool shows_latency; /* beside the usual columns, unless something else is asked for */
    struct stack_patterns patterns;
    bool relative;
    int group_sort_index;
    string_vec ratios, metrics;
    double percent_limit;
    size_t row_limit; /* per section; 0 for none */
    const char *separator, *widths;
    bool bare; /* no comment lines */
    bool colour;
};

enum column_kind {
    COLUMN_CHILDREN,
    COLUMN_SELF,
    COLUMN_KERNEL,
    COLUMN_USER,
    COLUMN_LATENCY_CHILDREN,
    COLUMN_LATENCY,
    COLUMN_SAMPLES,
    COLUMN_PERIOD,
    COLUMN_KEY,
    COLUMN_RATIO,
    /* Of a row's branch histories. */
    COLUMN_PREDICTED,
    COLUMN_ABORTS,
    COLUMN_CYCLES,
};

struct report_column {
    enum column_kind kind;
    size_t key;               /* for COLUMN_KEY */
    struct event_ratio ratio; /* for COLUMN_RATIO, with positions in a row's costs */
    const char *header;       /* these three are set in a section */
    size_t width;
    bool on_the_right;
};
typedef VEC(struct report_column) column_vec;

struct report {
    struct report_settings settings; /* with the defaults settled */
    const struct sample_filter *filter;
    sort_key_vec keys;
    column_vec columns;
    bool ordered_by_columns;
    enum table_latency latency;
    u64_vec widths;
    ratio_vec ratios;
    struct sampled_metrics *metrics; /* which hold the formulas of some; or NULL */
    struct arena arena;
};

/* Settles the defaults for a recording. */
MUST_USE struct error *report_init(struct report *report, const struct report_settings *settings,
                                   const struct recording *recording,
                                   const struct sample_filter *filter);
void report_deinit(struct report *report);
/* Once the profile has its events. */
MUST_USE struct error *report_choose_ratios(struct report *report, const struct profile *profile);

/* A run of the profile's events that are shown side by side. */
struct event_span {
    uint32_t first, count;
};

/* Steps to the next span that has samples. Start with a zeroed one. */
bool report_next_span(const struct report *report, const struct profile *profile,
                      struct event_span *span);

struct report_section {
    const struct report *report;
    struct profile_table *table;
    column_vec columns;
    VEC(const struct table_row *) rows; /* those within the limits, in the order shown */
    struct branch_totals *branches;     /* by row id; NULL unless they have columns */
    bool has_call_graphs;
};

/* Groups by the first `key_count` of the report's keys. `filter` may be NULL. */
void report_section_init(struct report_section *section, const struct report *report,
                         const struct profile *profile, struct event_span span, size_t key_count,
                         const struct sample_filter *filter);
void report_section_deinit(struct report_section *section);

/* "cycles", or "anon group { cycles, instructions }". Unescaped. */
void report_span_name(struct out *out, const struct profile *profile, struct event_span span);
/* A cell, escaped, in exactly the column's width unless a number needs more. */
void report_cell_write(struct out *out, const struct report_section *section,
                       const struct report_column *column, const struct table_row *row,
                       bool colour);
struct ratio_value report_ratio_of(const struct report_column *column, const struct table_row *row);
