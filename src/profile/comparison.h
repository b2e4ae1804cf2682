/* One event of several recordings, row by row against the first. The profile keeps its inputs apart
 * and its functions by name. */
#pragma once

#include "profile/table.h"

enum comparison_measure {
    MEASURE_DELTA_ABS, /* the difference of the shares in points, ordered by its size */
    MEASURE_DELTA,
    MEASURE_RATIO,    /* of the weights */
    MEASURE_WEIGHTED, /* the difference of the weights, each times a factor */
};

struct comparison_method {
    enum comparison_measure measure;
    double baseline_factor, other_factor;
    bool baseline_only; /* leave out the rows that the baseline lacks */
    int order;          /* the input whose change orders the rows; 0 for the baseline's shares */
    bool relative;      /* shares are of the samples that pass the filter */
};

struct row_change {
    double value;
    bool defined;
    bool within_noise; /* sampling alone could well have made it */
};

struct comparison {
    struct profile_table *table; /* with a column for each input */
    struct comparison_method method;
    VEC(const struct table_row *) rows;
};

/* "delta", "delta-abs", "ratio" or "wdiff:A,B", into a struct comparison_method. */
MUST_USE struct error *comparison_measure_parse(void *method, const char *text);

struct binary_renaming {
    const char *from, *to;
};
typedef VEC(struct binary_renaming) renaming_vec;

/* Finds the binaries that only one side has and that share sampled functions, and makes tables
 * treat each such pair as one. */
void comparison_pair_binaries(struct profile *profile, renaming_vec *renamings);

/* Fills `events` with the event of each input that is like the baseline's `event`. False if an
 * input has none. */
bool comparison_match_events(const struct profile *profile, uint32_t event, uint32_t *events);

void comparison_init(struct comparison *comparison, const struct profile *profile,
                     const sort_key_vec *keys, const uint32_t *events,
                     const struct comparison_method *method);
void comparison_deinit(struct comparison *comparison);

struct row_change comparison_change(const struct comparison *comparison,
                                    const struct table_row *row, size_t input);
/* By how much the row grew, beyond noise, or 0: in points of the whole, or with MEASURE_RATIO in
 * percent of its weight in the baseline. */
double comparison_growth(const struct comparison *comparison, const struct table_row *row,
                         size_t input);
