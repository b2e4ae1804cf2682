#include "probe/fetch/field_list.h"

#include "base/text.h"
#include "event/probe_fields.h"
#include "probe/fetch/window.h"
#include "probe/spec/spec.h"

enum {
    /* Older kernels drop a hit of over 2,048 bytes, and overrun a buffer with one of over a page.
     */
    MOST_BYTES = 1984,
    SMALLEST_WINDOW = 32,
};

void fetch_result_add(struct fetch_result *fetched, const char *suffix, const char *fetch,
                      const char *type)
{
    BUG_UNLESS(fetched->companion_count < MOST_COMPANIONS);
    fetched->companions[fetched->companion_count++] =
        (struct probe_field){.name = suffix, .fetch = fetch, .type = type};
}

void fetch_result_mark(struct fetch_result *fetched, const char *suffix)
{
    fetch_result_add(fetched, suffix, "\\0", "u8");
}

void field_list_deinit(struct field_list *list)
{
    VEC_FREE(&list->companions);
    VEC_FREE(&list->elastic);
}

bool field_list_has(const struct field_list *list, const char *name)
{
    static const char *const reserved[] = {"common_type",    "common_flags", "common_preempt_count",
                                           "common_pid",     "common_tgid",  "__probe_ip",
                                           "__probe_ret_ip", "__probe_func"};
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (text_equals(name, reserved[i]))
            return true;
    VEC_FOREACH (field, list->fields) {
        if (field->name && text_equals(field->name, name))
            return true;
    }
    return false;
}

static void add_companions(struct field_list *list, const char *name,
                           const struct fetch_result *fetched)
{
    for (size_t i = 0; i < fetched->companion_count; i++) {
        struct probe_field companion = fetched->companions[i];
        companion.name = arena_printf(list->arena, "%s%s", name, companion.name);
        VEC_PUSH(&list->companions, companion);
    }
}

/* Returns the note, with the members' names in it. */
static const char *add_members(struct field_list *list, const struct fetch_result *fetched)
{
    AUTO(out_deinit) struct out note = {0};
    const struct fetch_result *member = fetched->members;
    for (const char *at = fetched->field.note; *at; at++) {
        out_char(&note, *at);
        if (*at != '$')
            continue;
        struct probe_field field = member->field;
        field.name = arena_printf(list->arena, PROBE_MEMBER_PREFIX "%zu", ++list->members);
        out_string(&note, field.name);
        VEC_PUSH(&list->companions, field);
        add_companions(list, field.name, member++);
    }
    return arena_strdup(list->arena, out_peek(&note));
}

struct error *field_list_append(struct field_list *list, const char *label,
                                struct fetch_result fetched)
{
    struct arena *arena = list->arena;
    const char *name = label ? label : fetched.field.name;
    size_t limit = FIELD_NAME_MAX;
    for (size_t i = 0; i < fetched.companion_count; i++)
        limit = MIN(limit, FIELD_NAME_MAX - strlen(fetched.companions[i].name));
    if (label && (field_list_has(list, label) || strlen(label) > limit))
        return error_usage("'%s' cannot name a field: it is %s", label,
                           strlen(label) > limit ? "too long for the kernel" : "taken");
    fetched.field.name = name ? tracefs_legal_name(name, "", limit, arena) : NULL;
    for (unsigned number = 1; name && field_list_has(list, fetched.field.name); number++)
        fetched.field.name =
            tracefs_legal_name(name, arena_printf(arena, "_%u", number), limit, arena);
    if (fetched.member_count)
        fetched.field.note = add_members(list, &fetched);
    if (fetched.is_elastic)
        VEC_PUSH(&list->elastic, list->fields->count);
    VEC_PUSH(list->fields, fetched.field);
    add_companions(list,
                   name ? fetched.field.name : arena_printf(arena, "arg%zu", list->fields->count),
                   &fetched);
    return NULL;
}

/* A string's place in the hit counts as a word. */
static size_t stored_size(const char *type)
{
    const char *length = type ? strchr(type, '[') : NULL;
    size_t bits = type && strchr("usx", *type) ? strtoul(type + 1, NULL, 10) : 0;
    return (bits ? bits / 8 : sizeof(uint64_t)) * (length ? strtoul(length + 1, NULL, 10) : 1);
}

struct error *field_list_finish(struct field_list *list, const char *place)
{
    VEC_FOREACH (companion, &list->companions)
        VEC_PUSH(list->fields, *companion);
    if (list->fields->count > SPEC_MAX_ARGUMENTS)
        return error_new(
            "%s would have %zu fields, and the kernel allows %d\nname the variables that you need",
            place, list->fields->count, SPEC_MAX_ARGUMENTS);
    size_t size = 0;
    VEC_FOREACH (field, list->fields)
        size += stored_size(field->type);
    for (size_t window = WINDOW_PART / 2; size > MOST_BYTES && window >= SMALLEST_WINDOW;
         window /= 2) {
        VEC_FOREACH (index, &list->elastic)
            list->fields->items[*index].type = window_type(window, list->arena);
        size -= window * list->elastic.count;
    }
    if (size > MOST_BYTES)
        return error_new("a hit of %s would have %zu bytes, and not every kernel takes over %d\n"
                         "record fewer or shorter strings and arrays",
                         place, size, MOST_BYTES);
    return NULL;
}
