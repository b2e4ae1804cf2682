#include "unit.h"

#include "base/text.h"
#include "probe/dwarf/byte_search.h"
#include "probe/spec/function_name.h"
#include "probe/spec/pattern.h"
#include "probe/spec/spec.h"
#include "probe/tracefs/definition.h"

static void names_keep_their_punctuation(void **state)
{
    static const char *const names[] = {
        "ns::Class::method",
        "f(int, char const*) const &&",
        "std::vector<int, std::allocator<int> >::push_back",
        "(anonymous namespace)::f",
        "A::operator+=",
        "A::operator%",
        "A::operator()",
        "operator<< <int>",
        "operator new[]",
        "A::operator unsigned long() const",
        "f[abi:cxx11]",
        "main::{lambda(int)#1}::operator()",
        "<fn(u8) -> u8 as core::Any>::id",
        "main.(*Server).Run",
    };
    AUTO(arena_deinit) struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct probe_spec spec;
        assert_null(probe_spec_parse(arena_printf(&arena, "g:e=%s@a.cc:3 x->y:u8", names[i]),
                                     &arena, &spec));
        assert_string_equal(spec.point.name, names[i]);
        assert_string_equal(spec.point.source, "a.cc");
        assert_int_equal(spec.point.number, 3);
        assert_string_equal(spec.group, "g");
        assert_int_equal(spec.argument_count, 1);
    }
}

static const char *random_text(uint64_t *seed, const char *alphabet, size_t longest,
                               struct arena *arena)
{
    size_t length = 1 + random_next(seed) % longest;
    char *text = arena_alloc(arena, length + 1);
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[random_next(seed) % strlen(alphabet)];
    return text;
}

static void any_name_can_be_escaped(void **state)
{
    AUTO(arena_deinit) struct arena arena = {0};
    for (uint64_t seed = 1, round = 0; round < 20000; round++) {
        const char *name = random_text(&seed, "ab=@+:;%\\(<[{)>]}- .", 8, &arena);
        struct probe_spec spec;
        assert_null(probe_spec_parse(arena_printf(&arena, "e=%s x", spec_escape_name(name, &arena)),
                                     &arena, &spec));
        assert_string_equal(spec.point.name, name);
        assert_int_equal(spec.argument_count, 1);
    }
}

static void any_text_makes_a_legal_name(void **state)
{
    AUTO(arena_deinit) struct arena arena = {0};
    for (uint64_t seed = 2, round = 0; round < 5000; round++) {
        const char *name = tracefs_legal_name(random_text(&seed, "ab09_:<\xc3 ", 120, &arena),
                                              "__return", EVENT_NAME_MAX, &arena);
        assert_true(is_identifier(name) && strlen(name) <= EVENT_NAME_MAX &&
                    text_ends_with(name, "__return"));
    }
}

static void filters_bind_as_in_c(void **state)
{
    AUTO(arena_deinit) struct arena arena = {0};
    const struct name_filter *filter;
    assert_null(name_filter_parse("*a* | !*b* & !(*c* | !*d*)", &arena, &filter));
    for (unsigned set = 0; set < 16; set++) {
        bool a = set & 1, b = set & 2, c = set & 4, d = set & 8;
        const char name[] = {a ? 'a' : '-', b ? 'b' : '-', c ? 'c' : '-', d ? 'd' : '-', '\0'};
        assert_int_equal(name_filter_passes(filter, name), a || (!b && !(c || !d)));
    }
}

static enum name_rank rank(const char *text, const char *symbol)
{
    AUTO(arena_deinit) struct arena arena = {0};
    struct name_query query = name_query_of(text, false, &arena);
    struct function_name name = function_name_of(symbol, &arena);
    return name_query_may_match(&query, symbol) ? name_query_rank(&query, &name) : RANK_NONE;
}

static void closer_names_rank_higher(void **state)
{
    const char *symbol = "_ZN2ns1fIiEEvPKc.isra.0"; /* void ns::f<int>(char const*) */
    assert_int_equal(rank("ns::f<int>(char const *)", symbol), RANK_WHOLE);
    assert_int_equal(rank("_ZN2ns1fIiEEvPKc", symbol), RANK_WHOLE);
    assert_int_equal(rank("ns::f", symbol), RANK_TEMPLATE);
    assert_int_equal(rank("f", symbol), RANK_TAIL);
    assert_int_equal(rank("s::f", symbol), RANK_NONE);
    assert_int_equal(rank("ns::f(int)", symbol), RANK_NONE);
    assert_int_equal(rank("read", "read.colder"), RANK_NONE);
}

static void the_vector_scan_finds_what_a_loop_finds(void **state)
{
    uint8_t data[700];
    for (uint64_t seed = 3, round = 0; round < 400; round++) {
        size_t size = 4 + random_next(&seed) % (sizeof data - 4), string_size = 1 + round % 6;
        for (size_t i = 0; i < sizeof data; i++)
            data[i] = (uint8_t)(random_next(&seed) % 5 * 0x3b);
        AUTO(byte_search_deinit) struct byte_search byte_search = {0};
        const uint8_t *words[40], *string = data + random_next(&seed) % (sizeof data - 6);
        size_t word_count = round % COUNT_OF(words);
        for (size_t i = 0; i < word_count; i++) {
            uint32_t word;
            words[i] = data + random_next(&seed) % (size - 3);
            memcpy(&word, words[i], sizeof word);
            byte_search_add_word(&byte_search, word);
        }
        byte_search_add_string(&byte_search, (const char *)string, string_size);

        size_t from = 0;
        for (size_t at = 0; at < size; at++) {
            bool expected = at + string_size <= size && memcmp(data + at, string, string_size) == 0;
            for (size_t i = 0; i < word_count; i++)
                expected |= at + 4 <= size && memcmp(data + at, words[i], 4) == 0;
            if (expected) {
                assert_int_equal(byte_search_find(&byte_search, data, size, from), at);
                from = at + 1;
            }
        }
        assert_int_equal(byte_search_find(&byte_search, data, size, from), size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_keep_their_punctuation),
        cmocka_unit_test(any_name_can_be_escaped),
        cmocka_unit_test(any_text_makes_a_legal_name),
        cmocka_unit_test(filters_bind_as_in_c),
        cmocka_unit_test(closer_names_rank_higher),
        cmocka_unit_test(the_vector_scan_finds_what_a_loop_finds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
