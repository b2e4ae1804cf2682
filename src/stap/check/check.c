#include "stap/check/checker.h"

static void checker_deinit(struct stap_checker *checker)
{
    map_deinit(&checker->variables);
    map_deinit(&checker->filled);
    map_deinit(&checker->routines);
    map_deinit(&checker->traits);
    map_deinit(&checker->warned);
    VEC_FREE(&checker->files);
    error_free(checker->error);
}

void stap_program_deinit(struct stap_program *program)
{
    VEC_FOREACH (routine, &program->routines)
        VEC_FREE(&(*routine)->locals);
    VEC_FOREACH (instance, &program->instances)
        VEC_FREE(&(*instance)->handler.reads);
    VEC_FREE(&program->globals);
    VEC_FREE(&program->routines);
    VEC_FREE(&program->instances);
    arena_deinit(&program->arena);
}

static void check_handler(struct stap_checker *checker, struct stap_instance *instance,
                          const struct stap_node *body)
{
    struct stap_program *program = checker->program;
    size_t first = program->routines.count;
    instance->routine = stap_routine_create(checker, NULL, body);
    stap_follow_handler(checker, instance);
    /* Those called come first, so that their callers know which arguments they need. */
    for (size_t i = program->routines.count; i-- > first && !checker->error;)
        stap_settle_routine(checker, program->routines.items[i]);
    if (!checker->error)
        stap_gather_reads(checker, instance);
    if (!checker->error)
        stap_infer_types(checker, instance->routine);
}

static void add_instances(struct stap_checker *checker, const struct stap_expansion *expansion,
                          const struct stap_node *body)
{
    const struct stap_component *first = &expansion->point.components[0];
    const struct stap_alias_path *outermost = expansion->path;
    while (outermost->outer)
        outermost = outermost->outer;
    for (size_t i = 0; i < expansion->site_count && !checker->error; i++) {
        struct stap_site *site = expansion->sites[i];
        struct stap_instance *instance = ARENA_NEW(checker->arena, struct stap_instance);
        instance->handler.site = site;
        instance->place = outermost->use->place;
        instance->name = expansion->name ? expansion->name : site->name;
        if (site->kind != STAP_SITE_EVENT) {
            instance->never = text_equals(site->name, "never");
            instance->sequence = first->type == STAP_LONG ? first->argument.number : 0;
        }
        VEC_PUSH(&checker->program->instances, instance);
        if (!checker->options->only_points)
            check_handler(checker, instance, body);
    }
}

/* Runs `body` at the entries of the functions whose returns the expansion probes. */
static struct error *add_entry_handlers(struct stap_checker *checker,
                                        const struct stap_expansion *returns,
                                        const struct stap_node *body)
{
    struct stap_point point =
        stap_point_join(checker->arena, returns->point, (struct stap_point){0});
    size_t at = 0;
    while (at < point.count && !text_equals(point.components[at].name, "return"))
        at++;
    if (at == point.count)
        return STAP_ERROR(body->place, "@entry needs a probe of a function's return");
    /* Without .call, the point would take in inlined copies, which never return. */
    ((struct stap_component *)point.components)[at].name = "call";
    struct stap_point_use uses[] = {
        {.point = {point.components, at + 1},
         .place = body->place,
         .optional = true,
         .sufficient = true},
        {.point = {point.components, at}, .place = body->place},
    };
    struct stap_probe probe = {.file = body->file, .points = uses, .point_count = COUNT_OF(uses)};
    AUTO_VEC stap_expansion_vec entries = {0};
    TRY(stap_expand_probe(checker, &probe, &entries));
    VEC_FOREACH (entry, &entries)
        add_instances(checker, entry, body);
    return NULL;
}

/* The points come first: a tapset that is missing also explains the names that handlers lack. */
static struct error *check_probes(struct stap_checker *checker, const struct stap_file *file)
{
    AUTO_VEC stap_expansion_vec expansions = {0};
    VEC_FOREACH (probe, &file->probes)
        if (!(*probe)->names)
            TRY(stap_expand_probe(checker, *probe, &expansions));
    VEC_FOREACH (expansion, &expansions) {
        struct stap_node *body = stap_assemble_body(checker, expansion);
        struct stap_node *entry =
            checker->options->lists ? NULL : stap_split_entries(checker, &body);
        if (entry)
            TRY(add_entry_handlers(checker, expansion, entry));
        add_instances(checker, expansion, body);
        TRY(STEAL(checker->error));
    }
    return NULL;
}

/* Marks the globals whose values the code uses. */
static void find_read_globals(struct stap_checker *checker, const struct stap_function *function,
                              const struct stap_node *node, bool is_used)
{
    if (!node)
        return;
    if (is_used && (node->kind == STAP_NODE_SYMBOL || node->kind == STAP_NODE_ELEMENT)) {
        const struct stap_global *global = stap_find_global(checker, node, function);
        if (global)
            stap_global_variable(checker, global)->displayed = false;
    }
    for (size_t i = 0; i < node->count; i++) {
        bool passes_on = node->kind == STAP_NODE_ASSIGN && is_used && node->op != STAP_STORE &&
                         node->op != STAP_ACCUMULATE;
        find_read_globals(checker, function, node->children[i],
                          stap_node_writes(node, i) ? passes_on
                                                    : !stap_node_has_statement(node, i));
    }
}

static void find_unread_globals(struct stap_checker *checker)
{
    VEC_FOREACH (file, &checker->files) {
        VEC_FOREACH (function, &(*file)->functions)
            if (!stap_is_built_in(*file))
                find_read_globals(checker, *function, (*function)->body, false);
        VEC_FOREACH (probe, &(*file)->probes) {
            if (stap_is_built_in(*file))
                break;
            find_read_globals(checker, NULL, (*probe)->body, false);
            find_read_globals(checker, NULL, (*probe)->epilogue, false);
            for (size_t i = 0; i < (*probe)->point_count; i++)
                find_read_globals(checker, NULL, (*probe)->points[i].condition, true);
        }
    }
}

static struct error *declare_globals(struct stap_checker *checker, const struct stap_file *script)
{
    VEC_FOREACH (global, &script->globals) {
        struct stap_node use = {.name = (*global)->name, .file = script};
        const struct stap_global *first = stap_find_global(checker, &use, NULL);
        if (first != *global)
            return stap_error_mention(
                STAP_ERROR((*global)->place, "the global '%s' is declared twice", use.name),
                "the first is", first->place);
        stap_global_variable(checker, *global)->displayed = true;
    }
    return NULL;
}

static struct error *check_files(struct stap_checker *checker)
{
    VEC_FOREACH (script, &checker->library->scripts) {
        stap_checker_use(checker, *script);
        TRY(declare_globals(checker, *script));
    }
    for (size_t i = 0; i < checker->files.count; i++) {
        const struct stap_file *file = checker->files.items[i];
        if (file->source->kind != STAP_SOURCE_SCRIPT && checker->options->lists)
            break;
        TRY(check_probes(checker, file));
    }
    if (!checker->program->instances.count)
        return error_new("the script has no probe that can be placed");
    find_unread_globals(checker);
    stap_finish_types(checker);
    return STEAL(checker->error);
}

struct error *stap_check(struct stap_library *library, const struct stap_backend *backend,
                         const struct stap_check_options *options, struct stap_program *program)
{
    AUTO(checker_deinit)
    struct stap_checker checker = {.library = library,
                                   .backend = backend,
                                   .options = options,
                                   .program = program,
                                   .arena = &program->arena};
    struct error *error = check_files(&checker);
    return error_first(STEAL(library->error), error);
}
