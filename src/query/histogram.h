/* A distribution in bounded memory. Numbers below 256 are kept exactly, and larger ones to their
 * first eight bits, so a percentile is within 0.4% of the true one. A zeroed histogram is empty. */
#pragma once

#include "base/map.h"
#include "query/value.h"

struct histogram {
    uint64_t count;
    wide_number min, max, sum;
    double squares; /* their sum */
    struct map buckets;
};

/* The numbers from `min` to `max`: 0, or those of one sign and one length in bits. */
struct histogram_bar {
    wide_number min, max;
    uint64_t count;
};

typedef VEC(struct histogram_bar) histogram_bar_vec;

enum {
    HISTOGRAM_FIGURE_COUNT = 6
};

extern const char *const histogram_figure_names[HISTOGRAM_FIGURE_COUNT];

void histogram_deinit(struct histogram *histogram);
/* The number must fit in 64 bits and a sign. */
void histogram_add(struct histogram *histogram, wide_number number);

/* The least number that `percent` of all do not exceed. Not for an empty histogram. */
wide_number histogram_percentile(const struct histogram *histogram, unsigned percent);
/* One of the figures that describe it, by its index among the names. Not for an empty one. */
wide_number histogram_figure(const struct histogram *histogram, int index);
/* Appends the bars from the lowest number to the highest, with the empty ones between. */
void histogram_bars(const struct histogram *histogram, histogram_bar_vec *bars);
