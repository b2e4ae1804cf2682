#include "stap/run/machine.h"

#include <inttypes.h>
#include <sys/wait.h>

enum {
    MOST_STACK_SLOTS = 1 << 24,
    SLOW_ACTION_FACTOR = 10
};

bool stap_fail(struct stap_runtime *runtime, const char *format, ...)
{
    runtime->message.length = 0;
    runtime->remedy = NULL;
    va_list arguments;
    va_start(arguments, format);
    out_vprintf(&runtime->message, format, arguments);
    va_end(arguments);
    return false;
}

char *stap_string_room(struct stap_runtime *runtime, size_t *size)
{
    *size = MIN(*size, (size_t)runtime->options.limits.string_size - 1);
    if (UNLIKELY(*size >= STAP_SCRATCH_SIZE - runtime->scratch_used)) {
        runtime->spilled_size += *size + 1;
        return arena_alloc(&runtime->spilled, *size + 1);
    }
    char *text = runtime->scratch + runtime->scratch_used;
    runtime->scratch_used += *size + 1;
    text[*size] = '\0';
    return text;
}

const char *stap_string(struct stap_runtime *runtime, const char *text, size_t size)
{
    char *copy = stap_string_room(runtime, &size);
    return size ? memcpy(copy, text, size) : copy;
}

const char *stap_cut_constant(struct stap_runtime *runtime, const char *text)
{
    size_t most = (size_t)runtime->options.limits.string_size - 1;
    return strlen(text) > most ? arena_copy(&runtime->program->arena, text, most) : text;
}

struct out *stap_text_start(struct stap_runtime *runtime)
{
    runtime->text.length = 0;
    return &runtime->text;
}

const char *stap_text_finish(struct stap_runtime *runtime)
{
    return stap_string(runtime, runtime->text.data, runtime->text.length);
}

const char *stap_stringf(struct stap_runtime *runtime, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    out_vprintf(stap_text_start(runtime), format, arguments);
    va_end(arguments);
    return stap_text_finish(runtime);
}

struct out *stap_output(struct stap_runtime *runtime)
{
    return runtime->out;
}

static void collect_garbage(struct stap_runtime *runtime)
{
    VEC_FOREACH (memory, &runtime->garbage)
        free(*memory);
    runtime->garbage.count = 0;
    arena_deinit(&runtime->spilled);
    runtime->spilled_size = 0;
}

static void report_error(struct stap_runtime *runtime, struct stap_place place)
{
    runtime->uncatchable = false;
    if (runtime->aborted) {
        runtime->aborted = false;
        return;
    }
    runtime->errors++;
    if (runtime->options.suppresses_errors)
        return;
    AUTO_PTR(error_free)
    struct error *error = STAP_ERROR(place, "%s", text_trim((char *)out_peek(&runtime->message)));
    if (runtime->remedy)
        error = error_hint(error, "%s", runtime->remedy);
    out_flush(runtime->out);
    notice("%s", error->message);
    if (runtime->errors > runtime->options.limits.errors)
        runtime->failed = runtime->exiting = true;
}

static inline void run(struct stap_runtime *runtime, const struct stap_handler *handler,
                       struct stap_hit *hit, int64_t actions)
{
    runtime->scratch_used = 0;
    runtime->matched_regex = NULL;
    struct stap_place failure = stap_interpret(runtime, handler->code, hit, actions);
    if (UNLIKELY(failure.source))
        report_error(runtime, failure);
    if (runtime->garbage.count | runtime->spilled_size)
        collect_garbage(runtime);
    /* There is no use in going on once the reader has left. */
    runtime->exiting |= runtime->out->failure != 0;
}

bool stap_run_handler(struct stap_runtime *runtime, const struct stap_handler *handler,
                      struct stap_hit *hit)
{
    if (!runtime->exiting)
        run(runtime, handler, hit, runtime->options.limits.actions);
    return !runtime->exiting;
}

struct stap_turn {
    const struct stap_instance *instance;
    size_t number;
};

static int compare_turns(const void *left, const void *right)
{
    const struct stap_turn *a = left, *b = right;
    return a->instance->sequence != b->instance->sequence
               ? COMPARE(a->instance->sequence, b->instance->sequence)
               : COMPARE(a->number, b->number);
}

static void run_in_sequence(struct stap_runtime *runtime, enum stap_site_kind kind,
                            struct stap_hit *hit)
{
    AUTO_VEC VEC(struct stap_turn) turns = {0};
    size_t count = runtime->program->instances.count;
    for (size_t i = 0; i < count; i++) {
        const struct stap_instance *instance = runtime->program->instances.items[i];
        /* A tapset sets itself up before the script begins. */
        bool waits = kind == STAP_SITE_BEGIN &&
                     instance->routine->body->file->source->kind == STAP_SOURCE_SCRIPT;
        if (instance->handler.site->kind == kind && !instance->never)
            VEC_PUSH(&turns, (struct stap_turn){instance, waits ? count + i : i});
    }
    VEC_SORT(&turns, compare_turns);
    VEC_FOREACH (turn, &turns)
        if (kind != STAP_SITE_BEGIN || !runtime->exiting)
            run(runtime, &turn->instance->handler, hit, runtime->options.limits.slow_actions);
    out_flush(runtime->out);
}

bool stap_run_begin(struct stap_runtime *runtime, struct stap_hit *hit)
{
    run_in_sequence(runtime, STAP_SITE_BEGIN, hit);
    return !runtime->exiting;
}

