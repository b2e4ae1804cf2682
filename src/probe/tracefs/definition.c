#include "probe/tracefs/definition.h"

#include "base/map.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

static void write_site(const struct probe_definition *definition, const char *path, struct out *out)
{
    if (definition->path)
        out_printf(out, "%s:0x%" PRIx64, path ? path : definition->path, definition->offset);
    else
        out_string(out, definition->place);
    if (definition->semaphore)
        out_printf(out, "(0x%" PRIx64 ")", definition->semaphore);
}

static void write_fields(const struct probe_definition *definition, struct out *out)
{
    for (size_t i = 0; i < definition->field_count; i++) {
        const struct probe_field *field = &definition->fields[i];
        out_printf(out, " %s%s%s%s%s", field->name ? field->name : "", field->name ? "=" : "",
                   field->fetch, field->type ? ":" : "", field->type ? field->type : "");
    }
}

void definition_write(const struct probe_definition *definition, const char *path, struct out *out)
{
    out_char(out, definition->is_return ? 'r' : 'p');
    if (definition->most_active)
        out_unsigned(out, definition->most_active, 0);
    out_printf(out, ":%s/%s ", definition->group, definition->event);
    write_site(definition, path, out);
    write_fields(definition, out);
}

void definitions_write_bootconfig(const definition_vec *definitions, struct out *out)
{
    for (size_t i = 0; i < definitions->count; i++) {
        const struct probe_definition *definition = &definitions->items[i];
        if (i && definitions_share_event(definition - 1, definition))
            out_string(out, ", \"");
        else
            out_printf(out, "%sftrace.event.kprobes.%s.probes = \"", i ? "\n" : "",
                       definition->event);
        write_site(definition, NULL, out);
        out_string(out, definition->is_return ? "%return" : "");
        write_fields(definition, out);
        out_char(out, '"');
    }
    out_char(out, '\n');
}

/* Cuts the text at `mark` and returns what follows, or NULL if `mark` is. */
static char *cut_at(char *mark)
{
    if (mark)
        *mark++ = '\0';
    return mark;
}

static bool parse_site(char *text, struct probe_definition *definition)
{
    if (!strchr(text, '/')) {
        definition->place = text;
        return true;
    }
    char *offset = cut_at(strrchr(text, ':'));
    char *semaphore = offset ? cut_at(strchr(offset, '(')) : NULL;
    definition->path = text;
    return offset && parse_u64(offset, &definition->offset) &&
           (!semaphore ||
            (cut_at(strchr(semaphore, ')')) && parse_u64(semaphore, &definition->semaphore)));
}

bool definition_parse(const char *line, struct arena *arena, struct probe_definition *definition)
{
    AUTO_VEC string_vec words = {0};
    text_split(line, " \t", arena, &words);
    if (words.count < 2 || !strchr("pr", words.items[0][0]))
        return false;
    *definition = (struct probe_definition){.is_return = words.items[0][0] == 'r'};
    char *group = cut_at(strchr(words.items[0], ':'));
    definition->group = group;
    definition->event = group ? cut_at(strchr(group, '/')) : NULL;
    definition->fields = ARENA_ARRAY(arena, struct probe_field, words.count);
    for (size_t i = 2; i < words.count; i++) {
        char *name = arena_strdup(arena, words.items[i]), *fetch = cut_at(strchr(name, '='));
        char *body = fetch ? fetch : name;
        definition->fields[definition->field_count++] = (struct probe_field){
            .name = fetch ? name : NULL, .fetch = body, .type = cut_at(strchr(body, ':'))};
    }
    return definition->event && parse_site(arena_strdup(arena, words.items[1]), definition);
}

const char *definition_field_name(const struct probe_definition *definition, size_t index,
                                  struct arena *arena)
{
    const char *name = definition->fields[index].name;
    return name ? name : arena_printf(arena, "arg%zu", index + 1);
}

bool definitions_share_event(const struct probe_definition *a, const struct probe_definition *b)
{
    return text_equals(a->event, b->event) && text_equals(a->group, b->group);
}

