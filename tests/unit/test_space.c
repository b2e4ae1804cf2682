/* An address space against the plain list of all that was mapped. */
#include "profile/system/address_space.h"
#include "unit.h"

enum {
    SEEDS = 100,
    ADDRESSES = 48,
    STEPS = 24
};

struct space_case {
    struct address_space space;
    struct arena arena;
    VEC(struct mapping) model; /* oldest first */
    struct record_moment now;
    uint64_t base, seed;
};

static void case_deinit(struct space_case *test)
{
    space_deinit(&test->space);
    arena_deinit(&test->arena);
    VEC_FREE(&test->model);
}

/* A space only compares its binaries. */
static struct binary *binary_number(size_t number)
{
    static uint64_t binaries[3];
    return (void *)&binaries[number];
}

/* Half of the cases have no times, and half lie at the very top of memory. */
static struct space_case case_of(uint64_t seed)
{
    return (struct space_case){
        .now.time = seed & 1, .base = seed & 2 ? UINT64_MAX - ADDRESSES : 0, .seed = seed};
}

/* Times repeat, and mappings overlap, repeat and can be empty. */
static void map_at_random(struct space_case *test)
{
    test->now.time += test->now.time ? random_below(&test->seed, 3) : 0;
    test->now.position += 2;
    uint64_t start = random_below(&test->seed, ADDRESSES);
    uint64_t size = random_below(&test->seed, ADDRESSES / 3);
    struct mapping mapping = {.start = test->base + start,
                              .end = test->base + MIN(start + size, ADDRESSES),
                              .since = test->now};
    mapping.bias = random_below(&test->seed, 2);
    mapping.binary = binary_number(random_below(&test->seed, 3));
    space_map(&test->space, &mapping, &test->arena);
    VEC_PUSH(&test->model, mapping);
}

static struct record_moment some_moment(struct space_case *test)
{
    struct record_moment moment = {.position = random_below(&test->seed, test->now.position + 2)};
    if (test->now.time)
        moment.time = random_below(&test->seed, test->now.time + 2);
    return moment;
}

static const struct mapping *model_find(const struct space_case *test, uint64_t address,
                                        struct record_moment moment)
{
    const struct mapping *found = NULL;
    VEC_FOREACH (mapping, &test->model) {
        bool before = mapping->since.position <= moment.position;
        if (moment.time && moment.time != mapping->since.time)
            before = mapping->since.time < moment.time;
        if (before && mapping->start <= address && address < mapping->end)
            found = mapping;
    }
    return found;
}

static void assert_same_code(const struct mapping *found, const struct mapping *expected)
{
    assert_ptr_equal(found ? found->binary : NULL, expected ? expected->binary : NULL);
    assert_int_equal(found ? found->bias : 0, expected ? expected->bias : 0);
}

static void assert_matches_model(struct space_case *test, struct record_moment moment)
{
    struct space_hint hint = {.version = random_below(&test->seed, STEPS)};
    for (uint64_t offset = 0; offset <= ADDRESSES; offset++) {
        uint64_t address = test->base + offset;
        const struct mapping *found = space_find(&test->space, address, moment, &hint);
        assert_same_code(found, model_find(test, address, moment));
        assert_true(!found || (found->start <= address && address < found->end));
        assert_ptr_equal(space_find(&test->space, address, moment, &hint), found);
    }
}

static void any_moment_sees_the_last_mapping_before_it(void **state)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        AUTO(case_deinit) struct space_case test = case_of(seed);
        for (int step = 0; step < STEPS; step++) {
            assert_matches_model(&test, test.now);
            assert_matches_model(&test, some_moment(&test));
            map_at_random(&test);
        }
    }
}

static void a_copy_starts_from_a_moment_and_then_goes_its_own_way(void **state)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        AUTO(case_deinit) struct space_case parent = case_of(seed);
        AUTO(case_deinit) struct space_case child = case_of(seed);
        for (int step = 0; step < STEPS; step++)
            map_at_random(&parent);
        size_t inherited = 1 + random_below(&parent.seed, STEPS);
        for (size_t i = 0; i < inherited; i++)
            VEC_PUSH(&child.model, parent.model.items[i]);
        child.now = VEC_LAST(&child.model).since;
        space_copy(&child.space, &parent.space, child.now);
        for (int step = 0; step < STEPS / 4; step++) {
            assert_matches_model(&child, child.now);
            assert_matches_model(&child, parent.now);
            assert_matches_model(&parent, some_moment(&parent));
            map_at_random(&child);
            map_at_random(&parent);
        }
    }
}

