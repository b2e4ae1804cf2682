#include "stap/check/checker.h"

#include <errno.h>
#include <fnmatch.h>

enum {
    DEEPEST_ALIAS = 64,
    MOST_EXPANSIONS = 100000
};

static const struct {
    const char *name;
    enum stap_site_kind kind;
} own_points[] = {
    {"begin", STAP_SITE_BEGIN},
    {"end", STAP_SITE_END},
    {"error", STAP_SITE_ERROR},
    {"never", STAP_SITE_BEGIN},
};

struct stap_point_walk {
    struct stap_checker *checker;
    stap_expansion_vec *found;
    size_t steps;
    int depth;
    struct error *fatal; /* which no ? excuses */
};

typedef VEC(const struct stap_alias *) alias_vec;

static const char *spell(struct arena *arena, struct stap_point point)
{
    AUTO(out_deinit) struct out out = {0};
    stap_point_print(&out, &point);
    return arena_strdup(arena, out_peek(&out));
}

/* Without the arguments. */
static const char *form_of(struct arena *arena, struct stap_point point)
{
    AUTO(out_deinit) struct out out = {0};
    for (size_t i = 0; i < point.count; i++)
        out_printf(&out, "%s%s", i ? "." : "", point.components[i].name);
    return arena_strdup(arena, out_peek(&out));
}

static bool has_text(struct stap_point point, const char *text)
{
    for (size_t i = 0; i < point.count; i++)
        if (strstr(point.components[i].name, text))
            return true;
    return false;
}

static bool name_matches(const char *pattern, const char *name)
{
    return strchr(pattern, '*') ? fnmatch(pattern, name, 0) == 0 : text_equals(pattern, name);
}

/* Whether the name matches the first components of the pattern. */
static bool starts_with(struct stap_point pattern, const struct stap_point *name)
{
    if (name->count > pattern.count)
        return false;
    for (size_t i = name->count; i--;) {
        const struct stap_component *a = &pattern.components[i], *b = &name->components[i];
        if (a->type != b->type || !name_matches(a->name, b->name) ||
            (a->type == STAP_LONG && a->argument.number != b->argument.number) ||
            (a->type == STAP_STRING && !text_equals(a->argument.string, b->argument.string)))
            return false;
    }
    return true;
}

static bool is_being_expanded(const struct stap_alias *alias, const struct stap_alias_path *path)
{
    while (path && path->probe != alias->probe)
        path = path->outer;
    return path;
}

/* Those that match the whole pattern, and those that leave a suffix. */
static void find_aliases(struct stap_checker *checker, struct stap_point pattern,
                         const struct stap_alias_path *path, alias_vec *whole, alias_vec *partial)
{
    const char *deep = has_text(pattern, "**") ? spell(checker->arena, pattern) : NULL;
    const char *first = pattern.components[0].name, *stars = strstr(first, "**");
    if (stars)
        first = arena_copy(checker->arena, first, (size_t)(stars - first) + 1);
    const char *second =
        pattern.count > 1 && !has_text(pattern, "*") ? pattern.components[1].name : NULL;
    AUTO_VEC string_vec families = {0};
    if (strchr(first, '*'))
        stap_library_names(checker->library, STAP_NAME_ALIAS, &families);
    else
        VEC_PUSH(&families, first);
    VEC_FOREACH (family, &families) {
        if (!name_matches(first, *family))
            continue;
        const stap_definition_vec *aliases =
            stap_library_find_aliases(checker->library, *family, second);
        VEC_FOREACH (each, aliases) {
            const struct stap_alias *alias = *each;
            bool matches = deep ? name_matches(deep, spell(checker->arena, *alias->name))
                                : starts_with(pattern, alias->name);
            alias_vec *list = deep || alias->name->count == pattern.count ? whole : partial;
            if (matches && !is_being_expanded(alias, path))
                VEC_PUSH(list, alias);
        }
    }
}