bool definition_starts_event(const definition_vec *definitions,
                             const struct probe_definition *definition)
{
    for (const struct probe_definition *earlier = definitions->items; earlier < definition;
         earlier++)
        if (definitions_share_event(earlier, definition))
            return false;
    return true;
}

/* A bit-field has the type of its container. */
static const char *stored_type(const char *type)
{
    return type && *type == 'b' ? strchr(type, '/') : type;
}

/* Whether the kernel lets both be sites of one event. */
static bool definitions_can_share(const struct probe_definition *a,
                                  const struct probe_definition *b)
{
    if (a->is_return != b->is_return || a->is_exit != b->is_exit || !a->path != !b->path ||
        a->field_count != b->field_count)
        return false;
    for (size_t i = 0; i < a->field_count; i++)
        if (!text_equals_nullable(a->fields[i].name, b->fields[i].name) ||
            !text_equals_nullable(a->fields[i].note, b->fields[i].note) ||
            !text_equals_nullable(stored_type(a->fields[i].type), stored_type(b->fields[i].type)))
            return false;
    return true;
}

const char *tracefs_legal_name(const char *text, const char *suffix, size_t limit,
                               struct arena *arena)
{
    enum {
        HASH_LENGTH = 9
    };
    char *name = arena_alloc(arena, strlen(text) + 2), *end = name;
    bool gap = false;
    for (const char *at = text; *at; at++) {
        if (!isalnum((unsigned char)*at) && *at != '_') {
            gap = end > name;
            continue;
        }
        if (gap || (end == name && isdigit((unsigned char)*at)))
            *end++ = '_';
        *end++ = *at;
        gap = false;
    }
    if (end > name && (size_t)(end - name) + strlen(suffix) <= limit)
        return arena_printf(arena, "%s%s", name, suffix);
    return arena_printf(arena, "%.*s_%08x%s", (int)(limit - strlen(suffix) - HASH_LENGTH), name,
                        (uint32_t)hash_bytes(text, strlen(text)), suffix);
}

static const struct probe_definition *find_event(const struct probe_definition *list, size_t count,
                                                 const struct probe_definition *wanted)
{
    for (size_t i = 0; i < count; i++)
        if (definitions_share_event(&list[i], wanted))
            return &list[i];
    return NULL;
}

static struct error *refuse_name(const struct probe_definition *definition, bool exists)
{
    struct error *error =
        exists
            ? error_new("event %s:%s already exists\nremove it with 'sonde probe -d %s:%s', name "
                        "this one with NAME=, or add it under a new name with -f",
                        definition->group, definition->event, definition->group, definition->event)
            : error_new("two probes are named %s:%s\nrename one, or let -f number them",
                        definition->group, definition->event);
    error->code = EEXIST;
    return error;
}

struct error *definitions_make_names_unique(definition_vec *definitions,
                                            const definition_vec *existing, bool force,
                                            struct arena *arena)
{
    struct probe_definition *all = definitions->items;
    const struct probe_definition *asked =
        arena_copy(arena, all ? all : (void *)"", definitions->count * sizeof *all);
    for (size_t i = 0; i < definitions->count; i++) {
        size_t fellow = 0;
        while (asked[fellow].spec != asked[i].spec ||
               !definitions_share_event(&asked[fellow], &asked[i]) ||
               !definitions_can_share(&asked[fellow], &asked[i]))
            fellow++;
        all[i].event = all[fellow].event;
        if (fellow < i)
            continue;

        const struct probe_definition *twin = find_event(asked, i, &asked[i]);
        bool exists = find_event(existing->items, existing->count, &asked[i]);
        if (!force && (exists || (twin && twin->spec != asked[i].spec && asked[i].named_by_user)))
            return refuse_name(&asked[i], exists);
        for (unsigned number = 1;
             find_event(existing->items, existing->count, &all[i]) || find_event(all, i, &all[i]);
             number++)
            all[i].event = tracefs_legal_name(asked[i].event, arena_printf(arena, "_%u", number),
                                              EVENT_NAME_MAX, arena);
    }
    return NULL;
}
