/* What names JIT code: a perf map, a jitdump, and a recording's names and functions. */
#include "binary/binary.h"
#include "binary/cache/names_section.h"
#include "binary/jit/jit_table.h"
#include "fuzz.h"

static void look_up_all(struct jit_table *table, size_t size)
{
    jit_table_finish(table);
    VEC_FOREACH (function, &table->functions) {
        const struct jit_function *found =
            jit_table_at_time(table, function->address, function->time);
        BUG_UNLESS(!found || function->address - found->address < found->size);
        found = jit_table_at_offset(table, function->offset);
        struct source_frame frame;
        if (found && jit_table_line(table, found, function->offset, &frame))
            BUG_UNLESS(!frame.file || strlen(frame.file) <= size);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(jit_table_deinit) struct jit_table map = {0};
    BUG_UNLESS(jit_table_read_map(&map, (const char *)data, size, 0, 0) <= size);
    look_up_all(&map, size);
    AUTO(out_deinit) struct out compacted = {0};
    jit_map_compact((const char *)data, size, &compacted);
    AUTO(jit_table_deinit) struct jit_table dump = {0};
    AUTO(jit_history_deinit) struct jit_history history = {0};
    BUG_UNLESS(jit_table_read_dump(&dump, &history, data, size, 0) <= size);
    look_up_all(&dump, size);
    AUTO(names_section_deinit) struct names_section names = {0};
    error_free(names_section_read(&names, data, size));
    AUTO_PTR(catalog_destroy)
    struct catalog *catalog = catalog_create(&(struct catalog_options){0});
    const struct binary_origin origin = {.arch = ARCH_HOST};
    for (int pieces = 0; pieces < 2; pieces++)
        catalog_add_names(catalog, &origin, data, size);
    struct function_table *functions = catalog_functions(catalog);
    for (size_t at = 0; at < size && function_table_count(functions); at++) {
        struct cursor rest = cursor_over(data + at, size - at, NULL, 0);
        uint64_t address = cursor_uleb128(&rest);
        struct binary *source = catalog_source_binary(catalog, &origin, address);
        struct source_frame frame;
        BUG_UNLESS(!source || strlen(binary_symbol(source, address)->raw_name) <= size);
        if (source && binary_source_frames(source, address, &frame, 1))
            BUG_UNLESS(frame.line < SOURCE_LINE_LIMIT && strlen(binary_name(source)) <= size);
    }
    return 0;
}
