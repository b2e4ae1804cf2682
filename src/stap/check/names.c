#include "stap/check/checker.h"
#include "stap/library/builtins.h"

enum {
    MOST_LOCALS = 2000,
    MOST_NODES = 8 << 20
};

/* The lowest wins. A script's names hide those of the tapsets. */
static int distance_between(const struct stap_file *user, const struct stap_file *owner)
{
    return user == owner ? -1 : (int)owner->source->kind;
}

struct stap_global_search {
    struct stap_checker *checker;
    const struct stap_global *global;
    const struct stap_function *function;
};

static bool fills_global(const struct stap_node *node, void *context)
{
    const struct stap_global_search *search = context;
    for (size_t i = 0; i < node->count; i++)
        if (stap_node_writes(node, i) && node->kind != STAP_NODE_DELETE &&
            text_equals_nullable(node->children[i]->name, search->global->name) &&
            stap_find_global(search->checker, node->children[i], search->function))
            return true;
    return false;
}

/* Whether the script gives the global its values, rather than waiting for an alias to. */
static bool is_filled_by_script(struct stap_checker *checker, const struct stap_global *global)
{
    uint64_t known = map_get(&checker->filled, (uintptr_t)global);
    if (known)
        return known - 1;
    struct stap_global_search search = {.checker = checker, .global = global};
    bool filled = global->initial || global->size || global->wraps;
    VEC_FOREACH (probe, &global->file->probes)
        filled = filled || stap_node_any((*probe)->body, fills_global, &search) ||
                 stap_node_any((*probe)->epilogue, fills_global, &search);
    VEC_FOREACH (function, &global->file->functions) {
        search.function = *function;
        filled = filled || stap_node_any((*function)->body, fills_global, &search);
    }
    *map_at(&checker->filled, (uintptr_t)global) = 1 + filled;
    return filled;
}

const struct stap_global *stap_find_global(struct stap_checker *checker,
                                           const struct stap_node *node,
                                           const struct stap_function *function)
{
    for (size_t i = 0; function && i < function->parameter_count; i++)
        if (text_equals(function->parameters[i].name, node->name))
            return NULL;
    const struct stap_global *best = NULL;
    const stap_definition_vec *globals =
        stap_library_find(checker->library, STAP_NAME_GLOBAL, node->name);
    VEC_FOREACH (each, globals) {
        const struct stap_global *global = *each;
        /* Our functions and aliases must not overwrite what a script keeps in a global. */
        bool hidden = global->is_private
                          ? global->file != node->file
                          : stap_is_built_in(node->file) && !stap_is_built_in(global->file) &&
                                (function || is_filled_by_script(checker, global));
        if (!hidden && (!best || distance_between(node->file, global->file) <
                                     distance_between(node->file, best->file)))
            best = global;
    }
    return best;
}

struct stap_variable *stap_global_variable(struct stap_checker *checker,
                                           const struct stap_global *global)
{
    struct stap_variable *variable = map_get_pointer(&checker->variables, (uintptr_t)global);
    if (variable)
        return variable;
    variable = ARENA_NEW(checker->arena, struct stap_variable);
    *variable = (struct stap_variable){
        .name = global->name,
        .place = global->place,
        .global = global,
        .index = (uint32_t)checker->program->globals.count,
        .key_count = global->initial ? 0 : STAP_SHAPE_UNKNOWN,
        .keys = ARENA_ARRAY(checker->arena, struct stap_typing, STAP_MOST_KEYS)};
    if (global->initial)
        variable->typing =
            (struct stap_typing){.type = global->initial->text ? STAP_STRING : STAP_LONG,
                                 .place = global->initial->place};
    map_set_pointer(&checker->variables, (uintptr_t)global, variable);
    VEC_PUSH(&checker->program->globals, variable);
    return variable;
}

static bool can_call(const struct stap_node *call, const struct stap_function *function)
{
    if (function->is_private)
        return function->file == call->file;
    return !stap_is_built_in(call->file) || stap_is_built_in(function->file);
}

