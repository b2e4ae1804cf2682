/* One event of several recordings, row by row against the first. The profile keeps its inputs apart
 * and its functions by name. */
#pragma once

#include "profile/comparison/noise.h"
#include "profile/table.h"

enum comparison_measure {
    MEASURE_DELTA_ABS, /* the difference of the shares in points, ordered by its size */
    MEASURE_DELTA,
    MEASURE_RATIO,    /* of the weights */
    MEASURE_GROWTH,   /* the difference of the weights, in percent of the baseline's total */
    MEASURE_WEIGHTED, /* the difference of the weights, each times a factor */
};

/* A profile has hundreds of rows, so the usual two standard errors would flag several by chance. */
#define USUAL_NOISE_ERRORS 3

struct comparison_method {
    enum comparison_measure measure;
    bool measure_given;
    double baseline_factor, other_factor;
    double noise_errors;  /* how many standard errors a change must reach not to be noise */
    bool baseline_only;   /* leave out the rows that the baseline lacks */
    bool children;        /* a row's cost includes what it called */
    double percent_limit; /* leave out the rows whose share is below it on every side */
    int order;            /* the side whose change orders the rows; 0 for the baseline's shares */
    bool relative;        /* shares are of the samples that pass the filter */
};

struct row_change {
    double value;
    bool defined;
    bool is_new;       /* the baseline lacks the row */
    bool within_noise; /* sampling alone could well have made it */
};

/* Consecutive inputs that are runs of one build. The first side is the baseline. */
struct comparison_side {
    size_t first, runs;
};
typedef VEC(struct comparison_side) comparison_side_vec;

struct comparison {
    struct profile_table *table; /* with a column for each input */
    const comparison_side_vec *sides;
    struct comparison_method method;
    bool is_first_event; /* of those that are compared; for the caller to set */
    VEC(const struct table_row *) rows;
    uint64_t *selected;         /* by input: the sum of the table's rows */
    struct confidence *marking; /* by side: what a change must reach not to be marked as noise */
};

/* "delta", "delta-abs", "ratio", "growth" or "wdiff:A,B", into a struct comparison_method. */
MUST_USE struct error *comparison_measure_parse(void *method, const char *text);

struct binary_renaming {
    const char *from, *to;
};
typedef VEC(struct binary_renaming) renaming_vec;

/* Finds the binaries that only one side has and that share sampled functions, and makes tables
 * treat each such pair as one. */
void comparison_pair_binaries(struct profile *profile, size_t baseline_runs,
                              renaming_vec *renamings);

/* Fills `events` with the event of each input that is like `event`, or NO_ID. False if an input has
 * none. */
bool comparison_match_events(const struct profile *profile, uint32_t event, uint32_t *events);

void comparison_init(struct comparison *comparison, const struct profile *profile,
                     const sort_key_vec *keys, const uint32_t *events,
                     const comparison_side_vec *sides, const struct comparison_method *method);
void comparison_deinit(struct comparison *comparison);

const struct profile_event *comparison_event(const struct comparison *comparison, size_t input);
/* A row's weight, or with NULL that of all that passes the filter. */
struct side_cost comparison_cost(const struct comparison *comparison, const struct table_row *row,
                                 size_t side);
/* The mean weight that is 100%. */
double comparison_whole(const struct comparison *comparison, size_t side);
/* In percent. */
double comparison_share(const struct comparison *comparison, const struct table_row *row,
                        size_t side);
struct row_change comparison_change(const struct comparison *comparison,
                                    const struct table_row *row, size_t side);
/* As MEASURE_GROWTH, of all that passes the filter. */
struct row_change comparison_total_growth(const struct comparison *comparison, size_t side);
/* For a difference between that side and the baseline. */
struct confidence comparison_confidence(const struct comparison *comparison, size_t side,
                                        double errors);

/* Moves the samples of each side's runs to the event of its first, for views that draw one event
 * against another. */
void comparison_merge_runs(struct profile *profile, const uint32_t *events,
                           const comparison_side_vec *sides);
