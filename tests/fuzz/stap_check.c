/* Scripts through the checker and the interpreter, with made-up probes. Whatever is accepted must
 * run without a fault, and ask for no read that its handler does not list. */
#include "fuzz.h"
#include "stap/check/check.h"
#include "stap/run/runtime.h"

static struct error *resolve(void *self, const struct stap_point *point, stap_site_vec *sites)
{
    static struct stap_site site = {.kind = STAP_SITE_EVENT, .name = "hit"};
    if (text_equals(point->components[0].name, "hit"))
        VEC_PUSH(sites, &site);
    return NULL;
}

static struct error *bind(void *self, struct stap_site *site, struct stap_read *read)
{
    return read->name && read->name[0] == 'n' ? error_new("there is no %s", read->name) : NULL;
}

static bool get(const struct stap_read *read, struct stap_hit *hit, struct stap_runtime *runtime,
                union stap_value *value)
{
    if (read->step_count > 2)
        return stap_fail(runtime, "read fault");
    if (read->type == STAP_STRING)
        value->string = "text";
    else
        value->number = (int64_t)(read->step_count + read->kind);
    return true;
}

static struct error *run(void *self, const stap_handler_vec *handlers, struct stap_runtime *runtime)
{
    VEC_FOREACH (handler, handlers)
        VEC_FOREACH (read, &(*handler)->reads)
            (*read)->get = get;
    stap_run_begin(runtime, NULL);
    for (int round = 0; round < 2; round++)
        VEC_FOREACH (handler, handlers)
            if ((*handler)->site->kind == STAP_SITE_EVENT)
                stap_run_handler(runtime, *handler, NULL);
    stap_run_end(runtime, NULL, false);
    return NULL;
}

static struct error *check_and_run(const char *text, size_t size)
{
    static const struct stap_builtin fetched[] = {
        {.name = "tid", .signature = "l:"},
        {.name = "peek", .signature = "l:l"},
        {.name = "text", .signature = "s:ls"},
        {.name = "__kernel_bytes", .signature = "s:ll"},
        {0},
    };
    static const struct stap_builtin *const tables[] = {fetched, NULL};
    struct stap_backend backend = {
        .builtins = tables, .resolve = resolve, .bind = bind, .run = run};
    AUTO(stap_program_deinit) struct stap_program program = {0};
    AUTO(stap_library_deinit) struct stap_library library;
    stap_library_init(&library, &program.arena);
    const struct stap_file *file;
    TRY(stap_library_add(&library,
                         (struct stap_source){.name = "input", .text = text, .size = size}, &file));
    TRY(stap_check(&library, &backend, &(struct stap_check_options){.quiet = true}, &program));
    struct stap_run_options options = {.limits = stap_default_limits,
                                       .suppresses_errors = true,
                                       .quiet = true,
                                       .forbids_commands = true};
    options.limits.actions = 100;
    AUTO(out_deinit) struct out out = {0};
    stap_program_print(&out, &program);
    AUTO_PTR(stap_runtime_destroy) struct stap_runtime *runtime = NULL;
    TRY(stap_runtime_create(&program, &backend, &options, &out, &runtime));
    bool failed;
    return stap_runtime_run(runtime, &failed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    error_free(check_and_run((const char *)data, size));
    return 0;
}
