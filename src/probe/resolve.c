#include "probe/resolve.h"

#include "base/text.h"
#include "probe/call_fields.h"
#include "probe/define.h"
#include "probe/dwarf/dies.h"
#include "probe/entries/entries.h"
#include "probe/fetch/fields.h"
#include "probe/markers.h"
#include "probe/probe_cache.h"
#include "probe/sites/exits.h"
#include "probe/sites/go_prologue.h"
#include "probe/sites/instances.h"
#include "probe/sites/placement.h"
#include "probe/sites/points.h"
#include "probe/sites/return_safety.h"
#include "probe/sites/statements.h"
#include "probe/temporary.h"

#include <errno.h>

enum {
    MOST_TIMED_CALLS = 4096 /* the kernel's limit on the calls that one return probe follows */
};

/* A wildcard does without a function that cannot be probed safely. Takes `error`. */
static struct error *excuse(struct probe_image *image, const struct probe_spec *spec,
                            const struct probe_site *site, struct error *error,
                            string_vec *left_out)
{
    if (!error || error->code != ENOEXEC || !spec->point.glob)
        return error;
    IMAGE_CAVEAT(image, "left out %s: %.*s", site->function, (int)strcspn(error->message, "\n"),
                 error->message);
    VEC_PUSH(left_out, site->function);
    error_free(error);
    return NULL;
}

/* The other sites of such a function would count only some of its calls. */
static struct error *drop_left_out(const struct probe_spec *spec, const string_vec *left_out,
                                   definition_vec *definitions, size_t first)
{
    size_t kept = first;
    for (size_t i = first; i < definitions->count; i++) {
        bool dropped = false;
        VEC_FOREACH (function, left_out) {
            dropped |= text_equals(*function, definitions->items[i].function);
        }
        if (!dropped)
            definitions->items[kept++] = definitions->items[i];
    }
    definitions->count = kept;
    return kept == first && left_out->count
               ? error_new("cannot probe any function that matches %s safely", spec->point.name)
               : NULL;
}

/* A wildcard with too many sites does without its inlined copies, as in perf, if that is enough. */
static struct error *keep_to_limit(const struct probe_image *image, const struct probe_spec *spec,
                                   site_vec *sites)
{
    size_t limit = probe_options_limit(image->options);
    size_t count = sites->count, own = 0;
    if (count <= limit)
        return NULL;
    VEC_FOREACH (site, sites)
        if (!site->inlined)
            sites->items[own++] = *site;
    sites->count = own;
    if (!spec->point.glob || spec->point.kind != POINT_ENTRY || !own || own > limit)
        return error_new("too many probe points: %s has %zu, and the limit is %zu\n"
                         "raise it with --max-probes, or narrow the probe%s",
                         spec->point.name, count, limit,
                         own && own < count ? ", as --no-inlines does" : "");
    IMAGE_CAVEAT(image,
                 "left out the %zu inlined copies that match %s; --max-probes=%zu takes them too",
                 count - own, spec->point.name, count);
    return NULL;
}

static bool reads_raw_registers(const struct probe_spec *spec)
{
    for (size_t i = 0; i < spec->argument_count; i++)
        if (spec->arguments[i].kind == ARGUMENT_RAW && strpbrk(spec->arguments[i].base, "%$") &&
            !text_equals(spec->arguments[i].base, "$comm"))
            return true;
    return false;
}

/* Unoptimised code starts with a push, which the kernel emulates. But a stack that is taken there
 * by frame pointers lacks the caller. */
static bool is_cheaper_on_entry(struct probe_image *image, const struct probe_spec *spec,
                                struct probe_site *site)
{
    return image->kind == IMAGE_USER && image->arch == ARCH_X86_64 &&
           image->options->addresses_unused && site_frame(site) &&
           !die_is_optimised(&site->frame) && spec_is_readable_at(image, spec, site);
}

void probe_adjust_entry(struct probe_image *image, struct probe_site *site, bool for_variables)
{
    if (site->by_address || site->kind != SITE_PLAIN || site->address != site->frame_entry)
        return;
    /* Go starts a function again after growing its stack, which would count as a second call. */
    if (site_frame(site) && image_is_go(image) && die_language(&site->frame) == DW_LANG_Go)
        site->address = prologue_end(site);
    else if (!site_frame(site) && image_is_go(image))
        site->address = go_past_stack_check(image, site);
    else if (for_variables)
        site_skip_prologue(image, site);
}