/* The pattern with the form's names, and with its own arguments. False if they do not match. */
static bool fit_form(struct arena *arena, struct stap_point pattern, const char *form,
                     struct stap_point *exact)
{
    AUTO_VEC string_vec names = {0};
    text_split(form, ".", arena, &names);
    if ((names.count != pattern.count && !has_text(pattern, "**")) || names.count < pattern.count ||
        !name_matches(form_of(arena, pattern), form))
        return false;
    struct stap_component *components = ARENA_ARRAY(arena, struct stap_component, names.count);
    for (size_t i = 0; i < names.count; i++) {
        components[i] = i < pattern.count ? pattern.components[i] : (struct stap_component){0};
        components[i].name = names.items[i];
    }
    *exact = (struct stap_point){components, names.count};
    return true;
}

static struct error *resolve_forms(struct stap_checker *checker, struct stap_point pattern,
                                   stap_site_vec *sites)
{
    const struct stap_backend *backend = checker->backend;
    struct error *error = NULL;
    struct stap_point exact;
    for (const char *const *form = backend->forms; form && *form; form++)
        if (fit_form(checker->arena, pattern, *form, &exact))
            error = error_first(error, backend->resolve(backend->self, &exact, sites));
    return error;
}

static struct error *find_sites(struct stap_checker *checker, struct stap_point point,
                                stap_site_vec *sites)
{
    const struct stap_component *first = &point.components[0];
    for (size_t i = 0; i < COUNT_OF(own_points) && point.count == 1; i++) {
        if (first->type == STAP_STRING || !name_matches(first->name, own_points[i].name))
            continue;
        struct stap_component exact = *first;
        exact.name = own_points[i].name;
        struct stap_site *site = ARENA_NEW(checker->arena, struct stap_site);
        site->kind = own_points[i].kind;
        site->name = spell(checker->arena, (struct stap_point){&exact, 1});
        VEC_PUSH(sites, site);
    }
    if (sites->count && !has_text(point, "*"))
        return NULL;
    return checker->backend->resolve(checker->backend->self, &point, sites);
}

static struct error *no_such_point(struct stap_checker *checker, struct stap_point point,
                                   const struct stap_alias_path *path)
{
    const char *spelling = spell(checker->arena, point);
    struct nearest_name nearest = {.wanted = form_of(checker->arena, point)};
    AUTO_VEC string_vec families = {0};
    stap_library_names(checker->library, STAP_NAME_ALIAS, &families);
    VEC_FOREACH (family, &families) {
        const stap_definition_vec *aliases =
            stap_library_find(checker->library, STAP_NAME_ALIAS, *family);
        VEC_FOREACH (each, aliases) {
            const struct stap_alias *alias = *each;
            if (is_being_expanded(alias, path) && starts_with(point, alias->name))
                return error_new("the alias %s expands to itself", spelling);
            nearest_offer(&nearest, form_of(checker->arena, *alias->name));
        }
    }
    for (size_t i = 0; i < COUNT_OF(own_points); i++)
        nearest_offer(&nearest, own_points[i].name);
    for (const char *const *form = checker->backend->forms; form && *form; form++)
        nearest_offer(&nearest, *form);
    struct error *error = error_new("there is no probe point %s", spelling);
    if (nearest.best && !nearest.distance)
        return error_hint(error, "one of its arguments is missing, or of the wrong type");
    return nearest_hint(&nearest, error);
}

/* One level of the expansion. */
struct stap_point_query {
    struct stap_point suffix;
    const struct stap_alias_path *path;
    const char *name;
    bool optional;
};

static struct error *expand_list(struct stap_point_walk *walk, const struct stap_probe *probe,
                                 struct stap_point_query query);

static struct error *expand_alias(struct stap_point_walk *walk, const struct stap_alias *alias,
                                  struct stap_point point, struct stap_point_query query)
{
    struct arena *arena = walk->checker->arena;
    size_t used = has_text(point, "**") ? point.count : alias->name->count;
    query.suffix = (struct stap_point){point.components + used, point.count - used};
    if (!query.name)
        query.name = spell(arena, stap_point_join(arena, *alias->name, query.suffix));
    size_t before = walk->found->count;
    struct error *error = expand_list(walk, alias->probe, query);
    if (walk->found->count > before)
        stap_checker_use(walk->checker, alias->probe->file);
    return error;
}

static bool is_prefix_of_any(const struct stap_alias *alias, const alias_vec *others)
{
    VEC_FOREACH (other, others)
        if ((*other)->name->count > alias->name->count && starts_with(*(*other)->name, alias->name))
            return true;
    return false;
}