const struct stap_function *stap_find_function(struct stap_checker *checker,
                                               const struct stap_node *call,
                                               const struct stap_function *after)
{
    const struct stap_function *best = NULL;
    bool passed = false;
    const stap_definition_vec *functions =
        stap_library_find(checker->library, STAP_NAME_FUNCTION, call->name);
    VEC_FOREACH (each, functions) {
        const struct stap_function *function = *each;
        bool is_later = !after || function->priority > after->priority ||
                        (function->priority == after->priority && passed);
        passed |= function == after;
        if (is_later && function->parameter_count == call->count && can_call(call, function) &&
            (!best || function->priority < best->priority))
            best = function;
    }
    return best;
}

/* The language's table, and then the backend's. NULL after the last. */
static const struct stap_builtin *builtin_table(const struct stap_checker *checker, size_t number)
{
    for (const struct stap_builtin *const *table = stap_language_builtins; *table; table++)
        if (!number--)
            return *table;
    return checker->backend->builtins[number];
}

static size_t parameter_count(const struct stap_builtin *builtin)
{
    return strlen(builtin->signature) - strlen("v:");
}

const struct stap_builtin *stap_find_builtin(struct stap_checker *checker,
                                             const struct stap_node *call)
{
    const struct stap_builtin *row;
    for (size_t i = 0; (row = builtin_table(checker, i)); i++)
        for (; row->name; row++)
            if (*row->name == *call->name && text_equals(row->name, call->name) &&
                parameter_count(row) == call->count)
                return row;
    return NULL;
}

struct error *stap_unknown_function(struct stap_checker *checker, const struct stap_node *call)
{
    static const char *const printers[] = {"print",    "println", "printf", "printd",
                                           "printdln", "sprint",  "sprintf"};
    size_t other_count = SIZE_MAX;
    struct nearest_name nearest = {.wanted = call->name};
    for (size_t i = 0; i < COUNT_OF(printers); i++)
        nearest_offer(&nearest, printers[i]);
    const stap_definition_vec *functions =
        stap_library_find(checker->library, STAP_NAME_FUNCTION, call->name);
    VEC_FOREACH (function, functions)
        if (can_call(call, *function))
            other_count = ((const struct stap_function *)*function)->parameter_count;
    const struct stap_builtin *row;
    for (size_t i = 0; (row = builtin_table(checker, i)); i++)
        for (; row->name; row++) {
            nearest_offer(&nearest, row->name);
            if (text_equals(row->name, call->name))
                other_count = parameter_count(row);
        }
    if (other_count != SIZE_MAX)
        return STAP_ERROR(call->place, "%s() takes %zu argument%s, not %zu", call->name,
                          other_count, other_count == 1 ? "" : "s", call->count);
    if (stap_needs_guru_mode(call->name))
        return STAP_ERROR(call->place,
                          "%s() needs guru mode, which is not supported\n"
                          "a script cannot change the system that it watches",
                          call->name);
    if (stap_why_lacking(call->name))
        return STAP_ERROR(call->place, "%s() is not supported: %s", call->name,
                          stap_why_lacking(call->name));
    if (functions->count)
        return STAP_ERROR(call->place, "the function '%s' is private to another file", call->name);
    AUTO_VEC string_vec names = {0};
    stap_library_names(checker->library, STAP_NAME_FUNCTION, &names);
    VEC_FOREACH (name, &names)
        nearest_offer(&nearest, *name);
    return nearest_hint(&nearest, STAP_ERROR(call->place, "there is no function '%s'", call->name));
}

struct error *stap_never_assigned(struct stap_checker *checker, const struct stap_routine *routine,
                                  const struct stap_variable *variable)
{
    struct nearest_name nearest = {.wanted = variable->name};
    VEC_FOREACH (local, &routine->locals)
        if ((*local)->assigned)
            nearest_offer(&nearest, (*local)->name);
    VEC_FOREACH (global, &checker->program->globals)
        if (!(*global)->global->is_private)
            nearest_offer(&nearest, (*global)->name);
    return nearest_hint(&nearest, STAP_ERROR(variable->place, "the variable '%s' is never assigned",
                                             variable->name));
}

