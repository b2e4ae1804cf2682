#include "unit.h"

#include "base/cursor.h"
#include "base/intern.h"
#include "base/out.h"
#include "base/proc.h"
#include "base/sort.h"
#include "base/text.h"

#include <locale.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static void map_agrees_with_an_array(void **state)
{
    AUTO(map_deinit) struct map map = {0};
    uint64_t model[500] = {0}, seed = 1;
    for (int step = 0; step < 100000; step++) {
        uint64_t key = random_next(&seed) % COUNT_OF(model);
        assert_int_equal(map_get(&map, key << 40), model[key]);
        model[key] = random_next(&seed) % 3;
        if (model[key])
            *map_at(&map, key << 40) = model[key];
        else
            map_remove(&map, key << 40);
    }
}

static void sort_is_ordered_and_stable(void **state)
{
    uint64_t seed = 2;
    for (size_t count = 1; count < 5000; count = count * 3 / 2 + 1) {
        AUTO_FREE struct keyed *items = NEW_ARRAY(struct keyed, count);
        uint64_t mask = random_next(&seed) & random_next(&seed) & random_next(&seed);
        for (size_t i = 0; i < count; i++)
            items[i] = (struct keyed){random_next(&seed) & mask, i};
        if (count % 2) /* a head that is in order already takes another path */
            sort_keyed(items, count - count / 4);
        sort_keyed(items, count);
        for (size_t i = 1; i < count; i++) {
            bool same = items[i - 1].key == items[i].key;
            assert_true(same ? items[i - 1].value < items[i].value
                             : items[i - 1].key < items[i].key);
            if (!same)
                assert_int_equal(count_at_most(items, count, sizeof *items, items[i - 1].key), i);
        }
    }
}

static void numbers_are_printf_s_around_every_power(void **state)
{
    for (uint64_t base = 2; base <= 10; base += 8) {
        for (__uint128_t power = 1; power <= UINT64_MAX; power *= base) {
            for (uint64_t value = (uint64_t)power - 2; value != (uint64_t)power + 2; value++) {
                AUTO(out_deinit) struct out out = {0};
                out_unsigned(&out, value, 0);
                out_signed(&out, (int64_t)-value, 12);
                out_hex(&out, value, -9);
                out_zero_padded(&out, value, 6);
                AUTO_FREE char *expected =
                    xasprintf("%lu%12ld%-9lx%06lu", value, (int64_t)-value, value, value);
                assert_string_equal(out_peek(&out), expected);
            }
        }
    }
}

