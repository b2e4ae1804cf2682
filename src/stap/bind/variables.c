#include "probe/dwarf/dies.h"
#include "probe/dwarf/globals.h"
#include "probe/dwarf/units.h"
#include "probe/fetch/fetch.h"
#include "probe/fetch/global_variables.h"
#include "probe/spec/pattern.h"
#include "probe/target_files.h"
#include "stap/bind/context.h"

static const struct hit_term *field_term(struct stap_binder *binder,
                                         const struct tracepoint_field *field,
                                         enum hit_term_kind kind, const struct hit_term *index)
{
    struct stap_site_origin *origin = binder->origin;
    const struct tracepoint_format *format = binder->on_entry && origin->recorded_entry
                                                 ? origin->recorded_entry->format
                                                 : origin_format(binder->session, origin);
    return term_make(binder->terms, (struct hit_term){.kind = kind,
                                                      .number = field - format->fields.items,
                                                      .text = field->name,
                                                      .a = index});
}

static const struct hit_term *show(struct stap_binder *binder,
                                   const struct stap_site_variable *variable, int pretty)
{
    struct probe_value object;
    const struct tracepoint_field *field = variable->field;
    if (context_object(binder, variable, &object))
        return object_pretty(binder, object, pretty);
    if (field && field->form != TRACEPOINT_NUMBER) {
        const struct hit_term *text = field_term(binder, field, TERM_FIELD_TEXT, NULL);
        return field->form == TRACEPOINT_STRING ? term_format(binder->terms, text, 's') : text;
    }
    if (field)
        return term_format(binder->terms, field_term(binder, field, TERM_FIELD, NULL),
                           pretty && !field->is_pointer ? 'd' : 'x');
    return variable->why_not
               ? term_text(binder->terms, "?")
               : term_format(binder->terms, variable->binding.term, pretty ? 'd' : 'x');
}

/* A return sees the parameters as they were on entry. */
static bool is_from_entry(const struct stap_binder *binder,
                          const struct stap_site_variable *variable)
{
    if (!binder->origin->is_return || variable->role == STAP_RESULT)
        return false;
    if (variable->field)
        return variable->role == STAP_PARAMETER;
    return !variable->described.name || variable->described.role == VARIABLE_PARAMETER;
}

/* A local has no value yet on entry, and none any more on return. */
static bool is_gone(const struct stap_binder *binder, const struct stap_site_variable *variable)
{
    Dwarf_Die die = variable->described.die;
    return binder->origin->is_return && variable->described.name &&
           variable->described.role == VARIABLE_LOCAL && !(die.addr && die_has_fixed_address(&die));
}

static bool is_listed(const struct stap_binder *binder, const struct stap_site_variable *variable,
                      const char *list)
{
    bool is_parameter = variable->role == STAP_PARAMETER;
    bool is_local = variable->role == STAP_LOCAL && !variable->field && !binder->origin->is_return;
    if (text_equals(list, "$return"))
        return text_equals(variable->name, "return");
    if (text_equals(list, "$vars"))
        return is_parameter || is_local;
    return text_equals(list, "$parms") ? is_parameter : is_local;
}

static const struct hit_term *show_all(struct stap_binder *binder,
                                       const stap_variable_vec *variables,
                                       const struct stap_read *read)
{
    struct hit_terms *terms = binder->terms;
    const struct hit_term *text = term_text(terms, "");
    size_t shown = 0;
    VEC_FOREACH (variable, variables) {
        if (!is_listed(binder, variable, read->name))
            continue;
        binder->on_entry = is_from_entry(binder, variable);
        const struct hit_term *value = show(binder, variable, read->pretty);
        const char *label =
            arena_printf(&terms->arena, "%s%s=", shown++ ? " " : "", variable->name);
        text = term_join(terms, term_join(terms, text, term_text(terms, label)),
                         binder->on_entry ? term_on_entry(terms, value) : value);
    }
    return text;
}

/* $$name and its like, or NULL. */
static const char *site_word(struct stap_binder *binder, const char *name)
{
    const struct stap_site_origin *origin = binder->origin;
    const char *colon = origin->kind == ORIGIN_TRACEPOINT ? strchr(origin->event, ':') : NULL;
    if (origin->marker && text_equals(name, "$name"))
        return origin->marker->name;
    if (origin->marker && text_equals(name, "$provider"))
        return origin->marker->provider;
    if (colon && text_equals(name, "$system"))
        return arena_copy(&binder->terms->arena, origin->event, (size_t)(colon - origin->event));
    return colon && text_equals(name, "$name") ? colon + 1 : NULL;
}

