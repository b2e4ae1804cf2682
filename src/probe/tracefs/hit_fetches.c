#include "probe/tracefs/hit_fetches.h"

#include "base/text.h"
#include "event/tracefs.h"

static bool sites_fetch_alike(const definition_vec *definitions,
                              const struct probe_definition *first)
{
    VEC_FOREACH (other, definitions) {
        for (size_t i = 0; definitions_share_event(first, other) && i < first->field_count; i++)
            if (!text_equals(first->fields[i].fetch, other->fields[i].fetch) ||
                (other->fields[i].type && other->fields[i].type[0] == 'b'))
                return false;
    }
    return true;
}

void hit_fetches_of(const struct probe_registry *registry, const definition_vec *definitions,
                    struct arena *arena, hit_fetches_vec *fetches)
{
    VEC_FOREACH (definition, definitions) {
        if (!definition->path || !definition_starts_event(definitions, definition))
            continue;
        struct hit_field_fetch *fields =
            ARENA_ARRAY(arena, struct hit_field_fetch, definition->field_count + 1);
        bool usable = sites_fetch_alike(definitions, definition);
        for (size_t i = 0; usable && i < definition->field_count; i++)
            usable = hit_field_fetch_parse(definition->fields[i].fetch, definition->fields[i].type,
                                           &fields[i]);
        struct hit_fetches event = {.is_return = definition->is_return,
                                    .fields = fields,
                                    .field_count = definition->field_count};
        const char *name = arena_printf(arena, "%s:%s", definition->group, definition->event);
        AUTO_PTR(error_free)
        struct error *error =
            usable ? tracepoint_id(registry->tracefs, name, &event.tracepoint_id) : NULL;
        if (usable && !error)
            VEC_PUSH(fetches, event);
    }
}
