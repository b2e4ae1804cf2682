#include "probe/define.h"

#include "base/text.h"
#include "probe/sites/instances.h"
#include "probe/sites/placement.h"

#include <ctype.h>
#include <inttypes.h>

static const char *group_for(struct probe_image *image)
{
    if (image->kind != IMAGE_USER)
        return "probe";
    const char *name = path_basename(image->path);
    int length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_')
        length++;
    return tracefs_legal_name(arena_printf(&image->arena, "probe_%.*s", length, name), "",
                              EVENT_NAME_MAX, &image->arena);
}

static const char *suffix_for(struct probe_image *image, const struct probe_spec *spec,
                              const struct probe_site *site)
{
    const struct probe_point *point = &spec->point;
    if (site->kind != SITE_PLAIN)
        return spec->event && text_ends_with(spec->event, "__return") ? "" : "__return";
    if (point->kind == POINT_LINE && point->number && !spec->event &&
        !point_names_file(image, point))
        return arena_printf(&image->arena, "_L%" PRIu64, point->number);
    return "";
}

static const char *describe(struct probe_image *image, const struct probe_spec *spec,
                            const struct probe_site *site)
{
    const struct probe_point *point = &spec->point;
    bool by_file = (point->kind == POINT_LINE || point->kind == POINT_PATTERN) &&
                   point_names_file(image, point);
    AUTO(out_deinit) struct out text = {0};
    out_printf(&text, "on %s", point->glob && !by_file ? site->function : point->name);
    if (point->source && !strchr(site->function, '@'))
        out_printf(&text, "@%s", point->source);
    if (point->kind == POINT_LINE || point->kind == POINT_OFFSET)
        out_printf(&text, "%c%" PRIu64, point->kind == POINT_LINE ? ':' : '+', point->number);
    else if (point->kind == POINT_PATTERN)
        out_printf(&text, ";%s", point->pattern);
    else if (point->kind == POINT_RETURN)
        out_string(&text, "%return");
    if (image->kind != IMAGE_KERNEL)
        out_printf(&text, " in %s", image->module ? image->module : image->path);
    for (size_t i = 0; i < spec->argument_count; i++)
        out_printf(&text, "%s %s", i ? "" : " with", spec->arguments[i].text);
    return arena_strdup(&image->arena, out_peek(&text));
}

static struct error *set_place(struct probe_image *image, const struct probe_site *site,
                               struct probe_definition *definition)
{
    if (image->kind == IMAGE_USER) {
        definition->path = image->path;
        if (!elf_file_address_to_offset(image->elf, site->address, &definition->offset))
            return error_new(
                "%s does not hold the code of %s\ngive -x the program itself, not its debug file",
                image->name, site->function);
        return NULL;
    }
    definition->place = image_kernel_address(image, site->symbol, site->address);
    if (!definition->place)
        return error_new(
            "cannot tell the kernel which %s is meant: several have that name, and their "
            "addresses are hidden (kernel.kptr_restrict) or have no unique neighbour",
            site->function);
    if (image->module)
        definition->place = arena_printf(&image->arena, "%s:%s", image->module, definition->place);
    return NULL;
}

/* A line keeps its own instruction, which reports show. */
static enum placement placement_for(const struct probe_spec *spec, const struct probe_site *site)
{
    if (spec->point.exact)
        return PLACEMENT_EXACT;
    return spec->point.kind == POINT_ENTRY || site->kind == SITE_KERNEL_RETURN ? PLACEMENT_CHEAP
                                                                               : PLACEMENT_SAFE;
}

struct error *probe_define(struct probe_image *image, const struct probe_spec *spec,
                           struct probe_site *site, const probe_field_vec *fields,
                           definition_vec *definitions)
{
    struct arena *arena = &image->arena;
    struct probe_definition definition = {
        .group = spec->group ? spec->group : group_for(image),
        .event = tracefs_legal_name(spec->event ? spec->event : site->function,
                                    suffix_for(image, spec, site), EVENT_NAME_MAX, arena),
        .is_return = site->kind == SITE_KERNEL_RETURN,
        .fields = fields->count
                      ? arena_copy(arena, fields->items, fields->count * sizeof *fields->items)
                      : NULL,
        .field_count = fields->count,
        .spec = spec->text,
        .function = site->function,
        .description = describe(image, spec, site),
        .named_by_user = spec->event != NULL,
        .dispensable = image->options->force ||
                       (image->kind != IMAGE_USER && (site->inlined || spec->point.glob)),
    };
    if (strlen(definition.group) > EVENT_NAME_MAX)
        return error_usage("a group's name may have at most %d characters", EVENT_NAME_MAX);
    TRY(set_place(image, site, &definition));
    definition.asked_offset = definition.offset;

    /* Aliases that match one wildcard come to one place, which an event takes only once. */
    for (size_t i = definitions->count; i-- && definitions->items[i].spec == spec->text;) {
        const struct probe_definition *other = &definitions->items[i];
        if (definitions_share_event(other, &definition) && other->path == definition.path &&
            (other->path ? other->asked_offset == definition.offset
                         : text_equals(other->place, definition.place)))
            return NULL;
    }
    if (image->kind == IMAGE_USER)
        TRY(uprobe_place(image, site, placement_for(spec, site), definitions, &definition));
    VEC_PUSH(definitions, definition);
    return NULL;
}