static struct error *bind_field(struct stap_binder *binder, const struct tracepoint_field *field,
                                const struct stap_read *read, struct stap_binding *binding)
{
    const struct hit_term *index = NULL;
    if (read->step_count == 1 && read->steps->index && field->is_array)
        index = binder_term(binder->terms, read->steps->index);
    else if (read->step_count || read->address_of)
        return error_new("$%s is a field of the event, which holds only its value", field->name);
    else if (field->form == TRACEPOINT_NUMBERS)
        return error_new("$%s is an array; give an index, or write $%s$", field->name, field->name);
    binding->term = field_term(binder, field, TERM_FIELD, index);
    return NULL;
}

static struct error *bind_found(struct stap_binder *binder,
                                const struct stap_site_variable *variable,
                                const struct stap_read *read, struct stap_binding *binding)
{
    struct probe_value object;
    binder->on_entry = is_from_entry(binder, variable);
    if (variable->why_not)
        return error_new("'%s' is %s", variable->name, variable->why_not);
    if (is_gone(binder, variable))
        return error_new("$%s is a local of %s, which is gone when that returns\n"
                         "read it in a .statement probe on a line before the return",
                         variable->name, binder->origin->function);
    if (variable->described.doubt)
        return error_new("%s", variable->described.doubt);
    if (context_object(binder, variable, &object))
        TRY(object_bind(binder, object, read, binding));
    else if (read->pretty && !read->step_count)
        binding->term = show(binder, variable, read->pretty);
    else if (variable->field)
        TRY(bind_field(binder, variable->field, read, binding));
    else if (read->step_count || read->address_of)
        return error_new("the type of $%s is not known\nwrite @cast($%s, \"TYPE\")->MEMBER",
                         variable->name, variable->name);
    else
        *binding = variable->binding;
    if (binder->on_entry)
        binding->term = term_on_entry(binder->terms, binding->term);
    return NULL;
}

static const struct stap_site_variable *find(const stap_variable_vec *variables, const char *name)
{
    VEC_FOREACH (variable, variables)
        if (text_equals(variable->name, name))
            return variable;
    return NULL;
}

/* `name` is a module's, or a program's or library's path. NULL is the kernel. */
static struct error *open_named(struct stap_session *session, const char *name,
                                struct probe_image **image)
{
    bool is_file = name && strchr(name, '/') && !strstr(name, ".ko");
    AUTO_FREE char *path = is_file ? realpath(name, NULL) : NULL;
    if (is_file)
        return session_image(session, path ? path : name, NULL, image);
    return session_image(session, NULL, name && !text_equals(name, "kernel") ? name : NULL, image);
}

struct unit_search {
    const char *name;
    struct probe_variable *variable;
};

static void match_global(void *context, Dwarf_Die *die)
{
    const struct unit_search *search = context;
    if (die_defines_variable(die) &&
        text_equals_nullable(die_string(die, DW_AT_name), search->name))
        *search->variable = variable_of_die(die, true);
}

/* Of the units that are compiled from such a file, the one with the shortest path. */
static bool find_in_unit(struct probe_image *image, const char *name, const char *file,
                         struct probe_variable *variable)
{
    AUTO_VEC die_vec units = {0};
    if (image_dwarf(image))
        units_with_name(image, &(struct die_name){.text = name}, &units);
    size_t shortest = SIZE_MAX;
    VEC_FOREACH (unit, &units) {
        const char *path = dwarf_diename(unit);
        struct probe_variable found = {0};
        if (path && strlen(path) < shortest &&
            (path_matches(file, path) || path_matches(path, file)))
            globals_visit(unit, match_global, &(struct unit_search){name, &found});
        if (found.name) {
            *variable = found;
            shortest = strlen(path);
        }
    }
    if (shortest != SIZE_MAX)
        return true;
    /* Without debug information, a name that is unique needs no file. */
    return !image_dwarf(image) &&
           global_variable_find(image, &(struct probe_site){0}, name, variable);
}

