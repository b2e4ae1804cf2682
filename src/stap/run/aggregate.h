/* What <<< collects, and the histograms of it. */
#pragma once

#include "stap/check/program.h"

struct stap_aggregate {
    int64_t count, sum, min, max;
    /* Of the distances from the first value, which keeps a variance exact. */
    int64_t first;
    __int128 distances;
    unsigned __int128 squares;
    int64_t buckets[];
};

size_t stap_bucket_count(const struct stap_histogram_shape *shape);
ALLOCATOR struct stap_aggregate *stap_aggregate_create(const struct stap_variable *variable);
void stap_aggregate_add(struct stap_aggregate *aggregate, const struct stap_variable *variable,
                        int64_t value);
/* Of one that is not empty. */
int64_t stap_aggregate_get(const struct stap_aggregate *aggregate, enum stap_statistic statistic);
void stap_histogram_print(struct out *out, const struct stap_aggregate *aggregate,
                          const struct stap_histogram_shape *shape);
