#include "profile/comparison/noise.h"

#include "profile/comparison/student_t.h"

#include <math.h>

void side_cost_add(struct side_cost *cost, double value, double variance)
{
    double before = (double)cost->runs++, runs = before + 1, deviation = value - cost->mean;
    cost->mean += deviation / runs;
    cost->squares += deviation * (value - cost->mean);
    cost->variance = (cost->variance * before * before + variance) / (runs * runs);
}

struct side_cost side_cost_times(struct side_cost cost, double factor)
{
    return (struct side_cost){.runs = cost.runs,
                              .mean = cost.mean * factor,
                              .variance = cost.variance * factor * factor,
                              .squares = cost.squares * factor * factor};
}

struct cost_noise cost_noise_between(struct side_cost a, struct side_cost b)
{
    size_t degrees = a.runs + b.runs - 2;
    double pooled = degrees ? (a.squares + b.squares) / (double)degrees : 0;
    return (struct cost_noise){sqrt(a.variance + b.variance),
                               sqrt(pooled / (double)a.runs + pooled / (double)b.runs)};
}

struct confidence confidence_of(double errors, size_t runs)
{
    return (struct confidence){errors, runs > 2 ? student_t_like(errors, (unsigned)runs - 2) : 0};
}

double cost_noise_margin(struct cost_noise noise, struct confidence confidence)
{
    return fmax(noise.sampling * confidence.sampling_errors,
                noise.spread * confidence.spread_errors);
}
