/* A probe's definition, a range of lines, and a filter of names. */
#include "fuzz.h"
#include "probe/spec/pattern.h"
#include "probe/spec/spec.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO(arena_deinit) struct arena arena = {0};
    error_free(probe_spec_parse(text, &arena, &(struct probe_spec){0}));
    error_free(line_spec_parse(text, &arena, &(struct line_spec){0}));
    const struct name_filter *filter = NULL;
    AUTO_PTR(error_free) struct error *error = name_filter_parse(text, &arena, &filter);
    if (!error)
        event_filter_passes(filter, "probe_libc", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa_malloc");
    lazy_matches(text, "  total += items[i] ;", strlen("  total += items[i] ;"));
    path_matches(text, "/src/lib/file.c");
    return 0;
}
