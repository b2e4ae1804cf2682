/* How far a difference of costs can be trusted. Two things blur it: which moments were sampled, and
 * how runs of one build differ. The second shows only when a side has several runs. */
#pragma once

#include <stddef.h>

/* One cost over the runs of a side. */
struct side_cost {
    size_t runs;
    double mean;
    double variance; /* of the mean, from sampling */
    double squares;  /* the summed squares of the runs' deviations from the mean */
};

void side_cost_add(struct side_cost *cost, double value, double variance);
struct side_cost side_cost_times(struct side_cost cost, double factor);

/* Two standard errors of the difference of the means. */
struct cost_noise {
    double sampling;
    double spread; /* 0 with one run a side */
};

struct cost_noise cost_noise_between(struct side_cost a, struct side_cost b);

/* How many of each error make one level of confidence. A spread of few runs needs more. */
struct confidence {
    double sampling_errors, spread_errors;
};

/* That of so many normal errors, for sides that have `runs` together. */
struct confidence confidence_of(double errors, size_t runs);
/* The largest difference that noise explains. */
double cost_noise_margin(struct cost_noise noise, struct confidence confidence);
