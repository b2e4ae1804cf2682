/* A jitdump that is read while it grows, and code that lies on other code. */
#include "base/out.h"
#include "binary/jit/jit_table.h"
#include "unit.h"

static void put_record(struct out *dump, uint64_t kind, const uint64_t *words, size_t size)
{
    const uint64_t header[] = {(16 + size) << 32 | kind, dump->length};
    out_bytes(dump, header, sizeof header);
    out_bytes(dump, words, size);
}

static void a_dump_may_be_cut_anywhere(void **state)
{
    const uint64_t header[] = {UINT64_C(1) << 32 | 0x4a695444, 40, 0, 0, 0};
    const uint64_t lines[] = {0x1000, 1, 0x1000, 42, 'a'};
    const uint64_t load[] = {0, 0x1000, 0x1000, 6, 7, 'f'};
    const uint64_t move[] = {0, 0x2000, 0x1000, 0x2000, 6, 7};
    AUTO(out_deinit) struct out dump = {0};
    out_bytes(&dump, header, sizeof header);
    put_record(&dump, 2, lines, sizeof lines);
    put_record(&dump, 0, load, sizeof load);
    put_record(&dump, 1, move, sizeof move);

    const uint8_t *bytes = (const uint8_t *)dump.data;
    for (size_t cut = 0; cut < dump.length; cut++) {
        AUTO(jit_history_deinit) struct jit_history history = {0};
        AUTO(jit_table_deinit) struct jit_table early = {0};
        AUTO(jit_table_deinit) struct jit_table late = {0};
        size_t done = jit_table_read_dump(&early, &history, bytes, cut, 0);
        jit_table_finish(&early);
        assert_int_equal(jit_table_read_dump(&late, &history, bytes, dump.length, done),
                         dump.length);
        jit_table_finish(&late);

        const struct jit_function *moved = jit_table_at_offset(&late, 0x2001);
        assert_string_equal(moved ? moved->name : "", "f");
        struct source_frame frame = {0};
        assert_true(moved && jit_table_line(&late, moved, 0x2001, &frame));
        assert_int_equal(frame.line, 42);
    }
}

static const struct jit_function *model_at_time(const struct jit_table *table, uint64_t address,
                                                uint64_t time)
{
    const struct jit_function *latest = NULL, *next = NULL;
    VEC_FOREACH (function, &table->functions) {
        if (address - function->address >= function->size)
            continue;
        if (function->time <= time && (!latest || function->time >= latest->time))
            latest = function;
        if (function->time > time && (!next || function->time <= next->time))
            next = function;
    }
    return latest ? latest : next;
}

static void an_address_has_the_latest_code_or_else_the_first_to_come(void **state)
{
    for (uint64_t number = 0; number < 300; number++) {
        AUTO(jit_table_deinit) struct jit_table table = {0};
        uint64_t seed = number, times = 1 + number % 6, longest = 1 + number % 37;
        for (uint64_t left = number % 41; left--;) {
            struct jit_function function = {.address = 1 + random_below(&seed, 60)};
            function.size = 1 + random_below(&seed, longest);
            function.time = random_below(&seed, times);
            jit_table_add(&table, function);
        }
        jit_table_finish(&table);
        for (uint64_t address = 0; address < 100; address++)
            for (uint64_t time = 0; time < times; time++)
                assert_ptr_equal(jit_table_at_time(&table, address, time),
                                 model_at_time(&table, address, time));
    }
}

static const char *name_at(const struct jit_table *table, uint64_t address)
{
    const struct jit_function *function = jit_table_at_time(table, address, 0);
    return function ? function->name : "";
}

static void a_compacted_map_has_just_the_lines_that_name_an_address(void **state)
{
    for (uint64_t number = 0; number < 300; number++) {
        AUTO(out_deinit) struct out map = {0};
        AUTO(out_deinit) struct out compacted = {0};
        uint64_t seed = number;
        for (unsigned left = number % 41; left--;) {
            unsigned address = 1 + (unsigned)random_below(&seed, 60);
            unsigned size = 1 + (unsigned)random_below(&seed, 1 + number % 37);
            out_printf(&map, "%x %x code %u\n", address, size, left);
        }
        jit_map_compact(out_peek(&map), map.length, &compacted);
        AUTO(jit_table_deinit) struct jit_table before = {0};
        AUTO(jit_table_deinit) struct jit_table after = {0};
        jit_table_read_map(&before, out_peek(&map), map.length, 0, 0);
        jit_table_read_map(&after, out_peek(&compacted), compacted.length, 0, 0);
        jit_table_finish(&before);
        jit_table_finish(&after);
        uint64_t seen = 0;
        for (uint64_t address = 0; address < 100; address++) {
            assert_string_equal(name_at(&after, address), name_at(&before, address));
            const struct jit_function *function = jit_table_at_time(&after, address, 0);
            seen |= function ? UINT64_C(1) << function->order : 0;
        }
        assert_int_equal(__builtin_popcountll(seen), after.functions.count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dump_may_be_cut_anywhere),
        cmocka_unit_test(an_address_has_the_latest_code_or_else_the_first_to_come),
        cmocka_unit_test(a_compacted_map_has_just_the_lines_that_name_an_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