static void adjust_entry(struct probe_image *image, const struct probe_spec *spec,
                         struct probe_site *site)
{
    probe_adjust_entry(image, site,
                       site->kind == SITE_PLAIN && site->address == site->frame_entry &&
                           spec_reads_variables(spec) && !reads_raw_registers(spec) &&
                           !is_cheaper_on_entry(image, spec, site));
}

static bool reads_result(const struct probe_spec *spec)
{
    for (size_t i = 0; i < spec->argument_count; i++)
        if (strstr(spec->arguments[i].text, "$retval"))
            return true;
    return false;
}

static struct error *replace_with_exits(struct probe_image *image, const struct probe_spec *spec,
                                        site_vec *sites, string_vec *left_out)
{
    AUTO_VEC site_vec entries = *sites;
    *sites = (site_vec){0};
    VEC_FOREACH (entry, &entries) {
        TRY(excuse(image, spec, entry, exits_for_return(image, entry, reads_result(spec), sites),
                   left_out));
    }
    return NULL;
}

static struct error *resolve_point(struct probe_image *image, const struct probe_spec *spec,
                                   definition_vec *definitions)
{
    size_t first = definitions->count;
    AUTO_VEC string_vec left_out = {0};
    AUTO_VEC site_vec sites = {0};
    TRY(point_sites(image, &spec->point, &sites));
    TRY(keep_to_limit(image, spec, &sites));
    if (spec->point.kind == POINT_RETURN)
        TRY(replace_with_exits(image, spec, &sites, &left_out));

    AUTO(field_builder_deinit) struct field_builder builder;
    field_builder_init(&builder, image, spec);
    VEC_FOREACH (site, &sites) {
        AUTO_VEC probe_field_vec fields = {0};
        adjust_entry(image, spec, site);
        TRY(field_builder_add(&builder, site, &fields));
        entry_take_detour(image, site, &fields);
        TRY(excuse(image, spec, site, probe_define(image, spec, site, &fields, definitions),
                   &left_out));
    }
    entries_tell_doubts(image, &sites);
    TRY(drop_left_out(spec, &left_out, definitions, first));
    return field_builder_finish(&builder);
}

/* A marker or a cached probe comes as a definition, which another tool may have written. */
static struct error *place_ready_made(struct probe_image *image, enum placement placement,
                                      definition_vec *definitions, size_t first)
{
    for (size_t i = first; i < definitions->count && image->kind == IMAGE_USER; i++) {
        struct probe_definition *definition = &definitions->items[i];
        definition->asked_offset = definition->offset;
        struct probe_site site = {.function = definition->event};
        if (!elf_file_offset_to_address(image->elf, definition->offset, &site.address))
            return error_new("%s has no code for %s", image->name, definition->event);
        site.symbol = image_function_at(image, site.address);
        site.frame_entry = site.symbol ? site.symbol->address : 0;
        const char *hazard = definition->is_return && !image->options->force
                                 ? kernel_return_hazard(image, &site)
                                 : NULL;
        if (hazard)
            return exits_refuse_kernel_return(&site, "the cache has it as the kernel's kind",
                                              hazard);
        TRY(uprobe_place(image, &site, placement, &(definition_vec){definitions->items, i},
                         definition));
    }
    return NULL;
}

static struct error *resolve_named(struct probe_image *image, const struct probe_spec *spec,
                                   definition_vec *definitions)
{
    size_t before = definitions->count;
    if (image->kind == IMAGE_USER)
        TRY(markers_resolve(image, spec, definitions));
    if (definitions->count > before)
        return place_ready_made(image, PLACEMENT_EXACT, definitions, before);
    probe_cache_resolve(image, spec, definitions);
    if (definitions->count == before)
        return markers_not_found(image, &spec->point);
    return spec->argument_count
               ? error_usage("a cached probe brings its own arguments, and takes no others")
               : place_ready_made(image, PLACEMENT_SAFE, definitions, before);
}

