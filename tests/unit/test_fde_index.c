/* The linker's table against all of .eh_frame, in this program and its C library. */
#include "binary/elf/fde_ranges.h"
#include "unit.h"

#include <dlfcn.h>

static void check_address(struct fde_index *index, const fde_range_vec *ranges, uint64_t address)
{
    size_t count = count_at_most(ranges->items, ranges->count, sizeof(struct keyed), address);
    struct keyed before = count ? ranges->items[count - 1] : (struct keyed){0};
    struct fde_neighbours found = fde_index_find(index, address);
    assert_int_equal(found.before.key, before.key);
    assert_int_equal(found.before.value, before.value);
    if (address >= before.value)
        assert_int_equal(found.next, count < ranges->count ? ranges->items[count].key : UINT64_MAX);
}

static void the_table_agrees_at_every_bound(void **state)
{
    Dl_info library;
    assert_true(dladdr(dlsym(RTLD_NEXT, "getpid"), &library));
    const char *paths[] = {"/proc/self/exe", library.dli_fname};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct elf_file *file = NULL;
        assert_null(elf_file_open(paths[i], &file));
        AUTO_VEC fde_range_vec ranges = {0};
        fde_ranges_read(file, &ranges);
        struct fde_index index;
        fde_index_init(&index, file);
        assert_true(ranges.count && cursor_left(&index.table));
        VEC_FOREACH (range, &ranges) {
            for (uint64_t back = 0; back < 2; back++) {
                check_address(&index, &ranges, range->key - back);
                check_address(&index, &ranges, range->value - back);
            }
        }
        fde_index_deinit(&index);
        elf_file_close(file);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_table_agrees_at_every_bound)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
