#include "probe/markers.h"

#include "base/text.h"
#include "probe/spec/pattern.h"

#include <errno.h>

enum {
    NOTE_STAPSDT = 3,
    MARKERS_SHOWN = 12
};

void markers_read(const struct elf_file *file, marker_vec *markers)
{
    const struct elf_section *base = elf_file_section(file, ".stapsdt.base");
    struct cursor notes = elf_file_contents(file, elf_file_section(file, ".note.stapsdt"));
    while (cursor_left(&notes)) {
        uint64_t name_size = cursor_u32(&notes), size = cursor_u32(&notes),
                 type = cursor_u32(&notes);
        struct cursor owner = cursor_take(&notes, ALIGN_UP(name_size, 4));
        struct cursor note = cursor_take(&notes, ALIGN_UP(size, 4));
        struct sdt_marker marker = {.address = elf_file_word(file, &note)};
        /* Prelinking moves the sections and leaves the notes. */
        uint64_t linked_base = elf_file_word(file, &note),
                 moved = base ? base->address - linked_base : 0;
        marker.semaphore = elf_file_word(file, &note);
        marker.provider = cursor_string(&note);
        marker.name = cursor_string(&note);
        marker.arguments = cursor_string(&note);
        if (note.overrun || type != NOTE_STAPSDT ||
            !text_equals(cursor_string(&owner), "stapsdt") || !marker.address)
            continue;
        marker.address += moved;
        marker.semaphore += marker.semaphore ? moved : 0;
        VEC_PUSH(markers, marker);
    }
}

bool marker_matches(const struct sdt_marker *marker, const struct probe_point *point)
{
    AUTO_FREE char *group = xasprintf("sdt_%s", marker->provider);
    return glob_matches(point->name, marker->name) &&
           (!point->group || glob_matches(point->group, group) ||
            glob_matches(point->group, marker->provider));
}

/* Operands are split by spaces, which arm64's also hold: "8@[sp, 16]". */
static const char *next_operand(const char **at, struct arena *arena)
{
    const char *start = *at + strspn(*at, " "), *end = start;
    for (int depth = 0; *end && (*end != ' ' || depth > 0); end++)
        depth += (*end == '[' || *end == '(') - (*end == ']' || *end == ')');
    *at = end;
    return end > start ? arena_copy(arena, start, (size_t)(end - start)) : NULL;
}

static void add_fields(struct probe_image *image, const struct sdt_marker *marker,
                       struct probe_definition *definition)
{
    struct arena *arena = &image->arena;
    definition->fields = ARENA_ARRAY(arena, struct probe_field, strlen(marker->arguments) / 2 + 1);
    unsigned position = 0;
    for (const char *at = marker->arguments, *operand; (operand = next_operand(&at, arena));) {
        struct probe_field field = {.name = arena_printf(arena, "arg%u", ++position)};
        if (marker_operand_fetch(image, marker->address, operand, &field))
            definition->fields[definition->field_count++] = field;
        else
            IMAGE_NOTICE(image, "a site of %s:%s lacks %s, since the kernel cannot fetch '%s'",
                         marker->provider, marker->name, field.name, operand);
    }
}

/* Keeps the fields that the spec names, under its labels and types. */
static struct error *choose_fields(struct arena *arena, const struct probe_spec *spec,
                                   struct probe_definition *definition)
{
    struct probe_field *chosen = ARENA_ARRAY(arena, struct probe_field, spec->argument_count);
    for (size_t i = 0; i < spec->argument_count; i++) {
        const struct probe_argument *argument = &spec->arguments[i];
        const char *name = argument->base ? argument->base + (*argument->base == '$') : "";
        struct probe_field *field = &chosen[i];
        for (size_t j = 0; j < definition->field_count && !argument->step_count; j++)
            if (text_equals(definition->fields[j].name, name))
                *field = definition->fields[j];
        if (!field->fetch)
            return error_usage("'%s' is not an argument that the marker %s can give\n"
                               "write [NAME=]argN[:TYPE]; without any, all are recorded",
                               argument->text, spec->point.name);
        const char *type = argument->type;
        if (type && (strstr(type, "string") || strchr(type, '[')))
            field->fetch = arena_printf(arena, "+0(%s)", field->fetch);
        if (type && type[1])
            field->type = type;
        else if (type && *field->type != 'b')
            field->type = arena_printf(arena, "%c%s", *type, field->type + 1);
        field->name = argument->label ? argument->label : field->name;
    }
    definition->fields = chosen;
    definition->field_count = spec->argument_count;
    return NULL;
}

struct error *markers_resolve(struct probe_image *image, const struct probe_spec *spec,
                              definition_vec *definitions)
{
    struct arena *arena = &image->arena;
    AUTO_VEC marker_vec markers = {0};
    markers_read(image->elf, &markers);
    VEC_FOREACH (marker, &markers) {
        if (!marker_matches(marker, &spec->point) || !image_is_code(image, marker->address))
            continue;
        const char *group =
            spec->group ? spec->group : arena_printf(arena, "sdt_%s", marker->provider);
        struct probe_definition definition = {
            .group = tracefs_legal_name(group, "", EVENT_NAME_MAX, arena),
            .event = tracefs_legal_name(spec->event ? spec->event : marker->name, "",
                                        EVENT_NAME_MAX, arena),
            .path = image->path,
            .spec = spec->text,
            .description = arena_printf(arena, "on %%%s in %s", marker->name, image->path),
            .named_by_user = spec->event != NULL,
        };
        if (!elf_file_address_to_offset(image->elf, marker->address, &definition.offset) ||
            (marker->semaphore &&
             !elf_file_address_to_offset(image->elf, marker->semaphore, &definition.semaphore)))
            return error_new("%s does not hold the code or the semaphore of the marker %s:%s",
                             image->name, marker->provider, marker->name);
        add_fields(image, marker, &definition);
        if (spec->argument_count)
            TRY(choose_fields(arena, spec, &definition));
        VEC_PUSH(definitions, definition);
    }
    return NULL;
}

struct error *markers_not_found(struct probe_image *image, const struct probe_point *point)
{
    struct error *error =
        error_new("%s has no marker or cached probe named '%s%s%s'", image->name,
                  point->group ? point->group : "", point->group ? ":" : "", point->name);
    error->code = ENOENT;
    if (image->kind != IMAGE_USER)
        return error_hint(error, "nor has a file in the cache; give the program to -x");

    AUTO_VEC marker_vec markers = {0};
    AUTO_VEC string_vec names = {0};
    markers_read(image->elf, &markers);
    struct nearest_name nearest = {.wanted = point->name};
    VEC_FOREACH (marker, &markers) {
        nearest_offer(&nearest, marker->name);
        VEC_PUSH(&names, arena_printf(&image->arena, "sdt_%s:%s", marker->provider, marker->name));
    }
    VEC_SORT(&names, compare_strings);
    AUTO(out_deinit) struct out list = {0};
    for (size_t i = 0, shown = 0; i < names.count && shown <= MARKERS_SHOWN; i++)
        if (!i || !text_equals(names.items[i], names.items[i - 1]))
            out_printf(&list, "%s%s", i ? ", " : "",
                       shown++ < MARKERS_SHOWN ? names.items[i] : "...");
    return names.count
               ? error_hint(nearest_hint(&nearest, error), "its markers are %s", out_peek(&list))
               : error;
}
