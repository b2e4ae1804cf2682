#include "query/call_pairing.h"
#include "query/histogram.h"
#include "unit.h"

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static void percentiles_and_bars_match_the_sorted_numbers(void **state)
{
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        AUTO(histogram_deinit) struct histogram histogram = {0};
        int64_t numbers[300];
        size_t count = 1 + random_next(&seed) % COUNT_OF(numbers);
        for (size_t i = 0; i < count; i++) {
            numbers[i] = (int64_t)random_next(&seed);
            numbers[i] >>= random_next(&seed) % 64;
            histogram_add(&histogram, numbers[i]);
        }
        qsort(numbers, count, sizeof *numbers, compare_numbers);
        for (unsigned percent = 1; percent <= 100; percent += 7) {
            wide_number truth = numbers[(count * percent + 99) / 100 - 1];
            wide_number error = histogram_percentile(&histogram, percent) - truth;
            assert_true((error < 0 ? -error : error) * 256 <= (truth < 0 ? -truth : truth));
        }
        AUTO_VEC histogram_bar_vec bars = {0};
        histogram_bars(&histogram, &bars);
        size_t next = 0;
        VEC_FOREACH (bar, &bars) {
            size_t first = next;
            while (next < count && numbers[next] >= bar->min && numbers[next] <= bar->max)
                next++;
            assert_int_equal(bar->count, next - first);
        }
        assert_int_equal(next, count);
    }
}

static void a_function_of_one_instruction_pairs_in_either_order(void **state)
{
    const struct hit_type type = {"lone"};
    for (int exit_first = 0; exit_first < 2; exit_first++) {
        struct untimed_calls untimed = {0};
        AUTO(open_calls_deinit) struct open_calls calls = {.untimed = &untimed};
        struct call_edge edge = {.owner = 1, .key = 0x7000, .ip = 0x400};
        for (int step = 0; step < 10; step++) {
            edge.time = (uint64_t)(step / 2) * 1000;
            const struct open_call *call = step % 2 == exit_first
                                               ? open_calls_enter(&calls, &edge, &type, NULL, 0)
                                               : open_calls_exit(&calls, &edge);
            assert_int_equal(call != NULL, step % 2);
            assert_true(!call || call->time == edge.time);
        }
        assert_int_equal(untimed.unfinished + untimed.unpaired, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_and_bars_match_the_sorted_numbers),
        cmocka_unit_test(a_function_of_one_instruction_pairs_in_either_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