void stap_run_end(struct stap_runtime *runtime, struct stap_hit *hit, bool failed)
{
    runtime->failed |= failed;
    run_in_sequence(runtime, runtime->failed ? STAP_SITE_ERROR : STAP_SITE_END, hit);
    if (!runtime->failed && !runtime->options.hides_globals)
        stap_display_globals(runtime);
    out_flush(runtime->out);
}

struct error *stap_runtime_create(struct stap_program *program, const struct stap_backend *backend,
                                  const struct stap_run_options *options, struct out *out,
                                  struct stap_runtime **created)
{
    AUTO_PTR(stap_runtime_destroy) struct stap_runtime *runtime = NEW(struct stap_runtime);
    runtime->program = program;
    runtime->backend = backend;
    runtime->options = *options;
    runtime->out = out;
    struct stap_limits *limits = &runtime->options.limits;
    if (!limits->slow_actions)
        limits->slow_actions = limits->actions * SLOW_ACTION_FACTOR;
    runtime->stores = NEW_ARRAY(struct stap_store, program->globals.count + 1);
    VEC_FOREACH (global, &program->globals) {
        struct stap_node *initial = (*global)->global->initial;
        if (initial && initial->text)
            initial->text = stap_cut_constant(runtime, initial->text);
        stap_store_init(&runtime->stores[(*global)->index], *global, (size_t)limits->array_entries,
                        &runtime->garbage);
    }
    TRY(stap_compile(runtime));
    size_t largest = 1;
    VEC_FOREACH (routine, &program->routines)
        largest = MAX(largest, (*routine)->code ? (*routine)->code->frame_size : 0);
    /* A frame may start anywhere before the end. */
    size_t slots = MIN(largest * (size_t)limits->nesting, MOST_STACK_SLOTS) + 1;
    runtime->stack = NEW_ARRAY(union stap_value, slots + largest);
    runtime->stack_end = runtime->stack + slots;
    runtime->frames = NEW_ARRAY(struct stap_frame, (size_t)limits->nesting + 1);
    *created = STEAL(runtime);
    return NULL;
}

void stap_runtime_destroy(struct stap_runtime *runtime)
{
    VEC_FOREACH (routine, &runtime->program->routines) {
        struct stap_code *code = STEAL((*routine)->code);
        if (!code)
            continue;
        VEC_FREE(&code->instructions);
        VEC_FREE(&code->places);
        VEC_FREE(&code->catches);
    }
    for (size_t i = 0; i < runtime->program->globals.count; i++)
        stap_store_deinit(&runtime->stores[i]);
    collect_garbage(runtime);
    VEC_FOREACH (regex, &runtime->regexes)
        regfree(*regex);
    MAP_FOREACH (slot, &runtime->iterators) {
        struct stap_iterator *iterator = map_slot_pointer(slot);
        VEC_FREE(&iterator->items);
        free(iterator);
    }
    map_deinit(&runtime->iterators);
    out_deinit(&runtime->text);
    out_deinit(&runtime->message);
    VEC_FREE(&runtime->regexes);
    VEC_FREE(&runtime->garbage);
    VEC_FREE(&runtime->commands);
    free(runtime->tokens);
    free(runtime->stores);
    free(runtime->stack);
    free(runtime->frames);
    free(runtime);
}

struct error *stap_runtime_set_global(struct stap_runtime *runtime, const char *setting)
{
    const char *equals = strchr(setting, '=');
    if (!equals)
        return error_usage("expected NAME=VALUE, not '%s'", setting);
    AUTO_FREE char *name = xstrndup(setting, (size_t)(equals - setting));
    struct nearest_name nearest = {.wanted = text_trim(name)};
    VEC_FOREACH (global, &runtime->program->globals) {
        struct stap_store *store = &runtime->stores[(*global)->index];
        nearest_offer(&nearest, (*global)->name);
        if (!text_equals((*global)->name, nearest.wanted))
            continue;
        if (store->key_count || store->type == STAP_STATS)
            return error_usage("'%s' is an array or an aggregate, and only a scalar can be set",
                               nearest.wanted);
        if (store->type == STAP_STRING)
            stap_store_set_string(store, &store->scalar, stap_cut_constant(runtime, equals + 1));
        else if (!parse_i64(equals + 1, &store->scalar.number) &&
                 !stap_parse_number(equals + 1, &store->scalar.number) &&
                 (*global)->key_count != STAP_SHAPE_UNKNOWN)
            return error_usage("'%s' is a long, and '%s' is not a number", nearest.wanted,
                               equals + 1);
        return NULL;
    }
    return nearest_hint(&nearest, error_usage("the script has no global '%s'", nearest.wanted));
}

struct error *stap_runtime_run(struct stap_runtime *runtime, bool *failed)
{
    AUTO_VEC stap_handler_vec handlers = {0};
    VEC_FOREACH (instance, &runtime->program->instances) {
        (*instance)->handler.code = (*instance)->routine->code;
        if (!(*instance)->never)
            VEC_PUSH(&handlers, &(*instance)->handler);
    }
    struct error *error = runtime->backend->run(runtime->backend->self, &handlers, runtime);
    VEC_FOREACH (pid, &runtime->commands)
        waitpid(*pid, NULL, 0);
    if (runtime->options.suppresses_errors && runtime->errors && !runtime->options.quiet)
        notice("warning: handlers failed %" PRId64 " time%s", runtime->errors,
               runtime->errors == 1 ? "" : "s");
    *failed = runtime->failed;
    return error;
}