static struct stap_variable *local_named(struct stap_checker *checker, struct stap_routine *routine,
                                         const char *name, struct stap_place place)
{
    VEC_FOREACH (local, &routine->locals)
        if (text_equals((*local)->name, name))
            return *local;
    if (routine->locals.count == MOST_LOCALS)
        stap_checker_fail(
            checker,
            STAP_ERROR(place, "a handler or function has at most %d variables", MOST_LOCALS));
    struct stap_variable *local = ARENA_NEW(checker->arena, struct stap_variable);
    *local = (struct stap_variable){
        .name = name, .place = place, .index = (uint32_t)routine->locals.count};
    VEC_PUSH(&routine->locals, local);
    return local;
}

static const char *describe_shape(struct arena *arena, int key_count)
{
    return key_count
               ? arena_printf(arena, "an array with %d key%s", key_count, key_count == 1 ? "" : "s")
               : "a scalar";
}

static void require_shape(struct stap_checker *checker, const struct stap_node *node, int key_count)
{
    struct stap_variable *variable = node->variable;
    const char *name = variable->name;
    if (!variable->global) {
        if (key_count > 0)
            stap_checker_fail(checker,
                              STAP_ERROR(node->place,
                                         "'%s' is used as an array, which only a global can be\n"
                                         "declare it with 'global %s'",
                                         name, name));
    } else if (!key_count && (variable->global->size || variable->global->wraps)) {
        stap_checker_fail(checker,
                          STAP_ERROR(node->place, "'%s' is an array, and needs keys here", name));
    } else if (variable->key_count == STAP_SHAPE_UNKNOWN) {
        variable->key_count = key_count;
        variable->place = node->place;
    } else if (key_count != STAP_SHAPE_UNKNOWN && key_count != variable->key_count) {
        struct error *error = STAP_ERROR(node->place, "'%s' is used as %s here", name,
                                         describe_shape(checker->arena, key_count));
        const char *other = arena_printf(checker->arena, "it is %s",
                                         describe_shape(checker->arena, variable->key_count));
        stap_checker_fail(checker, stap_error_mention(error, other, variable->place));
    }
}

/* On a local, p[i] is what it is on a context variable. */
static void index_pointer(struct stap_checker *checker, struct stap_node *node)
{
    struct stap_node *index = stap_node_new(checker->arena, STAP_NODE_CONTEXT, node, 2);
    index->read_kind = STAP_READ_MEMBER;
    index->children[0] = stap_node_new(checker->arena, STAP_NODE_SYMBOL, node, 0);
    index->children[0]->name = node->name;
    index->children[1] = node->children[0];
    *node = *index;
}

/* The address that %m or %M is given becomes the bytes there, in hexadecimal. */
static void fetch_printed_memory(struct stap_checker *checker, struct stap_node *node)
{
    size_t used = 0;
    for (size_t i = 0; i < node->format->count; i++) {
        const struct stap_directive *directive = &node->format->directives[i];
        used += stap_directive_arguments(directive);
        if (directive->conversion != 'm' && directive->conversion != 'M')
            continue;
        struct stap_node **address = &node->children[used - 1];
        struct stap_node *call = stap_node_new(checker->arena, STAP_NODE_CALL, *address, 2);
        call->name = directive->alternate ? "__user_bytes" : "__kernel_bytes";
        call->children[0] = *address;
        if (directive->precision == STAP_FORMAT_STAR) {
            call->children[1] = stap_node_copy(checker->arena, address[-1]);
        } else {
            call->children[1] = stap_node_new(checker->arena, STAP_NODE_NUMBER, call, 0);
            call->children[1]->number =
                directive->precision == STAP_FORMAT_UNSET ? 1 : directive->precision;
        }
        *address = call;
    }
}

