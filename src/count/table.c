#include "count/table.h"

#include <math.h>

void mean_add(struct count_mean *mean, double value)
{
    double deviation = value - mean->value;
    mean->value += deviation / ++mean->count;
    mean->squares += deviation * (value - mean->value);
}

double mean_error(const struct count_mean *mean)
{
    return mean->count < 2 ? 0 : sqrt(mean->squares / (mean->count - 1) / mean->count);
}

double mean_error_percent(const struct count_mean *mean)
{
    return mean->value > 0 ? 100 * mean_error(mean) / mean->value : 0;
}