static struct error *find_global(struct stap_binder *binder, const struct stap_read *read,
                                 struct stap_site_variable *variable)
{
    struct stap_site_origin *origin = binder->origin;
    struct probe_image *image = origin->image;
    const char *file = strchr(read->name, '@');
    const char *name = arena_copy(&binder->session->arena, read->name, strcspn(read->name, "@"));
    if (read->module || !image)
        TRY(open_named(binder->session, read->module, &image));
    if (image->kind == IMAGE_USER && image != origin->image)
        return error_new("a variable of %s can be read only by a probe in that file", image->name);
    *variable = (struct stap_site_variable){.name = name, .binding.image = image};
    bool found;
    if (file)
        found = find_in_unit(image, name, file + 1, &variable->described);
    else if (image == origin->image)
        found = variable_find(image, &origin->site, name, &variable->described);
    else
        found = global_variable_find(image, &(struct probe_site){0}, name, &variable->described);
    if (found)
        return NULL;
    if (image != origin->image || file)
        return error_new("cannot find the variable '%s' in %s", read->name, image->name);
    /* The probes' own search explains its failure best. */
    return fetch_argument(image, &origin->site,
                          &(struct probe_argument){.text = name, .base = name},
                          &(struct fetch_result){0});
}

static struct error *no_such_variable(const struct stap_binder *binder,
                                      const stap_variable_vec *variables, const char *name)
{
    struct nearest_name nearest = {.wanted = name};
    AUTO(out_deinit) struct out list = {0};
    VEC_FOREACH (variable, variables) {
        nearest_offer(&nearest, variable->name);
        if (variable->role != STAP_ALIAS && !is_gone(binder, variable) &&
            find(variables, variable->name) == variable)
            out_printf(&list, " $%s", variable->name);
    }
    if (text_equals(name, "return"))
        return error_new(binder->origin->is_return ? "there is no $return: nothing is returned"
                                                   : "only a .return probe has $return");
    struct error *error = nearest_hint(&nearest, error_new("there is no variable $%s", name));
    return list.length ? error_hint(error, "the variables there are%s", out_peek(&list))
                       : error_hint(error, "this kind of probe has no variables");
}

/* An event holds "$prev->pid" as its field prev_pid, or "$p->pid" as pid. */
static struct error *bind_recorded_member(struct stap_binder *binder,
                                          const stap_variable_vec *variables,
                                          const struct stap_read *read,
                                          struct stap_binding *binding)
{
    const char *member = read->steps[read->step_count - 1].member;
    const struct stap_site_variable *found =
        find(variables, arena_printf(&binder->terms->arena, "%s_%s", read->name, member));
    if (!found && read->step_count == 1)
        found = find(variables, member);
    if (!found)
        return no_such_variable(binder, variables, read->name);
    return bind_found(binder, found, &(struct stap_read){.pretty = read->pretty}, binding);
}

struct error *variable_bind(struct stap_binder *binder, const struct stap_read *read,
                            struct stap_binding *binding)
{
    const char *name = read->name, *word = site_word(binder, name);
    if (word) {
        binding->term = term_text(binder->terms, word);
        return NULL;
    }
    AUTO_VEC stap_variable_vec variables = {0};
    binder->by_number = text_equals(name, "return") || text_equals(name, "syscall") ||
                        (text_after(name, "arg") && strspn(name + 3, "123456") == 1);
    if (!read->module)
        context_variables(binder, &variables);
    if (text_equals(name, "$vars") || text_equals(name, "$parms") || text_equals(name, "$locals") ||
        text_equals(name, "$return")) {
        binding->term = show_all(binder, &variables, read);
        return NULL;
    }
    const struct stap_site_variable *found = find(&variables, name);
    if (found)
        return bind_found(binder, found, read, binding);
    if (binder->origin->recorded && read->step_count && read->steps[read->step_count - 1].member)
        return bind_recorded_member(binder, &variables, read, binding);
    if (text_equals(name, "return") || (!read->global && !binder->origin->image))
        return no_such_variable(binder, &variables, name);
    TRY(binder_check_program(binder));
    struct stap_site_variable global;
    TRY(find_global(binder, read, &global));
    return bind_found(binder, &global, read, binding);
}

void binder_list_variables(struct stap_session *session, struct stap_site_origin *origin,
                           struct out *out)
{
    struct stap_binder binder = {.session = session, .terms = &session->terms, .origin = origin};
    AUTO_VEC stap_variable_vec variables = {0};
    context_variables(&binder, &variables);
    VEC_FOREACH (variable, &variables) {
        const struct probe_variable *described = &variable->described;
        if (variable->role == STAP_ALIAS || variable->why_not ||
            find(&variables, variable->name) != variable ||
            (described->name && (!variable_is_reachable(origin->image, &origin->site, described) ||
                                 is_gone(&binder, variable))))
            continue;
        struct ctype type = described->name ? described->type : variable->binding.type;
        out_textf(out, " $%s:%s", variable->name,
                  variable->type_name ? variable->type_name : ctype_name(type, &session->arena));
    }
}
