/* The expressions of trace's --filter, script's -F and --time. */
#include "fuzz.h"
#include "profile/filter.h"
#include "query/predicate.h"
#include "view/script/script_fields.h"

/* What the kernel is given must be a filter too, and pass every hit that the whole one does. */
static void try_trace_filter(const char *text)
{
    struct hit_field fields[] = {
        {"fd", VALUE_SIGNED, .size = 4, .in_kernel = true},
        {"flags", VALUE_UNSIGNED, .size = 1, .in_kernel = true},
        {"name", VALUE_TEXT, .in_kernel = true},
        {"count", VALUE_UNSIGNED, .size = 8},
    };
    const struct hit_type type = {"event", HIT_TRACEPOINT, {fields, COUNT_OF(fields)}};
    AUTO(arena_deinit) struct arena arena = {0};
    const struct predicate *whole, *part;
    AUTO_PTR(error_free) struct error *error = predicate_parse(text, &arena, &whole);
    if (!error)
        error = predicate_check(whole, &(hit_type_vec){&(const struct hit_type *){&type}, 1});
    if (error)
        return;

    AUTO(out_deinit) struct out for_kernel = {0};
    predicate_for_kernel(whole, &type, &for_kernel);
    /* Its extra brackets may nest deeper than we parse. */
    error = predicate_parse(out_peek(&for_kernel), &arena, &part);
    BUG_UNLESS(!error || !for_kernel.length || strstr(error->message, "nests"));
    AUTO(key_reader_deinit) struct key_reader reader = {0};
    for (int n = -2; n < 3; n++) {
        const struct value values[] = {signed_value(n), unsigned_value((uint8_t)n, NULL),
                                       text_value(n % 2 ? "a" : "ab"), unsigned_value(7, NULL)};
        const struct hit hit = {&type, values, .places = &(location_vec){0}};
        bool passes = predicate_passes(whole, &reader, &hit);
        BUG_UNLESS(error || !passes || predicate_passes(part, &reader, &hit));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct recording recording = {"input", .first_time = 1000, .last_time = 9000000};
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    try_trace_filter(text);
    error_free(script_fields_parse(&(struct script_fields){0}, text));
    AUTO(sample_filter_deinit) struct sample_filter filter = {.time = text};
    error_free(sample_filter_prepare(&filter, &recording));
    return 0;
}