static void bind_variable(struct stap_checker *checker, struct stap_routine *routine,
                          const struct stap_node *parent, size_t number)
{
    struct stap_node *node = parent->children[number];
    const struct stap_global *global = stap_find_global(checker, node, routine->function);
    node->variable = global ? stap_global_variable(checker, global)
                            : local_named(checker, routine, node->name, node->place);
    bool is_written = stap_node_writes(parent, number);
    bool is_iterated = parent->kind == STAP_NODE_FOREACH && number == STAP_FOREACH_OVER;
    if (!global && node->count == 1 && node->variable->assigned && !is_written && !is_iterated &&
        parent->kind != STAP_NODE_IN && parent->kind != STAP_NODE_STATISTIC &&
        parent->kind != STAP_NODE_HISTOGRAM) {
        index_pointer(checker, node);
        return;
    }
    node->variable->assigned |= is_written;
    if (global && is_written && stap_is_built_in(node->file) && !stap_is_built_in(global->file))
        stap_checker_warn(checker, global->place,
                          STAP_ERROR(global->place,
                                     "a probe point sets '%s' at each hit\n"
                                     "give the global another name, unless that is meant",
                                     node->name));
    if (is_iterated)
        require_shape(checker, node, (int)(parent->count - STAP_FOREACH_KEYS));
    if (node->count || (!is_iterated && parent->kind != STAP_NODE_DELETE))
        require_shape(checker, node, (int)node->count);
}

static void bind_children(struct stap_checker *checker, struct stap_routine *routine,
                          struct stap_node *node)
{
    if (++checker->nodes == MOST_NODES)
        stap_checker_fail(
            checker,
            STAP_ERROR(node->place,
                       "the script is too large once its aliases and functions are expanded"));
    if (node->kind == STAP_NODE_PRINT && node->format)
        fetch_printed_memory(checker, node);
    if (node->kind == STAP_NODE_ASSIGN && node->children[0]->kind == STAP_NODE_CONTEXT)
        stap_checker_fail(
            checker,
            STAP_ERROR(node->children[0]->place,
                       "writing to the traced system needs guru mode, which is not supported\n"
                       "a script cannot change the system that it watches"));
    if (node->kind == STAP_NODE_PROBEWRITE)
        stap_checker_fail(checker, STAP_ERROR(node->place, "@probewrite is only for aliases"));
    for (size_t i = 0; i < node->count && !checker->error; i++) {
        struct stap_node *child = node->children[i];
        if (child && (child->kind == STAP_NODE_SYMBOL || child->kind == STAP_NODE_ELEMENT))
            bind_variable(checker, routine, node, i);
        if (child)
            bind_children(checker, routine, child);
    }
}

static bool gives_value(const struct stap_node *node, void *unused)
{
    return node->kind == STAP_NODE_RETURN && node->children[0];
}

struct stap_routine *stap_routine_create(struct stap_checker *checker,
                                         const struct stap_function *function,
                                         const struct stap_node *body)
{
    struct stap_routine *routine = ARENA_NEW(checker->arena, struct stap_routine);
    routine->function = function;
    routine->body = stap_node_copy(checker->arena, body);
    VEC_PUSH(&checker->program->routines, routine);
    if (function) {
        routine->result = (struct stap_typing){.type = function->type, .place = function->place};
        routine->gives_value =
            function->type != STAP_VOID || stap_node_any(body, gives_value, NULL);
    }
    for (size_t i = 0; function && i < function->parameter_count && !checker->error; i++) {
        const struct stap_parameter *parameter = &function->parameters[i];
        struct stap_variable *local =
            local_named(checker, routine, parameter->name, parameter->place);
        if (local->index != i)
            stap_checker_fail(checker, STAP_ERROR(parameter->place, "two parameters are named '%s'",
                                                  parameter->name));
        local->assigned = true;
        local->typing = (struct stap_typing){.type = parameter->type, .place = parameter->place};
    }
    bind_children(checker, routine, routine->body);
    if (!checker->error)
        stap_drop_dead_code(checker, routine);
    return routine;
}