struct error *probe_resolve(struct probe_image *image, const struct probe_spec *spec,
                            definition_vec *definitions)
{
    if (spec->point.kind == POINT_NAMED)
        return resolve_named(image, spec, definitions);
    size_t before = definitions->count;
    struct error *error = resolve_point(image, spec, definitions);
    if (!error)
        return NULL;
    /* The cache keeps a probe usable after the debug information has gone. */
    definitions->count = before;
    if (!image_dwarf(image))
        probe_cache_resolve(image, spec, definitions);
    if (definitions->count == before)
        return error;
    error_free(error);
    return place_ready_made(image, PLACEMENT_SAFE, definitions, before);
}

/* The arguments that are read on entry, or else those that are read from the result. */
static struct probe_spec part_of_call(const struct probe_spec *spec, bool result,
                                      struct arena *arena)
{
    struct probe_spec part = *spec;
    part.arguments = ARENA_ARRAY(arena, struct probe_argument, spec->argument_count);
    part.argument_count = 0;
    for (size_t i = 0; i < spec->argument_count; i++) {
        struct probe_argument argument = spec->arguments[i];
        if (argument.kind == ARGUMENT_RETVAL && !argument.label && !argument.step_count)
            argument.label = PROBE_FIELD_RESULT;
        if ((strstr(argument.text, "$retval") != NULL) == result)
            part.arguments[part.argument_count++] = argument;
    }
    return part;
}

static struct error *define_exits(struct field_builder *results, struct probe_site *entry,
                                  definition_vec *definitions)
{
    struct probe_image *image = results->image;
    AUTO_VEC site_vec exits = {0};
    TRY(exits_for_latency(image, entry, &exits));
    bool returns = false;
    VEC_FOREACH (site, &exits) {
        AUTO_VEC probe_field_vec fields = {0};
        /* The result has the timed function's type, whichever function returns it. */
        struct probe_site typed = *entry;
        typed.address = site->address;
        typed.kind = site->kind;
        returns |= site->kind != SITE_TAIL_CALL;
        if (site->kind != SITE_TAIL_CALL)
            TRY(field_builder_add(results, &typed, &fields));
        TRY(call_fields_add(image, entry, site, &fields));
        TRY(probe_define(image, results->spec, site, &fields, definitions));
        VEC_LAST(definitions).is_exit = true;
        VEC_LAST(definitions).most_active = image->kind == IMAGE_USER ? 0 : MOST_TIMED_CALLS;
    }
    if (returns || !results->spec->argument_count)
        return NULL;
    struct error *error =
        error_new("%s has no $retval: it always leaves by a tail call that cannot be followed",
                  entry->function);
    error->code = ENOEXEC;
    return error;
}

struct error *probe_resolve_latency(struct probe_image *image, const struct probe_spec *spec,
                                    definition_vec *definitions)
{
    if (spec->point.kind != POINT_ENTRY)
        return error_usage("'%s' is not a function; a latency is measured from a function's entry",
                           spec->text);
    size_t first = definitions->count;
    AUTO_VEC string_vec left_out = {0};
    AUTO_VEC site_vec sites = {0};
    TRY(point_sites(image, &spec->point, &sites));
    TRY(sites_drop_inlined(image, spec->point.name, "a latency", &sites));
    TRY(keep_to_limit(image, spec, &sites));

    struct probe_spec on_entry = part_of_call(spec, false, &image->arena);
    struct probe_spec on_return = part_of_call(spec, true, &image->arena);
    AUTO(field_builder_deinit) struct field_builder builder;
    AUTO(field_builder_deinit) struct field_builder results;
    field_builder_init(&builder, image, &on_entry);
    field_builder_init(&results, image, &on_return);
    VEC_FOREACH (site, &sites) {
        if (site > sites.items && site->frame_entry == site[-1].frame_entry)
            continue; /* an alias */
        /* The kernel runs the newest probe of an instruction first, and an entry may be an exit. */
        TRY(excuse(image, spec, site, define_exits(&results, site, definitions), &left_out));
        AUTO_VEC probe_field_vec fields = {0};
        adjust_entry(image, &on_entry, site);
        TRY(field_builder_add(&builder, site, &fields));
        TRY(call_fields_add(image, site, site, &fields));
        entry_take_detour(image, site, &fields);
        TRY(excuse(image, spec, site, probe_define(image, spec, site, &fields, definitions),
                   &left_out));
    }
    entries_tell_doubts(image, &sites);
    TRY(drop_left_out(spec, &left_out, definitions, first));
    TRY(field_builder_finish(&results));
    return field_builder_finish(&builder);
}
