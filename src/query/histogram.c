#include "query/histogram.h"

#include "base/sort.h"

enum {
    KEPT_BITS = 8,
    ZERO_BUCKET = 64 << KEPT_BITS /* negative numbers lie below it, so that buckets are in order */
};

static int bit_length(wide_number number)
{
    uint64_t size = (uint64_t)(number < 0 ? -number : number);
    return size ? 64 - __builtin_clzll(size) : 0;
}

static uint64_t bucket_of(wide_number number)
{
    int dropped = MAX(bit_length(number) - KEPT_BITS, 0);
    uint64_t distance = (uint64_t)((number < 0 ? -number : number) >> dropped);
    distance += (uint64_t)dropped << KEPT_BITS;
    return number < 0 ? ZERO_BUCKET - distance : ZERO_BUCKET + distance;
}

static wide_number middle_of(uint64_t bucket)
{
    uint64_t distance = bucket < ZERO_BUCKET ? ZERO_BUCKET - bucket : bucket - ZERO_BUCKET;
    wide_number width = (wide_number)1 << (distance >> KEPT_BITS);
    wide_number size = distance % (1 << KEPT_BITS) * width + width / 2;
    return bucket < ZERO_BUCKET ? -size : size;
}

void histogram_deinit(struct histogram *histogram)
{
    map_deinit(&histogram->buckets);
}

void histogram_add(struct histogram *histogram, wide_number number)
{
    histogram->min = histogram->count ? MIN(histogram->min, number) : number;
    histogram->max = histogram->count ? MAX(histogram->max, number) : number;
    histogram->count++;
    histogram->sum += number;
    histogram->squares += (double)number * (double)number;
    ++*map_at(&histogram->buckets, bucket_of(number));
}

static struct keyed *sorted_buckets(const struct map *buckets)
{
    struct keyed *sorted = NEW_ARRAY(struct keyed, buckets->count + 1), *next = sorted;
    MAP_FOREACH (slot, buckets)
        *next++ = (struct keyed){slot->key, slot->value};
    sort_keyed(sorted, buckets->count);
    return sorted;
}

wide_number histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    AUTO_FREE struct keyed *sorted = sorted_buckets(&histogram->buckets);
    const struct keyed *bucket = sorted;
    for (uint64_t seen = bucket->value; seen * 100 < histogram->count * percent;)
        seen += (++bucket)->value;
    return MAX(histogram->min, MIN(histogram->max, middle_of(bucket->key)));
}

const char *const histogram_figure_names[] = {"min", "mean", "p50", "p90", "p99", "max"};

wide_number histogram_figure(const struct histogram *histogram, int index)
{
    static const unsigned percents[] = {50, 90, 99};
    if (index < 2)
        return index ? histogram->sum / histogram->count : histogram->min;
    return index == HISTOGRAM_FIGURE_COUNT - 1
               ? histogram->max
               : histogram_percentile(histogram, percents[index - 2]);
}

static int bar_of(wide_number number)
{
    return number < 0 ? -bit_length(number) : bit_length(number);
}

void histogram_bars(const struct histogram *histogram, histogram_bar_vec *bars)
{
    if (!histogram->count)
        return;
    size_t first = bars->count;
    int lowest = bar_of(histogram->min);
    for (int bar = lowest; bar <= bar_of(histogram->max); bar++) {
        wide_number far = ((wide_number)1 << abs(bar)) - 1, near = (far + 1) / 2;
        VEC_PUSH(bars, bar < 0 ? (struct histogram_bar){.min = -far, .max = -near}
                               : (struct histogram_bar){.min = near, .max = far});
    }
    MAP_FOREACH (slot, &histogram->buckets)
        bars->items[first + (size_t)(bar_of(middle_of(slot->key)) - lowest)].count += slot->value;
}
