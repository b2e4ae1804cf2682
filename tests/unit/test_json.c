#include "base/json.h"
#include "unit.h"

static void put_example(struct json *json)
{
    json_object(json, NULL);
    json_unsigned(json, "most", UINT64_MAX);
    json_optional(json, "absent", NULL);
    json_array(json, "a\"b");
    json_signed(json, NULL, INT64_MIN);
    json_string(json, NULL, NULL);
    json_object(json, NULL);
    json_end(json);
    json_printf(json, NULL, "%.1f", 2.5);
    json_end(json);
    json_bool(json, "ok", true);
    json_end(json);
}

static void styles_differ_only_in_spaces(void **state)
{
    static const char *const expected[] = {
        [JSON_COMPACT] = "{\"most\":18446744073709551615,\"a\\\"b\":[-9223372036854775808,null,{},"
                         "2.5],\"ok\":true}",
        [JSON_SPACED] = "{\"most\": 18446744073709551615, \"a\\\"b\": [-9223372036854775808, null, "
                        "{}, 2.5], \"ok\": true}",
        [JSON_WIDE] = "{\"most\" : 18446744073709551615, \"a\\\"b\" : [-9223372036854775808, null, "
                      "{}, 2.5], \"ok\" : true}",
    };
    for (size_t style = 0; style < COUNT_OF(expected); style++) {
        AUTO(out_deinit) struct out out = {0};
        put_example(&(struct json){.out = &out, .style = style});
        assert_string_equal(out_peek(&out), expected[style]);
    }
}

static void line_breaks_belong_to_one_container(void **state)
{
    AUTO(out_deinit) struct out out = {0};
    struct json json = {.out = &out, .style = JSON_SPACED};
    for (int document = 0; document < 2; document++) {
        json_array(&json, NULL);
        json_lines(&json, "\n");
        for (int row = 0; row < 2 * document; row++) {
            json_array(&json, NULL);
            json_literal(&json, NULL, "1");
            out_char(json_item(&json, NULL), '2');
            json_end(&json);
        }
        json_finish(&json, document ? "\n" : "");
    }
    assert_string_equal(out_peek(&out), "[]\n[\n[1, 2],\n[1, 2]\n]\n");
}

static void strings_are_escaped_between_plain_runs(void **state)
{
    AUTO(out_deinit) struct out out = {0};
    json_string(&(struct json){.out = &out}, NULL, "a<b>\\c\x7f</d\xe2\x82");
    assert_string_equal(out_peek(&out), "\"a<b>\\\\c\\u007f\\u003c/d\\\\xe2\\\\x82\"");
}

/* Writes a random value, and beside it what joining its parts with commas gives. */
static void put_random(struct json *json, const char *key, struct out *joined, uint64_t *seed)
{
    uint64_t kind = json->depth < JSON_MAX_DEPTH ? random_next(seed) % 3 : 0;
    out_string(joined, key ? "\"k\":" : "");
    if (!kind) {
        json_unsigned(json, key, 7);
        out_char(joined, '7');
        return;
    }
    bool is_object = kind == 1;
    (is_object ? json_object : json_array)(json, key);
    out_char(joined, is_object ? '{' : '[');
    for (uint64_t i = 0, count = random_next(seed) % 5; i < count; i++) {
        out_string(joined, i ? "," : "");
        put_random(json, is_object ? "k" : NULL, joined, seed);
    }
    json_end(json);
    out_char(joined, is_object ? '}' : ']');
}

static void any_tree_has_commas_between_siblings_only(void **state)
{
    for (uint64_t seed = 1, round = 0; round < 200; round++) {
        AUTO(out_deinit) struct out out = {0};
        AUTO(out_deinit) struct out joined = {0};
        put_random(&(struct json){.out = &out}, NULL, &joined, &seed);
        assert_string_equal(out_peek(&out), out_peek(&joined));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(styles_differ_only_in_spaces),
        cmocka_unit_test(line_breaks_belong_to_one_container),
        cmocka_unit_test(strings_are_escaped_between_plain_runs),
        cmocka_unit_test(any_tree_has_commas_between_siblings_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
