/* SYSTEM:NAME[:MODIFIERS], with globs. */
#include "base/text.h"
#include "event/resolve.h"
#include "event/tracefs.h"

#include <errno.h>

void offer_tracepoints(struct arena *arena, struct nearest_name *nearest)
{
    AUTO_FREE char *tracefs = NULL;
    AUTO_VEC string_vec names = {0};
    AUTO_PTR(error_free) struct error *error = tracefs_locate(&tracefs);
    if (!error)
        error = tracepoints_match(tracefs, "*", "*", arena, &names);
    VEC_FOREACH (name, &names) {
        if (text_equals(strchr(*name, ':') + 1, nearest->wanted)) {
            nearest->best = *name; /* only the system was left out */
            nearest->distance = 0;
            return;
        }
        nearest_offer(nearest, *name);
    }
}

static struct error *add_tracepoint(struct event_resolver *resolver, const char *name, uint64_t id)
{
    struct event event = {
        .attr = {.type = PERF_TYPE_TRACEPOINT, .config = id}, .name = name, .tracepoint = name};
    return event_resolver_add(resolver, event);
}

static struct error *no_such_tracepoint(struct event_resolver *resolver, const char *tracefs,
                                        const char *system, struct event_token word)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec siblings = {0};
    TRY(tracepoints_match(tracefs, system, "*", &arena, &siblings));
    if (!siblings.count)
        return NULL;
    struct nearest_name nearest = {.wanted = word.text};
    VEC_FOREACH (sibling, &siblings)
        nearest_offer(&nearest, *sibling);
    return nearest_hint(&nearest, syntax_error(resolver->scanner, word,
                                               "unknown tracepoint '%s': expected a name from "
                                               "\"sonde list '%s:*'\"",
                                               word.text, system));
}

struct error *resolve_tracepoint(struct event_resolver *resolver)
{
    struct event_list *list = resolver->list;
    struct event_token full = resolver->syntax.head;
    bool has_modifiers = strchr(full.text, ':') != strrchr(full.text, ':');
    if (has_modifiers)
        word_cut_last(&list->arena, &full);
    struct event_token system = full, name = word_cut_last(&list->arena, &system);
    if (!name.size || !system.size || strchr(system.text, ':'))
        return NULL;

    AUTO_VEC string_vec names = {0};
    if (list->resolve_marker && text_after(system.text, "sdt_"))
        TRY(list->resolve_marker(list->marker_context, system.text, name.text, &list->arena,
                                 &names));
    AUTO_FREE char *tracefs = NULL;
    TRY(tracefs_locate(&tracefs));
    uint64_t id = 0;
    if (!names.count && !strpbrk(full.text, "*?[")) {
        AUTO_PTR(error_free) struct error *error = tracepoint_id(tracefs, full.text, &id);
        if (!error)
            VEC_PUSH(&names, full.text);
        else if (error->code == EACCES || error->code == EPERM)
            return STEAL(error);
    }
    if (!names.count)
        TRY(tracepoints_match(tracefs, system.text, name.text, &list->arena, &names));
    if (!names.count)
        return no_such_tracepoint(resolver, tracefs, system.text, full);

    if (has_modifiers)
        TRY(event_resolver_take_modifiers(resolver));
    VEC_FOREACH (found, &names) {
        TRY(tracepoint_id(tracefs, *found, &id));
        TRY(add_tracepoint(resolver, *found, id));
    }
    return NULL;
}
