#include "probe/fetch/fields.h"

#include "base/text.h"
#include "event/probe_fields.h"
#include "probe/sites/regions.h"
#include "probe/sites/source.h"
#include "probe/sites/statements.h"
#include "probe/spec/function_name.h"

#include <errno.h>

enum {
    LINES_TRIED = 80,
    LINES_SHOWN = 5
};

bool spec_reads_variables(const struct probe_spec *spec)
{
    for (size_t i = 0; i < spec->argument_count; i++)
        if (spec->arguments[i].kind != ARGUMENT_RAW && spec->arguments[i].kind != ARGUMENT_RETVAL)
            return true;
    return false;
}

void field_builder_init(struct field_builder *builder, struct probe_image *image,
                        const struct probe_spec *spec)
{
    *builder = (struct field_builder){
        .image = image,
        .spec = spec,
        .outcomes = NEW_ARRAY(struct argument_outcome, spec->argument_count + 1)};
}

void field_builder_deinit(struct field_builder *builder)
{
    for (size_t i = 0; i < builder->spec->argument_count; i++)
        error_free(builder->outcomes[i].first_miss);
    free(builder->outcomes);
    map_deinit(&builder->said);
}

static void remark(struct field_builder *builder, const char *text)
{
    if (text && !(*map_at(&builder->said, hash_bytes(text, strlen(text))))++)
        IMAGE_NOTICE(builder->image, "%s", text);
}

static bool is_taken(const probe_field_vec *fields, const char *name)
{
    static const char *const reserved[] = {"common_type",    "common_flags", "common_preempt_count",
                                           "common_pid",     "common_tgid",  "__probe_ip",
                                           "__probe_ret_ip", "__probe_func"};
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (text_equals(name, reserved[i]))
            return true;
    VEC_FOREACH (field, fields) {
        if (field->name && text_equals(field->name, name))
            return true;
    }
    return false;
}

struct site_fields {
    probe_field_vec *fields;
    probe_field_vec companions; /* they go last, so that arg1, arg2... keep their numbers */
};

static void site_fields_deinit(struct site_fields *site_fields)
{
    VEC_FREE(&site_fields->companions);
}

static struct error *append(struct field_builder *builder, struct site_fields *to,
                            const char *label, struct fetch_result fetched)
{
    struct arena *arena = &builder->image->arena;
    const char *name = label ? label : fetched.field.name;
    const char *suffix = fetched.signed_bits ? SIGNED_BITS_SUFFIX
                         : fetched.is_real   ? PROBE_REAL_SUFFIX
                                             : "";
    size_t limit = FIELD_NAME_MAX - strlen(suffix);
    if (label && (is_taken(to->fields, label) || strlen(label) > limit))
        return error_usage("'%s' cannot name a field: it is %s", label,
                           strlen(label) > limit ? "too long for the kernel" : "taken");
    fetched.field.name = name ? tracefs_legal_name(name, "", limit, arena) : NULL;
    for (unsigned number = 1; name && is_taken(to->fields, fetched.field.name); number++)
        fetched.field.name =
            tracefs_legal_name(name, arena_printf(arena, "_%u", number), limit, arena);
    VEC_PUSH(to->fields, fetched.field);

    if (*suffix) {
        name = name ? fetched.field.name : arena_printf(arena, "arg%zu", to->fields->count);
        VEC_PUSH(&to->companions,
                 (struct probe_field){arena_printf(arena, "%s%s", name, suffix),
                                      arena_printf(arena, "\\%u", fetched.signed_bits), "u8"});
    }
    remark(builder, fetched.remark);
    return NULL;
}

static struct error *add_all_variables(struct field_builder *builder, struct probe_site *site,
                                       const struct probe_argument *argument,
                                       struct site_fields *to)
{
    struct probe_image *image = builder->image;
    AUTO_VEC variable_vec variables = {0};
    variables_in_scope(image, site, &variables);
    struct ctype result;
    if (!variables.count && !site_frame(site) && !site_result_type(image, site, &result)) {
        struct error *error = image_dwarf(image)
                                  ? error_new("%s has no debug information, which %s needs",
                                              site->function, argument->text)
                                  : image_lacks_dwarf(image, argument->text);
        error->code = ENODATA;
        return error;
    }
    for (int locals = 0; locals <= (argument->kind == ARGUMENT_VARS); locals++) {
        VEC_FOREACH (variable, &variables) {
            if ((variable->role == VARIABLE_LOCAL) != locals ||
                is_taken(to->fields, variable->name))
                continue;
            struct fetch_result fetched;
            AUTO_PTR(error_free)
            struct error *missed = fetch_variable(image, site, variable, argument, &fetched);
            if (!missed)
                TRY(append(builder, to, NULL, fetched));
            else if (!locals)
                remark(builder, arena_printf(&image->arena, "%s leaves out a parameter: %s",
                                             argument->text, missed->message));
        }
    }
    return NULL;
}

static struct error *add_argument(struct field_builder *builder, struct probe_site *site,
                                  const struct probe_argument *argument, struct site_fields *to)
{
    if (argument->kind == ARGUMENT_VARS || argument->kind == ARGUMENT_PARAMS)
        return add_all_variables(builder, site, argument, to);
    struct fetch_result fetched;
    TRY(fetch_argument(builder->image, site, argument, &fetched));
    return append(builder, to, argument->label, fetched);
}

