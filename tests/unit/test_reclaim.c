/* For how long what was read from a JVM is believed. */
#include "runtime/hotspot/reclaim.h"
#include "unit.h"

/* Times are in milliseconds, and the last reading was at 5,000. */
static bool covers(bool has_gone, uint64_t counter_moved, uint64_t sampled)
{
    struct reclaim reclaim = {.code = {.since = counter_moved * NS_PER_MS, .changes = 2},
                              .read_at = 5000 * NS_PER_MS,
                              .has_gone = has_gone};
    struct residence residence = {.pin = 2};
    return residence_covers(&residence, &reclaim, &reclaim.code, sampled * NS_PER_MS);
}

static void a_living_jvm_must_be_read_again(void **state)
{
    assert_true(covers(false, 0, 5000));
    assert_false(covers(false, 0, 5001));
}

static void one_that_has_gone_is_believed_for_as_long_as_it_was_calm(void **state)
{
    assert_true(covers(true, 0, 5999));
    assert_false(covers(true, 0, 6001));
    assert_true(covers(true, 4950, 5049));
    assert_false(covers(true, 4950, 5051));
    assert_false(covers(true, 5001, 5001));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_living_jvm_must_be_read_again),
        cmocka_unit_test(one_that_has_gone_is_believed_for_as_long_as_it_was_calm)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
