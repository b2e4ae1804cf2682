/* What a counter's descriptor says at the end, with a pipe in the counter's place. */
#include "capture/counter_totals.h"
#include "unit.h"

#include <unistd.h>

static struct counter_totals totals_of(const uint64_t *words, size_t size)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], words, size), size);
    close(ends[1]);
    struct counter_set set = {.attr.read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST};
    VEC_PUSH(&set.counters, (struct counter){ends[0], 0, {-1, -1}});
    struct counter_totals totals = counter_totals_read(&set, &(struct target){0});
    close(ends[0]);
    VEC_FREE(&set.counters);
    return totals;
}

static void end_of_file_means_that_a_pinned_event_stopped(void **state)
{
    const uint64_t words[] = {100, 7, 3};
    struct counter_totals totals = totals_of(words, sizeof words);
    assert_false(totals.evicted);
    assert_int_equal(totals.lost, 3);
    assert_true(totals_of(words, 0).evicted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(end_of_file_means_that_a_pinned_event_stopped)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