struct error *field_builder_add(struct field_builder *builder, struct probe_site *site,
                                probe_field_vec *fields)
{
    AUTO(site_fields_deinit) struct site_fields to = {fields};
    for (size_t i = 0; i < builder->spec->argument_count; i++) {
        struct argument_outcome *outcome = &builder->outcomes[i];
        struct error *error = add_argument(builder, site, &builder->spec->arguments[i], &to);
        if (error && error->code != ENODATA && error->code != ENOENT)
            return error;
        outcome->found += !error;
        outcome->missed += error != NULL;
        if (error && !outcome->first_miss)
            outcome->missed_at = *site;
        outcome->first_miss = error_first(outcome->first_miss, error);
    }
    VEC_FOREACH (companion, &to.companions) {
        VEC_PUSH(fields, *companion);
    }
    if (fields->count > SPEC_MAX_ARGUMENTS)
        return error_new(
            "%s would have %zu fields, and the kernel allows %d\nname the variables that you need",
            site->function, fields->count, SPEC_MAX_ARGUMENTS);
    return NULL;
}

static bool lives_at_line(struct probe_image *image, struct source_region *region, uint32_t line,
                          const struct probe_argument *argument)
{
    AUTO_VEC site_vec sites = {0};
    region_sites(image, region, &line, 1, &sites);
    VEC_FOREACH (site, &sites) {
        struct fetch_result fetched;
        site->symbol = image_function_at(image, site->address);
        site_skip_prologue(image, site);
        AUTO_PTR(error_free) struct error *error = fetch_argument(image, site, argument, &fetched);
        if (error)
            return false;
    }
    return sites.count;
}

/* Tries the function's lines, from the site's outwards. */
static struct error *hint_at_lines(struct probe_image *image, struct probe_site *site,
                                   const struct probe_argument *argument, struct error *error)
{
    AUTO(regions_deinit) struct source_regions regions = {0};
    regions_add_site(&regions, image, site);
    struct source_region *region = regions.list.items;
    AUTO_VEC u32_vec lines = {0};
    struct statement_row here;
    if (!region || !statement_row_at(&site->frame, site->address, &here))
        return error;
    region_lines(image, region, &lines);
    if (site->begins_scope || site->kind != SITE_PLAIN ||
        !source_paths_equal(here.file, region->path))
        here.line = region->function_line;

    size_t high = 0;
    while (high < lines.count && lines.items[high] < here.line)
        high++;
    AUTO(out_deinit) struct out list = {0};
    for (size_t low = high, shown = 0;
         (low || high < lines.count) && high - low < LINES_TRIED && shown < LINES_SHOWN;) {
        bool down = low && (high == lines.count ||
                            here.line - lines.items[low - 1] <= lines.items[high] - here.line);
        uint32_t line = down ? lines.items[--low] : lines.items[high++];
        if (lives_at_line(image, region, line, argument))
            out_printf(&list, "%s%s:%u (%s:%u)", shown++ ? ", " : "", site->function,
                       line - region->function_line, path_basename(region->path), line);
    }
    return list.length
               ? error_hint(error, "the nearest lines where it can be read are %s", out_peek(&list))
               : error_hint(error, "it can be read at no line nearby; 'sonde probe -V --range' "
                                   "shows where variables live");
}

static const char *describe_site(struct probe_image *image, const struct probe_site *site)
{
    return site->symbol ? arena_printf(&image->arena, "%s+%ju",
                                       function_name_of(site->symbol->name, &image->arena).name,
                                       (uintmax_t)(site->address - site->symbol->address))
                        : site->function;
}

struct error *field_builder_finish(struct field_builder *builder)
{
    struct probe_image *image = builder->image;
    for (size_t i = 0; i < builder->spec->argument_count; i++) {
        struct argument_outcome *outcome = &builder->outcomes[i];
        const struct probe_argument *argument = &builder->spec->arguments[i];
        if (outcome->found || !outcome->missed)
            continue;
        struct error *error = STEAL(outcome->first_miss);
        bool exists = error->code == ENODATA && argument->kind == ARGUMENT_VARIABLE;
        error->code = ENODATA; /* the function was found, so no other file is to be searched */
        if (!exists)
            return error;
        error = error_context(error, "cannot read '%s' at %s", argument->text,
                              describe_site(image, &outcome->missed_at));
        return strstr(error->message, "per-") || strstr(error->message, "thread-local")
                   ? error
                   : hint_at_lines(image, &outcome->missed_at, argument, error);
    }
    for (size_t i = 0; i < builder->spec->argument_count; i++) {
        const struct argument_outcome *outcome = &builder->outcomes[i];
        if (outcome->missed)
            IMAGE_NOTICE(
                image,
                "%zu of %zu sites lack '%s', and their events have no such field\nat %s, %.*s",
                outcome->missed, outcome->missed + outcome->found, builder->spec->arguments[i].text,
                describe_site(image, &outcome->missed_at),
                (int)strcspn(outcome->first_miss->message, "\n"), outcome->first_miss->message);
    }
    return NULL;
}
