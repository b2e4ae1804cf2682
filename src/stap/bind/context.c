#include "stap/bind/context.h"

#include "event/probe_fields.h"
#include "probe/fetch/convention.h"
#include "probe/sites/exits.h"
#include "stap/fetch/pt_regs.h"

static void add_number(stap_variable_vec *variables, const char *name, int role,
                       const struct hit_term *term)
{
    VEC_PUSH(variables, (struct stap_site_variable){
                            .name = name, .type_name = "long", .role = role, .binding.term = term});
}

static const char *numbered(struct stap_binder *binder, size_t index)
{
    return arena_printf(&binder->session->arena, "arg%zu", index + 1);
}

static void add_syscall(struct stap_binder *binder, stap_variable_vec *variables)
{
    struct hit_terms *terms = binder->terms;
    const struct stap_site_origin *origin = binder->origin;
    bool is_named = origin->syscall != ANY_SYSCALL;
    add_number(variables, "syscall", STAP_RESULT, term_leaf(terms, TERM_SYSCALL_NUMBER, 0));
    if (origin->is_return)
        add_number(variables, "return", STAP_RESULT, term_leaf(terms, TERM_SYSCALL_RESULT, 0));
    for (size_t i = 0; i < SYSCALL_MOST_ARGUMENTS; i++)
        add_number(variables, numbered(binder, i), is_named ? STAP_ALIAS : STAP_PARAMETER,
                   term_leaf(terms, TERM_SYSCALL_ARGUMENT, (int64_t)i));
}

/* By the kernel's own names, which cost a file of tracefs to read. */
static void add_declared(struct stap_binder *binder, stap_variable_vec *variables)
{
    const struct syscall_type *call =
        syscall_table_find(&binder->session->syscalls, binder->origin->syscall, false);
    for (size_t i = 0; call->declarations && i + 2 < call->hit.fields.count; i++) {
        const struct hit_field *field = &call->hit.fields.items[i];
        add_number(variables, field->name, STAP_PARAMETER,
                   term_bits(binder->terms,
                             term_leaf(binder->terms, TERM_SYSCALL_ARGUMENT, (int64_t)i), 0,
                             field->size * 8, field->kind == VALUE_SIGNED));
    }
}

static void add_fields(const struct tracepoint_format *format, int role, bool is_return,
                       stap_variable_vec *variables)
{
    VEC_FOREACH (field, &format->fields) {
        if (field->is_companion || text_after(field->name, "__"))
            continue;
        struct stap_site_variable variable = {.name = field->name,
                                              .type_name = field->is_array ? "array" : "long",
                                              .role = role,
                                              .field = field};
        if (field->form == TRACEPOINT_STRING)
            variable.type_name = "char*";
        VEC_PUSH(variables, variable);
        variable.name = "return";
        variable.role = STAP_RESULT;
        if (is_return && (text_equals(field->name, PROBE_FIELD_RESULT) ||
                          text_equals(field->name, "ret") || text_equals(field->name, "arg1")))
            VEC_PUSH(variables, variable);
    }
}

static void add_tracepoint(struct stap_binder *binder, stap_variable_vec *variables)
{
    struct stap_site_origin *origin = binder->origin;
    AUTO_VEC ctype_member_vec arguments = {0};
    struct probe_image *image = origin_arguments(binder->session, origin, &arguments);
    for (size_t i = 0; i < arguments.count; i++)
        VEC_PUSH(
            variables,
            (struct stap_site_variable){
                .name = arguments.items[i].name ? arguments.items[i].name : numbered(binder, i),
                .binding = {.term = term_leaf(binder->terms, TERM_ARGUMENT, (int64_t)i),
                            .image = image,
                            .type = arguments.items[i].type}});
    const struct tracepoint_format *format = origin_format(binder->session, origin);
    if (origin->recorded_entry && origin->recorded_entry->format)
        add_fields(origin->recorded_entry->format, STAP_PARAMETER, false, variables);
    if (format)
        add_fields(format, image || origin->is_return ? STAP_LOCAL : STAP_PARAMETER,
                   origin->is_return, variables);
}

/* `type` is one of tracefs's: "s32", "x64" or "b8@8/16". */
static const struct hit_term *narrow(struct hit_terms *terms, const struct hit_term *word,
                                     const char *type, bool is_in_memory)
{
    char *end;
    unsigned bits = (unsigned)strtoul(type + 1, &end, 10);
    unsigned shift = *end == '@' ? (unsigned)strtoul(end + 1, NULL, 10) : 0;
    if (is_in_memory)
        word = term_load(terms, word->a, (shift + bits) / 8, SPACE_USER);
    return term_bits(terms, word, shift, bits, *type == 's');
}

static const struct probe_field *companion(const struct fetch_result *fetched, const char *suffix)
{
    for (size_t i = 0; i < fetched->companion_count; i++)
        if (text_equals(fetched->companions[i].name, suffix))
            return &fetched->companions[i];
    return NULL;
}

