#include "probe/fetch/window.h"

#include "event/probe_fields.h"

const char *window_type(size_t bytes, struct arena *arena)
{
    return arena_printf(arena, "x64[%zu]", ALIGN_UP(bytes, sizeof(uint64_t)) / sizeof(uint64_t));
}

const char *window_fetch(struct probe_image *image, const struct probe_site *site,
                         struct value_storage start, size_t bytes, struct fetch_result *fetched)
{
    for (size_t at = 0; at < bytes; at += WINDOW_PART, start.operand.offset += WINDOW_PART) {
        const char *why_not = NULL;
        const char *fetch = operand_load(image, site, start.operand, start.user_memory, &why_not);
        const char *type = window_type(MIN(bytes - at, WINDOW_PART), &image->arena);
        if (!fetch)
            return why_not;
        if (at) {
            fetch_result_add(fetched,
                             arena_printf(&image->arena, PROBE_MORE_SUFFIX "%zu", at / WINDOW_PART),
                             fetch, type);
        } else {
            fetched->field.fetch = fetch;
            fetched->field.type = type;
        }
    }
    return NULL;
}
