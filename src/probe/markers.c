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

void marker_operands(const struct sdt_marker *marker, struct arena *arena, string_vec *operands)
{
    for (const char *at = marker->arguments, *operand; (operand = next_operand(&at, arena));)
        VEC_PUSH(operands, operand);
}

static struct error *append(struct probe_image *image, struct field_list *list, const char *label,
                            struct fetch_result fetched)
{
    if (fetched.remark)
        IMAGE_CAVEAT(image, "%s", fetched.remark);
    return field_list_append(list, label, fetched);
}

static struct error *add_all(struct probe_image *image, const struct sdt_marker *marker,
                             const string_vec *operands, struct field_list *list)
{
    for (size_t i = 0; i < operands->count; i++) {
        struct fetch_result fetched = {
            .field = {.name = arena_printf(list->arena, "arg%zu", i + 1)}};
        const char *why_not =
            marker_operand_fetch(image, marker, operands->items[i], NULL, &fetched);
        if (why_not)
            IMAGE_CAVEAT(image, "a site of %s:%s lacks %s, since %s", marker->provider,
                         marker->name, fetched.field.name, why_not);
        else
            TRY(append(image, list, NULL, fetched));
    }
    return NULL;
}

/* Those that the spec names, under its labels and types. */
static struct error *add_chosen(struct probe_image *image, const struct sdt_marker *marker,
                                const struct probe_spec *spec, const string_vec *operands,
                                struct field_list *list)
{
    for (size_t i = 0; i < spec->argument_count; i++) {
        const struct probe_argument *argument = &spec->arguments[i];
        const char *name = argument->base ? argument->base + (*argument->base == '$') : "";
        const char *digits = argument->step_count ? NULL : text_after(name, "arg");
        uint64_t position;
        if (!digits || !parse_u64(digits, &position) || position - 1 >= operands->count)
            return error_usage("'%s' is not an argument that the marker %s can give\n"
                               "write [NAME=]argN[:TYPE]; without any, all are recorded",
                               argument->text, spec->point.name);
        struct fetch_result fetched = {.field = {.name = name}};
        const char *why_not = marker_operand_fetch(image, marker, operands->items[position - 1],
                                                   argument->type, &fetched);
        if (why_not)
            return error_usage("'%s' is not an argument that the marker %s can give, since %s",
                               argument->text, spec->point.name, why_not);
        TRY(append(image, list, argument->label, fetched));
    }
    return NULL;
}

static struct error *add_fields(struct probe_image *image, const struct sdt_marker *marker,
                                const struct probe_spec *spec, struct probe_definition *definition)
{
    struct arena *arena = &image->arena;
    AUTO_VEC string_vec operands = {0};
    marker_operands(marker, arena, &operands);
    AUTO_VEC probe_field_vec fields = {0};
    AUTO(field_list_deinit) struct field_list list = {.arena = arena, .fields = &fields};
    TRY(spec->argument_count ? add_chosen(image, marker, spec, &operands, &list)
                             : add_all(image, marker, &operands, &list));
    TRY(field_list_finish(&list, marker->name));
    if (fields.count)
        definition->fields = arena_copy(arena, fields.items, fields.count * sizeof *fields.items);
    definition->field_count = fields.count;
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
        TRY(add_fields(image, marker, spec, &definition));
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
