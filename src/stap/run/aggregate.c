#include "stap/run/aggregate.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    LOG_BUCKETS = 128,
    LOG_ZERO = 64, /* the bucket of 0 */
    BAR_WIDTH = 50,
    EMPTY_ROWS_SHOWN = 2 /* on each side of a row that has a count */
};

size_t stap_bucket_count(const struct stap_histogram_shape *shape)
{
    /* A linear one also has one for what is below, and one for what is above. */
    return shape->interval
               ? ((uint64_t)shape->stop - (uint64_t)shape->start) / (uint64_t)shape->interval + 3
               : LOG_BUCKETS;
}

struct stap_aggregate *stap_aggregate_create(const struct stap_variable *variable)
{
    size_t buckets = variable->histogram ? stap_bucket_count(variable->histogram) : 0;
    return xcalloc(1, sizeof(struct stap_aggregate) + buckets * sizeof(int64_t));
}

static size_t bucket_of(const struct stap_histogram_shape *shape, int64_t value)
{
    if (shape->interval) {
        if (value < shape->start)
            return 0;
        uint64_t step = ((uint64_t)value - (uint64_t)shape->start) / (uint64_t)shape->interval;
        return MIN(step, stap_bucket_count(shape) - 2) + 1;
    }
    if (!value)
        return LOG_ZERO;
    size_t bits = 64 - (size_t)__builtin_clzll(value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
    return value < 0 ? LOG_ZERO - bits : LOG_ZERO + bits;
}

void stap_aggregate_add(struct stap_aggregate *aggregate, const struct stap_variable *variable,
                        int64_t value)
{
    if (!aggregate->count++)
        aggregate->min = aggregate->max = aggregate->first = value;
    aggregate->sum = (int64_t)((uint64_t)aggregate->sum + (uint64_t)value);
    aggregate->min = MIN(aggregate->min, value);
    aggregate->max = MAX(aggregate->max, value);
    if (variable->has_variance) {
        __int128 distance = (__int128)value - aggregate->first;
        aggregate->distances += distance;
        aggregate->squares += (unsigned __int128)distance * (unsigned __int128)distance;
    }
    if (variable->histogram)
        aggregate->buckets[bucket_of(variable->histogram, value)]++;
}

static int64_t variance(const struct stap_aggregate *aggregate)
{
    if (aggregate->count < 2)
        return 0;
    unsigned __int128 count = (uint64_t)aggregate->count,
                      distances = (unsigned __int128)aggregate->distances;
    unsigned __int128 result =
        (count * aggregate->squares - distances * distances) / (count * (count - 1));
    return (int64_t)MIN(result, INT64_MAX);
}

int64_t stap_aggregate_get(const struct stap_aggregate *aggregate, enum stap_statistic statistic)
{
    switch (statistic) {
    case STAP_COUNT:
        return aggregate->count;
    case STAP_SUM:
        return aggregate->sum;
    case STAP_MIN:
        return aggregate->min;
    case STAP_MAX:
        return aggregate->max;
    case STAP_AVG:
        return aggregate->sum / aggregate->count;
    default:
        return variance(aggregate);
    }
}

struct stap_bucket_label {
    char text[24];
};

static struct stap_bucket_label label_of(const struct stap_histogram_shape *shape, size_t bucket)
{
    const char *mark = "";
    uint64_t value = 0;
    if (shape->interval) {
        size_t last = stap_bucket_count(shape) - 1;
        if (bucket == 0 || bucket == last)
            mark = bucket ? ">" : "<";
        value = (uint64_t)shape->start +
                (MIN(MAX(bucket, 1), last - 1) - 1) * (uint64_t)shape->interval;
    } else if (bucket > LOG_ZERO) {
        value = 1ULL << (bucket - LOG_ZERO - 1);
    } else if (bucket < LOG_ZERO) {
        value = 0 - (1ULL << (LOG_ZERO - 1 - bucket));
    }
    struct stap_bucket_label label;
    (void)snprintf(label.text, sizeof label.text, "%s%" PRId64, mark, (int64_t)value);
    return label;
}

static bool is_shown(const struct stap_aggregate *aggregate,
                     const struct stap_histogram_shape *shape, size_t bucket, bool has_negatives)
{
    size_t last = stap_bucket_count(shape) - 1;
    if (shape->interval ? bucket == 0 || bucket == last : bucket < LOG_ZERO && !has_negatives)
        return aggregate->buckets[bucket];
    for (size_t i = bucket - MIN(bucket, EMPTY_ROWS_SHOWN);
         i <= MIN(bucket + EMPTY_ROWS_SHOWN, last); i++)
        if (aggregate->buckets[i])
            return true;
    return false;
}

void stap_histogram_print(struct out *out, const struct stap_aggregate *aggregate,
                          const struct stap_histogram_shape *shape)
{
    AUTO_VEC u32_vec rows = {0};
    int64_t most = 0;
    int width = (int)strlen("value");
    for (uint32_t i = 0; i < stap_bucket_count(shape); i++) {
        if (!is_shown(aggregate, shape, i, aggregate->min < 0))
            continue;
        VEC_PUSH(&rows, i);
        most = MAX(most, aggregate->buckets[i]);
        width = MAX(width, (int)strlen(label_of(shape, i).text));
    }
    int64_t scale = MAX((most + BAR_WIDTH - 1) / BAR_WIDTH, 1);
    int count_width = snprintf(NULL, 0, "%" PRId64, most);
    out_printf(out, "%*s |", width, "value");
    out_repeat(out, '-', BAR_WIDTH);
    out_string(out, " count\n");
    VEC_FOREACH (row, &rows) {
        if (row > rows.items && row[-1] + 1 != *row)
            out_printf(out, "%*s ~\n", width, "");
        int64_t count = aggregate->buckets[*row];
        out_printf(out, "%*s |", width, label_of(shape, *row).text);
        out_repeat(out, '@', count / scale);
        out_repeat(out, ' ', BAR_WIDTH - count / scale + 1);
        out_signed(out, count, count_width);
        out_char(out, '\n');
    }
    out_char(out, '\n');
}