static void stepping_meets_each_mapped_address_once_in_order(void **state)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        AUTO(case_deinit) struct space_case test = case_of(seed);
        for (uint64_t step = 0; step < seed % STEPS; step++)
            map_at_random(&test);
        uint64_t address = test.base, next = 0;
        for (const struct mapping *found; (found = space_next(&test.space, test.now, &next));) {
            while (address < next && !model_find(&test, address, test.now))
                address++;
            assert_true(address < next);
            for (; address < next; address++)
                assert_same_code(found, model_find(&test, address, test.now));
        }
        for (; address - test.base < ADDRESSES; address++)
            assert_null(model_find(&test, address, test.now));
    }
}

/* Some states come late, and then hide those that they should have preceded. */
static void a_timeline_gives_the_last_state_added_that_a_moment_has_reached(void **state)
{
    enum {
        STATES = 300
    };
    for (uint64_t number = 0; number < SEEDS; number++) {
        struct timeline_entry entries[STATES];
        uint64_t seed = number, time = 10;
        for (size_t i = 0; i < STATES; i++) {
            time += random_below(&seed, 3);
            uint64_t delay = random_below(&seed, 20) ? 0 : random_below(&seed, 9);
            timeline_add(&entries[i], i ? &entries[i - 1] : NULL,
                         (struct record_moment){time - delay, i});
            struct record_moment moment = {1 + random_below(&seed, time),
                                           random_below(&seed, i + 1)};
            size_t reached = i + 1;
            while (reached && !moment_reached(entries[reached - 1].since, moment))
                reached--;
            const struct timeline_entry *found = timeline_at(&entries[i], moment);
            assert_ptr_equal(reached ? found : found->older,
                             reached ? &entries[reached - 1] : NULL);
        }
    }
}

static void equal_versions_have_equal_mappings(void **state)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        AUTO(case_deinit) struct space_case test = case_of(seed);
        struct record_moment first_seen[STEPS + 1];
        bool seen[STEPS + 1] = {false};
        for (int step = 0; step < 4 * STEPS; step++) {
            if (step < STEPS)
                map_at_random(&test);
            struct record_moment moment = step < STEPS ? test.now : some_moment(&test);
            size_t version = space_version(&test.space, moment);
            assert_in_range(version, 0, STEPS);
            if (!seen[version])
                first_seen[version] = moment;
            seen[version] = true;
            for (uint64_t offset = 0; offset < ADDRESSES; offset++)
                assert_same_code(model_find(&test, test.base + offset, moment),
                                 model_find(&test, test.base + offset, first_seen[version]));
        }
    }
}

static struct record_moment at_time(uint64_t time)
{
    return (struct record_moment){.time = time, .position = time};
}

static void map_binary(struct space_case *test, size_t binary, uint64_t start, uint64_t time)
{
    struct mapping mapping = {
        .start = start, .end = 100, .binary = binary_number(binary), .since = at_time(time)};
    space_map(&test->space, &mapping, &test->arena);
}

static void mapping_the_same_code_again_makes_no_version(void **state)
{
    AUTO(case_deinit) struct space_case test = {0};
    map_binary(&test, 0, 10, 1);
    map_binary(&test, 0, 10, 2);
    map_binary(&test, 0, 50, 3);
    map_binary(&test, 0, 5, 4);
    size_t first = space_version(&test.space, at_time(1));
    assert_int_equal(space_version(&test.space, at_time(3)), first);
    assert_int_not_equal(space_version(&test.space, at_time(4)), first);
}

static void a_late_record_changes_the_present_and_no_earlier_version(void **state)
{
    AUTO(case_deinit) struct space_case test = {0};
    map_binary(&test, 0, 10, 10);
    map_binary(&test, 1, 10, 30);
    size_t before = space_version(&test.space, at_time(25));
    size_t present = space_version(&test.space, at_time(30));
    map_binary(&test, 2, 10, 20);
    struct space_hint hint = {0};
    assert_same_code(space_find(&test.space, 10, at_time(30), &hint),
                     &(struct mapping){.binary = binary_number(2)});
    assert_int_not_equal(space_version(&test.space, at_time(30)), present);
    assert_int_equal(space_version(&test.space, at_time(25)), before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_moment_sees_the_last_mapping_before_it),
        cmocka_unit_test(a_copy_starts_from_a_moment_and_then_goes_its_own_way),
        cmocka_unit_test(stepping_meets_each_mapped_address_once_in_order),
        cmocka_unit_test(a_timeline_gives_the_last_state_added_that_a_moment_has_reached),
        cmocka_unit_test(equal_versions_have_equal_mappings),
        cmocka_unit_test(mapping_the_same_code_again_makes_no_version),
        cmocka_unit_test(a_late_record_changes_the_present_and_no_earlier_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
