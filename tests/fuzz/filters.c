/* The expressions of trace's --filter, script's -F and --time. */
#include "fuzz.h"
#include "profile/filter.h"
#include "trace/predicate.h"
#include "view/script_fields.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct recording recording = {"input", .first_time = 1000, .last_time = 9000000};
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO(arena_deinit) struct arena arena = {0};
    const struct predicate *predicate = NULL;
    AUTO_PTR(error_free) struct error *error = predicate_parse(text, &arena, &predicate);
    if (!error && predicate)
        predicate_needs_places(predicate);
    error_free(script_fields_parse(&(struct script_fields){0}, text));
    AUTO(sample_filter_deinit) struct sample_filter filter = {.time = text};
    error_free(sample_filter_prepare(&filter, &recording));
    return 0;
}
