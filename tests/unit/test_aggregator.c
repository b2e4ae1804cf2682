/* Scaling and derived figures for hardware that no test machine has. */
#include "base/clock.h"
#include "count/aggregator.h"
#include "unit.h"

struct bench {
    struct count_options options;
    struct target target;
    struct counters counters;
    struct aggregator aggregator;
    struct count_moment moment;
    struct count_row rows[8];
    size_t row_count;
};

static void start(struct bench *bench, const char *events)
{
    setenv("SYSFS_PATH", "/nonexistent", true);
    assert_null(event_list_parse(&bench->options.selection.events, events));
    bench->counters.target = &bench->target;
    bench->aggregator.options = &bench->options;
    counters_select(&bench->counters, &bench->options.selection);
}

/* In the order of the sets. */
static void give(struct bench *bench, size_t set, int cpu, pid_t tid, uint64_t value,
                 uint64_t enabled, uint64_t running)
{
    VEC_PUSH(&bench->moment.readings,
             (struct counter_reading){.value = value, .enabled = enabled, .running = running});
    VEC_PUSH(&bench->counters.sets.items[set].counters,
             (struct counter){.fd = -1, .cpu = cpu, .thread = {tid, tid}});
}

static struct error *keep_rows(void *context, const struct count_table *table)
{
    struct bench *bench = context;
    VEC_FOREACH (row, &table->rows)
        bench->rows[bench->row_count++] = *row;
    return NULL;
}

static void finish(struct bench *bench)
{
    aggregator_attach(&bench->aggregator, &bench->counters);
    bench->moment.times.elapsed = NS_PER_S;
    aggregator_add(&bench->aggregator, &bench->moment);
    assert_null(aggregator_show(&bench->aggregator, &(struct count_sink){keep_rows, bench}));
}

static void bench_deinit(struct bench *bench)
{
    aggregator_deinit(&bench->aggregator);
    VEC_FREE(&bench->moment.readings);
    counters_deinit(&bench->counters);
    selection_deinit(&bench->options.selection);
}

static void time_on_another_kind_of_core_is_not_lost(void **state)
{
    for (int split = 0; split < 2; split++) {
        AUTO(bench_deinit) struct bench bench = {.options.no_merge = split};
        start(&bench, "cycles,cycles");
        bench.options.selection.events.events.items[1].logical = 0;
        give(&bench, 0, -1, 7, 10, 1000, 1);
        give(&bench, 1, -1, 7, 5000, 1000, 999);
        finish(&bench);
        assert_int_equal(bench.row_count, 1 + split);
        assert_float_equal(bench.rows[0].count.value, (split ? 10 : 5010), 0);
        assert_false(count_is_estimate(&bench.rows[0]));
    }
}

static void each_cpu_is_scaled_by_its_own_time(void **state)
{
    AUTO(bench_deinit) struct bench bench = {0};
    start(&bench, "cycles,instructions");
    give(&bench, 0, 0, -1, 100, 1000, 100);
    give(&bench, 0, 1, -1, 200, 1000, 1000);
    give(&bench, 0, 2, -1, 0, 1000, 0); /* taken to be like the others */
    give(&bench, 1, 0, -1, 0, 1000, 0);
    finish(&bench);
    assert_float_equal(bench.rows[0].count.value, (1000 + 200) * 1.5, 0.01);
    assert_true(count_is_estimate(&bench.rows[0]));
    assert_int_equal(bench.rows[1].state, COUNT_NOT_COUNTED);
}

static void a_thread_is_scaled_to_its_time_on_the_chosen_cpus(void **state)
{
    AUTO(bench_deinit) struct bench bench = {0};
    start(&bench, "cycles");
    counters_add(&bench.counters, &aggregator_time_base);
    give(&bench, 0, 1, 7, 50, 9000, 1000);
    give(&bench, 1, 1, 7, 0, 9000, 2000);
    finish(&bench);
    assert_int_equal(bench.row_count, 1);
    assert_float_equal(bench.rows[0].count.value, 100, 0);
}

static void ratios_pair_events_of_the_same_levels(void **state)
{
    static const struct {
        uint64_t count;
        double metric;
        const char *unit;
    } expected[] = {
        {500000000, 0.5, "CPUs utilized"},
        {1000000000, 2, "GHz"},
        {3000000000, 3, "insn per cycle"},
        {400000, 800, "K/sec"},
        {2000, 4, "K/sec"},
        {50, 2.5, "of all branches"},
        {400, 800, "/sec"},
        {100, 25, "of all LL-cache accesses"},
    };
    AUTO(bench_deinit) struct bench bench = {0};
    start(&bench, "task-clock,cycles:u,instructions:u,instructions:k,branches,branch-misses,"
                  "LLC-loads,LLC-load-misses");
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        give(&bench, i, -1, 7, expected[i].count, 1, 1);
    finish(&bench);
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_string_equal(bench.rows[i].metric.unit, expected[i].unit);
        assert_float_equal(bench.rows[i].metric.value, expected[i].metric, 1e-3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_on_another_kind_of_core_is_not_lost),
        cmocka_unit_test(each_cpu_is_scaled_by_its_own_time),
        cmocka_unit_test(a_thread_is_scaled_to_its_time_on_the_chosen_cpus),
        cmocka_unit_test(ratios_pair_events_of_the_same_levels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
