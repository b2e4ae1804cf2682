#include "count/metrics.h"

#include "base/clock.h"
#include "base/map.h"
#include "event/event.h"

#define HW(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define MISSES_OF(cache)                                                                           \
    {PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_RESULT_MISS << 16},     \
    {                                                                                              \
        PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache                                            \
    }

struct kind {
    uint32_t type;
    uint64_t config;
};

static const struct metric_rule {
    struct kind part, whole;
    const char *unit;
    bool percent;
} ratios[] = {
    {{HW(INSTRUCTIONS)}, {HW(CPU_CYCLES)}, "insn per cycle", false},
    {{HW(BRANCH_MISSES)}, {HW(BRANCH_INSTRUCTIONS)}, "of all branches", true},
    {{HW(CACHE_MISSES)}, {HW(CACHE_REFERENCES)}, "of all cache refs", true},
    {{HW(STALLED_CYCLES_FRONTEND)}, {HW(CPU_CYCLES)}, "frontend cycles idle", true},
    {{HW(STALLED_CYCLES_BACKEND)}, {HW(CPU_CYCLES)}, "backend cycles idle", true},
    {MISSES_OF(L1D), "of all L1-dcache accesses", true},
    {MISSES_OF(L1I), "of all L1-icache accesses", true},
    {MISSES_OF(LL), "of all LL-cache accesses", true},
    {MISSES_OF(DTLB), "of all dTLB cache accesses", true},
    {MISSES_OF(ITLB), "of all iTLB cache accesses", true},
};

static const struct kind any_clock = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK};
static const struct kind cycles = {HW(CPU_CYCLES)};

static bool same_kind(struct kind a, struct kind b)
{
    return a.type == b.type && a.config == b.config;
}

static struct kind kind_of(const struct count_row *row)
{
    struct kind kind = {row->event->attr.type, row->event->attr.config};
    if (kind.type == PERF_TYPE_HARDWARE || kind.type == PERF_TYPE_HW_CACHE)
        kind.config = (uint32_t)kind.config; /* without a hybrid CPU's PMU */
    bool task_clock = same_kind(kind, (struct kind){PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK});
    return task_clock ? any_clock : kind;
}

/* Rows of equal keys measure `kind` under the circumstances of `row`. Clocks ignore privilege
 * levels and kinds of core. */
static uint64_t key_of(const struct count_row *row, struct kind kind, bool in_group)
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
static double count_beside(const struct map *rows, const struct count_row *row, struct kind kind)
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

static struct count_metric derive(const struct map *rows, const struct count_row *row,
                                  double seconds)
{
    struct kind kind = kind_of(row);
    double count = row->count.value;
    if (same_kind(kind, any_clock) && seconds > 0)
        return (struct count_metric){
            .unit = "CPUs utilized", .value = count / NS_PER_S / seconds, .decimals = 3};
    for (const struct metric_rule *ratio = ratios; ratio < ratios + COUNT_OF(ratios); ratio++) {
        double whole = same_kind(kind, ratio->part) ? count_beside(rows, row, ratio->whole) : 0;
        if (whole > 0)
            return (struct count_metric){.unit = ratio->unit,
                                         .value = count / whole * (ratio->percent ? 100 : 1),
                                         .decimals = 2,
                                         .percent = ratio->percent};
    }
    double clock = count_beside(rows, row, any_clock);
    if (clock <= 0 || *row->event->unit)
        return (struct count_metric){0};
    return same_kind(kind, cycles)
               ? (struct count_metric){.unit = "GHz", .value = count / clock, .decimals = 3}
               : rate(count / clock * NS_PER_S);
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