/* The error says why something did not resolve, even if something else did. */
static struct error *expand_point(struct stap_point_walk *walk, struct stap_point point,
                                  struct stap_point_query query)
{
    struct stap_checker *checker = walk->checker;
    bool wild = has_text(point, "*");
    size_t before = walk->found->count;
    AUTO_VEC alias_vec whole = {0};
    AUTO_VEC alias_vec partial = {0};
    find_aliases(checker, point, query.path, &whole, &partial);
    query.optional |= wild;
    struct error *error = NULL;
    VEC_FOREACH (alias, &whole)
        error = error_first(error, expand_alias(walk, *alias, point, query));
    if (whole.count && !wild)
        return error;
    AUTO_VEC stap_site_vec sites = {0};
    error = error_first(error, find_sites(checker, point, &sites));
    /* Not as an alias's suffix: its block was written for the one point. */
    if (wild && !sites.count && !query.name)
        error = error_first(error, resolve_forms(checker, point, &sites));
    if (sites.count)
        VEC_PUSH(walk->found,
                 (struct stap_expansion){
                     .path = query.path,
                     .point = point,
                     .name = query.name,
                     .sites = arena_copy(checker->arena, sites.items, sites.count * sizeof(void *)),
                     .site_count = sites.count});
    VEC_FOREACH (alias, &partial)
        if ((wild || !sites.count) && !is_prefix_of_any(*alias, &whole) &&
            !is_prefix_of_any(*alias, &partial))
            error = error_first(error, expand_alias(walk, *alias, point, query));
    if (wild && walk->found->count > before)
        error_free(STEAL(error));
    return error;
}

static struct error *locate(const struct stap_probe *probe, const struct stap_point_use *use,
                            struct error *error)
{
    /* Where the script names the point says more than where a tapset does. */
    return probe->names ? error : stap_locate(use->place, error);
}

static struct error *expand_list(struct stap_point_walk *walk, const struct stap_probe *probe,
                                 struct stap_point_query query)
{
    struct stap_checker *checker = walk->checker;
    AUTO_PTR(error_free) struct error *excused = NULL;
    size_t start = walk->found->count;
    for (size_t i = 0; i < probe->point_count && !walk->fatal; i++) {
        const struct stap_point_use *use = &probe->points[i];
        if (++walk->steps > MOST_EXPANSIONS || walk->depth > DEEPEST_ALIAS) {
            walk->fatal = STAP_ERROR(use->place,
                                     "aliases nest more than %d deep, or give more than %d points",
                                     DEEPEST_ALIAS, MOST_EXPANSIONS);
            break;
        }
        struct stap_alias_path *path = ARENA_NEW(checker->arena, struct stap_alias_path);
        *path = (struct stap_alias_path){.probe = probe, .use = use, .outer = query.path};
        struct stap_point_query inner = {
            .path = path, .name = query.name, .optional = query.optional || use->optional};
        struct stap_point point = stap_point_join(checker->arena, use->point, query.suffix);
        size_t before = walk->found->count;
        walk->depth++;
        struct error *error = expand_point(walk, point, inner);
        walk->depth--;
        bool resolved = walk->found->count > before;
        if (!error && !resolved && !inner.optional)
            error = no_such_point(checker, point, path);
        if (error && !inner.optional)
            return locate(probe, use, error);
        /* That it cannot be sought does not mean that it is not there. */
        if (error && error->code == ENOPKG && !probe->names)
            stap_checker_warn(checker, use->place,
                              stap_locate(use->place, error_new("this point is left out: %.*s",
                                                                (int)strcspn(error->message, "\n"),
                                                                error->message)));
        excused = error_first(excused, error);
        if (resolved && use->sufficient)
            break;
    }
    if (!probe->names || walk->found->count > start)
        return NULL;
    return excused ? STEAL(excused)
                   : error_new("no point of the alias %s exists here",
                               spell(checker->arena, probe->names->point));
}

struct error *stap_expand_probe(struct stap_checker *checker, const struct stap_probe *probe,
                                stap_expansion_vec *expansions)
{
    struct stap_point_walk walk = {.checker = checker, .found = expansions};
    struct error *error = expand_list(&walk, probe, (struct stap_point_query){0});
    return error_first(walk.fatal, error);
}