static struct error *marker_term(struct stap_binder *binder, const struct fetch_result *fetched,
                                 const struct hit_term **term)
{
    struct hit_terms *terms = binder->terms;
    const struct probe_field *item = companion(fetched, PROBE_ITEM_SUFFIX);
    const struct probe_field *index = companion(fetched, PROBE_INDEX_SUFFIX);
    TRY(object_parse_fetch(binder, fetched->field.fetch, term));
    if (item && index) {
        const struct hit_term *position;
        TRY(object_parse_fetch(binder, index->fetch, &position));
        position = term_with(terms, narrow(terms, position, index->type, false), STAP_MULTIPLY,
                             strtoll(item->fetch + 1, NULL, 10));
        *term = term_load(terms, term_binary(terms, (*term)->a, STAP_ADD, position),
                          sizeof(uint64_t), SPACE_USER);
    }
    *term =
        narrow(terms, *term, item ? item->type : fetched->field.type, (*term)->kind == TERM_LOAD);
    return NULL;
}

static void add_marker(struct stap_binder *binder, stap_variable_vec *variables)
{
    struct stap_site_origin *origin = binder->origin;
    struct arena *arena = &binder->session->arena;
    AUTO_VEC string_vec operands = {0};
    marker_operands(origin->marker, arena, &operands);
    for (size_t i = 0; i < operands.count; i++) {
        struct stap_site_variable variable = {.name = numbered(binder, i), .type_name = "long"};
        struct fetch_result fetched = {.field = {.name = variable.name}};
        const char *why_not =
            marker_operand_fetch(origin->image, origin->marker, operands.items[i], NULL, &fetched);
        AUTO_PTR(error_free)
        struct error *error =
            why_not ? NULL : marker_term(binder, &fetched, &variable.binding.term);
        if (why_not || error) {
            variable.binding.term = NULL;
            variable.why_not =
                arena_printf(arena, "not to be had, since %s", error ? error->message : why_not);
        }
        VEC_PUSH(variables, variable);
    }
}

struct error *context_check_result(struct stap_site_origin *origin)
{
    AUTO_VEC site_vec exits = {0};
    TRY(origin->has_result ? NULL : exits_for_return(origin->image, &origin->entry, true, &exits));
    origin->has_result = true;
    return NULL;
}

static void add_result(struct stap_binder *binder, stap_variable_vec *variables)
{
    struct stap_site_origin *origin = binder->origin;
    struct stap_site_variable variable = {.name = "return",
                                          .role = STAP_RESULT,
                                          .binding.term =
                                              term_leaf(binder->terms, TERM_REGISTER, WORD_RESULT)};
    AUTO_PTR(error_free) struct error *unsafe = context_check_result(origin);
    if (unsafe) {
        variable.binding.term = NULL;
        variable.why_not =
            arena_printf(&binder->session->arena, "not to be had: %s", unsafe->message);
    }
    if (!site_result_type(origin->image, &origin->entry, &variable.binding.type)) {
        variable.type_name = "long";
        VEC_PUSH(variables, variable);
        return;
    }
    struct ctype_shape shape = ctype_shape(origin->image, variable.binding.type);
    variable.binding.image = origin->image;
    if (shape.kind == CTYPE_FLOAT || shape.size > sizeof(uint64_t)) {
        variable.binding.term = NULL;
        variable.why_not = shape.kind == CTYPE_FLOAT ? WHY_FLOAT : "larger than a register";
    }
    if (shape.kind != CTYPE_VOID)
        VEC_PUSH(variables, variable);
}

static void add_code(struct stap_binder *binder, stap_variable_vec *variables)
{
    struct stap_site_origin *origin = binder->origin;
    if (origin->marker)
        add_marker(binder, variables);
    if (origin->is_return)
        add_result(binder, variables);
    AUTO_VEC variable_vec found = {0};
    variables_in_scope(origin->image, &origin->site, &found);
    VEC_FOREACH (variable, &found) {
        int role = variable->role == VARIABLE_PARAMETER ? STAP_PARAMETER : STAP_LOCAL;
        VEC_PUSH(variables, (struct stap_site_variable){.name = variable->name,
                                                        .role = origin->marker ? STAP_ALIAS : role,
                                                        .described = *variable});
    }
}

void context_variables(struct stap_binder *binder, stap_variable_vec *variables)
{
    const struct stap_site_origin *origin = binder->origin;
    if (origin->kind == ORIGIN_TRACEPOINT)
        add_tracepoint(binder, variables);
    else if (origin->kind == ORIGIN_CODE)
        add_code(binder, variables);
    else if (origin->kind == ORIGIN_SYSCALL)
        add_syscall(binder, variables);
    if (origin->kind == ORIGIN_SYSCALL && origin->syscall != ANY_SYSCALL && !binder->by_number)
        add_declared(binder, variables);
}

bool context_object(struct stap_binder *binder, const struct stap_site_variable *variable,
                    struct probe_value *object)
{
    struct stap_site_origin *origin = binder->origin;
    if (variable->binding.term && variable->binding.image) {
        *object = object_of_term(binder, variable->name, &variable->binding);
        return true;
    }
    if (!variable->described.name)
        return false;
    struct probe_image *image = variable->binding.image ? variable->binding.image : origin->image;
    *object = (struct probe_value){
        .image = image,
        .site = &origin->site,
        .name = variable->name,
        .type = variable->described.type,
        .location = variable_location(image, &origin->site, &variable->described)};
    return true;
}
