#include "probe/fetch/fields.h"

#include "base/text.h"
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

bool spec_is_readable_at(struct probe_image *image, const struct probe_spec *spec,
                         struct probe_site *site)
{
    for (size_t i = 0; i < spec->argument_count; i++) {
        const struct probe_argument *argument = &spec->arguments[i];
        if (argument->kind == ARGUMENT_VARS || argument->kind == ARGUMENT_PARAMS)
            return false;
        struct fetch_result fetched;
        AUTO_PTR(error_free) struct error *error = fetch_argument(image, site, argument, &fetched);
        if (error)
            return false;
    }
    return true;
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
        IMAGE_CAVEAT(builder->image, "%s", text);
}

static struct error *append(struct field_builder *builder, struct field_list *to, const char *label,
                            struct fetch_result fetched)
{
    TRY(field_list_append(to, label, fetched));
    remark(builder, fetched.remark);
    return NULL;
}

static struct error *add_all_variables(struct field_builder *builder, struct probe_site *site,
                                       const struct probe_argument *argument, struct field_list *to)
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
            if ((variable->role == VARIABLE_LOCAL) != locals || field_list_has(to, variable->name))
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
                                  const struct probe_argument *argument, struct field_list *to)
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
    AUTO(field_list_deinit)
    struct field_list to = {.arena = &builder->image->arena, .fields = fields};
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
    return field_list_finish(&to, site->function);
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
        return strstr(error->message, "per-") || strstr(error->message, "KALLSYMS") ||
                       strstr(error->message, "thread-local")
                   ? error
                   : hint_at_lines(image, &outcome->missed_at, argument, error);
    }
    for (size_t i = 0; i < builder->spec->argument_count; i++) {
        const struct argument_outcome *outcome = &builder->outcomes[i];
        if (outcome->missed)
            IMAGE_CAVEAT(
                image,
                "%zu of %zu sites lack '%s', and their events have no such field\nat %s, %.*s",
                outcome->missed, outcome->missed + outcome->found, builder->spec->arguments[i].text,
                describe_site(image, &outcome->missed_at),
                (int)strcspn(outcome->first_miss->message, "\n"), outcome->first_miss->message);
    }
    return NULL;
}
