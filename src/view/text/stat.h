/* Counts as `perf stat` prints them: a table for people, separated values, or JSON lines. */
#pragma once

#include "base/out.h"
#include "count/table.h"

struct counts_style {
    const char *separator; /* for separated values; or NULL */
    bool json;
    bool plain_numbers; /* without the locale's thousands separators */
    bool metrics_only;
    bool colour;
    bool unscaled;      /* multiplexed counts are as they were read */
    bool run_table;     /* the time of each run */
    bool clears_screen; /* before each interval */
    bool unmarked_summary;
};

struct counts_view {
    struct counts_style style;
    struct out out;
    unsigned intervals; /* shown so far */
};

/* The line that opens a run in a file. */
void counts_put_date(struct counts_view *view, const struct count_table *table);
/* Appends the table to the view's buffer. */
void counts_put(struct counts_view *view, const struct count_table *table);

/* The parts that the layouts share. */
#define PAST_THRESHOLD "<- past its threshold"
bool count_is_in_tree(const struct count_row *row);
/* The top-down tree that starts at `first`. Returns the row after it. */
const struct count_row *counts_put_tree(struct counts_view *view, const struct count_table *table,
                                        const struct count_row *first);
/* In the colour of its threshold; "-" for NaN. */
void counts_put_metric(struct counts_view *view, const struct count_metric *metric, double value,
                       int width);
void counts_put_text(struct counts_view *view, const struct count_table *table);
/* "<not counted>" and the like; NULL for a count. */
const char *count_state_label(const struct count_row *row);
/* "thread", "socket" and the like. */
const char *count_place_title(enum count_aggregation kind);
double count_scaled(const struct count_row *row);
int count_decimals(const struct count_row *row);
double count_running_percent(const struct count_row *row);
/* For --metric-only, where a rate has no K or M. The caller frees the title. */
ALLOCATOR char *count_metric_title(const struct count_row *row);
double count_metric_value(const struct count_row *row);
/* One past the last row, from `first`, that has the same place and cgroup. */
const struct count_row *counts_end_of_place(const struct count_table *table,
                                            const struct count_row *first);
