/* The functions of runtimes: their addresses, their records, and their forgetting. */
#include "binary/source/function_record.h"
#include "perfdata/format.h"
#include "profile/system/system.h"
#include "record/function_records.h"
#include "unit.h"

static uint64_t add_numbered(struct function_table *table, size_t number)
{
    AUTO_FREE char *name = xasprintf("f%zu", number);
    return function_table_add(table, "Python",
                              &(struct source_function){.name = name, .file = "<string>"});
}

static void test_equal_hashes_get_addresses_of_their_own(void **state)
{
    AUTO_PTR(function_table_destroy) struct function_table *table = function_table_create();
    /* These differ only in bits that an address has no room for, at the end of the range. */
    struct source_function first = {.name = "first", .hash = UINT64_MAX};
    struct source_function second = {.name = "second", .hash = UINT64_MAX - 1};
    uint64_t a = function_table_add(table, "Java", &first);
    uint64_t b = function_table_add(table, "Java", &second);
    assert_true(a != b && is_source_address(a) && is_source_address(b));
    assert_true(function_table_add(table, "Java", &second) == b);
    assert_string_equal(function_table_find(table, a + 7)->symbol.raw_name, "first");
    assert_string_equal(function_table_find(table, b)->symbol.raw_name, "second");
}

static void test_endless_functions_take_bounded_memory(void **state)
{
    struct recording_event event = {0}, *events = &event;
    struct recording recording = {
        .name = "fake", .origin.live = true, .events = {.items = &events, .count = 1}};
    AUTO(system_deinit) struct recorded_system system;
    system_init(&system, &(struct catalog_options){0}, SAME_SYMBOL);
    system_begin_recording(&system, &recording);
    struct function_table *table = catalog_functions(system.catalog);
    uint64_t shown = add_numbered(table, 0), held = add_numbered(table, 1) + 3;
    const struct code_location *location =
        locations_get(system.locations, catalog_source_binary(system.catalog, NULL, shown),
                      shown + 5, LEVEL_USER);
    const struct symbol *symbol = location_function(system.locations, location)->symbol;
    size_t most = 0;
    for (size_t number = 2; number < 200000; number++) {
        add_numbered(table, number);
        most = MAX(most, function_table_count(table));
        if (!system_should_forget(&system))
            continue;
        system_forget(&system);
        location = locations_adopt(system.locations, location);
        function_table_keep(table, &held, sizeof held);
        system_release_past(&system);
    }
    assert_in_range(most, 1, 25000);
    assert_ptr_equal(location_function(system.locations, location)->symbol, symbol);
    assert_string_equal(symbol->raw_name, "f0");
    assert_string_equal(function_table_find(table, held)->symbol.raw_name, "f1");
}

static size_t read_records(struct function_table *table, struct out *records)
{
    size_t count = 0;
    for (size_t at = 0; at < records->length; count++) {
        struct perf_event_header header = record_header(records->data + at);
        function_record_read(table, records->data + at + sizeof header,
                             header.size - sizeof header);
        at += header.size;
    }
    records->length = 0;
    return count;
}

static void test_each_file_names_what_it_needs_once(void **state)
{
    AUTO_PTR(function_table_destroy) struct function_table *table = function_table_create();
    AUTO_PTR(function_table_destroy) struct function_table *read = function_table_create();
    AUTO(function_records_deinit) struct function_records writer = {.table = table};
    AUTO(out_deinit) struct out records = {0};
    AUTO_VEC u64_vec chain = {0};
    AUTO_FREE char *endless = memset(xcalloc(100001, 1), 'x', 100000);
    for (uint32_t i = 0; i < 20; i++)
        VEC_PUSH(&chain,
                 function_table_add(
                     table, "Java",
                     &(struct source_function){.name = endless, .file = endless, .first_line = i}));
    for (size_t i = 0; i < 5000; i++)
        VEC_PUSH(&chain, add_numbered(table, i) + i);
    add_numbered(table, 5000);
    size_t size = chain.count * sizeof *chain.items;
    function_records_write(&writer, chain.items, size, &records);
    size_t count = read_records(read, &records);
    assert_int_equal(function_table_count(read), chain.count);
    VEC_FOREACH (address, &chain)
        assert_string_equal(function_table_find(read, *address)->symbol.raw_name,
                            function_table_find(table, *address)->symbol.raw_name);
    function_records_write(&writer, chain.items, size, &records);
    assert_int_equal(records.length, 0);
    function_records_restart(&writer);
    function_records_write(&writer, chain.items, size, &records);
    assert_int_equal(read_records(read, &records), count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_equal_hashes_get_addresses_of_their_own),
        cmocka_unit_test(test_endless_functions_take_bounded_memory),
        cmocka_unit_test(test_each_file_names_what_it_needs_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