static void escapes_are_found_anywhere_in_a_long_text(void **state)
{
    static const char *const cases[][3] = {
        {"\x1b", "\\x1b", "\\u001b"}, {"\x7f", "\\x7f", "\\u007f"}, {"\xff", "\\xff", "\\\\xff"},
        {"\"", "\"", "\\\""},         {"</", "</", "\\u003c/"},     {"<a", "<a", "<a"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (int at = 0; at < 40; at++) {
            AUTO_FREE char *text = xasprintf("%*s%s%20s", at, "", cases[i][0], "");
            AUTO_FREE char *expected = xasprintf("%*s%s%20s\"%*s%s%20s\"", at, "", cases[i][1], "",
                                                 at, "", cases[i][2], "");
            AUTO(out_deinit) struct out out = {0};
            out_text(&out, text);
            out_json_string(&out, text);
            assert_string_equal(out_peek(&out), expected);
        }
    }
}

static void interner_numbers_distinct_keys(void **state)
{
    AUTO(interner_deinit) struct interner interner = {0};
    for (uint32_t i = 0; i < 2000; i++) {
        AUTO_FREE char *key = xasprintf("key %u", i % 1000);
        assert_int_equal(intern_string(&interner, key), i % 1000);
        assert_string_equal(interner_key(&interner, i % 1000), key);
    }
    assert_int_equal(interner_find(&interner, "key", 3), NO_ID);
}

static void cursor_names_the_offset_of_an_overrun(void **state)
{
    struct cursor cursor = cursor_over("\x01\x02\x7f\x03", 4, "file", 16);
    cursor.swap = true;
    assert_int_equal(cursor_u16(&cursor), 0x102);
    assert_int_equal(cursor_sleb128(&cursor), -1);
    assert_null(cursor_array(&cursor, UINT64_C(1) << 61, 8));
    assert_int_equal(cursor_u8(&cursor), 0);
    AUTO_PTR(error_free) struct error *error = cursor_check(&cursor, "the list");
    assert_string_equal(error->message, "file: offset 0x13: the list is cut short or damaged");
}

static void assert_escaped(void (*escape)(struct out *, const char *), const char *text,
                           const char *expected)
{
    AUTO(out_deinit) struct out out = {0};
    escape(&out, text);
    assert_string_equal(out_peek(&out), expected);
}

static void text_stays_text(void **state)
{
    assert_escaped(out_text, "a\033[0m\xff日\xc2\x9b", "a\\x1b[0m\\xff日\\xc2\\x9b");
    assert_escaped(out_json_string, "</script>\"\n\xff", "\"\\u003c/script>\\\"\\u000a\\\\xff\"");
    assert_escaped(out_markup, "<a&", "&#60;a&#38;");
    assert_escaped(out_shell_word, "it's", "'it'\\''s'");
    assert_escaped(out_shell_word, "a\n'", "$'a\\012\\''");
    assert_int_equal(text_width("日本\n"), 8);
    AUTO(out_deinit) struct out out = {0};
    out_textf(&out, "%s\n%-5s|%*s|%-*s|%*.*f%% %lu %d %c%s", "%d\n", "日", 3, "a", 2, "b", 6, 1,
              2.5, UINT64_MAX, -1, 'c', "end");
    assert_string_equal(out_peek(&out),
                        "%d\\x0a\n日   |  a|b |   2.5% 18446744073709551615 -1 cend");
}

static void numbers_parse_as_typed(void **state)
{
    uint64_t value;
    assert_true(parse_size(" 1.5 KiB\r\n", &value) && value == 1536);
    assert_true(parse_duration("5MS", 1, &value) && value == 5000000);
    assert_true(parse_u64("010", &value) && value == 10);
    assert_false(parse_u64("-1", &value) || parse_u64("18446744073709551616", &value));
    AUTO_VEC int_vec numbers = {0};
    assert_true(parse_number_list("3, 0-1,1", 7, &numbers));
    assert_int_equal(numbers.count, 3);
    assert_false(parse_number_list("0-8", 7, &numbers));
}

static void a_name_cannot_pose_as_fields_of_stat(void **state)
{
    assert_int_equal(prctl(PR_SET_NAME, "a) Z 1 (b"), 0);
    struct proc_stat task;
    assert_true(proc_stat_read(getpid(), getpid(), &task));
    assert_string_equal(task.name, "a) Z 1 (b");
    assert_int_equal(task.state, 'R');
    assert_int_equal(task.parent, getppid());
}

static void mappings_keep_the_spaces_in_their_paths(void **state)
{
    char text[] = "1000-3000 r-xp 00002000 fe:01 77     /a b\nnoise\n4000-5000 rw-s 0 00:00 0\n";
    char *rest = text;
    struct proc_mapping line;
    assert_true(proc_mapping_next(&rest, &line));
    assert_true(line.end == 0x3000 && line.offset == 0x2000 && line.major == 0xfe &&
                line.inode == 77);
    assert_int_equal(line.prot, PROT_READ | PROT_EXEC);
    assert_string_equal(line.path, "/a b");
    assert_true(proc_mapping_next(&rest, &line) && line.flags == MAP_SHARED && !*line.path);
    assert_false(proc_mapping_next(&rest, &line));
}

int main(void)
{
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(sort_is_ordered_and_stable),
        cmocka_unit_test(numbers_are_printf_s_around_every_power),
        cmocka_unit_test(escapes_are_found_anywhere_in_a_long_text),
        cmocka_unit_test(interner_numbers_distinct_keys),
        cmocka_unit_test(cursor_names_the_offset_of_an_overrun),
        cmocka_unit_test(text_stays_text),
        cmocka_unit_test(numbers_parse_as_typed),
        cmocka_unit_test(a_name_cannot_pose_as_fields_of_stat),
        cmocka_unit_test(mappings_keep_the_spaces_in_their_paths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
