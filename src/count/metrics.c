#include "count/metrics.h"

#include "base/map.h"
#include "event/metric.h"

#include <math.h>

static const struct metric_input any_clock = {.type = PERF_TYPE_SOFTWARE,
                                              .config = PERF_COUNT_SW_CPU_CLOCK};

static bool same_kind(struct metric_input a, struct metric_input b)
{
    return a.type == b.type && a.config == b.config;
}

static struct metric_input kind_of(const struct count_row *row)
{
    struct metric_input kind = {.type = row->event->attr.type, .config = row->event->attr.config};
    if (kind.type == PERF_TYPE_HARDWARE || kind.type == PERF_TYPE_HW_CACHE)
        kind.config = (uint32_t)kind.config; /* without a hybrid CPU's PMU */
    bool task_clock = kind.type == PERF_TYPE_SOFTWARE && kind.config == PERF_COUNT_SW_TASK_CLOCK;
    return task_clock ? any_clock : kind;
}

/* Rows of equal keys measure `kind` under the circumstances of `row`. Clocks ignore privilege
 * levels and kinds of core. */
static uint64_t key_of(const struct count_row *row, struct metric_input kind, bool in_group)
{
    const struct event *event = row->event;
    const struct perf_event_attr *attr = &event->attr;
    bool any = same_kind(kind, any_clock);
    const uint64_t parts[] = {
        kind.type,
        kind.config,
        row->place.kind,
        row->place.key,
        row->cgroup ? hash_bytes(row->cgroup, strlen(row->cgroup)) : 0,
        event->process ? hash_bytes(event->process, strlen(event->process)) : 0,
        in_group ? event->leader + 1 : 0,
        any ? 0 : attr->config >> 32,
        any ? 0
            : attr->exclude_user | attr->exclude_kernel << 1 | attr->exclude_hv << 2 |
                  attr->exclude_host << 3 | attr->exclude_guest << 4 | attr->exclude_idle << 5,
    };
    return hash_bytes(parts, sizeof parts);
}

/* Its own group is the best source, since a group's members count over the same time. */
static double count_beside(const struct map *rows, const struct count_row *row,
                           struct metric_input kind)
{
    const struct count_row *found = map_get_pointer(rows, key_of(row, kind, true));
    if (!found)
        found = map_get_pointer(rows, key_of(row, kind, false));
    return found ? found->count.value : 0;
}

static struct count_metric rate(double per_second)
{
    static const char *const units[] = {"/sec", "K/sec", "M/sec", "G/sec"};
    size_t unit = 0;
    double multiple = 1;
    for (; per_second / multiple >= 1000 && unit + 1 < COUNT_OF(units); unit++)
        multiple *= 1000;
    return (struct count_metric){
        .unit = units[unit], .value = per_second / multiple, .decimals = 3, .multiple = multiple};
}

static bool evaluate(const struct metric *metric, const struct map *rows,
                     const struct count_row *row, double seconds, double *value)
{
    struct metric_input other = metric->inputs[1];
    double counts[] = {row->count.value,
                       other.tool == TOOL_DURATION_TIME ? seconds : count_beside(rows, row, other)};
    return !isnan(*value = formula_evaluate(&metric->compiled, counts));
}

static struct count_metric derive(const struct map *rows, const struct count_row *row,
                                  double seconds)
{
    const struct metric *metric;
    double value;
    for (size_t i = METRIC_FIRST_NAMED; (metric = metric_at(i)); i++)
        if (same_kind(kind_of(row), metric->inputs[0]) &&
            evaluate(metric, rows, row, seconds, &value))
            return (struct count_metric){.unit = metric->unit,
                                         .value = metric->percent ? value * 100 : value,
                                         .decimals = metric->decimals,
                                         .percent = metric->percent};
    if (*row->event->unit || !evaluate(metric_at(METRIC_RATE), rows, row, seconds, &value))
        return (struct count_metric){0};
    return rate(value);
}

void metrics_derive(struct count_table *table)
{
    AUTO(map_deinit) struct map rows = {0};
    VEC_FOREACH (row, &table->rows)
        for (int in_group = 0; in_group < 2 && row->state == COUNT_COUNTED; in_group++)
            map_set_pointer(&rows, key_of(row, kind_of(row), in_group), row);
    VEC_FOREACH (row, &table->rows)
        row->metric = row->state == COUNT_COUNTED ? derive(&rows, row, table->elapsed.value)
                                                  : (struct count_metric){0};
}
