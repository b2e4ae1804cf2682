#include "base/clock.h"
#include "capture/coverage/gaps.h"
#include "capture/coverage/target_clock.h"

#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define MS ((int64_t)NS_PER_MS)

static struct time_balance one_second(int64_t tracked_ms, int64_t sampled_ms)
{
    return (struct time_balance){.elapsed = 1000 * MS,
                                 .charged = 1000 * MS,
                                 .tracked = tracked_ms * MS,
                                 .sampled = sampled_ms * MS,
                                 .period = MS / 4};
}

static int64_t sum_of(const struct time_gaps *gaps)
{
    int64_t sum = 0;
    for (size_t cause = 0; cause < GAP_CAUSE_COUNT; cause++)
        sum += gaps->by_cause[cause];
    return sum;
}

static void stolen_time_is_no_gap(void **state)
{
    /* The events' clock runs on while the scheduler's stands still, or both run on. */
    struct time_balance balance = one_second(1500, 1000);
    struct time_gaps gaps = gaps_find(&balance);
    assert_int_equal(sum_of(&gaps), 0);
    balance = one_second(1000, 600);
    assert_int_equal(gaps_find(&balance).by_cause[GAP_UNKNOWN], 400 * MS);
    balance.stolen = 400 * MS;
    gaps = gaps_find(&balance);
    assert_int_equal(sum_of(&gaps), 0);
}

static void each_part_goes_to_its_cause(void **state)
{
    struct time_balance balance = one_second(700, 400);
    balance.seen[GAP_PRIVILEGED] = balance.seen[GAP_THROTTLED] = true;
    balance.passing_threads = 800;
    struct time_gaps gaps = gaps_find(&balance);
    assert_int_equal(gaps.by_cause[GAP_PRIVILEGED], 300 * MS);
    assert_int_equal(gaps.by_cause[GAP_SHORT_THREADS], 100 * MS);
    assert_int_equal(gaps.by_cause[GAP_THROTTLED], 200 * MS);
}

static void no_more_is_missing_than_was_charged(void **state)
{
    unsigned seed = 7;
    for (int round = 0; round < 20000; round++) {
        struct time_balance balance = one_second(rand_r(&seed) % 1200, rand_r(&seed) % 1200);
        balance.system = rand_r(&seed) % 1200 * MS;
        balance.stolen = rand_r(&seed) % 100 * MS;
        balance.passing_threads = rand_r(&seed) % 3000;
        balance.counters = rand_r(&seed) % 6000;
        balance.user_only = rand_r(&seed) % 2;
        balance.kernel_denied = balance.user_only && rand_r(&seed) % 2;
        for (size_t cause = 0; cause < GAP_CAUSE_COUNT; cause++)
            balance.seen[cause] = rand_r(&seed) % 4 == 0;
        struct time_gaps gaps = gaps_find(&balance);
        int64_t missing = balance.charged - balance.sampled;
        assert_in_range(sum_of(&gaps) + gaps.excluded, 0, missing > 0 ? missing : 0);
        assert_true(balance.kernel_denied || !gaps.by_cause[GAP_KERNEL]);
        for (size_t cause = 0; cause < GAP_CAUSE_COUNT; cause++)
            assert_true(gaps.by_cause[cause] >= 0);
    }
}

static void a_process_that_has_yet_to_run_is_clocked(void **state)
{
    (void)state;
    /* On one CPU, a parent mostly goes on before its child starts. */
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    for (int round = 0; round < 20; round++) {
        struct target target = {.kind = TARGET_COMMAND};
        struct workload workload = {0};
        struct target_clock clock;
        assert_true(target_clock_init(
            &clock, &target, &(struct counter_set){.cgroup_fd = -1, .attr.inherit = 1}, &workload));
        pid_t child = fork();
        if (!child) {
            while (clock_ns(CLOCK_PROCESS_CPUTIME_ID) < NS_PER_MS)
                continue;
            _exit(0);
        }
        target_clock_add_child(&clock, child);
        target_clock_read(&clock);
        siginfo_t ended;
        assert_int_equal(waitid(P_PID, (id_t)child, &ended, WEXITED | WNOWAIT), 0);
        assert_true(target_clock_read(&clock).total >= NS_PER_MS);
        waitpid(child, NULL, 0);
        target_clock_deinit(&clock);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stolen_time_is_no_gap),
        cmocka_unit_test(each_part_goes_to_its_cause),
        cmocka_unit_test(no_more_is_missing_than_was_charged),
        cmocka_unit_test(a_process_that_has_yet_to_run_is_clocked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
